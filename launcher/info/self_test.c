#include "launcher/info/self_test.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "launcher/info/sections.h"
#include "launcher/info/world.h"

#define TIME_BUDGET 0.1 /* seconds for each figure */

enum { MOST_CALLS = 1000, WORDS = GC_SELF_TEST_LARGE / sizeof(uint32_t) };

struct context {
    gpucoll_comm_t comm;
    gpucoll_stream_t stream;
    uint32_t rank, ranks;
    uint32_t salt;     /* new for each check, so that an earlier result cannot pass for this one */
    uint32_t *staging; /* on the host */
    void *send, *recv;
    struct gc_self_test *test;
};

/* Linear in the rank, so that the sum over any number of ranks takes no loop. */
static uint32_t input(const struct context *context, uint32_t rank, size_t index)
{
    const uint32_t mixed = ((uint32_t)index + context->salt) * 2654435761U;

    return mixed + rank * (mixed >> 7 | 1);
}

static uint32_t total(const struct context *context, size_t index)
{
    const uint32_t base = input(context, 0, index);

    return context->ranks * base +
           (uint32_t)((uint64_t)context->ranks * (context->ranks - 1) / 2) * (input(context, 1, index) - base);
}

/* `block` is one rank's share of the words. */
static uint32_t expected(const struct context *context, gpucoll_collective_t collective, size_t block, size_t index)
{
    switch (collective) {
    case GPUCOLL_REDUCE_SCATTER:
        return total(context, context->rank * block + index);
    case GPUCOLL_ALLGATHER:
        return input(context, (uint32_t)(index / block), index % block);
    case GPUCOLL_BROADCAST:
        return input(context, context->ranks - 1, index);
    default:
        return total(context, index);
    }
}

static gpucoll_status_t call(const struct context *context, gpucoll_collective_t collective, size_t block)
{
    const size_t words = block * context->ranks;

    switch (collective) {
    case GPUCOLL_REDUCE_SCATTER:
        return gpucoll_reduce_scatter(context->send, context->recv, block, GPUCOLL_UINT32, GPUCOLL_SUM, context->comm,
                                      context->stream, NULL);
    case GPUCOLL_ALLGATHER:
        return gpucoll_allgather(context->send, context->recv, block, GPUCOLL_UINT32, context->comm, context->stream,
                                 NULL);
    case GPUCOLL_BROADCAST:
        return gpucoll_broadcast(context->send, context->recv, words, GPUCOLL_UINT32, (int)context->ranks - 1,
                                 context->comm, context->stream, NULL);
    default:
        return gpucoll_allreduce(context->send, context->recv, words, GPUCOLL_UINT32, GPUCOLL_SUM, context->comm,
                                 context->stream, NULL);
    }
}

static gpucoll_status_t check(struct context *context, gpucoll_collective_t collective, size_t block)
{
    static const char *const names[] = {[GPUCOLL_ALLREDUCE] = "all-reduce",
                                        [GPUCOLL_REDUCE_SCATTER] = "reduce-scatter",
                                        [GPUCOLL_ALLGATHER] = "all-gather",
                                        [GPUCOLL_BROADCAST] = "broadcast"};
    const size_t inputs = collective == GPUCOLL_ALLGATHER ? block : block * context->ranks;
    const size_t results = collective == GPUCOLL_REDUCE_SCATTER ? block : block * context->ranks;
    gpucoll_status_t status = GPUCOLL_OK;

    context->salt += WORDS + 1;
    for (size_t i = 0; i < inputs; i++)
        context->staging[i] = input(context, context->rank, i);
    status = gpucoll_copy(context->comm, context->send, context->staging, inputs * sizeof(uint32_t), context->stream);
    if (status == GPUCOLL_OK)
        status = call(context, collective, block);
    if (status == GPUCOLL_OK)
        status =
            gpucoll_copy(context->comm, context->staging, context->recv, results * sizeof(uint32_t), context->stream);
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(context->comm, context->stream);
    for (size_t i = 0; i < results && status == GPUCOLL_OK; i++)
        if (context->staging[i] != expected(context, collective, block, i))
            status =
                gc_fail(GPUCOLL_ERR_SYSTEM,
                        "%s gave a wrong result: word %zu of %zu is %#x, not %#x.\n"
                        "Keep this route out of GPUCOLL_BACKENDS, and report it with gpucoll-info's output.",
                        names[collective], i, results, context->staging[i], expected(context, collective, block, i));
    return status;
}

static bool check_all(struct context *context)
{
    /* The odd block leaves the ranks' shares unaligned. */
    const size_t blocks[] = {1, (WORDS / context->ranks - 1) | 1};

    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        for (gpucoll_collective_t collective = GPUCOLL_ALLREDUCE; collective <= GPUCOLL_BROADCAST; collective++)
            if (!gc_world_agree(check(context, collective, blocks[i]), context->test->error))
                return false;
    return true;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The slowest rank's mean over `calls` all-reduces. */
static bool time_calls(const struct context *context, size_t bytes, int calls, double *seconds)
{
    gpucoll_status_t status = gpucoll_barrier(context->comm, context->stream, NULL);
    double start = 0;

    if (status == GPUCOLL_OK)
        status = gpucoll_sync(context->comm, context->stream);
    start = now();
    for (int i = 0; i < calls && status == GPUCOLL_OK; i++)
        status = gpucoll_allreduce(context->send, context->recv, bytes / sizeof(uint32_t), GPUCOLL_UINT32, GPUCOLL_SUM,
                                   context->comm, context->stream, NULL);
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(context->comm, context->stream);
    *seconds = gc_world_max((now() - start) / calls);
    return gc_world_agree(status, context->test->error);
}

/* One call warms up, and tells how many fit in the budget. */
static bool measure(const struct context *context, size_t bytes, double *seconds)
{
    return time_calls(context, bytes, 1, seconds) &&
           time_calls(context, bytes,
                      *seconds * MOST_CALLS < TIME_BUDGET ? MOST_CALLS : 1 + (int)(TIME_BUDGET / *seconds), seconds);
}

/* Host buffers are ordinary memory, as most programs' are, so a small /dev/shm need not hold them. */
static bool allocate(const struct context *context, void **buffer)
{
    if (context->stream != GPUCOLL_HOST)
        return gc_world_agree(gpucoll_alloc(context->comm, GC_SELF_TEST_LARGE, GPUCOLL_MEMORY_DEVICE, buffer),
                              context->test->error);
    *buffer = gc_info_allocate(GC_SELF_TEST_LARGE);
    return true;
}

static void release(const struct context *context, void *buffer)
{
    if (context->stream == GPUCOLL_HOST)
        free(buffer);
    else
        gpucoll_free(context->comm, buffer);
}

void gc_self_test_run(struct gc_self_test *test, gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    struct context context = {
        .comm = comm,
        .stream = stream,
        .rank = (uint32_t)gpucoll_rank(comm),
        .ranks = (uint32_t)gpucoll_size(comm),
        .staging = gc_info_allocate(GC_SELF_TEST_LARGE),
        .test = test,
    };
    double seconds = 0;

    memset(test, 0, sizeof *test);
    if (allocate(&context, &context.send) && allocate(&context, &context.recv) && check_all(&context) &&
        measure(&context, GC_SELF_TEST_SMALL, &test->latency) && measure(&context, GC_SELF_TEST_LARGE, &seconds))
        test->bandwidth =
            GC_SELF_TEST_LARGE / seconds * (context.ranks > 1 ? 2.0 * (context.ranks - 1) / context.ranks : 1);
    release(&context, context.recv);
    release(&context, context.send);
    free(context.staging);
}
