#include "collectives/core/setup.h"

#include "runtime/base/descriptors.h"
#include "runtime/base/host_info.h"

/* Combined by OR, so the ranks agree on a word if it and its complement end with no bit in common. */
enum { FLAGS, PURPOSE, NOT_PURPOSE, CALLS /* with its complement in the upper half */ };

/* Before a destroy, the ranks' calls must all have been the same. */
static uint64_t purpose_of(const struct gc_journal *journal)
{
    uint64_t purpose = atomic_load(&journal->calls[GC_SETUPS].last);
    const bool is_final = purpose == GC_SETUP_DESTROY;

    for (int sequence = 0; is_final && sequence < GC_COMPARED; sequence++) {
        const uint64_t started = atomic_load(&journal->calls[sequence].started);
        const uint64_t digest[] = {started, gc_journal_find(journal, sequence, started).hash};

        purpose = gc_hash(purpose, digest, sizeof digest);
    }
    return purpose;
}

void gc_meeting_start(gpucoll_comm_t comm, unsigned flags)
{
    const uint64_t purpose = purpose_of(&comm->journal);
    const uint64_t calls = (uint32_t)atomic_load(&comm->journal.calls[GC_DEVICE_CALLS].started);

    if (atomic_load(&comm->has_given_up))
        flags |= GC_GIVEN_UP;
    gc_team_allreduce_start(&comm->meeting, &comm->team, GC_SETUP_LANE,
                            (uint64_t[GC_TEAM_WORDS]){flags, purpose, ~purpose, calls | ~calls << 32}, GC_TEAM_OR);
}

static bool shows_disagreement(const uint64_t *words)
{
    if (words[FLAGS] & GC_JOIN_REQUEST || (words[FLAGS] & GC_GIVEN_UP && words[CALLS] & words[CALLS] >> 32))
        return false;
    return words[PURPOSE] & words[NOT_PURPOSE];
}

bool gc_meeting_test(gpucoll_comm_t comm, unsigned *flags)
{
    const uint64_t *words = comm->meeting.ours.result;

    if (!gc_team_allreduce_test(&comm->meeting))
        return false;
    if (!atomic_load(&comm->fault.status) && shows_disagreement(words))
        gc_fault_raise(&comm->fault, gc_fail(GPUCOLL_ERR_MISMATCH,
                                             "ranks disagree in a set-up on communicator %s.\n"
                                             "Make its first calls, and allocate, free, split and destroy, in the "
                                             "same order on every rank.",
                                             gc_comm_title(comm).text));
    *flags = atomic_load(&comm->fault.status) ? 0 : (unsigned)words[FLAGS];
    return true;
}

/* Returns the union of the flags of a meeting for which every rank was ready. */
static unsigned meet(gpucoll_comm_t comm, unsigned own)
{
    unsigned flags;

    do {
        struct gc_wait wait = gc_team_wait(&comm->team, &comm->meeting.awaited);

        gc_meeting_start(comm, own);
        for (uint32_t seen = atomic_load(wait.word); !gc_meeting_test(comm, &flags); seen = atomic_load(wait.word))
            gc_backoff(&wait, seen);
    } while (flags & GC_NOT_READY);
    return flags;
}

gpucoll_status_t gc_setup_end(gpucoll_comm_t comm, gpucoll_status_t status)
{
    status = gc_fault_blame(&comm->fault, status);
    gc_journal_finish(&comm->journal, GC_SETUPS);
    return status;
}

static void halt(void *engine)
{
    gc_engine_halt(engine);
}

/* With the engine `given`, or else with those of the plan. */
static gpucoll_status_t open_device_route(gpucoll_comm_t comm, struct gc_engine *given)
{
    struct gc_route *route = &comm->routes[GC_DEVICE];
    bool pushed;
    gpucoll_status_t status = gc_comm_enter(comm, &pushed);

    status = gc_team_agree(&comm->team, status ? status : gc_gpu_anchor(&comm->gpu));
    if (!status)
        status = gc_stream_order_open(&comm->device);
    if (!status && given)
        route->engine = given;
    else if (!status)
        status = gc_route_open(route);
    if (route->engine) {
        gc_stream_order_start(&comm->device);
        comm->fault.context = route->engine;
        comm->fault.halts_at_exit = comm->gpu.has_mps;
        atomic_store(&comm->fault.halt, halt);
    }
    gc_gpu_leave(pushed);
    return status;
}

/* It ends the set-up. A route that nothing can serve keeps the reason. */
static gpucoll_status_t open_wanted_routes(gpucoll_comm_t comm, unsigned flags)
{
    const bool was_open[] = {comm->routes[GC_HOST].engine, comm->routes[GC_DEVICE].engine};
    gpucoll_status_t status = gc_fault_check(&comm->fault);

    gc_descriptors_reserve();
    if (flags & GC_WANTS_ROUTE << GC_HOST)
        status = gc_route_open(&comm->routes[GC_HOST]);
    if (!status && flags & GC_WANTS_ROUTE << GC_DEVICE && comm->team.gpu && !comm->routes[GC_DEVICE].engine)
        status = open_device_route(comm, NULL);
    gc_descriptors_release();
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        if (flags & GC_WANTS_ROUTE << space && !was_open[space])
            gc_timer_set_route(&comm->timers[space], &comm->routes[space], space);
    return gc_setup_end(comm, status);
}

void gc_meeting_join(gpucoll_comm_t comm, unsigned flags)
{
    open_wanted_routes(comm, flags);
    gc_journal_start(&comm->journal, GC_SETUPS, atomic_load(&comm->journal.calls[GC_SETUPS].last));
}

gpucoll_status_t gc_setup_begin(gpucoll_comm_t comm, enum gc_setup setup, unsigned *flags)
{
    unsigned all;

    gc_comm_start_setup(comm, setup);
    while ((all = meet(comm, flags ? *flags : 0)) & GC_JOIN_REQUEST)
        gc_meeting_join(comm, all);
    if (flags)
        *flags = all;
    return gc_fault_check(&comm->fault);
}

/* Host and device calls are independent, so the ranks may want different routes. */
gpucoll_status_t gc_setup_route(gpucoll_comm_t comm, enum gc_space space, bool for_message)
{
    gpucoll_status_t status = gc_route_check(&comm->routes[space]);

    if (status)
        return status;
    gc_comm_start_setup(comm, for_message ? GC_SETUP_FOR_MESSAGE : GC_SETUP_ROUTES);
    status = open_wanted_routes(comm, meet(comm, GC_WANTS_ROUTE << space | (for_message ? GC_JOIN_REQUEST : 0)));
    return status ? status : gc_route_check(&comm->routes[space]);
}

gpucoll_status_t gc_setup_observer(gpucoll_comm_t comm, struct gc_engine *engine)
{
    const gpucoll_status_t status = open_device_route(comm, engine);

    if (status)
        gc_engine_close(engine);
    return status;
}

static bool is_left_to_open(const struct gc_route *route)
{
    return !route->engine && route->plan.stages.count > 0;
}

/* Ranks whose message has asked this one to join will come again for their own call of this. */
gpucoll_status_t gc_setup_all_routes(gpucoll_comm_t comm)
{
    gpucoll_status_t status = GPUCOLL_OK;
    unsigned flags = GC_JOIN_REQUEST;

    if (comm->settings.nccl_rules)
        return comm->routes[GC_DEVICE].engine ? GPUCOLL_OK : gc_setup_route(comm, GC_DEVICE, false);
    while (flags & GC_JOIN_REQUEST &&
           (is_left_to_open(&comm->routes[GC_HOST]) || is_left_to_open(&comm->routes[GC_DEVICE]))) {
        gc_comm_start_setup(comm, GC_SETUP_ROUTES);
        flags = meet(comm, GC_WANTS_ROUTE << GC_HOST | GC_WANTS_ROUTE << GC_DEVICE);
        status = open_wanted_routes(comm, flags);
    }
    if (status || comm->routes[GC_HOST].engine)
        return status;
    return gc_route_check(&comm->routes[comm->team.gpu ? GC_DEVICE : GC_HOST]);
}
