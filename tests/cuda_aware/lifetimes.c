/* Fixed cases in which a request outlives something, or comes before it. */
#include <sched.h>
#include <stdlib.h>

#include "tests/cuda_aware/numbers.h"

enum { TAG = 3, OTHER_TAG };

/* Only the data shows when a freed receive is complete, so the receiver keeps calling MPI until it is there. */
static void receive_freed(int count, enum memory_kind kind, bool persistent)
{
    const struct memory memory = create_numbers(count + SMALL, BLANK, kind);
    MPI_Request request;

    (persistent ? MPI_Recv_init : MPI_Irecv)(memory.at, count + SMALL, MPI_INT, 0, TAG, WORLD, &request);
    if (persistent)
        MPI_Start(&request);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
    MPI_Send(NULL, 0, MPI_INT, 0, OTHER_TAG, WORLD);
    receive_numbers(1, 0, MALLOC, 0, TAG);
    /* Programs rely on a small message being complete once a later one is. */
    for (int found; count > SMALL && !holds(&memory, count, 5, 1); sched_yield())
        MPI_Iprobe(0, TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK_NUMBERS(&memory, count, 5);
    free_memory(&memory);
}

void case_freed_receives(void)
{
    for (int i = 0; i < 8; i++) {
        const int count = i & 1 ? LARGE : SMALL;

        note(" %d;", i);
        if (rank == 0) {
            MPI_Recv(NULL, 0, MPI_INT, 1, OTHER_TAG, WORLD, MPI_STATUS_IGNORE);
            send_numbers(count, 5, DEVICE, 1, TAG);
            send_numbers(1, 0, MALLOC, 1, TAG);
        } else if (rank == 1) {
            receive_freed(count, i & 2 ? MALLOC : DEVICE, i & 4);
        }
    }
}

static void free_comm_early(int count, enum memory_kind kind)
{
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    const struct memory send = create_numbers(count, rank, DEVICE), recv = create_numbers(count, BLANK, kind);
    const struct memory highest = create_numbers(count, rank, kind);
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Comm comm;

    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Irecv(recv.at, count, MPI_INT, MPI_ANY_SOURCE, TAG, comm, &requests[0]);
    MPI_Isend(send.at, count, MPI_INT, ranks - 1 - next, TAG, comm, &requests[1]);
    MPI_Iallreduce(MPI_IN_PLACE, highest.at, count, MPI_INT, MPI_MAX, comm, &requests[2]);
    MPI_Comm_free(&comm);
    MPI_Waitall(3, requests, statuses);
    CHECK(statuses[0].MPI_SOURCE == ranks - 1 - previous && count_in(&statuses[0]) == count);
    CHECK_NUMBERS(&recv, count, previous);
    CHECK_NUMBERS(&highest, count, ranks - 1);
    free_memory(&highest);
    free_memory(&recv);
    free_memory(&send);
}

/* Disconnecting is the one sure way to complete freed requests. */
static void disconnect_early(enum memory_kind kind)
{
    const int previous = (rank + ranks - 1) % ranks;
    const struct memory send = create_numbers(MEDIUM, rank, DEVICE), recv = create_numbers(MEDIUM, BLANK, kind);
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Irecv(recv.at, MEDIUM, MPI_INT, previous, TAG, comm, &request);
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    MPI_Isend(send.at, MEDIUM, MPI_INT, (rank + 1) % ranks, TAG, comm, &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&comm);
    CHECK_NUMBERS(&recv, MEDIUM, previous);
    free_memory(&recv);
    free_memory(&send);
}

void case_freed_comm(void)
{
    /* Open MPI itself does not wait for them. */
    if (!host_only || !ON_OPEN_MPI) {
        disconnect_early(DEVICE);
        disconnect_early(MALLOC);
    }
    free_comm_early(SMALL, DEVICE);
    free_comm_early(LARGE, DEVICE);
    free_comm_early(LARGE, MALLOC);
}

void case_many_requests(void)
{
    enum { REQUESTS = 10000, EACH = 3 };
    const struct memory memory = create_numbers(REQUESTS * EACH, rank == 0 ? 9 : BLANK, DEVICE);
    MPI_Request *requests = allocate(REQUESTS * sizeof(MPI_Request));
    MPI_Status *statuses = allocate(REQUESTS * sizeof(MPI_Status));

    for (int i = 0; i < REQUESTS && rank == 1; i++)
        MPI_Irecv((int *)memory.at + i * EACH, EACH, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < REQUESTS && rank == 0; i++)
        MPI_Isend((int *)memory.at + i * EACH, EACH, MPI_INT, 1, i, WORLD, &requests[i]);
    for (int i = REQUESTS - 1; i >= REQUESTS / 2 && rank < 2; i--)
        MPI_Wait(&requests[i], &statuses[i]);
    if (rank < 2) {
        MPI_Waitall(REQUESTS / 2, requests, statuses);
        CHECK_NUMBERS(&memory, REQUESTS * EACH, 9);
    }
    for (int i = 0; i < REQUESTS && rank == 1; i++)
        CHECK(statuses[i].MPI_TAG == i && count_in(&statuses[i]) == EACH);
    free(statuses);
    free(requests);
    free_memory(&memory);
}

static void wait_for_large(MPI_Request *request, const struct memory *memory, int first)
{
    MPI_Status status;

    note(" message %d;", first);
    MPI_Wait(request, &status);
    CHECK(count_in(&status) == LARGE);
    CHECK_NUMBERS(memory, LARGE, first);
}

static void probe_before_cuda(void)
{
    const struct memory memory = create_numbers(LARGE + SMALL, BLANK, MALLOC);
    MPI_Message message;
    MPI_Status status;

    MPI_Probe(0, TAG, WORLD, &status);
    CHECK(count_in(&status) == LARGE);
    receive_numbers(LARGE, 10, MALLOC, 0, TAG);
    MPI_Mprobe(0, TAG, WORLD, &message, &status);
    CHECK(count_in(&status) == LARGE);
    MPI_Mrecv(memory.at, LARGE + SMALL, MPI_INT, &message, &status);
    CHECK(count_in(&status) == LARGE);
    CHECK_NUMBERS(&memory, LARGE, 11);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(error_class(MPI_Recv(memory.at, LARGE - 1, MPI_INT, 0, TAG, WORLD, &status)) == MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    free_memory(&memory);
}

/* The first message is complete before this process loads CUDA, and the others after. */
static void receive_before_cuda(void)
{
    struct memory memories[3];
    MPI_Request requests[3];

    for (int i = 0; i < 3; i++) {
        memories[i] = create_numbers(LARGE + SMALL, BLANK, MALLOC);
        (i == 2 ? MPI_Recv_init : MPI_Irecv)(memories[i].at, LARGE + SMALL, MPI_INT, 0, TAG, WORLD, &requests[i]);
    }
    MPI_Start(&requests[2]);
    MPI_Barrier(WORLD);
    wait_for_large(&requests[0], &memories[0], 0);
    load_cuda();
    send_numbers(LARGE, 7, DEVICE, 0, OTHER_TAG);
    wait_for_large(&requests[2], &memories[2], 2);
    wait_for_large(&requests[1], &memories[1], 1);
    MPI_Start(&requests[2]);
    wait_for_large(&requests[2], &memories[2], 3);
    MPI_Request_free(&requests[2]);
    receive_numbers(LARGE, 4, DEVICE, 0, TAG);
    for (int i = 0; i < 3; i++)
        free_memory(&memories[i]);
}

static void send_to_late_receiver(void)
{
    load_cuda();
    for (int i = 10; i <= 12; i++)
        send_numbers(LARGE, i, DEVICE, 1, TAG);
    MPI_Barrier(WORLD);
    send_numbers(LARGE, 0, DEVICE, 1, TAG);
    receive_numbers(LARGE, 7, DEVICE, 1, OTHER_TAG);
    for (int i = 1; i <= 4; i++)
        send_numbers(LARGE, i, DEVICE, 1, TAG);
}

void case_late_cuda(void)
{
    if (has_cuda())
        fail("this case must be the first");
    if (rank == 0) {
        send_to_late_receiver();
    } else if (rank == 1) {
        probe_before_cuda();
        receive_before_cuda();
    } else {
        MPI_Barrier(WORLD);
    }
}

enum { BY_SEND, BY_ISEND, BY_BSEND, WAYS };

/* The reset frees the buffer. */
static void send_and_reset(int way)
{
    const struct memory memory = create_numbers(LARGE, way, DEVICE);
    MPI_Request request;

    if (way == BY_ISEND) {
        MPI_Isend(memory.at, LARGE, MPI_INT, 1, TAG, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        (way == BY_SEND ? MPI_Send : MPI_Bsend)(memory.at, LARGE, MPI_INT, 1, TAG, WORLD);
    }
    reset_device();
    load_cuda();
    if (memory.kind != DEVICE)
        free_memory(&memory);
}

/* The receiver does not wait for its request until the sender has reset its device. */
static void receive_after_reset(int way)
{
    const struct memory memory = create_numbers(LARGE, BLANK, DEVICE);
    MPI_Request request;

    if (way == BY_BSEND)
        MPI_Barrier(WORLD);
    MPI_Irecv(memory.at, LARGE, MPI_INT, 0, TAG, WORLD, &request);
    if (way != BY_BSEND)
        MPI_Barrier(WORLD);
    wait_for_large(&request, &memory, way);
    free_memory(&memory);
}

static void broadcast_on_device(void)
{
    const struct memory memory = create_numbers(LARGE, rank == 0 ? 9 : BLANK, DEVICE);

    MPI_Bcast(memory.at, LARGE, MPI_INT, 0, WORLD);
    CHECK_NUMBERS(&memory, LARGE, 9);
    free_memory(&memory);
}

void case_reset(void)
{
    int bytes = 2 * LARGE * sizeof(int);
    void *attached = allocate(bytes);

    broadcast_on_device();
    MPI_Buffer_attach(attached, bytes);
    for (int way = 0; way < WAYS; way++) {
        if (rank == 0)
            send_and_reset(way);
        if (rank == 1)
            receive_after_reset(way);
        else
            MPI_Barrier(WORLD);
    }
    if (rank == 0) {
        receive_numbers(LARGE, 8, DEVICE, 1, TAG);
        reset_device();
        receive_numbers(LARGE, 8, MALLOC, 1, TAG);
        load_cuda();
    }
    for (int i = 0; rank == 1 && i < 2; i++)
        send_numbers(LARGE, 8, DEVICE, 0, TAG);
    MPI_Buffer_detach(&attached, &bytes);
    free(attached);
    broadcast_on_device();
}
