/* Fixed cases of matching: truncation, the order of messages, and probes. Rank 0 sends and rank 1 receives. */
#include <sched.h>

#include "tests/cuda_aware/numbers.h"

enum { TAG = 3, OTHER_TAG, MAX_MESSAGES = 32 };

struct item {
    int count;
    enum memory_kind kind;
};

static int receive_in_waitall(const struct memory *memory, int room)
{
    const struct memory other = create_numbers(SMALL, BLANK, DEVICE);
    MPI_Request requests[2];
    MPI_Status statuses[2];

    MPI_Irecv(other.at, SMALL, MPI_INT, 0, OTHER_TAG, WORLD, &requests[0]);
    MPI_Irecv(memory->at, room, MPI_INT, 0, TAG, WORLD, &requests[1]);
    CHECK(error_class(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
    if (error_class(statuses[0].MPI_ERROR) == MPI_ERR_PENDING)
        statuses[0].MPI_ERROR = MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS);
    CHECK_NUMBERS(&other, SMALL, 2);
    free_memory(&other);
    return statuses[1].MPI_ERROR;
}

/* MPI leaves open what the part that fits holds. */
static void check_beyond(const struct memory *memory, int room)
{
    const struct memory beyond = {memory->at + room * sizeof(int), memory->bytes - room * sizeof(int), memory->kind};

    /* Open MPI writes all of a large message to a host buffer that is too short. */
    if (ON_OPEN_MPI && memory->kind != DEVICE)
        return;
    CHECK_NUMBERS(&beyond, length_of(&beyond), BLANK + room);
}

static void receive_truncated(int count, int room, enum memory_kind kind, bool blocking)
{
    const struct memory memory = create_numbers(count, BLANK, kind);
    const int error = blocking ? MPI_Recv(memory.at, room, MPI_INT, 0, TAG, WORLD, MPI_STATUS_IGNORE)
                               : receive_in_waitall(&memory, room);

    CHECK(error_class(error) == MPI_ERR_TRUNCATE);
    check_beyond(&memory, room);
    free_memory(&memory);
}

static void try_truncation(int count, int room, enum memory_kind from, enum memory_kind to, bool blocking)
{
    forget_notes();
    note("\n  %d of %s into %d of %s, %s", count, memory_names[from], room, memory_names[to],
         blocking ? "blocking" : "in MPI_Waitall");
    if (rank == 0) {
        if (!blocking)
            send_numbers(SMALL, 2, DEVICE, 1, OTHER_TAG);
        send_numbers(count, 1, from, 1, TAG);
        send_numbers(SMALL, 3, from, 1, TAG);
    } else if (rank == 1) {
        receive_truncated(count, room, to, blocking);
        receive_numbers(SMALL, 3, to, 0, TAG);
    }
}

/* MPICH's constant is the address 1, which gcc would take for an array that is too short. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

/* The receive is complete before the wait, which has no status to put the error in. */
static void truncate_persistent(void)
{
    const struct memory memory = create_numbers(MEDIUM, BLANK, MALLOC);
    MPI_Request request;

    if (rank == 0) {
        MPI_Ssend(memory.at, MEDIUM, MPI_INT, 1, TAG, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, OTHER_TAG, WORLD);
    } else if (rank == 1) {
        MPI_Recv_init(memory.at, MEDIUM / 2, MPI_INT, 0, TAG, WORLD, &request);
        MPI_Start(&request);
        MPI_Recv(NULL, 0, MPI_INT, 0, OTHER_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK(error_class(MPI_Waitall(1, &request, no_statuses)) == MPI_ERR_IN_STATUS);
        if (request != MPI_REQUEST_NULL)
            MPI_Request_free(&request);
    }
    free_memory(&memory);
}

/* MPICH reports an error in MPI_Waitall on MPI_COMM_SELF. */
static void set_handlers(MPI_Errhandler handler)
{
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

void case_truncation(void)
{
    static const int sizes[][2] = {{SMALL, SMALL - 1}, {LARGE, LARGE - 1}, {LARGE, MEDIUM / 2}, {LARGE, 2}};
    static const enum memory_kind ends[][2] = {{DEVICE, DEVICE}, {DEVICE, MALLOC}, {MALLOC, DEVICE}};

    set_handlers(MPI_ERRORS_RETURN);
    for (int size = 0; size < LENGTH(sizes); size++)
        for (int i = 0; i < 2 * LENGTH(ends); i++)
            try_truncation(sizes[size][0], sizes[size][1], ends[i / 2][0], ends[i / 2][1], i % 2);
    if (!ON_OPEN_MPI_5) /* which loses that error by itself */
        truncate_persistent();
    set_handlers(MPI_ERRORS_ARE_FATAL);
}

/* Message i starts with the number 1000 i. All are under way at the barrier. */
static void send_all(const struct item *items, int count)
{
    struct memory memories[MAX_MESSAGES];
    MPI_Request requests[MAX_MESSAGES];

    for (int i = 0; i < count; i++) {
        memories[i] = create_numbers(items[i].count, 1000 * i, items[i].kind);
        MPI_Isend(memories[i].at, items[i].count, MPI_INT, 1, TAG, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = count - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        free_memory(&memories[i]);
    }
}

static void finish_receive(const struct memory *memory, MPI_Request *request, const struct item *items, int index)
{
    MPI_Status status;

    note(" wait %d;", index);
    MPI_Wait(request, &status);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == TAG && count_in(&status) == items[index].count);
    CHECK_NUMBERS(memory, items[index].count, 1000 * index);
    free_memory(memory);
}

static void receive_out_of_order(const struct item *items, int count, int variant)
{
    struct memory memories[MAX_MESSAGES];
    MPI_Request requests[MAX_MESSAGES];

    if (variant % 2)
        MPI_Barrier(WORLD);
    for (int i = 0; i < count; i++) {
        memories[i] = create_numbers(LARGE + SMALL, BLANK, (i + variant) % 3 ? DEVICE : MALLOC);
        MPI_Irecv(memories[i].at, LARGE + SMALL, MPI_INT, i % 2 ? MPI_ANY_SOURCE : 0, TAG, WORLD, &requests[i]);
    }
    if (variant % 2 == 0)
        MPI_Barrier(WORLD);
    /* The count is prime, so each stride visits every message. */
    for (int i = 0; i < count; i++) {
        const int index = (count - 1 + (variant ? 3 : count - 1) * i) % count;

        finish_receive(&memories[index], &requests[index], items, index);
    }
}

static void transfer(const struct item *items, int count, void (*receive)(const struct item *, int, int), int variant)
{
    forget_notes();
    note("\n  variant %d:", variant);
    if (rank == 0)
        send_all(items, count);
    else if (rank == 1)
        receive(items, count, variant);
    else
        MPI_Barrier(WORLD);
}

void case_order(void)
{
    static const struct item items[] = {{LARGE, DEVICE},    {SMALL, DEVICE},     {LARGE + 1, DEVICE},
                                        {LARGE, DEVICE},    {LARGE + 2, MALLOC}, {1, MALLOC},
                                        {8 * KIB, MALLOC},  {LARGE + 3, DEVICE}, {8 * KIB + 8, MALLOC},
                                        {64 * KIB, MALLOC}, {LARGE, DEVICE}};

    for (int variant = 0; variant < 3; variant++)
        transfer(items, LENGTH(items), receive_out_of_order, variant);
}

/* With a message, it is a matching probe. */
static int probed_count(bool polls, MPI_Message *message)
{
    MPI_Status status;

    for (int found = false; polls && !found; sched_yield())
        message ? MPI_Improbe(0, MPI_ANY_TAG, WORLD, &found, message, &status)
                : MPI_Iprobe(MPI_ANY_SOURCE, TAG, WORLD, &found, &status);
    if (!polls)
        message ? MPI_Mprobe(MPI_ANY_SOURCE, TAG, WORLD, message, &status) : MPI_Probe(0, TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == TAG);
    return count_in(&status);
}

/* At each probe, earlier messages are held by a matching probe, by a receive that nobody has waited for, or are done.
 */
static void receive_by_probes(const struct item *items, int count, int variant)
{
    struct memory memories[MAX_MESSAGES] = {0};
    MPI_Request requests[MAX_MESSAGES];
    MPI_Message messages[MAX_MESSAGES];

    MPI_Barrier(WORLD);
    for (int i = 0; i < count; i++) {
        note(" probe %d;", i);
        CHECK(probed_count(false, NULL) == items[i].count);
        CHECK(probed_count(true, NULL) == items[i].count);
        memories[i] = create_numbers(items[i].count, BLANK, i % 4 == 1 ? MALLOC : DEVICE);
        if ((i + variant) % 3 == 0)
            CHECK(probed_count(i % 2, &messages[i]) == items[i].count);
        else
            MPI_Irecv(memories[i].at, items[i].count, MPI_INT, 0, TAG, WORLD, &requests[i]);
        if ((i + variant) % 3 == 1)
            finish_receive(&memories[i], &requests[i], items, i);
    }
    for (int i = count - 1; i >= 0; i--) {
        if ((i + variant) % 3 == 0)
            MPI_Imrecv(memories[i].at, items[i].count, MPI_INT, &messages[i], &requests[i]);
        if ((i + variant) % 3 != 1)
            finish_receive(&memories[i], &requests[i], items, i);
    }
}

/* A library may announce a large message by a smaller one, which a host message of that size must not be taken for. */
static int decoy_count(int variant, int index)
{
    const int steps[] = {index / 2, 256 * (index % 29), (2311 * index + 5) % 7169};

    return (32 * KIB + 32 * steps[variant]) / (int)sizeof(int);
}

void case_probes(void)
{
    struct item items[MAX_MESSAGES];

    for (int variant = 0; variant < 3; variant++) {
        for (int i = 0; i < MAX_MESSAGES; i++) {
            items[i] = (struct item){decoy_count(variant, i), MALLOC};
            if (i % 16 < 2 || i == 7)
                items[i] = (struct item){LARGE + 10 * i, DEVICE};
        }
        transfer(items, MAX_MESSAGES, receive_by_probes, variant);
    }
}
