/* Communicators of ranks that find each other with no MPI. */
#include "collectives/core/create.h"
#include "runtime/bootstrap/socket.h"

gpucoll_status_t gpucoll_get_id(gpucoll_id_t *id)
{
    if (!id)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: id is NULL.\nPass the address of a gpucoll_id_t.", __func__);
    *id = (gpucoll_id_t){0};
    return gc_socket_make_id(id);
}

gpucoll_status_t gpucoll_comm_from_id(const gpucoll_id_t *id, int rank, int size, const gpucoll_config_t *config,
                                      gpucoll_comm_t *comm)
{
    struct gc_comm_options options;
    struct gc_bootstrap *bootstrap;
    gpucoll_status_t status;

    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm is NULL.\nPass the address of a gpucoll_comm_t.", __func__);
    *comm = NULL;
    if (!id)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: id is NULL.\nPass one from gpucoll_get_id().", __func__);
    gc_comm_options_load(&options, config, "unnamed", GC_OWNED_BY_PROGRAM);
    status = gc_socket_bootstrap_open(id, rank, size, &options.settings, &bootstrap);
    return status ? status : gc_comm_create(bootstrap, &options, comm);
}
