/*
 * grid SCENE [STEPS]: four ranks in two rows and two columns, where rank 3 is the cause of the trouble. Its buffers are
 * on the GPU if it has one. A line that the tests look for ends with its name in a comment.
 */
#include <gpucoll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CULPRIT = 3, COUNT = 1024, DELAY_US = 50000 };

static gpucoll_comm_t world, row, column;
static gpucoll_stream_t stream = GPUCOLL_HOST;
static void *data, *other;
static int rank, steps;

static void check(gpucoll_status_t status)
{
    if (status) {
        fprintf(stderr, "grid: %s\n", gpucoll_last_error());
        exit(1);
    }
}

/* A stack may catch this on either line, so the tests look for the line that calls it. */
static __attribute__((noinline)) void await_cue(void)
{
    while (access("cue", F_OK) != 0)
        usleep(10000);
}

static __attribute__((noinline)) void step(void)
{
    check(gpucoll_allreduce(data, data, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, row, stream, NULL));    /* row */
    check(gpucoll_allreduce(data, data, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, column, stream, NULL)); /* column */
    check(gpucoll_sync(row, stream));
    check(gpucoll_sync(column, stream));
}

static void late(void)
{
    for (int i = 0; i < steps; i++) {
        if (rank == CULPRIT)
            usleep(DELAY_US);
        step();
    }
}

static void late_with_requests(void)
{
    for (int i = 0; i < steps; i++) {
        gpucoll_request_t request;

        if (rank == CULPRIT)
            usleep(DELAY_US);
        check(gpucoll_allreduce(data, data, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, world, stream, &request));
        check(gpucoll_wait(&request));
    }
}

/* Each hands on to the next lower rank what it has got. */
static void late_in_a_pipeline(void)
{
    for (int i = 0; i < steps; i++) {
        if (rank == CULPRIT)
            usleep(DELAY_US);
        else
            check(gpucoll_recv(data, COUNT, GPUCOLL_FLOAT32, rank + 1, world, stream, NULL));
        if (rank > 0)
            check(gpucoll_send(data, COUNT, GPUCOLL_FLOAT32, rank - 1, world, stream, NULL));
        check(gpucoll_sync(world, stream));
    }
}

static void asleep(void)
{
    step();
    if (rank == CULPRIT)
        await_cue(); /* asleep */
    step();
}

static void cycle(void)
{
    check(gpucoll_barrier(rank == 0 || rank == 3 ? row : column, stream, NULL));
    check(gpucoll_sync(row, stream));
    check(gpucoll_sync(column, stream));
}

static void differs(void)
{
    step();
    if (rank == CULPRIT) {
        check(gpucoll_allreduce(data, data, COUNT, GPUCOLL_FLOAT32, GPUCOLL_MAX, row, stream, NULL)); /* differs */
        check(gpucoll_sync(row, stream));
    }
    step();
}

static void small_calls(void)
{
    for (int i = 0; i < steps; i++) {
        check(gpucoll_allreduce(data, data, 1, GPUCOLL_FLOAT32, GPUCOLL_SUM, world, stream, NULL));
        check(gpucoll_allreduce(other, other, 1, GPUCOLL_FLOAT32, GPUCOLL_SUM, world, stream, NULL));
    }
    check(gpucoll_sync(world, stream));
}

static void works_on(void)
{
    step();
    if (rank == CULPRIT)
        sleep(2);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"late", late},
        {"late_with_requests", late_with_requests},
        {"late_in_a_pipeline", late_in_a_pipeline},
        {"asleep", asleep},
        {"cycle", cycle},
        {"differs", differs},
        {"small_calls", small_calls},
        {"works_on", works_on},
    };
    size_t scene = 0;

    while (argc > 1 && scene < sizeof scenes / sizeof *scenes && strcmp(argv[1], scenes[scene].name) != 0)
        scene++;
    if (argc < 2 || scene == sizeof scenes / sizeof *scenes)
        return 2;
    steps = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 20;
    check(gpucoll_init(&world));
    rank = gpucoll_rank(world);
    if (gpucoll_device(world) >= 0)
        stream = NULL;
    check(gpucoll_comm_split(world, rank / 2, rank, &row));
    check(gpucoll_comm_split(world, rank % 2, rank, &column));
    check(gpucoll_comm_set_name(row, "row"));
    check(gpucoll_comm_set_name(column, getenv("COLUMN_NAME") ? getenv("COLUMN_NAME") : "column"));
    check(gpucoll_alloc(world, COUNT * sizeof(float), GPUCOLL_MEMORY_AUTO, &data));
    check(gpucoll_alloc(world, COUNT * sizeof(float), GPUCOLL_MEMORY_AUTO, &other));
    scenes[scene].play();
    check(gpucoll_finalize());
    return 0;
}
