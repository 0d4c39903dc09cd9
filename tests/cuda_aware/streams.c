/* Calls come after the work of the default streams, and have nothing to do with any other stream. */
#include <semaphore.h>
#include <unistd.h>

#include "tests/cuda_aware/numbers.h"

#define LEGACY ((void *)1)
#define PER_THREAD ((void *)2)

enum call { SHORT_MESSAGE, LONG_MESSAGE, STRIDED_MESSAGE, ALLREDUCE, IALLREDUCE, CALLS };

struct buffers {
    struct memory send, recv;
    MPI_Datatype strided;
};

static void pause_stream(void *unused)
{
    (void)unused;
    usleep(20000);
}

static void hold_stream(void *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* Every rank has `value` in all of its send buffer. */
static void call_and_check(enum call call, const struct buffers *b, int value)
{
    const int count = call == SHORT_MESSAGE ? SMALL : call == LONG_MESSAGE ? LARGE : 1;
    MPI_Datatype type = call == STRIDED_MESSAGE ? b->strided : MPI_INT;
    MPI_Request request;
    int first;

    note(", call %d", call);
    if (call == ALLREDUCE) {
        MPI_Allreduce(b->send.at, b->recv.at, LARGE, MPI_INT, MPI_MIN, WORLD);
    } else if (call == IALLREDUCE) {
        MPI_Iallreduce(b->send.at, b->recv.at, LARGE, MPI_INT, MPI_MIN, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Sendrecv(b->send.at, count, type, (rank + 1) % ranks, 0, b->recv.at, count, type, MPI_ANY_SOURCE, 0, WORLD,
                     MPI_STATUS_IGNORE);
    }
    read_memory(&(struct memory){b->recv.at, sizeof first, DEVICE}, &first);
    CHECK(first == value);
}

/* Returns the last value. */
static int call_behind(void *stream, const struct buffers *b, int value)
{
    for (enum call call = 0; call < CALLS; call++) {
        CU(cuLaunchHostFunc, (void *, void (*)(void *), void *), stream, pause_stream, NULL);
        CU(cuMemsetD32Async, (void *, unsigned, size_t, void *), b->send.at, ++value, LARGE, stream);
        call_and_check(call, b, value);
    }
    return value;
}

static void call_all(const struct buffers *b, int value)
{
    for (enum call call = 0; call < CALLS; call++)
        call_and_check(call, b, value);
}

static void call_beside(unsigned flags, const struct buffers *b, int value)
{
    enum { CAPTURE_GLOBALLY = 0 };
    void *stream, *graph;
    sem_t done;

    sem_init(&done, 0, 0);
    CU(cuStreamCreate, (void **, unsigned), &stream, flags);
    CU(cuLaunchHostFunc, (void *, void (*)(void *), void *), stream, hold_stream, &done);
    call_all(b, value);
    sem_post(&done);
    CU(cuStreamSynchronize, (void *), stream);
    sem_destroy(&done);

    CU(cuStreamBeginCapture_v2, (void *, int), stream, CAPTURE_GLOBALLY);
    call_all(b, value);
    CU(cuStreamEndCapture, (void *, void **), stream, &graph);
    CU(cuGraphDestroy, (void *), graph);
    CU(cuStreamDestroy_v2, (void *), stream);
}

void case_streams(void)
{
    struct buffers b;
    int value;

    if (host_only)
        return;
    b.send = create_numbers(LARGE, 0, DEVICE);
    b.recv = create_numbers(LARGE, BLANK, DEVICE);
    MPI_Type_vector(LARGE / 4, 1, 2, MPI_INT, &b.strided);
    MPI_Type_commit(&b.strided);
    value = call_behind(PER_THREAD, &b, call_behind(LEGACY, &b, 0));
    for (unsigned is_non_blocking = 0; is_non_blocking < 2; is_non_blocking++)
        call_beside(is_non_blocking, &b, value);
    MPI_Type_free(&b.strided);
    free_memory(&b.recv);
    free_memory(&b.send);
}
