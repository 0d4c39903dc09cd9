/* The communicator of all ranks, which the parts of a program share. */
#include "collectives/core/create.h"
#include "collectives/core/registry.h"
#include "runtime/base/host_info.h"
#include "runtime/bootstrap/socket.h"
#include "runtime/mpi/progress.h"

static struct {
    pthread_mutex_t lock;
    gpucoll_comm_t comm;
    int holders;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static gpucoll_status_t join_without_mpi(gpucoll_comm_t *world)
{
    struct gc_comm_options options;
    struct gc_bootstrap *bootstrap;
    gpucoll_status_t status;

    gc_comm_options_load(&options, NULL, "world", GC_OWNED_BY_INIT);
    status = gc_socket_bootstrap_open_world(&options.settings, &bootstrap);
    return status ? status : gc_comm_create(bootstrap, &options, world);
}

static gpucoll_status_t join_through_mpi(gpucoll_comm_t *world)
{
    const enum gc_mpi_state state = gc_mpi.state();
    const gpucoll_status_t status = state == GC_MPI_NOT_STARTED ? gc_registry_start_mpi() : GPUCOLL_OK;

    if (state == GC_MPI_ENDED)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_init: MPI has ended, and cannot start again.\n"
                       "To call gpucoll_init after gpucoll_finalize, call MPI_Init and MPI_Finalize yourself.");
    return status ? status : gc_comm_create_from_mpi(gc_mpi.world(), NULL, "world", world);
}

/* Under a launcher that is not MPI's, such as torchrun, MPI would leave each rank alone. */
static gpucoll_status_t join(gpucoll_comm_t *world)
{
    const bool may_use_mpi = !gc_launch_is_without_mpi(gc_launch());
    const gpucoll_status_t status = may_use_mpi ? gc_mpi_load() : gc_mpi_attach();
    struct gc_mpi_comm_info info = {0};

    if (status && may_use_mpi)
        return status;
    if (gc_mpi_is_running())
        gc_mpi.comm_info(gc_mpi.world(), &info);
    return info.size > 1 || (may_use_mpi && gc_mpi_is_loaded()) ? join_through_mpi(world) : join_without_mpi(world);
}

gpucoll_status_t gpucoll_init(gpucoll_comm_t *world)
{
    gpucoll_status_t status = GPUCOLL_OK;

    if (!world)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: world is NULL.\nPass the address of a gpucoll_comm_t.", __func__);
    pthread_mutex_lock(&shared.lock);
    if (!shared.comm)
        status = join(&shared.comm);
    else if (!shared.comm->team.bootstrap)
        status = gc_comm_check(shared.comm, __func__);
    else if (shared.comm->team.gpu)
        status = GC_CU(cuCtxSetCurrent, shared.comm->gpu.context);
    if (!status) {
        shared.comm->is_world = true;
        shared.holders++;
    }
    *world = status ? NULL : shared.comm;
    pthread_mutex_unlock(&shared.lock);
    return status;
}

/* After a fault some ranks may never come, but MPI offers no other way to leave with a status of 0. */
static gpucoll_status_t release(void)
{
    gpucoll_status_t status = shared.comm ? gc_comm_check_closable(shared.comm, "gpucoll_finalize") : GPUCOLL_OK;

    if (status)
        return status;
    gc_registry_end_mpi();
    gc_registry_end(GC_OWNED_BY_INIT);
    gc_watchdog_note_finalizing(true);
    status = shared.comm ? gc_comm_destroy(shared.comm) : GPUCOLL_OK;
    gc_watchdog_note_finalizing(false);
    shared.comm = NULL;
    shared.holders = 0;
    return status;
}

gpucoll_status_t gpucoll_finalize(void)
{
    gpucoll_status_t status = GPUCOLL_OK;

    pthread_mutex_lock(&shared.lock);
    if (shared.holders == 1)
        gc_comm_note_site(shared.comm, GC_CALLER);
    if (shared.holders > 1)
        shared.holders--;
    else if (shared.holders == 1 ||
             gc_registry_has_started_mpi()) /* a gpucoll_init() that failed may have started MPI */
        status = release();
    else
        status =
            gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: there is no gpucoll_init to undo.\nCall it once for each.", __func__);
    pthread_mutex_unlock(&shared.lock);
    return status;
}
