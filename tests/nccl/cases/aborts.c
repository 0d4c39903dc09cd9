/* ncclCommAbort frees a rank without the help of the others. In each case the last rank does not come. */
#include <pthread.h>

#include "tests/nccl/cases.h"

enum { PATIENCE_MS = 200, CUDA_NOT_READY = 600 };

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

static void *abort_soon(void *comm)
{
    sleep_ms(PATIENCE_MS);
    comm_abort(comm);
    return NULL;
}

/* This is what a framework's watchdog does, on a thread that has never used CUDA. */
void aborts_stuck(void)
{
    const struct spec spec = {ALL_REDUCE, 1000, ncclFloat32, .op = ncclSum};
    struct comm comm = comm_open(), present = comm;
    pthread_t watchdog;

    run_call(&comm, spec); /* NCCL blocks the host in a call that must first connect the ranks */
    leave_out_last_rank(&present);

    struct call call = call_make(&present, spec);

    call_fill(&call);
    barrier();
    call_issue(&call);
    EACH_RANK (member, &present) {
        gpu_use(member->gpu);
        CHECK(cuda.cuStreamQuery(member->gpu->streams[FIRST_STREAM]) == CUDA_NOT_READY);
    }
    barrier();
    CHECK(pthread_create(&watchdog, NULL, abort_soon, &present) == 0);
    call_wait(&call);
    pthread_join(watchdog, NULL);
    call_free(&call);
    barrier();
    if (present.count < comm.count)
        NCCL(ncclCommAbort(comm.members[present.count].handle));
    start_again();
}
