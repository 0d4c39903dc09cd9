/* Who serves a call. call.h has the rule that every choice here obeys. */
#include <stdatomic.h>

#include "bindings/mpi/comm.h"
#include "bindings/mpi/mirror.h"
#include "bindings/mpi/objects.h"
#include "bindings/mpi/plain.h"
#include "bindings/mpi/report.h"

enum {
    LEAST_VOTED_BYTES = 256 << 10, /* a vote costs little beside this, and a copy would cost much */
    MOST_VOTES_SKIPPED = 63,
};

/* A vote tells whether any rank has each of these. */
enum ballot {
    HAS_DEVICE_BUFFER = 1,
    CANNOT_USE_DEVICE = 2,
    NEEDS_PACKING = 4,
};

/* Two threads whose collectives share a GPU could each wait behind the other's. The second goes through the host. */
static atomic_flag device_in_use = ATOMIC_FLAG_INIT;

static int device_of(const struct gm_shape *shape)
{
    return shape->send.device != GM_HOST ? shape->send.device : shape->recv.device;
}

static int serve(enum gm_way way, const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain)
{
    return way == GM_BY_MPI ? gm_collectives[call->kind].mpi(call) : gm_plain_run_packed(call, shape, plain);
}

static int serve_on_host(enum gm_way way, const struct gm_call *call, const struct gm_shape *shape,
                         struct gm_plain_call *plain)
{
    struct gm_mirror mirror;
    int code;

    gm_report_count(call->kind, way);
    if (device_of(shape) == GM_HOST)
        return serve(way, call, shape, plain);
    code = gm_mirror_open(&mirror, call, shape);
    if (code == MPI_SUCCESS)
        code = serve(way, &mirror.call, &mirror.shape, plain);
    if (code == MPI_SUCCESS)
        code = gm_mirror_write_back(&mirror, shape);
    gm_mirror_close(&mirror);
    return code;
}

/* If this rank could serve the call on its GPU, get ready to, until leave_device(). */
static bool enter_device(const struct gm_team *team, const struct gm_call *call, const struct gm_shape *shape,
                         const struct gm_plain_call *plain)
{
    const int device = device_of(shape);

    if (device == GM_HOST || (shape->send.elements && shape->send.device != device) ||
        (shape->recv.elements && shape->recv.device != device) || !gm_plain_fits(call, shape, plain) ||
        (team->device_tried && gpucoll_device(team->device) != device) || atomic_flag_test_and_set(&device_in_use))
        return false;
    if (gm_cuda_enter(device))
        return true;
    atomic_flag_clear(&device_in_use);
    return false;
}

static void leave_device(void)
{
    gm_cuda_leave();
    atomic_flag_clear(&device_in_use);
}

static int serve_on_device(const struct gm_team *team, const struct gm_call *call, struct gm_plain_call *plain)
{
    gm_report_count(call->kind, GM_ON_DEVICE);
    plain->comm = team->device;
    plain->stream = team->stream;
    /* The copies of the other ways come after the default stream's work, so this does too. */
    return gm_cuda_wait() ? gm_plain_run(call, plain) : gm_raise(call->comm, MPI_ERR_OTHER);
}

/* A vote that could only find device buffers is held ever more seldom while it finds none. */
static bool vote_is_due(struct gm_comm *comm, const struct gm_call *call)
{
    const bool may_need_packing = comm->team->host && !gm_collectives[call->kind].reduces;

    if (may_need_packing || comm->votes_to_skip == 0)
        return true;
    comm->votes_to_skip--;
    return false;
}

static void plan_next_vote(struct gm_comm *comm, int ballots)
{
    if (ballots & HAS_DEVICE_BUFFER) {
        comm->votes_to_skip = comm->skip_after_next = 0;
    } else {
        comm->votes_to_skip = comm->skip_after_next;
        comm->skip_after_next = (2 * comm->skip_after_next + 1) & MOST_VOTES_SKIPPED;
    }
}

/* The ranks compare their buffers, and take the best way that is open to all. */
static int serve_by_vote(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                         struct gm_plain_call *plain)
{
    struct gm_team *team = comm->team;
    const bool entered = enter_device(team, call, shape, plain);
    int ballots = (device_of(shape) != GM_HOST ? HAS_DEVICE_BUFFER : 0) | (entered ? 0 : CANNOT_USE_DEVICE) |
                  (shape->send.type.dense && shape->recv.type.dense ? 0 : NEEDS_PACKING);
    int code = PMPI_Allreduce(MPI_IN_PLACE, &ballots, 1, MPI_INT, MPI_BOR, call->comm);
    bool on_device = code == MPI_SUCCESS && !(ballots & CANNOT_USE_DEVICE);

    plan_next_vote(comm, ballots);
    if (on_device && !team->device_tried)
        gm_team_open_device(team, call->comm, device_of(shape));
    on_device = on_device && team->device;
    if (on_device)
        code = serve_on_device(team, call, plain);
    if (entered)
        leave_device();
    if (on_device || code != MPI_SUCCESS)
        return code;
    return serve_on_host(team->host && !(ballots & NEEDS_PACKING) ? GM_ON_HOST : GM_BY_MPI, call, shape, plain);
}

/* Fill in all of `plain` but its communicator. False if the call is not one for gpucoll. */
static bool translate(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];

    *plain = (struct gm_plain_call){.send = shape->send.address,
                                    .recv = shape->recv.address,
                                    .count = shape->block,
                                    .type = GPUCOLL_UINT8,
                                    .root = call->root,
                                    .stream = GPUCOLL_HOST};
    return shape->block >= collective->least_bytes &&
           (!collective->reduces || gm_type_reduction(&shape->send.type, call->op, shape->block, plain));
}

static int pass_on(const struct gm_call *call)
{
    gm_report_count(call->kind, GM_BY_MPI);
    return gm_collectives[call->kind].mpi(call);
}

static bool is_large(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];

    return shape->block * (size_t)(collective->send.each || collective->recv.each ? shape->ranks : 1) >=
           LEAST_VOTED_BYTES;
}

static __attribute__((noinline)) int decide(struct gm_comm *comm, const struct gm_call *call, int64_t era)
{
    struct gm_plain_call plain;
    struct gm_shape shape;
    struct gm_team *team;
    bool eligible;

    if (!gm_shape_of(call, comm->rank, comm->ranks, &shape))
        return pass_on(call);
    eligible = translate(call, &shape, &plain);
    team = eligible ? gm_comm_team(comm, call->comm, shape.block) : NULL;
    plain.comm = team ? team->host : NULL;
    if (team && is_large(call, &shape)) {
        if (vote_is_due(comm, call))
            return serve_by_vote(comm, call, &shape, &plain);
    } else if ((comm->settled || !eligible) && device_of(&shape) == GM_HOST && gm_plain_fits(call, &shape, &plain)) {
        gm_habits_add(&comm->habits, &(struct gm_habit){*call, plain, era});
    }
    return serve_on_host(plain.comm ? GM_ON_HOST : GM_BY_MPI, call, &shape, &plain);
}

int gm_dispatch(const struct gm_call *call, const void *caller)
{
    const struct gm_habit *habit;
    struct gm_comm *comm;
    int64_t era;

    if (gm_is_gpucoll(caller))
        return gm_collectives[call->kind].mpi(call);
    comm = gm_comm_find(call->comm);
    if (!comm || comm->is_inter)
        return pass_on(call);
    era = gm_cuda_era();
    habit = gm_habits_find(&comm->habits, call, era);
    if (!habit)
        return decide(comm, call, era);
    if (!habit->plain.comm)
        return pass_on(call);
    gm_report_count(call->kind, GM_ON_HOST);
    return gm_plain_run(call, &habit->plain);
}

/*
 * The program's MPI_COMM_SELF callbacks may still make collectives, before libgpucoll's callback on one rank and after
 * it on another. So we stop before any of them runs.
 */
int gm_finalize(void)
{
    int started = 0, ended = 0, rank = 0, code;

    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    if (!started || ended)
        return PMPI_Finalize();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gm_comms_close();
    gm_teams_destroy();
    code = PMPI_Finalize();
    gm_report_counts(rank);
    return code;
}
