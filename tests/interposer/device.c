/* Device buffers, on the real driver or the stand-in, whose memory the host cannot touch. */
#include <dlfcn.h>
#include <stdlib.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

static void *driver;

/* Device addresses are written as pointers. */
#define CU(name, parameters, ...) CHECK(((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__) == 0)

struct buffer {
    int *at, *host;
    size_t bytes;
};

static void copy(void *to, const void *from, size_t bytes)
{
    CU(cuMemcpy, (void *, const void *, size_t), to, from, bytes);
    CU(cuStreamSynchronize, (void *), NULL);
}

/* It holds this rank's input. */
static struct buffer create(int count, bool on_device)
{
    struct buffer buffer = {.bytes = sizeof(int) * (size_t)count};

    buffer.at = buffer.host = allocate(buffer.bytes);
    for (int i = 0; i < count; i++)
        buffer.host[i] = input(rank, i);
    if (on_device) {
        CU(cuMemAlloc_v2, (int **, size_t), &buffer.at, buffer.bytes);
        copy(buffer.at, buffer.host, buffer.bytes);
    }
    return buffer;
}

static const int *look_at(const struct buffer *buffer)
{
    if (buffer->at != buffer->host)
        copy(buffer->host, buffer->at, buffer->bytes);
    return buffer->host;
}

static void destroy(const struct buffer *buffer)
{
    if (buffer->at != buffer->host)
        CU(cuMemFree_v2, (void *), buffer->at);
    free(buffer->host);
}

static void try_reductions(int count, bool send_on_device, bool recv_on_device, MPI_Op op)
{
    const struct buffer send = create(count * ranks, send_on_device), recv = create(count, recv_on_device);

    MPI_Allreduce(send.at, recv.at, count, MPI_INT, op, WORLD);
    look_at(&recv);
    for (int i = 0; i < count; i++)
        CHECK(recv.host[i] == total(i));
    MPI_Reduce_scatter_block(MPI_IN_PLACE, send.at, count, MPI_INT, op, WORLD);
    look_at(&send);
    for (int i = 0; i < count; i++)
        CHECK(send.host[i] == total(rank * count + i));
    destroy(&recv);
    destroy(&send);
}

static void try_copies(int count, bool on_device)
{
    const struct buffer one = create(count, on_device), all = create(count * ranks, on_device);

    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.at, count, MPI_INT, WORLD);
    look_at(&all);
    for (int i = 0; i < count * ranks; i++)
        CHECK(all.host[i] == input(i / count, i));
    MPI_Bcast(one.at, count, MPI_INT, 1, WORLD);
    look_at(&one);
    for (int i = 0; i < count; i++)
        CHECK(one.host[i] == input(1, i));
    destroy(&all);
    destroy(&one);
}

static void try_gaps(void)
{
    const struct buffer send = create(2 * FEW, true), recv = create(2 * FEW * ranks, true);
    MPI_Datatype spaced = create_spaced(FEW);

    MPI_Allgather(send.at, 1, spaced, recv.at, 1, spaced, WORLD);
    look_at(&recv);
    for (int i = 0; i < 2 * FEW * ranks; i++)
        CHECK(recv.host[i] == (i % 2 ? input(rank, i) : input(i / (2 * FEW), i % (2 * FEW))));
    MPI_Type_free(&spaced);
    destroy(&recv);
    destroy(&send);
}

void case_device(void)
{
    MPI_Op sum = create_sum();
    void *context = NULL, *current = NULL;
    int devices = 0;

    /* The program's first collective comes before it loads CUDA, and must not load that. */
    try_reductions(SOME, false, false, MPI_SUM);
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(driver);
    try_reductions(SOME, false, false, MPI_SUM);
    CU(cuInit, (unsigned), 0);
    CU(cuDeviceGetCount, (int *), &devices);
    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, rank % devices);
    CU(cuCtxSetCurrent, (void *), context);

    for (int count = FEW; count <= MANY; count += MANY - FEW) {
        try_reductions(count, true, true, MPI_SUM);
        try_reductions(count, rank == 0, rank != 0, MPI_SUM);
        try_reductions(count, true, true, sum);
        try_copies(count, true);
        try_copies(count, rank == 1);
    }
    try_gaps();
    CU(cuCtxGetCurrent, (void **), &current);
    CHECK(current == context);
    MPI_Op_free(&sum);
}
