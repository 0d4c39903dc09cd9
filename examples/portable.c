/*
 * One all-reduce that runs anywhere: on the GPUs if there are any, and on the CPU if not.
 *
 *     cc portable.c -o portable $(pkg-config --cflags --libs gpucoll)
 *     gpurun -np 8 ./portable
 */
#include <stdio.h>
#include <stdlib.h>

#include <gpucoll.h>

enum { COUNT = 1 << 20 };

static float values[COUNT];

static void check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK) {
        fprintf(stderr, "%s\n", gpucoll_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    gpucoll_comm_t world;
    check(gpucoll_init(&world));
    int rank = gpucoll_rank(world);
    int size = gpucoll_size(world);

    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(rank + i % 100);

    /* With a GPU, this is device memory and 0 is CUDA's default stream. Without one, both mean the host. */
    void *buffer;
    gpucoll_stream_t stream = 0;
    check(gpucoll_alloc(world, sizeof values, GPUCOLL_MEMORY_AUTO, &buffer));
    check(gpucoll_copy(world, buffer, values, sizeof values, stream));
    check(gpucoll_allreduce(buffer, buffer, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, world, stream, NULL));
    check(gpucoll_copy(world, values, buffer, sizeof values, stream));
    check(gpucoll_sync(world, stream));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        int sum = size * (size - 1) / 2 + size * (i % 100);
        wrong += values[i] != (float)sum;
    }

    const char *route;
    check(gpucoll_comm_route(world, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, stream, &route));
    printf("rank %d of %d: summed %d floats on %s, %d wrong\n", rank, size, COUNT, route, wrong);

    check(gpucoll_free(world, buffer));
    check(gpucoll_finalize());
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
