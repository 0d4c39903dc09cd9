/* Fixed cases with large non-blocking collectives in flight. */
#include <sched.h>

#include "tests/cuda_aware/numbers.h"

enum kind { ALLREDUCE, ALLGATHER, BCAST, ALLTOALL, SCATTER_BLOCK, REDUCE, KINDS };
enum placement { ALL_HOST, ALL_DEVICE, BY_CALL, BY_RANK, PLACEMENTS };

struct flight {
    enum kind kind;
    struct memory send, recv;
};

static enum memory_kind memory_for(enum placement placement, int call)
{
    const int choices[PLACEMENTS] = {0, 1, call % 2, (call + rank) % 2};

    return choices[placement] ? DEVICE : MALLOC;
}

/* The inputs are such that each result rises by a fixed step. */
static struct flight start(enum kind kind, enum memory_kind memory, MPI_Request *request)
{
    const int first = kind == ALLGATHER || kind == ALLTOALL ? rank * MEDIUM : rank;
    const struct flight flight = {kind, create_numbers(ranks * MEDIUM, first, memory),
                                  create_numbers(ranks * MEDIUM, kind == BCAST && rank == 1 ? 4 : BLANK, memory)};
    void *send = flight.send.at, *recv = flight.recv.at;

    if (kind == ALLREDUCE)
        MPI_Iallreduce(send, recv, MEDIUM, MPI_INT, MPI_SUM, WORLD, request);
    else if (kind == ALLGATHER)
        MPI_Iallgather(send, MEDIUM, MPI_INT, recv, MEDIUM, MPI_INT, WORLD, request);
    else if (kind == BCAST)
        MPI_Ibcast(recv, ranks * MEDIUM, MPI_INT, 1, WORLD, request);
    else if (kind == ALLTOALL)
        MPI_Ialltoall(send, MEDIUM, MPI_INT, recv, MEDIUM, MPI_INT, WORLD, request);
    else if (kind == SCATTER_BLOCK)
        MPI_Ireduce_scatter_block(send, recv, MEDIUM, MPI_INT, MPI_MAX, WORLD, request);
    else
        MPI_Ireduce(send, recv, MEDIUM, MPI_INT, MPI_MAX, 0, WORLD, request);
    return flight;
}

static void check_and_free(const struct flight *flight)
{
    const struct {
        int count, first, step;
    } results[KINDS] = {
        [ALLREDUCE] = {MEDIUM, ranks * (ranks - 1) / 2, ranks},
        [ALLGATHER] = {ranks * MEDIUM, 0, 1},
        [BCAST] = {ranks * MEDIUM, 4, 1},
        [ALLTOALL] = {ranks * MEDIUM, rank * MEDIUM, 1},
        [SCATTER_BLOCK] = {MEDIUM, rank * MEDIUM + ranks - 1, 1},
        [REDUCE] = {rank == 0 ? MEDIUM : 0, ranks - 1, 1},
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

static void overlap(enum placement placement, bool polls)
{
    struct flight flights[KINDS];
    MPI_Request requests[KINDS];

    forget_notes();
    note("\n  placement %d, by %s:", placement, polls ? "tests" : "waits");
    for (int i = 0; i < KINDS; i++) {
        flights[i] = start(i, memory_for(placement, i), &requests[i]);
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
    for (int i = 0; i < 2 * PLACEMENTS; i++)
        overlap(i / 2, i % 2);
}

/* Rank 0's collective must advance inside MPI_Recv, since rank 1 sends only when its own is complete. */
static void advance_in_receive(enum kind kind, enum placement placement)
{
    MPI_Request request;
    const struct flight flight = start(kind, memory_for(placement, 0), &request);

    forget_notes();
    note("\n  collective %d, placement %d:", kind, placement);
    if (rank == 0)
        receive_numbers(SMALL, kind, kind % 2 ? DEVICE : MALLOC, 1, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        send_numbers(SMALL, kind, MALLOC, 0, 0);
    check_and_free(&flight);
}

/* Starting a collective is local: rank 1 starts its own only on a message that rank 0 sends after starting. */
static void start_late(enum kind kind, enum placement placement)
{
    struct flight flight;
    MPI_Request request;

    note(" a late start:");
    if (rank == 1)
        receive_numbers(SMALL, kind, MALLOC, 0, 0);
    flight = start(kind, memory_for(placement, 0), &request);
    if (rank == 0)
        send_numbers(SMALL, kind, MALLOC, 1, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_and_free(&flight);
}

void case_progress(void)
{
    static const enum placement placements[] = {ALL_HOST, ALL_DEVICE, BY_RANK};

    for (int i = 0; i < LENGTH(placements); i++) {
        for (int kind = 0; kind < KINDS; kind++)
            advance_in_receive(kind, placements[i]);
        start_late(ALLREDUCE, placements[i]);
    }
}
