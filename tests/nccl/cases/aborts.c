/* ncclCommAbort frees a rank without the help of the others. In each case the last rank does not come. */
#include <pthread.h>

#include "tests/nccl/cases.h"

enum { PATIENCE_MS = 200, BLOCKED_MS = 2000 };

static void start_again(void)
{
    struct comm comm = comm_open();

    exercise(&comm);
    comm_destroy(&comm);
}

static void leave_out_last_rank(struct comm *comm)
{
    if (comm->members[comm->count - 1].rank == options.ranks - 1)
        comm->count--;
}

void aborts_init(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    struct comm comm = comm_of_first(options.ranks);

    config.blocking = 0;
    leave_out_last_rank(&comm);
    comm_join(&comm, shared_id(), &config);
    for (int waited = 0; waited < PATIENCE_MS; waited += 10) {
        EACH_RANK (member, &comm)
            CHECK(async_error(member->handle) == ncclInProgress);
        sleep_ms(10);
    }
    barrier();
    comm_abort(&comm);
    start_again();
}

/* As in a framework, it is a thread that has never used CUDA. It takes the caller's place in one barrier. */
struct watchdog {
    struct caller caller;
    struct comm *comm;
    _Atomic bool has_returned, is_overdue;
};

/* NCCL may block in the call, or only hold up the stream. No rank aborts before all have been stuck for a while. */
static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;

    self = watchdog->caller;
    for (int waited = 0; !watchdog->has_returned && waited < BLOCKED_MS; waited += 10)
        sleep_ms(10);
    sleep_ms(PATIENCE_MS);
    watchdog->is_overdue = true;
    barrier();
    EACH_RANK (member, watchdog->comm) {
        if (member == watchdog->comm->members + 1)
            sleep_ms(2 * PATIENCE_MS); /* in which it hears of the first abort */
        NCCL(ncclCommAbort(member->handle));
    }
    watchdog->caller = self;
    return NULL;
}

static void get_stuck(struct call *call)
{
    struct watchdog watchdog = {.caller = self, .comm = call->comm};
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, watch, &watchdog) == 0);

    const int result = call_try(call);

    CHECK(result == ncclSuccess || watchdog.is_overdue);
    watchdog.has_returned = true;
    call_wait(call);
    CHECK(call->comm->count == 0 || watchdog.is_overdue);
    pthread_join(thread, NULL);
    self = watchdog.caller;
}

void aborts_stuck(void)
{
    const struct spec spec = {ALL_REDUCE, 1000, ncclFloat32, .op = ncclSum};
    struct comm comm = comm_open();

    run_call(&comm, spec);

    struct comm present = comm;

    leave_out_last_rank(&present);

    struct call call = call_make(&present, spec);

    call_fill(&call);
    barrier();
    get_stuck(&call);
    call_free(&call);
    barrier();
    if (present.count < comm.count)
        NCCL(ncclCommAbort(comm.members[present.count].handle));
    start_again();
}

/* Rank 0 gives up a call at once. The last call of the others has only just ended, and they must hear of nothing. */
void aborts_idle_peers(void)
{
    const struct spec spec = {ALL_REDUCE, 1000, ncclFloat32, .op = ncclSum};

    if (options.per_process > 1) {
        skip("the call would wait on the host for the other ranks of its process");
        return;
    }

    struct comm comm = comm_open();
    struct call call = call_make(&comm, spec);

    run_call(&comm, spec);
    if (self.first == 0) {
        call_issue(&call);
        comm_abort(&comm);
        call_wait(&call);
    }
    barrier();
    sleep_ms(PATIENCE_MS);
    if (self.first > 0)
        comm_abort(&comm);
    call_free(&call);
}
