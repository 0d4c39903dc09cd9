#include "launcher/info/trial.h"

#include <limits.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/info/sections.h"

#define TIME_BUDGET 0.1 /* seconds for each figure */

enum { MOST_CALLS = 1000, WORDS = GC_TRIAL_LARGE / sizeof(uint32_t) };

struct rig {
    gpucoll_comm_t comm;
    gpucoll_stream_t stream;
    uint32_t rank, ranks;
    uint32_t salt;     /* new for each check, so that an earlier result cannot pass for this one */
    uint32_t *staging; /* on the host */
    void *send, *recv;
    struct gc_trial *trial;
};

bool gc_trial_agree(gpucoll_status_t status, char trouble[static GC_MESSAGE_MAX])
{
    int rank = 0;
    int lowest = 0;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    lowest = status == GPUCOLL_OK ? INT_MAX : rank;
    MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (lowest == INT_MAX)
        return true;
    snprintf(trouble, GC_MESSAGE_MAX, "rank %d: %s", rank, gpucoll_last_error());
    MPI_Bcast(trouble, GC_MESSAGE_MAX, MPI_CHAR, lowest, MPI_COMM_WORLD);
    return false;
}

/* Linear in the rank, so that the sum over any number of ranks takes no loop. */
static uint32_t input(const struct rig *rig, uint32_t rank, size_t index)
{
    const uint32_t mixed = ((uint32_t)index + rig->salt) * 2654435761U;

    return mixed + rank * (mixed >> 7 | 1);
}

static uint32_t total(const struct rig *rig, size_t index)
{
    const uint32_t base = input(rig, 0, index);

    return rig->ranks * base + (uint32_t)((uint64_t)rig->ranks * (rig->ranks - 1) / 2) * (input(rig, 1, index) - base);
}

/* `block` is one rank's share of the words. */
static uint32_t expected(const struct rig *rig, gpucoll_collective_t collective, size_t block, size_t index)
{
    switch (collective) {
    case GPUCOLL_REDUCE_SCATTER:
        return total(rig, rig->rank * block + index);
    case GPUCOLL_ALLGATHER:
        return input(rig, (uint32_t)(index / block), index % block);
    case GPUCOLL_BROADCAST:
        return input(rig, rig->ranks - 1, index);
    default:
        return total(rig, index);
    }
}

static gpucoll_status_t call(const struct rig *rig, gpucoll_collective_t collective, size_t block)
{
    const size_t words = block * rig->ranks;

    switch (collective) {
    case GPUCOLL_REDUCE_SCATTER:
        return gpucoll_reduce_scatter(rig->send, rig->recv, block, GPUCOLL_UINT32, GPUCOLL_SUM, rig->comm, rig->stream,
                                      NULL);
    case GPUCOLL_ALLGATHER:
        return gpucoll_allgather(rig->send, rig->recv, block, GPUCOLL_UINT32, rig->comm, rig->stream, NULL);
    case GPUCOLL_BROADCAST:
        return gpucoll_broadcast(rig->send, rig->recv, words, GPUCOLL_UINT32, (int)rig->ranks - 1, rig->comm,
                                 rig->stream, NULL);
    default:
        return gpucoll_allreduce(rig->send, rig->recv, words, GPUCOLL_UINT32, GPUCOLL_SUM, rig->comm, rig->stream,
                                 NULL);
    }
}

static gpucoll_status_t check(struct rig *rig, gpucoll_collective_t collective, size_t block)
{
    static const char *const names[] = {[GPUCOLL_ALLREDUCE] = "all-reduce",
                                        [GPUCOLL_REDUCE_SCATTER] = "reduce-scatter",
                                        [GPUCOLL_ALLGATHER] = "all-gather",
                                        [GPUCOLL_BROADCAST] = "broadcast"};
    const size_t inputs = collective == GPUCOLL_ALLGATHER ? block : block * rig->ranks;
    const size_t results = collective == GPUCOLL_REDUCE_SCATTER ? block : block * rig->ranks;
    gpucoll_status_t status = GPUCOLL_OK;

    rig->salt += WORDS + 1;
    for (size_t i = 0; i < inputs; i++)
        rig->staging[i] = input(rig, rig->rank, i);
    status = gpucoll_copy(rig->comm, rig->send, rig->staging, inputs * sizeof(uint32_t), rig->stream);
    if (status == GPUCOLL_OK)
        status = call(rig, collective, block);
    if (status == GPUCOLL_OK)
        status = gpucoll_copy(rig->comm, rig->staging, rig->recv, results * sizeof(uint32_t), rig->stream);
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(rig->comm, rig->stream);
    for (size_t i = 0; i < results && status == GPUCOLL_OK; i++)
        if (rig->staging[i] != expected(rig, collective, block, i))
            status = gc_fail(GPUCOLL_ERR_SYSTEM,
                             "%s gave a wrong result: word %zu of %zu is %#x, not %#x.\n"
                             "Keep this route out of GPUCOLL_BACKENDS, and report it with gpucoll-info's output.",
                             names[collective], i, results, rig->staging[i], expected(rig, collective, block, i));
    return status;
}

static bool check_all(struct rig *rig)
{
    /* The odd block leaves the ranks' shares unaligned. */
    const size_t blocks[] = {1, (WORDS / rig->ranks - 1) | 1};

    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        for (gpucoll_collective_t collective = GPUCOLL_ALLREDUCE; collective <= GPUCOLL_BROADCAST; collective++)
            if (!gc_trial_agree(check(rig, collective, blocks[i]), rig->trial->trouble))
                return false;
    return true;
}

/* The slowest rank's mean over `calls` all-reduces. */
static bool time_calls(const struct rig *rig, size_t bytes, int calls, double *seconds)
{
    gpucoll_status_t status = gpucoll_barrier(rig->comm, rig->stream, NULL);
    double start = 0;

    if (status == GPUCOLL_OK)
        status = gpucoll_sync(rig->comm, rig->stream);
    start = MPI_Wtime();
    for (int i = 0; i < calls && status == GPUCOLL_OK; i++)
        status = gpucoll_allreduce(rig->send, rig->recv, bytes / sizeof(uint32_t), GPUCOLL_UINT32, GPUCOLL_SUM,
                                   rig->comm, rig->stream, NULL);
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(rig->comm, rig->stream);
    *seconds = (MPI_Wtime() - start) / calls;
    MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return gc_trial_agree(status, rig->trial->trouble);
}

/* One call warms up, and tells how many fit in the budget. */
static bool measure(const struct rig *rig, size_t bytes, double *seconds)
{
    return time_calls(rig, bytes, 1, seconds) &&
           time_calls(rig, bytes, *seconds * MOST_CALLS < TIME_BUDGET ? MOST_CALLS : 1 + (int)(TIME_BUDGET / *seconds),
                      seconds);
}

/* Host buffers are ordinary memory, as most programs' are, so a small /dev/shm need not hold them. */
static bool allocate(const struct rig *rig, void **buffer)
{
    if (rig->stream != GPUCOLL_HOST)
        return gc_trial_agree(gpucoll_alloc(rig->comm, GC_TRIAL_LARGE, GPUCOLL_MEMORY_DEVICE, buffer),
                              rig->trial->trouble);
    *buffer = gc_info_allocate(GC_TRIAL_LARGE);
    return true;
}

static void release(const struct rig *rig, void *buffer)
{
    if (rig->stream == GPUCOLL_HOST)
        free(buffer);
    else
        gpucoll_free(rig->comm, buffer);
}

void gc_trial_run(struct gc_trial *trial, gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    struct rig rig = {
        .comm = comm,
        .stream = stream,
        .rank = (uint32_t)gpucoll_rank(comm),
        .ranks = (uint32_t)gpucoll_size(comm),
        .staging = gc_info_allocate(GC_TRIAL_LARGE),
        .trial = trial,
    };
    double seconds = 0;

    memset(trial, 0, sizeof *trial);
    if (allocate(&rig, &rig.send) && allocate(&rig, &rig.recv) && check_all(&rig) &&
        measure(&rig, GC_TRIAL_SMALL, &trial->latency) && measure(&rig, GC_TRIAL_LARGE, &seconds))
        trial->bandwidth = GC_TRIAL_LARGE / seconds * (rig.ranks > 1 ? 2.0 * (rig.ranks - 1) / rig.ranks : 1);
    release(&rig, rig.recv);
    release(&rig, rig.send);
    free(rig.staging);
}
