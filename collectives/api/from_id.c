/* Communicators of ranks that find each other with no MPI. */
#include "collectives/core/create.h"
#include "collectives/core/leave.h"
#include "gpucoll_nccl_rules.h"
#include "runtime/bootstrap/socket.h"
#include "runtime/bootstrap/socket_id.h"

gpucoll_status_t gpucoll_get_id(gpucoll_id_t *id)
{
    if (!id)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: id is NULL.\nPass the address of a gpucoll_id_t.", __func__);
    *id = (gpucoll_id_t){0};
    return gc_socket_make_id(id);
}

int gpucoll_id_is_valid(const gpucoll_id_t *id)
{
    return id && gc_id_unpack(id, &(struct gc_address){0});
}

static gpucoll_status_t join(const char *function, const gpucoll_id_t *id, int rank, int size,
                             const gpucoll_config_t *config, bool nccl_rules, const int *cancelled,
                             gpucoll_comm_t *comm)
{
    struct gc_comm_options options;
    struct gc_bootstrap *bootstrap;
    gpucoll_status_t status;

    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm is NULL.\nPass the address of a gpucoll_comm_t.", function);
    *comm = NULL;
    if (!id)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: id is NULL.\nPass one from gpucoll_get_id().", function);
    gc_comm_options_load(&options, config, "unnamed", GC_OWNED_BY_PROGRAM);
    options.settings.nccl_rules = nccl_rules;
    status = gc_socket_bootstrap_open(id, rank, size, &options.settings, cancelled, &bootstrap);
    return status ? status : gc_comm_create(bootstrap, &options, comm);
}

gpucoll_status_t gpucoll_comm_from_id(const gpucoll_id_t *id, int rank, int size, const gpucoll_config_t *config,
                                      gpucoll_comm_t *comm)
{
    return join(__func__, id, rank, size, config, false, NULL, comm);
}

gpucoll_status_t gpucoll_comm_join(const gpucoll_id_t *id, int rank, int size, const gpucoll_config_t *config,
                                   const int *cancelled, gpucoll_comm_t *comm)
{
    const gpucoll_status_t status = join(__func__, id, rank, size, config, true, cancelled, comm);

    if (!status)
        gc_comm_leave_at_exit(*comm);
    return status;
}
