/*
 * A message of ours on the program's communicator could meet one of its wildcard receives, so only collectives are
 * used. The first and the last rank are witnesses. Each gathers a byte from every rank, which MPI libraries receive one
 * by one, straight into place; so the bytes that are missing from an unfinished gather name the absent. The standard
 * does not promise that, and nothing but the wording of a message depends on it.
 */
#include "runtime/watch/roll_call.h"

#include <alloca.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/census.h"
#include "runtime/mpi_share.h"
#include "runtime/wait.h"
#include "runtime/watch/stopwatch.h"

enum { WITNESSES = 2, REQUESTS = 2 * WITNESSES + 1, SECONDS_FOR_A_WITNESS_TO_REPORT = 2 };

/* On the heap, as it is left to MPI after a timeout. */
struct roll {
    MPI_Request requests[REQUESTS];
    int rank, ranks;
    char here;
    volatile char witnessed[WITNESSES]; /* whether each witness has come */
    char *present;                      /* by rank, on a witness */
    int layout[];                       /* counts and displacements; `present` and the bytes to scatter follow */
};

static size_t count_seats(int rank, int ranks)
{
    return rank == 0 || rank == ranks - 1 ? (size_t)ranks : 0;
}

/* `roll` is zeroed. */
static void begin(struct roll *roll, MPI_Comm mpi, int rank, int ranks)
{
    const size_t seats = count_seats(rank, ranks);
    char *greetings = memset((char *)(roll->layout + 2 * seats) + seats, 1, seats);

    *roll = (struct roll){.rank = rank, .ranks = ranks, .here = 1, .witnessed = {rank == 0, rank == ranks - 1}};
    roll->present = seats ? (char *)(roll->layout + 2 * seats) : NULL;
    for (size_t i = 0; i < seats; i++) {
        roll->present[i] = (int)i == rank;
        roll->layout[i] = 1;
        roll->layout[seats + i] = (int)i;
    }
    for (size_t i = 0; i < WITNESSES; i++) {
        const int root = i ? ranks - 1 : 0;

        MPI_Igatherv(&roll->here, 1, MPI_CHAR, roll->present, roll->layout, roll->layout + seats, MPI_CHAR, root, mpi,
                     &roll->requests[2 * i]);
        /* A broadcast might have to pass through a rank that is absent. */
        MPI_Iscatterv(greetings, roll->layout, roll->layout + seats, MPI_CHAR, (char *)&roll->witnessed[i], 1, MPI_CHAR,
                      root, mpi, &roll->requests[2 * i + 1]);
    }
    MPI_Ibarrier(mpi, &roll->requests[REQUESTS - 1]);
}

/* The first witness that has come speaks for all. Where neither has, every rank speaks for itself. */
static bool is_speaker(const struct roll *roll)
{
    if (roll->present)
        return roll->rank == 0 || !roll->present[0];
    return !roll->witnessed[0] && !roll->witnessed[1];
}

static void describe(const struct roll *roll, const char *name, double seconds, const char *remedy)
{
    const struct gc_census census = {.values = roll->present, .size = 1, .ranks = roll->ranks};
    char absent[GC_MESSAGE_MAX / 4] = "other ranks";

    for (int rank = 0; roll->present && rank < roll->ranks; rank++) {
        if (!roll->present[rank]) {
            gc_census_name(&census, rank, absent, sizeof absent);
            break;
        }
    }
    gc_set_error("communicator \"%s\" has waited %g s for %s to begin making it.\n%s", name, seconds, absent, remedy);
}

static gpucoll_status_t time_out(const struct roll *roll, const struct gc_settings *settings, bool may_return)
{
    describe(roll, settings->name, settings->timeout, "Check that every rank makes it, or raise GPUCOLL_TIMEOUT.");
    if (may_return && settings->on_fault != GC_ON_FAULT_ABORT)
        return GPUCOLL_ERR_TIMEOUT;
    gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    gc_mpi_abort();
}

gpucoll_status_t gc_roll_call(MPI_Comm mpi, const struct gc_settings *settings)
{
    static _Atomic(struct roll *) abandoned;
    struct gc_health health = {.settings = settings, .mpi = MPI_COMM_NULL};
    struct gc_wait wait = {.health = &health};
    struct gc_stopwatch stopwatch = {0};
    bool warned = settings->warn_after <= 0;
    MPI_Status statuses[REQUESTS];
    struct roll *roll, *on_heap;
    size_t bytes;
    int rank, ranks, done = 0;

    MPI_Comm_rank(mpi, &rank);
    MPI_Comm_size(mpi, &ranks);
    if (ranks == 1)
        return GPUCOLL_OK;
    /* A rank with no memory must still answer, since it has no other way yet to tell the rest. */
    bytes = sizeof *roll + count_seats(rank, ranks) * (2 * sizeof(int) + 2);
    on_heap = calloc(1, bytes);
    roll = on_heap ? on_heap : memset(alloca(bytes), 0, bytes);
    begin(roll, mpi, rank, ranks);
    while (MPI_Testall(REQUESTS, roll->requests, &done, statuses) == MPI_SUCCESS && !done) {
        const double waited = (double)gc_stopwatch_read(&stopwatch, gc_now()) / 1e9;
        const bool defers = settings->on_fault == GC_ON_FAULT_ABORT && !is_speaker(roll);

        if (settings->timeout > 0 && waited > settings->timeout + (defers ? SECONDS_FOR_A_WITNESS_TO_REPORT : 0)) {
            atomic_store(&abandoned, on_heap);
            return time_out(roll, settings, on_heap != NULL);
        }
        if (!warned && waited > settings->warn_after) {
            warned = true;
            describe(roll, settings->name, settings->warn_after,
                     "The job goes on. Set GPUCOLL_TIMEOUT to end a wait like this.");
            if (is_speaker(roll))
                gc_log(GC_LOG_WARN, "%s", gpucoll_last_error());
        }
        gc_pause(&wait, 0);
    }
    free(on_heap);
    return GPUCOLL_OK;
}
