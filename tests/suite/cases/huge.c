/*
 * Calls of more than 2^32 elements, and so of more than 4 GiB. They work in place in one buffer on each rank, which is
 * filled and judged a window at a time.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

#define ELEMENTS (((size_t)1 << 32) + 4099)
#define TYPE GPUCOLL_UINT8
#define WINDOW ((size_t)PERIOD * 4096)

struct vast {
    enum space space;
    struct problem problem;
    char *buffer, *window;
    size_t block; /* with one for each rank, they fill the buffer */
};

static size_t up_to_window(size_t left)
{
    return left < WINDOW ? left : WINDOW;
}

/* New inputs for all ranks. This rank's goes to the `count` elements from `start`. */
static void fill(struct vast *vast, size_t start, size_t count)
{
    char *to = vast->buffer + start;

    vast->problem.seed = scramble(vast->problem.seed);
    oracle_input(&vast->problem, world.rank, vast->space == HOST ? to : vast->window,
                 vast->space == HOST ? count : WINDOW);
    if (vast->space == HOST)
        return;
    gpu_copy(to, vast->window, up_to_window(count));
    for (size_t done = WINDOW; done < count; done *= 2)
        gpu_copy(to + done, to, count - done < done ? count - done : done);
}

/* The `count` elements from `start` are those from `first` of the input of `source`, or of the sum if that is -1. */
static void expect(const struct vast *vast, const char *what, size_t start, size_t count, int source, size_t first)
{
    struct answer answer;

    OK(gpucoll_sync(world.comm, stream_of(vast->space)));
    if (source < 0)
        oracle_reduce(&vast->problem, vast->problem.ranks, PERIOD, &answer);
    else
        oracle_copy(&vast->problem, source, PERIOD, &answer);
    for (size_t done = 0; done < count; done += WINDOW) {
        const char *seen = vast->buffer + start + done;
        const size_t part = up_to_window(count - done);

        if (vast->space == DEVICE)
            gpu_copy(vast->window, seen, part);

        const size_t wrong = oracle_judge(&answer, first, vast->space == HOST ? seen : vast->window, part);

        if (wrong < part) {
            FAIL("%s: element %zu is wrong", what, start + done + wrong);
            return;
        }
    }
}

static void run_whole(struct vast *vast, gpucoll_stream_t stream)
{
    char *buffer = vast->buffer;
    const int last = world.size - 1;

    fill(vast, 0, ELEMENTS);
    OK(gpucoll_allreduce(buffer, buffer, ELEMENTS, TYPE, GPUCOLL_SUM, world.comm, stream, NULL));
    expect(vast, "allreduce", 0, ELEMENTS, -1, 0);

    fill(vast, 0, ELEMENTS);
    OK(gpucoll_broadcast(buffer, buffer, ELEMENTS, TYPE, last, world.comm, stream, NULL));
    expect(vast, "broadcast", 0, ELEMENTS, last, 0);

    fill(vast, 0, ELEMENTS);
    OK(gpucoll_scan(buffer, buffer, ELEMENTS, TYPE, GPUCOLL_SUM, world.comm, stream, NULL));
    if (world.rank == last)
        expect(vast, "scan", 0, ELEMENTS, -1, 0);
    OK(gpucoll_sync(world.comm, stream));

    fill(vast, 0, ELEMENTS);
    if (world.rank == 0)
        OK(gpucoll_send(buffer, ELEMENTS, TYPE, last, world.comm, stream, NULL));
    if (world.rank == last)
        OK(gpucoll_recv(buffer, ELEMENTS, TYPE, 0, world.comm, stream, NULL));
    expect(vast, "send", 0, ELEMENTS, world.rank == last ? 0 : world.rank, 0);
}

static void run_blocks(struct vast *vast, gpucoll_stream_t stream)
{
    const size_t block = vast->block, total = block * (size_t)world.size, own = block * (size_t)world.rank;
    char *buffer = vast->buffer;

    fill(vast, 0, total);
    OK(gpucoll_reduce_scatter(buffer, buffer + own, block, TYPE, GPUCOLL_SUM, world.comm, stream, NULL));
    expect(vast, "reduce_scatter", own, block, -1, own);

    fill(vast, own, block);
    OK(gpucoll_allgather(buffer + own, buffer, block, TYPE, world.comm, stream, NULL));
    for (int rank = 0; rank < world.size; rank++)
        expect(vast, "allgather", (size_t)rank * block, block, rank, 0);

    fill(vast, 0, total);
    OK(gpucoll_alltoall(buffer, buffer, block, TYPE, world.comm, stream, NULL));
    for (int rank = 0; rank < world.size; rank++)
        expect(vast, "alltoall", (size_t)rank * block, block, rank, own);
}

/* The first rank's block is past 2^32 elements long, so the others' few lie past that offset. */
static void run_uneven(struct vast *vast, gpucoll_stream_t stream)
{
    size_t counts[RANKS_MAX], offsets[RANKS_MAX];

    for (int rank = 0; rank < world.size; rank++) {
        counts[rank] = rank ? 3 : ELEMENTS - 3 * (size_t)world.size;
        offsets[rank] = rank ? ELEMENTS - 3 * (size_t)rank : 0;
    }
    fill(vast, offsets[world.rank], counts[world.rank]);
    OK(gpucoll_allgatherv(vast->buffer + offsets[world.rank], vast->buffer, counts, offsets, TYPE, world.comm, stream,
                          NULL));
    for (int rank = 0; rank < world.size; rank++)
        expect(vast, "allgatherv", offsets[rank], counts[rank], rank, 0);
}

void huge_calls(enum space space)
{
    struct vast vast = {space, {TYPE, .ranks = world.size}, .block = ELEMENTS / (size_t)world.size};

    if (space == HOST) {
        vast.buffer = allocate(ELEMENTS);
    } else {
        CU(cuMemAlloc, (void **)&vast.buffer, ELEMENTS);
        CU(cuMemAllocHost, (void **)&vast.window, WINDOW);
    }
    run_whole(&vast, stream_of(space));
    run_blocks(&vast, stream_of(space));
    run_uneven(&vast, stream_of(space));
    if (space == HOST) {
        free(vast.buffer);
    } else {
        CU(cuMemFreeHost, vast.window);
        CU(cuMemFree, vast.buffer);
    }
}
