/* Device buffers, on the real driver or the mock, whose memory the host cannot touch. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

static void *driver, *context;

/* Device addresses are written as pointers. */
#define CU(name, parameters, ...) CHECK(((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__) == 0)

static void copy(void *to, const void *from, size_t bytes)
{
    CU(cuMemcpy, (void *, const void *, size_t), to, from, bytes);
    CU(cuStreamSynchronize, (void *), NULL);
}

struct buffer create(int count, int first, bool on_device)
{
    struct buffer buffer = {.bytes = sizeof(int) * (size_t)count};

    buffer.at = buffer.host = allocate(buffer.bytes);
    for (int i = 0; i < count; i++)
        buffer.host[i] = input(rank, first + i);
    if (on_device) {
        CU(cuMemAlloc_v2, (int **, size_t), &buffer.at, buffer.bytes);
        copy(buffer.at, buffer.host, buffer.bytes);
    }
    return buffer;
}

void fill(const struct buffer *buffer, const void *data)
{
    memcpy(buffer->host, data, buffer->bytes);
    if (buffer->at != buffer->host)
        copy(buffer->at, buffer->host, buffer->bytes);
}

const int *look_at(const struct buffer *buffer)
{
    if (buffer->at != buffer->host)
        copy(buffer->host, buffer->at, buffer->bytes);
    return buffer->host;
}

void destroy(const struct buffer *buffer)
{
    if (buffer->at != buffer->host)
        CU(cuMemFree_v2, (void *), buffer->at);
    free(buffer->host);
}

static void reduce_on_host(void)
{
    const struct buffer buffer = create(SOME, 0, false);

    MPI_Allreduce(MPI_IN_PLACE, buffer.at, SOME, MPI_INT, MPI_SUM, WORLD);
    CHECK(buffer.at[SOME - 1] == total(SOME - 1));
    destroy(&buffer);
}

/* A type with gaps inside it, as well as between its elements. */
static void try_vector(void)
{
    const struct buffer send = create(2 * FEW, 0, true), recv = create(2 * FEW * ranks, 0, true);
    MPI_Datatype spaced = create_spaced(FEW);

    MPI_Allgather(send.at, 1, spaced, recv.at, 1, spaced, WORLD);
    look_at(&recv);
    for (int i = 0; i < 2 * FEW * ranks; i++)
        CHECK(recv.host[i] == (i % 2 ? input(rank, i) : input(i / (2 * FEW), i % (2 * FEW))));
    MPI_Type_free(&spaced);
    destroy(&recv);
    destroy(&send);
}

bool has_cuda(void)
{
    return context != NULL;
}

void case_cuda(void)
{
    int devices = 0;

    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(driver);
    CU(cuInit, (unsigned), 0);
    CU(cuDeviceGetCount, (int *), &devices);
    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, rank % devices);
    CU(cuCtxSetCurrent, (void *), context);
}

void case_device(void)
{
    const bool mpi_has_loaded_it = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    MPI_Op sum = create_sum();
    void *current = NULL;

    /* The program's first collective comes before it loads CUDA, and must not load that. */
    reduce_on_host();
    CHECK(mpi_has_loaded_it || !dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(driver);
    reduce_on_host();
    case_cuda();

    for (int count = MANY; count >= FEW; count -= MANY - FEW) {
        try_all(&(struct trial){count, MPI_SUM, .send_on_device = true, .recv_on_device = true});
        try_all(&(struct trial){count, MPI_SUM, .in_place = true, .send_on_device = true, .recv_on_device = true});
        try_all(&(struct trial){count, MPI_SUM, .send_on_device = rank == 0, .recv_on_device = rank != 0});
    }
    for (int in_place = 0; in_place < 2; in_place++) {
        try_all(&(struct trial){FEW, sum, in_place, .send_on_device = true, .recv_on_device = true});
        try_all(&(struct trial){FEW, MPI_SUM, in_place, .gaps = true, .send_on_device = true, .recv_on_device = true});
    }
    try_vector();
    CU(cuCtxGetCurrent, (void **), &current);
    CHECK(current == context);
    MPI_Op_free(&sum);
}

void case_send_and_broadcast(void)
{
    const struct buffer buffer = create(MANY, 0, true);

    if (rank == 0)
        MPI_Send(buffer.at, MANY, MPI_INT, 1, 0, WORLD);
    else if (rank == 1)
        MPI_Recv(buffer.at, MANY, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(buffer.at, MANY, MPI_INT, 1, WORLD);
    CHECK(look_at(&buffer)[MANY - 1] == input(0, MANY - 1));
    destroy(&buffer);
}

/* The host calls alone would have the ranks negotiate once in 64 calls, and so never in a device call. */
void case_rare_device_calls(void)
{
    const struct buffer on_host = create(MANY, 0, false), on_device = create(MANY, 0, true);

    for (int call = 1; call <= 160; call++)
        MPI_Allreduce(MPI_IN_PLACE, call % 16 == 10 ? on_device.at : on_host.at, MANY, MPI_INT, MPI_MAX, WORLD);
    CHECK(look_at(&on_device)[0] == input(ranks - 1, 0));
    destroy(&on_device);
    destroy(&on_host);
}
