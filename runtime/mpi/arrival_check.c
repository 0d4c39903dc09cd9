/*
 * A message of ours on the program's communicator could meet one of its wildcard receives, so only collectives are
 * used. The first and the last rank are witnesses. Each gathers a byte from every rank, which MPI libraries receive one
 * by one, straight into place; so the bytes that are missing from an unfinished gather name the absent. The standard
 * does not promise that, and nothing but the wording of a message depends on it.
 */
#include "runtime/mpi/arrival_check.h"

#include <alloca.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/rank_table.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/wait.h"
#include "runtime/mpi/progress.h"

enum { SECONDS_FOR_A_WITNESS_TO_REPORT = 2 };

/* On the heap, as it is left to MPI after a timeout. */
struct check {
    struct gc_mpi_arrival arrival;
    gc_mpi_comm comm;
    int rank, ranks;
    int arrays[]; /* the counts and the offsets, and then the two arrays of bytes */
};

static size_t count_entries(int rank, int ranks)
{
    return rank == 0 || rank == ranks - 1 ? (size_t)ranks : 0;
}

/* `check` is zeroed. */
static void begin(struct check *check, gc_mpi_comm mpi, int rank, int ranks)
{
    const size_t entries = count_entries(rank, ranks);
    struct gc_mpi_arrival *arrival = &check->arrival;

    *check = (struct check){
        {.witnesses = {0, ranks - 1}, .here = 1, .witnessed = {rank == 0, rank == ranks - 1}}, mpi, rank, ranks};
    if (entries) {
        arrival->counts = check->arrays;
        arrival->offsets = check->arrays + entries;
        arrival->present = (char *)(check->arrays + 2 * entries);
        arrival->greetings = memset(arrival->present + entries, 1, entries);
        arrival->present[rank] = 1;
    }
    for (size_t i = 0; i < entries; i++) {
        arrival->counts[i] = 1;
        arrival->offsets[i] = (int)i;
    }
    gc_mpi.begin_arrival(arrival, mpi);
}

static bool have_all_come(struct check *check)
{
    bool done = true;

    for (int i = 0; done && i < GC_MPI_ARRIVAL_REQUESTS; i++)
        gc_mpi.test(&check->arrival.requests[i], &done);
    return done;
}

/* The first witness that has come speaks for all. Where neither has, every rank speaks for itself. */
static bool is_speaker(const struct check *check)
{
    if (check->arrival.present)
        return check->rank == 0 || !check->arrival.present[0];
    return !check->arrival.witnessed[0] && !check->arrival.witnessed[1];
}

static void describe(const struct check *check, const char *name, double seconds, const char *remedy)
{
    int *names = check->arrival.present ? malloc((size_t)check->ranks * sizeof *names) : NULL;
    const struct gc_rank_table rank_table = {check->arrival.present, 1, check->ranks, .names = names};
    char absent[GC_MESSAGE_MAX / 4] = "other ranks";

    for (int rank = 0; names && rank < check->ranks; rank++)
        names[rank] = rank;
    if (names)
        gc_mpi.to_world(check->comm, names, check->ranks);
    for (int rank = 0; check->arrival.present && rank < check->ranks; rank++) {
        if (!check->arrival.present[rank]) {
            gc_rank_table_name(&rank_table, rank, absent, sizeof absent);
            break;
        }
    }
    free(names);
    gc_set_error("communicator \"%s\" has waited %g s for %s to begin making it.\n%s", name, seconds, absent, remedy);
}

static gpucoll_status_t time_out(const struct check *check, const struct gc_settings *settings, bool may_return)
{
    describe(check, settings->name, settings->timeout, "Check that every rank makes it, or raise GPUCOLL_TIMEOUT.");
    if (may_return && settings->on_fault != GC_ON_FAULT_ABORT)
        return GPUCOLL_ERR_TIMEOUT;
    gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    gc_abort_job();
}

gpucoll_status_t gc_mpi_check_arrival(gc_mpi_comm mpi, int rank, int ranks, const struct gc_settings *settings)
{
    static _Atomic(struct check *) abandoned;
    struct gc_fault fault = {.settings = settings, .roster.name = settings->name};
    struct gc_wait wait = {.fault = &fault, .polls_mpi = true};
    struct gc_stopwatch stopwatch = {0};
    bool warned = settings->warn_after <= 0;
    struct check *check, *on_heap;
    size_t bytes;

    if (ranks == 1)
        return GPUCOLL_OK;
    /* A rank with no memory must still answer, since it has no other way yet to tell the rest. */
    bytes = sizeof *check + count_entries(rank, ranks) * (2 * sizeof(int) + 2);
    on_heap = calloc(1, bytes);
    check = on_heap ? on_heap : memset(alloca(bytes), 0, bytes);
    begin(check, mpi, rank, ranks);
    while (!have_all_come(check)) {
        const double waited = (double)gc_stopwatch_read(&stopwatch, gc_now()) / 1e9;
        const bool defers = settings->on_fault == GC_ON_FAULT_ABORT && !is_speaker(check);

        if (settings->timeout > 0 && waited > settings->timeout + (defers ? SECONDS_FOR_A_WITNESS_TO_REPORT : 0)) {
            atomic_store(&abandoned, on_heap);
            return time_out(check, settings, on_heap != NULL);
        }
        if (!warned && waited > settings->warn_after) {
            warned = true;
            describe(check, settings->name, settings->warn_after, gc_settings_stall_advice(settings));
            if (is_speaker(check))
                gc_log(GC_LOG_WARN, "%s", gpucoll_last_error());
        }
        gc_backoff(&wait, 0);
    }
    free(on_heap);
    return GPUCOLL_OK;
}
