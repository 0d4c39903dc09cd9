/* Messages between each even rank and the next. */
#include <stdlib.h>
#include <sys/mman.h>

#include "bench/messages/messages.h"

enum { SMALL = 8, LARGEST = 256 << 20, PENDING_MAX = 100000, BURST = 100 };
enum { EDGE = 256, LINE = EDGE * sizeof(double), PLANE = EDGE * LINE, CUBE = EDGE * PLANE };

#define PEER (rank ^ 1)
#define WORLD MPI_COMM_WORLD

/* MPICH's constant is the address 1, which gcc would take for an array that is too short. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static void ping_pong(const struct method *method, const struct trial *trial)
{
    for (int sender = 0; sender < 2; sender++) {
        if (rank % 2 == sender) {
            stage_send(method, 0, trial->bytes);
            method->mpi->Send(method->send, (int)trial->bytes, MPI_BYTE, PEER, 0, WORLD);
        } else {
            method->mpi->Recv(method->recv, (int)trial->bytes, MPI_BYTE, PEER, 0, WORLD, MPI_STATUS_IGNORE);
            stage_recv(method, 0, trial->bytes);
        }
    }
}

static void swap(const struct method *method, int count, MPI_Datatype type)
{
    MPI_Request requests[2];

    method->mpi->Irecv(method->recv, count, type, PEER, 0, WORLD, &requests[0]);
    method->mpi->Isend(method->send, count, type, PEER, 0, WORLD, &requests[1]);
    method->mpi->Waitall(2, requests, no_statuses);
}

static void exchange(const struct method *method, const struct trial *trial)
{
    stage_send(method, 0, trial->bytes);
    swap(method, (int)trial->bytes, MPI_BYTE);
    stage_recv(method, 0, trial->bytes);
}

static const struct pattern {
    const char *name;
    struct trial trial;
} patterns[] = {
    {"Send and Recv, one way", {ping_pong, NULL, SMALL, 2}},
    {"Irecv, Isend and Waitall, both ways", {exchange, NULL, SMALL, 1}},
};

void time_messages(void)
{
    const size_t largest = most_bytes < LARGEST ? most_bytes : LARGEST;
    const struct buffers buffers = buffers_create(largest, true);

    for (int i = 0; i < LENGTH(patterns); i++) {
        struct trial trial = patterns[i].trial;

        print_heading(patterns[i].name, "device bytes");
        for (; trial.bytes <= largest; trial.bytes *= trial.bytes == SMALL ? 2 : 4)
            compare(&trial, &buffers, "%zu", trial.bytes);
    }
    buffers_destroy(&buffers);
}

/* The interposer can tell some kinds of host memory by their address alone. */
void time_host_messages(void)
{
    static float in_data[2 * SMALL / sizeof(float)];
    const struct {
        const char *name;
        char *memory;
    } kinds[] = {
        {"static", (char *)in_data},
        {"heap", allocate(sizeof in_data)},
        {"mmap", mmap(NULL, sizeof in_data, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)},
    };

    if (kinds[2].memory == MAP_FAILED)
        fail("there is no memory to map.");
    for (int i = 0; i < LENGTH(patterns); i++) {
        print_heading(patterns[i].name, gpu_is_loaded() ? "8 B, CUDA loaded" : "8 B, without CUDA");
        for (int k = 0; k < LENGTH(kinds); k++) {
            const struct buffers buffers = {.send = kinds[k].memory, .recv = kinds[k].memory + SMALL};

            fill(buffers.send, SMALL);
            compare(&patterns[i].trial, &buffers, "%s", kinds[k].name);
        }
    }
    munmap(kinds[2].memory, sizeof in_data);
    free(kinds[1].memory);
}

/* The face of a cube on which one index is 0. */
struct halo {
    MPI_Datatype type;
    size_t row, column;
    void *packed; /* on the device */
};

static void exchange_packed(const struct method *method, const struct halo *halo)
{
    const struct face packed = {halo->packed, LINE, sizeof(double)};

    gpu_copy_face(packed, (struct face){method->buffers->send, halo->row, halo->column}, EDGE);
    gpu_copy(method->send, halo->packed, PLANE);
    gpu_wait();
    swap(method, PLANE, MPI_BYTE);
    gpu_copy(halo->packed, method->recv, PLANE);
    gpu_copy_face((struct face){method->buffers->recv, halo->row, halo->column}, packed, EDGE);
    gpu_wait();
}

static void exchange_face(const struct method *method, const struct trial *trial)
{
    const struct halo *halo = trial->details;

    if (!method->stages)
        swap(method, 1, halo->type);
    else if (halo->row == LINE)
        exchange(method, &(struct trial){.bytes = PLANE});
    else
        exchange_packed(method, halo);
}

void time_faces(void)
{
    static const char *const names[] = {"contiguous", "rows", "single elements"};
    const struct buffers buffers = buffers_create(CUBE, true);
    void *packed = gpu_allocate(PLANE);

    print_heading("A face of 256^3 doubles as a subarray, both ways", "made of");
    for (int axis = 0; axis < 3; axis++) {
        struct halo halo = {MPI_DATATYPE_NULL, axis == 0 ? LINE : PLANE, axis == 2 ? LINE : sizeof(double), packed};
        int sizes[] = {EDGE, EDGE, EDGE}, part[] = {EDGE, EDGE, EDGE}, starts[3] = {0};

        part[axis] = 1;
        MPI_Type_create_subarray(3, sizes, part, starts, MPI_ORDER_C, MPI_DOUBLE, &halo.type);
        MPI_Type_commit(&halo.type);
        compare(&(struct trial){exchange_face, &halo, CUBE, 1}, &buffers, "%s", names[axis]);
        MPI_Type_free(&halo.type);
    }
    gpu_free(packed);
    buffers_destroy(&buffers);
}

/* Open MPI takes quadratic time once a sender is far ahead of its receiver, so the ranks meet after each burst. */
static void send_many(const struct method *method, const struct trial *trial)
{
    static MPI_Request requests[PENDING_MAX];
    const bool sends = rank % 2 == 0;

    for (int i = 0; !sends && i < trial->operations; i++)
        method->mpi->Irecv(method->recv + i * SMALL, SMALL, MPI_BYTE, PEER, 0, WORLD, &requests[i]);
    for (int i = 0; i < trial->operations; i++) {
        if (i % BURST == 0)
            PMPI_Barrier(WORLD);
        if (!sends)
            continue;
        stage_send(method, i * SMALL, SMALL);
        method->mpi->Isend(method->send + i * SMALL, SMALL, MPI_BYTE, PEER, 0, WORLD, &requests[i]);
    }
    method->mpi->Waitall(trial->operations, requests, no_statuses);
    for (int i = 0; !sends && i < trial->operations; i++)
        stage_recv(method, i * SMALL, SMALL);
}

void time_pending(void)
{
    const struct buffers buffers = buffers_create(PENDING_MAX * SMALL, true);

    print_heading("Each of many pending requests for 8 B on the device", "requests");
    for (int count = 1000; count <= PENDING_MAX && (size_t)count * SMALL <= most_bytes; count *= 10)
        compare(&(struct trial){send_many, NULL, count * SMALL, count}, &buffers, "%d", count);
    buffers_destroy(&buffers);
}
