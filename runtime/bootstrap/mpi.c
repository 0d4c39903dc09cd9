#include "runtime/bootstrap/mpi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/mpi/arrival_check.h"
#include "runtime/mpi/loader.h"
#include "runtime/mpi/task.h"

/* MPI works on copies, since it may go on touching a message that has been given up. */
struct lane {
    gc_mpi_request send, receive;
    void *recv;
    size_t recv_bytes;
    char out[GC_BOOTSTRAP_BYTES], in[GC_BOOTSTRAP_BYTES];
};

/* Errors on its communicators end the job, as nothing could be agreed after one. */
struct mpi_bootstrap {
    struct gc_bootstrap base;
    gc_mpi_comm comm, lent;
    struct lane lanes[GC_LANE_COUNT];
    struct mpi_bootstrap *next; /* that has failed */
};

static const struct gc_bootstrap_provider provider;

static void start(struct gc_bootstrap *base, enum gc_lane index, const struct gc_sendrecv *sendrecv)
{
    struct mpi_bootstrap *self = (struct mpi_bootstrap *)base;
    struct lane *lane = &self->lanes[index];

    lane->recv = sendrecv->recv;
    lane->recv_bytes = sendrecv->from == GC_NO_RANK ? 0 : sendrecv->recv_bytes;
    if (sendrecv->to != GC_NO_RANK)
        gc_mpi.isend(memcpy(lane->out, sendrecv->send, sendrecv->send_bytes), (int)sendrecv->send_bytes, sendrecv->to,
                     (int)index, self->comm, &lane->send);
    if (sendrecv->from != GC_NO_RANK)
        gc_mpi.irecv(lane->in, sizeof lane->in, sendrecv->from, (int)index, self->comm, &lane->receive);
}

static gpucoll_status_t test(struct gc_bootstrap *base, enum gc_lane index, bool *done)
{
    struct lane *lane = &((struct mpi_bootstrap *)base)->lanes[index];

    gc_mpi.test(&lane->send, done);
    if (*done)
        gc_mpi.test(&lane->receive, done);
    if (*done && lane->recv_bytes)
        memcpy(lane->recv, lane->in, lane->recv_bytes);
    return GPUCOLL_OK;
}

/* Collective on `comm`, which it takes over. A rank with no memory must tell the others while it still can. */
static gpucoll_status_t adopt(gc_mpi_comm comm, int rank, int size, struct gc_bootstrap **result)
{
    struct mpi_bootstrap *self = calloc(1, sizeof *self);
    int32_t all_have = self != NULL;

    gc_mpi.collective(&(struct gc_mpi_collective){GC_MPI_ALLREDUCE, .recv = &all_have, .in_place = true, .count = 1,
                                                  .type = gc_mpi.type(GC_MPI_INT32_T), .op = gc_mpi.op(GC_MPI_MIN)},
                      comm, NULL);
    if (!all_have || !self) {
        free(self);
        gc_mpi.comm_free(comm);
        return gc_fail_errno(ENOMEM, "set up a communicator");
    }
    self->base = (struct gc_bootstrap){&provider, rank, .size = size};
    self->comm = comm;
    gc_mpi.comm_dup(comm, false, &self->lent);
    *result = &self->base;
    return GPUCOLL_OK;
}

static gpucoll_status_t subset(struct gc_bootstrap *base, const int *ranks, int size, int rank, uint64_t context,
                               struct gc_bootstrap **part)
{
    gc_mpi_comm comm;

    (void)context;
    gc_mpi.comm_subset(((struct mpi_bootstrap *)base)->comm, ranks, size, false, &comm);
    return adopt(comm, rank, size, part);
}

static void close_bootstrap(struct gc_bootstrap *base, bool failed)
{
    static _Atomic(struct mpi_bootstrap *) failures;
    struct mpi_bootstrap *self = (struct mpi_bootstrap *)base;

    for (struct lane *lane = self->lanes; lane < self->lanes + GC_LANE_COUNT; lane++) {
        gc_mpi.request_free(&lane->send, false);
        gc_mpi.request_free(&lane->receive, true);
    }
    gc_mpi.comm_free(self->lent);
    if (failed) {
        self->next = atomic_exchange(&failures, self);
        return;
    }
    gc_mpi.comm_free(self->comm);
    free(self);
}

static const struct gc_bootstrap_provider provider = {start, test, subset, close_bootstrap};

static gpucoll_status_t check_launcher(void)
{
    const struct gc_launch launch = gc_launch();
    struct gc_mpi_comm_info world = {0};

    gc_mpi.comm_info(gc_mpi.world(), &world);
    if (world.size > 1 || launch.size <= 1)
        return GPUCOLL_OK;
    if (gc_launch_is_without_mpi(launch))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s is %d, but no MPI launcher started this process, so each rank would run alone.\n"
                       "Start the job with gpurun -np %d, which sets the same variables, or unset %s to run one rank.",
                       launch.size_variable, launch.size, launch.size, launch.size_variable);
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "the launcher started %d ranks (%s), but MPI sees only this one, so each would run alone.\n"
                   "The launcher belongs to another MPI: use gpurun, or the mpirun of %s, or srun --mpi=pmix.",
                   launch.size, launch.size_variable, gc_mpi_library.version);
}

gpucoll_status_t gc_mpi_bootstrap_open(gc_mpi_comm comm, const struct gc_settings *settings,
                                       struct gc_bootstrap **result)
{
    struct gc_mpi_comm_info info;
    gpucoll_status_t status = gc_mpi_check(gc_mpi.comm_info(comm, &info), "MPI_Comm_test_inter");
    gc_mpi_comm ours = 0;

    gc_mpi_share_waits();
    if (!status)
        status = check_launcher();
    if (!status)
        status = gc_mpi_check_arrival(comm, info.rank, info.size, settings);
    if (!status)
        status = gc_mpi_check(gc_mpi.comm_dup(comm, false, &ours), "MPI_Comm_dup");
    return status ? status : adopt(ours, info.rank, info.size, result);
}

bool gc_bootstrap_is_mpi(const struct gc_bootstrap *bootstrap)
{
    return bootstrap->provider == &provider;
}

gc_mpi_comm gc_mpi_bootstrap_lend(const struct gc_bootstrap *bootstrap)
{
    return ((const struct mpi_bootstrap *)bootstrap)->lent;
}

gc_mpi_comm gc_team_make_mpi_comm(const struct gc_team *team)
{
    const struct mpi_bootstrap *self = (const struct mpi_bootstrap *)team->bootstrap;
    gc_mpi_comm comm = 0;

    atomic_fetch_add(&team->fault->in_mpi, 1);
    if (team->members)
        gc_mpi.comm_subset(self->comm, team->members, team->size, true, &comm);
    else
        gc_mpi.comm_dup(self->comm, true, &comm);
    atomic_fetch_sub(&team->fault->in_mpi, 1);
    return comm;
}

/*
 * A fault may have left a collective unfinished, and Open MPI crashes if that goes on after the free. A late message of
 * a peer's would also match a receive of the next communicator to get this one's number.
 */
void gc_team_free_mpi_comm(gc_mpi_comm comm, const struct gc_fault *fault)
{
    if (!atomic_load(&fault->status))
        gc_mpi.comm_free(comm);
}
