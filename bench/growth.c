/* Whether a call's time grows faster than its size: with the messages in a group, and with the buffers that are alive.
 */
#include <gpucoll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 9, MOST_MESSAGES = 20000, MOST_BUFFERS = 5000, CALLS = 200, COUNT = 8192 };

static gpucoll_comm_t world;

static void check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK) {
        fprintf(stderr, "%s\n", gpucoll_last_error());
        exit(EXIT_FAILURE);
    }
}

static double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void exchange(int messages)
{
    static int out[MOST_MESSAGES], in[MOST_MESSAGES];
    const int rank = gpucoll_rank(world), ranks = gpucoll_size(world);

    check(gpucoll_group_start(world));
    for (int i = 0; i < messages; i++) {
        check(gpucoll_send(&out[i], 1, GPUCOLL_INT32, (rank + 1) % ranks, world, GPUCOLL_HOST, NULL));
        check(gpucoll_recv(&in[i], 1, GPUCOLL_INT32, (rank + ranks - 1) % ranks, world, GPUCOLL_HOST, NULL));
    }
    check(gpucoll_group_end(world, NULL));
}

/* In the two oldest buffers. */
static void reduce_beside(int buffers)
{
    static void *all[MOST_BUFFERS];

    for (int i = buffers - 1; i >= 0 && !all[i]; i--)
        check(gpucoll_alloc(world, COUNT * sizeof(int), GPUCOLL_MEMORY_HOST, &all[i]));
    for (int i = 0; i < CALLS; i++)
        check(gpucoll_allreduce(all[MOST_BUFFERS / 10 - 1], all[MOST_BUFFERS / 10 - 2], COUNT, GPUCOLL_INT32,
                                GPUCOLL_SUM, world, GPUCOLL_HOST, NULL));
}

static double best_time(void (*run)(int), int size)
{
    double best = 0;

    for (int round = 0; round < ROUNDS; round++) {
        const double start = microseconds();

        run(size);

        const double time = microseconds() - start;

        best = round == 0 || time < best ? time : best;
    }
    return best;
}

static void compare(const char *what, void (*run)(int), int size, int calls)
{
    const double small = best_time(run, size / 10) / calls, large = best_time(run, size) / calls;

    if (gpucoll_rank(world) == 0)
        printf("%s: %.1f us with %d, and %.1f us with %d: %.1f times\n", what, small, size / 10, large, size,
               large / small);
}

int main(void)
{
    check(gpucoll_init(&world));
    compare("a group of messages", exchange, MOST_MESSAGES, 1);
    compare("a call beside live buffers", reduce_beside, MOST_BUFFERS, CALLS);
    check(gpucoll_finalize());
    return 0;
}
