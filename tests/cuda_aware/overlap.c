/* Fixed cases with non-blocking collectives in flight. */
#include <sched.h>

#include "tests/cuda_aware/blockers.h"
#include "tests/cuda_aware/numbers.h"

enum kind { ALLREDUCE, ALLGATHER, BCAST, ALLTOALL, SCATTER_BLOCK, REDUCE, KINDS };
enum placement { ALL_HOST, ALL_DEVICE, BY_CALL, BY_RANK, PLACEMENTS };

struct flight {
    enum kind kind;
    int count; /* of one block */
    struct memory send, recv;
};

static enum memory_kind memory_for(enum placement placement, int call)
{
    const int choices[PLACEMENTS] = {0, 1, call % 2, (call + rank) % 2};

    return choices[placement] ? DEVICE : MALLOC;
}

/* The inputs are such that each result rises by a fixed step. */
static struct flight start(enum kind kind, int count, enum memory_kind memory, MPI_Request *request)
{
    const int first = kind == ALLGATHER || kind == ALLTOALL ? rank * count : rank;
    const struct flight flight = {kind, count, create_numbers(ranks * count, first, memory),
                                  create_numbers(ranks * count, kind == BCAST && rank == 1 ? 4 : BLANK, memory)};
    void *send = flight.send.at, *recv = flight.recv.at;

    if (kind == ALLREDUCE)
        MPI_Iallreduce(send, recv, count, MPI_INT, MPI_SUM, WORLD, request);
    else if (kind == ALLGATHER)
        MPI_Iallgather(send, count, MPI_INT, recv, count, MPI_INT, WORLD, request);
    else if (kind == BCAST)
        MPI_Ibcast(recv, ranks * count, MPI_INT, 1, WORLD, request);
    else if (kind == ALLTOALL)
        MPI_Ialltoall(send, count, MPI_INT, recv, count, MPI_INT, WORLD, request);
    else if (kind == SCATTER_BLOCK)
        MPI_Ireduce_scatter_block(send, recv, count, MPI_INT, MPI_MAX, WORLD, request);
    else
        MPI_Ireduce(send, recv, count, MPI_INT, MPI_MAX, 0, WORLD, request);
    return flight;
}

static void check_and_free(const struct flight *flight)
{
    const int count = flight->count;
    const struct {
        int count, first, step;
    } results[KINDS] = {
        [ALLREDUCE] = {count, ranks * (ranks - 1) / 2, ranks},
        [ALLGATHER] = {ranks * count, 0, 1},
        [BCAST] = {ranks * count, 4, 1},
        [ALLTOALL] = {ranks * count, rank * count, 1},
        [SCATTER_BLOCK] = {count, rank * count + ranks - 1, 1},
        [REDUCE] = {rank == 0 ? count : 0, ranks - 1, 1},
    };

    note(" check %d;", flight->kind);
    CHECK(holds(&flight->recv, results[flight->kind].count, results[flight->kind].first, results[flight->kind].step));
    free_memory(&flight->recv);
    free_memory(&flight->send);
}

static void reduce_blocking(int count, enum memory_kind kind)
{
    const struct memory memory = create_numbers(count, rank, kind);

    MPI_Allreduce(MPI_IN_PLACE, memory.at, count, MPI_INT, MPI_MAX, WORLD);
    CHECK_NUMBERS(&memory, count, ranks - 1);
    free_memory(&memory);
}

static void overlap(int count, enum placement placement, bool polls)
{
    struct flight flights[KINDS];
    MPI_Request requests[KINDS];

    forget_notes();
    note("\n  %d each, placement %d, by %s:", count, placement, polls ? "tests" : "waits");
    for (int i = 0; i < KINDS; i++) {
        flights[i] = start(i, count, memory_for(placement, i), &requests[i]);
        if (i == 1 || i == 3)
            reduce_blocking(i == 1 ? MEDIUM : SMALL, memory_for(placement, i));
    }
    /* Each rank has an order of its own. */
    for (int i = 0; i < KINDS; i++) {
        const int index = rank % 2 ? (i + rank) % KINDS : KINDS - 1 - (i + rank) % KINDS;

        for (int done = false; polls && !done; sched_yield())
            MPI_Test(&requests[index], &done, MPI_STATUS_IGNORE);
        if (!polls)
            MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
        CHECK(requests[index] == MPI_REQUEST_NULL);
        check_and_free(&flights[index]);
    }
}

void case_overlap(void)
{
    for (int i = 0; i < 2 * PLACEMENTS; i++) {
        overlap(SMALL, i / 2, i % 2);
        overlap(MEDIUM, i / 2, i % 2);
    }
    overlap(LARGE, ALL_HOST, false);
    overlap(LARGE, ALL_DEVICE, true);
}

/* Rank 0's collectives must advance inside the blocker, which the others enter only when their own are complete. */
static void advance_in(const struct blocker *blocker, MPI_Comm comm, enum kind kind, int count,
                       enum placement placement)
{
    struct flight flights[2];
    MPI_Request requests[2];

    forget_notes();
    note("\n  collective %d of %d, placement %d, in %s:", kind, count, placement, blocker->name);
    flights[0] = start(ALLREDUCE, count, memory_for(placement, 0), &requests[0]);
    flights[1] = start(kind, count, memory_for(placement, 1), &requests[1]);
    if (rank == 0)
        blocker->call(comm);
    for (int i = 0; i < 2; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (rank != 0)
        blocker->call(comm);
    for (int i = 0; i < 2; i++)
        check_and_free(&flights[i]);
}

/* Starting a collective is local: rank 1 starts its own only on a message that rank 0 sends after starting. */
static void start_late(int count, enum placement placement)
{
    struct flight flight;
    MPI_Request request;

    forget_notes();
    note("\n  a late start of %d, placement %d:", count, placement);
    if (rank == 1)
        receive_numbers(SMALL, 1, MALLOC, 0, 0);
    flight = start(ALLREDUCE, count, memory_for(placement, 0), &request);
    if (rank == 0)
        send_numbers(SMALL, 1, MALLOC, 1, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_and_free(&flight);
}

void case_progress(void)
{
    static const enum placement placements[] = {ALL_HOST, ALL_DEVICE, BY_RANK};
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < LENGTH(placements); i++) {
        /* These come first, so that one is the first large collective of the job if the case runs alone. */
        start_late(MEDIUM, placements[i]);
        start_late(SMALL, placements[i]);
        for (int j = 0; blockers[j].name; j++) {
            advance_in(&blockers[j], comm, (i + j) % KINDS, SMALL, placements[i]);
            advance_in(&blockers[j], comm, (i + j) % KINDS, j == i ? LARGE : MEDIUM, placements[i]);
        }
    }
    MPI_Comm_free(&comm);
}
