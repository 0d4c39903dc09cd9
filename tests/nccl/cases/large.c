/* Large calls among small ones, for a library whose buffers grow. */
#include "tests/nccl/cases.h"

/* A call whose larger buffer has about that size, and an odd count. */
static struct spec large(enum kind kind, size_t mebibytes)
{
    const bool has_blocks = kind == REDUCE_SCATTER || kind == ALL_GATHER || kind == ALL_TO_ALL;

    return (struct spec){kind, mebibytes * MIB / 8 / (size_t)(has_blocks ? options.ranks : 1) + 1, ncclInt64, .root = 1,
                         .in_place = true};
}

static struct spec small(enum kind kind)
{
    return (struct spec){kind, 100, ncclFloat32, .root = 1};
}

/* Each round is in the stream at once, so small calls are in flight when the first large ones come. */
void large_calls(void)
{
    const struct spec specs[] = {small(ALL_REDUCE), large(ALL_REDUCE, 8), small(SHIFT),          large(SHIFT, 8),
                                 small(ALL_GATHER), large(MESSAGE, 9),    large(ALL_REDUCE, 40), small(ALL_REDUCE)};
    const struct spec others[] = {large(REDUCE_SCATTER, 16), large(ALL_GATHER, 16), large(BROADCAST, 8),
                                  large(ALL_TO_ALL, 8), small(SHIFT)};
    struct comm comm = comm_open();
    struct spec premultiplied = large(ALL_REDUCE, 8);

    for (int round = 0; round < 3; round++)
        run_calls(&comm, specs, COUNT_OF(specs), false);
    run_calls(&comm, others, COUNT_OF(others), true);
    premultiplied.op = PREMUL_HOST;
    run_call(&comm, premultiplied);
    run_call(&comm, large(MESSAGE, 40));
    comm_destroy(&comm);
}

/* A graph must go on working after the buffers that it captured have been outgrown. */
void large_graphs(void)
{
    const struct spec captured[] = {small(ALL_REDUCE), small(SHIFT), large(ALL_REDUCE, 8), large(SHIFT, 8)};
    const struct spec plain[] = {large(ALL_REDUCE, 12), large(SHIFT, 10)};
    struct graph before, after;
    struct comm comm;

    if (!graph_is_possible())
        return;
    comm = comm_open();
    graph_capture(&before, &comm, captured, COUNT_OF(captured), false);
    for (int round = 0; round < 3; round++) {
        graph_launch(&before);
        run_calls(&comm, plain, COUNT_OF(plain), false);
        graph_check(&before);
    }
    graph_capture(&after, &comm, captured, COUNT_OF(captured), false);
    graph_replay(&after);
    graph_replay(&before);
    graph_destroy(&before);
    graph_replay(&after);
    graph_destroy(&after);
    exercise(&comm);
    comm_destroy(&comm);
}
