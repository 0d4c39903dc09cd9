/* The communicator of all ranks, which the parts of a program share. */
#include <stdlib.h>
#include <unistd.h>

#include "collectives/comm.h"
#include "runtime/mpi_share.h"

static struct {
    pthread_mutex_t lock;
    gpucoll_comm_t comm;
    int holders;
    bool started_mpi;
    pid_t starter;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A launcher fails a job whose ranks leave MPI running. After a failure that is as it should be, and sooner. */
static void finish_at_exit(int code, void *context)
{
    int is_main = 0;

    (void)context;
    if (code != 0 || getpid() != shared.starter || !gc_mpi_is_running())
        return;
    MPI_Is_thread_main(&is_main);
    if (is_main) {
        gc_comm_prepare_for_exit();
        MPI_Finalize();
    }
}

static gpucoll_status_t start_mpi(void)
{
    int started = 0, ended = 0, level;
    gpucoll_status_t status;

    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_init: MPI has ended, and cannot start again.\n"
                       "To call gpucoll_init after gpucoll_finalize, call MPI_Init and MPI_Finalize yourself.");
    if (started)
        return GPUCOLL_OK;
    status = gc_mpi_check(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level), "MPI_Init_thread");
    shared.started_mpi = !status;
    shared.starter = getpid();
    if (!status)
        on_exit(finish_at_exit, NULL);
    return status;
}

gpucoll_status_t gpucoll_init(gpucoll_comm_t *world)
{
    gpucoll_status_t status;

    if (!world)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: world is NULL.\nPass the address of a gpucoll_comm_t.", __func__);
    pthread_mutex_lock(&shared.lock);
    status = start_mpi();
    if (!status && !shared.comm)
        status = gc_comm_create(MPI_COMM_WORLD, NULL, "world", &shared.comm);
    else if (!status && shared.comm->team.gpu)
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
    /* This shuts all communicators down together. */
    if (shared.started_mpi && gc_mpi_is_running())
        MPI_Finalize();
    status = shared.comm ? gc_comm_free(shared.comm) : GPUCOLL_OK;
    shared.comm = NULL;
    shared.holders = 0;
    shared.started_mpi = false;
    return status;
}

gpucoll_status_t gpucoll_finalize(void)
{
    gpucoll_status_t status = GPUCOLL_OK;

    pthread_mutex_lock(&shared.lock);
    if (shared.holders > 1)
        shared.holders--;
    else if (shared.holders == 1 || shared.started_mpi) /* a gpucoll_init() that failed may have started MPI */
        status = release();
    else
        status =
            gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: there is no gpucoll_init to undo.\nCall it once for each.", __func__);
    pthread_mutex_unlock(&shared.lock);
    return status;
}
