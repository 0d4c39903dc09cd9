/* Sends and receives. */
#include "tests/nccl/cases.h"

/* The first distance is 0, at which each rank sends to itself. */
void messages_shifts(void)
{
    struct comm comm = comm_open();

    for (int distance = 0; distance < options.ranks; distance++) {
        run_call(&comm, (struct spec){SHIFT, 3, ncclUint8, .root = distance, .skewed = true});
        run_call(&comm, (struct spec){SHIFT, 100003, ncclInt32, .root = distance});
    }
    comm_destroy(&comm);
}

/* As in a pipeline, the communicator's first calls involve two ranks at a time. */
void messages_alone(void)
{
    struct comm comm = comm_open();

    for (int from = 0; from < 2 * options.ranks; from++)
        run_call(&comm, (struct spec){MESSAGE, from < options.ranks ? 5 : 200000, ncclFloat32, .root = from});
    comm_destroy(&comm);
}

/* Messages between two ranks match in the order of their calls. */
void messages_many(void)
{
    static const size_t counts[] = {50000, 1, 0, 300, 300, 7};
    struct spec specs[3 * COUNT_OF(counts)];
    struct comm comm = comm_open();

    for (size_t i = 0; i < COUNT_OF(specs); i++)
        specs[i] = (struct spec){SHIFT, counts[i / 3], ncclInt64, .root = options.ranks - 1 + (int)(i % 3)};
    run_calls(&comm, specs, COUNT_OF(specs), true);
    run_calls(&comm, specs, COUNT_OF(specs), false);
    comm_destroy(&comm);
}

/* Long messages go round a ring, and only rank 0 groups its two. Its send must end before its receive can begin. */
void messages_one_sided(void)
{
    const size_t count = 3 * MIB / (options.ranks > 1 ? (size_t)options.ranks - 1 : 1);
    struct spec specs[RANKS_MAX];
    struct comm comm = comm_open();

    for (int from = 0; from < options.ranks; from++)
        specs[from] = (struct spec){MESSAGE, count, ncclInt64, .root = from};
    exercise(&comm); /* NCCL connects two ranks only if they group their first messages alike */
    run_calls(&comm, specs, (size_t)options.ranks, self.first == 0);
    comm_destroy(&comm);
}

/* A free waits for every stream of its context, and so for the calls that other ranks there have made meanwhile. */
void messages_beside_free(void)
{
    struct comm comm = comm_open();
    struct call call = call_make(&comm, (struct spec){ALL_TO_ALL, 1000, .type = ncclInt32});
    void *block;

    call_fill(&call);
    barrier();
    if (self.first == 0) {
        sleep_ms(100);
        gpu_use(self.gpus);
        CU(cuMemAlloc, &block, MIB);
        CU(cuMemFree, block);
    }
    call_issue(&call);
    call_wait(&call);
    call_check(&call);
    call_free(&call);
    comm_destroy(&comm);
}
