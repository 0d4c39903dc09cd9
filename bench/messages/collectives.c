/* Non-blocking collectives on floats, each followed at once by MPI_Wait. A size is that of the larger buffer. */
#include "bench/messages/messages.h"

enum { SMALLEST = 16, LARGEST = 64 << 20 };

#define WORLD MPI_COMM_WORLD

static void iallgather(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Iallgather(m->send, count / ranks, MPI_FLOAT, m->recv, count / ranks, MPI_FLOAT, WORLD, request);
}

static void iallreduce(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Iallreduce(m->send, m->recv, count, MPI_FLOAT, MPI_SUM, WORLD, request);
}

static void ialltoall(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Ialltoall(m->send, count / ranks, MPI_FLOAT, m->recv, count / ranks, MPI_FLOAT, WORLD, request);
}

static void ibcast(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Ibcast(rank == 0 ? m->send : m->recv, count, MPI_FLOAT, 0, WORLD, request);
}

static void ireduce(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Ireduce(m->send, m->recv, count, MPI_FLOAT, MPI_SUM, 0, WORLD, request);
}

static void ireduce_scatter_block(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Ireduce_scatter_block(m->send, m->recv, count / ranks, MPI_FLOAT, MPI_SUM, WORLD, request);
}

static void iscan(const struct method *m, int count, MPI_Request *request)
{
    m->mpi->Iscan(m->send, m->recv, count, MPI_FLOAT, MPI_SUM, WORLD, request);
}

/* How much of a buffer a rank uses. */
enum share { ALL, BLOCK, ALL_AT_ROOT, ALL_AT_OTHERS };

static const struct collective {
    const char *name;
    void (*start)(const struct method *method, int count, MPI_Request *request);
    enum share send, recv;
} collectives[] = {
    {"Iallgather", iallgather, BLOCK, ALL},
    {"Iallreduce", iallreduce, ALL, ALL},
    {"Ialltoall", ialltoall, ALL, ALL},
    {"Ibcast", ibcast, ALL_AT_ROOT, ALL_AT_OTHERS},
    {"Ireduce", ireduce, ALL, ALL_AT_ROOT},
    {"Ireduce_scatter_block", ireduce_scatter_block, ALL, BLOCK},
    {"Iscan", iscan, ALL, ALL},
};

static size_t bytes_of(enum share share, size_t all)
{
    if (share == (rank == 0 ? ALL_AT_OTHERS : ALL_AT_ROOT))
        return 0;
    return share == BLOCK ? all / (size_t)ranks : all;
}

static void run(const struct method *method, const struct trial *trial)
{
    const struct collective *collective = trial->details;
    MPI_Request request;

    stage_send(method, 0, bytes_of(collective->send, trial->bytes));
    collective->start(method, (int)(trial->bytes / sizeof(float)), &request);
    method->mpi->Wait(&request, MPI_STATUS_IGNORE);
    stage_recv(method, 0, bytes_of(collective->recv, trial->bytes));
}

static void sweep(bool on_device)
{
    const size_t largest = most_bytes < LARGEST ? most_bytes : LARGEST, unit = sizeof(float) * (size_t)ranks;
    const struct buffers buffers = buffers_create(largest, on_device);

    for (int i = 0; i < LENGTH(collectives); i++) {
        print_heading(collectives[i].name, on_device ? "device bytes" : "host bytes");
        for (size_t size = SMALLEST; size <= largest; size *= 4) {
            const size_t bytes = size - size % unit;

            if (bytes > 0)
                compare(&(struct trial){run, &collectives[i], bytes, 1}, &buffers, "%zu", bytes);
        }
    }
    buffers_destroy(&buffers);
}

void time_host_collectives(void)
{
    sweep(false);
}

void time_collectives(void)
{
    sweep(true);
}
