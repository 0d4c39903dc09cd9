/* Who serves a call. call.h has the rule that every choice here obeys. */
#include <stdatomic.h>

#include "bindings/mpi/comm.h"
#include "bindings/mpi/mirror.h"
#include "bindings/mpi/objects.h"
#include "bindings/mpi/plain.h"
#include "bindings/mpi/report.h"

enum {
    LEAST_VOTED_BYTES = 256 << 10, /* a vote costs little beside this, and a copy would cost much */
    PRIVATE_BYTES = 56 << 10,      /* what a call of unknown size counts for, toward set-up */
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
static bool enter_device(const struct gm_team *team, const struct gm_call *call, const struct gm_shape *shape)
{
    const bool is_idle = !shape->send.elements && !shape->recv.elements;
    const int device = is_idle ? gpucoll_device(team->device) : device_of(shape);

    if (device == GM_HOST || (shape->send.elements && shape->send.device != device) ||
        (shape->recv.elements && shape->recv.device != device) || !gm_plain_fits(call, shape) ||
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

static int serve_on_device(const struct gm_team *team, const struct gm_call *call, const struct gm_shape *shape,
                           struct gm_plain_call *plain)
{
    gm_report_count(call->kind, GM_ON_DEVICE);
    gm_plain_aim(call, shape, plain);
    plain->comm = team->device;
    plain->stream = team->stream;
    /* The copies of the other ways come after the default stream's work, so this does too. */
    return gm_cuda_wait() ? gm_plain_run(call, plain) : gm_raise(call->comm, MPI_ERR_OTHER);
}

static unsigned ballot_of(const struct gm_call *call, const struct gm_shape *shape, bool entered)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const size_t sent = gm_side_bytes(&shape->send), received = gm_side_bytes(&shape->recv);
    const size_t bytes = sent > received ? sent : received;
    unsigned ballot = entered ? 0 : GM_CANNOT_USE_DEVICE;

    if (!collective->size_is_private || bytes >= LEAST_VOTED_BYTES)
        ballot |= GM_IS_LARGE;
    if ((collective->size_is_private ? bytes : shape->block) >= collective->least_bytes)
        ballot |= GM_SUITS_HOST;
    if (device_of(shape) != GM_HOST)
        ballot |= GM_HAS_DEVICE_BUFFER;
    if (shape->ragged || (!collective->reduces && !(shape->send.type.dense && shape->recv.type.dense)))
        ballot |= GM_PREFERS_MPI;
    return ballot;
}

static int count_ballots(const struct gm_team *team, const struct gm_call *call, unsigned *ballots)
{
    if (!team->host)
        return PMPI_Allreduce(MPI_IN_PLACE, ballots, 1, MPI_UNSIGNED, MPI_BOR, call->comm);
    return gm_plain_outcome(
        call, gpucoll_allreduce(ballots, ballots, 1, GPUCOLL_UINT32, GPUCOLL_BOR, team->host, GPUCOLL_HOST, NULL));
}

/* The ranks compare their buffers, and take the best way that is open to all. `plain` has the way without a vote. */
static int serve_by_vote(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                         struct gm_plain_call *plain)
{
    struct gm_team *team = comm->team;
    const bool entered = enter_device(team, call, shape);
    unsigned ballots = ballot_of(call, shape, entered);
    int code = count_ballots(team, call, &ballots);
    const bool on_host = team->host && (ballots & GM_SUITS_HOST) && !(ballots & GM_PREFERS_MPI);
    bool on_device = code == MPI_SUCCESS && (ballots & GM_IS_LARGE) && !(ballots & GM_CANNOT_USE_DEVICE);

    gm_vote_plan_next(&comm->votes[call->kind],
                      ((ballots & GM_IS_LARGE) && (ballots & GM_HAS_DEVICE_BUFFER)) || (on_host && !plain->comm));
    if (on_device && !team->device_tried)
        gm_team_open_device(team, call->comm, device_of(shape));
    on_device = on_device && team->device;
    if (on_device)
        code = serve_on_device(team, call, shape, plain);
    if (entered)
        leave_device();
    if (on_device || code != MPI_SUCCESS)
        return code;
    plain->comm = team->host;
    return serve_on_host(on_host ? GM_ON_HOST : GM_BY_MPI, call, shape, plain);
}

static int pass_on(const struct gm_call *call)
{
    gm_report_count(call->kind, GM_BY_MPI);
    return gm_collectives[call->kind].mpi(call);
}

static bool may_be_large(const struct gm_collective *collective, const struct gm_shape *shape)
{
    const bool has_one_block = collective->send.blocks == GM_ONE && collective->recv.blocks == GM_ONE;

    return collective->size_is_private ||
           shape->block * (size_t)(has_one_block ? 1 : shape->ranks) >= LEAST_VOTED_BYTES;
}

/* Whether that is known without a vote. */
static bool suits_host(const struct gm_call *call, const struct gm_shape *shape)
{
    return call->kind == GM_BARRIER || (shape->block && shape->block >= gm_collectives[call->kind].least_bytes);
}

static void remember(struct gm_comm *comm, const struct gm_shape *shape, struct gm_habit *habit)
{
    const struct gm_call *call = &habit->call;

    if ((call->uneven && habit->plain.comm) || device_of(shape) != GM_HOST || !shape->send.type.predefined ||
        !shape->recv.type.predefined || !gm_plain_fits(call, shape))
        return;
    habit->plain.sent = habit->plain.received = NULL;
    gm_plain_aim(call, shape, &habit->plain);
    gm_habits_add(&comm->habits, habit);
}

static __attribute__((noinline)) int decide(struct gm_comm *comm, const struct gm_call *call, uint64_t digest,
                                            int64_t era)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    struct gm_plain_call plain;
    struct gm_shape shape;
    struct gm_team *team;
    bool for_host, is_large, eligible;

    if (!gm_shape_of(call, comm->rank, comm->ranks, &shape))
        return pass_on(call);
    for_host = suits_host(call, &shape);
    is_large = may_be_large(collective, &shape);
    eligible = gm_plain_translate(call, &shape, &plain) && (for_host || is_large);
    team = eligible ? gm_comm_team(comm, call->comm, collective->size_is_private ? PRIVATE_BYTES : shape.block) : NULL;
    if (team) {
        plain.comm = for_host ? team->host : NULL;
        plain.sent = &team->sent;
        plain.received = &team->received;
    }
    if (team && is_large) {
        const bool may_need_packing = plain.comm && !collective->reduces;

        if (may_need_packing || gm_vote_is_due(&comm->votes[call->kind]))
            return serve_by_vote(comm, call, &shape, &plain);
    }
    if (comm->settled || !eligible)
        remember(comm, &shape, &(struct gm_habit){*call, digest, team && is_large, plain, era});
    return serve_on_host(plain.comm ? GM_ON_HOST : GM_BY_MPI, call, &shape, &plain);
}

int gm_dispatch(const struct gm_call *call, const void *caller)
{
    const struct gm_habit *habit;
    struct gm_comm *comm;
    uint64_t digest;
    int64_t era;

    if (gm_is_gpucoll(caller))
        return gm_collectives[call->kind].mpi(call);
    comm = gm_comm_find(call->comm);
    if (!comm || comm->is_inter)
        return pass_on(call);
    era = gm_cuda_era();
    digest = call->uneven ? gm_shape_digest(call, comm->rank, comm->ranks) : 0;
    habit = gm_habits_find(&comm->habits, call, digest, era);
    if (!habit || (habit->may_vote && gm_vote_is_due(&comm->votes[call->kind])))
        return decide(comm, call, digest, era);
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
