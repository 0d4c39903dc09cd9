/* grid_mpi SCENE [STEPS]: as grid.c, in plain MPI, and on a Cartesian communicator. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CULPRIT = 3, COUNT = 1024, DELAY_US = 50000 };

static MPI_Comm grid, row, column;
static double data[COUNT], other[2][COUNT];
static int rank, size, steps;

/* A stack may catch this on either line, so the tests look for the line that calls it. */
static __attribute__((noinline)) void await_cue(void)
{
    while (access("cue", F_OK) != 0)
        usleep(10000);
}

static __attribute__((noinline)) void step(void)
{
    MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_DOUBLE, MPI_SUM, row);    /* row */
    MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_DOUBLE, MPI_SUM, column); /* column */
    data[0] = 0;
}

static void delay(void)
{
    if (rank == CULPRIT)
        usleep(DELAY_US);
}

static void late(void)
{
    for (int i = 0; i < steps; i++) {
        delay();
        step();
    }
}

static void late_with_requests(void)
{
    for (int i = 0; i < steps; i++) {
        MPI_Request request;

        delay();
        MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void late_in_a_pipeline(void)
{
    for (int i = 0; i < steps; i++) {
        delay();
        if (rank != CULPRIT)
            MPI_Recv(data, COUNT, MPI_DOUBLE, MPI_ANY_SOURCE, 0, grid, MPI_STATUS_IGNORE);
        if (rank > 0)
            MPI_Send(data, COUNT, MPI_DOUBLE, rank - 1, 0, grid);
    }
}

static MPI_Comm join_rows(void)
{
    MPI_Comm between;

    MPI_Intercomm_create(row, 0, grid, rank < 2 ? 2 : 0, 0, &between);
    MPI_Comm_set_name(between, "between");
    return between;
}

static void late_between_groups(void)
{
    MPI_Comm between = join_rows(), copy, merged;

    MPI_Comm_dup(between, &copy);
    MPI_Intercomm_merge(copy, rank < 2, &merged);
    for (int i = 0; i < steps; i++) {
        delay();
        if (i % 2)
            MPI_Allreduce(data, other, COUNT, MPI_DOUBLE, MPI_SUM, between);
        else
            MPI_Sendrecv(data, 1, MPI_DOUBLE, rank % 2, 0, other, COUNT, MPI_DOUBLE, rank % 2, 0, copy,
                         MPI_STATUS_IGNORE);
        MPI_Barrier(merged);
    }
    MPI_Bcast(data, 1, MPI_DOUBLE, rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0, between);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&between);
}

static void asleep_between_groups(void)
{
    MPI_Comm between = join_rows();

    if (rank == CULPRIT)
        await_cue();
    MPI_Barrier(between);
}

/* The others run far ahead, until MPI's buffers are full. */
static void late_for_many_broadcasts(void)
{
    if (rank == CULPRIT)
        sleep(1);
    for (int i = 0; i < 3000; i++)
        MPI_Bcast(data, 1, MPI_DOUBLE, 0, grid);
    MPI_Barrier(grid);
}

typedef int receiver(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
typedef int sender(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* The ranks are in a line. */
static void post_halo(receiver *receive, sender *send, MPI_Request requests[4])
{
    const int neighbours[] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL};

    for (int side = 0; side < 2; side++) {
        receive(other[side], COUNT, MPI_DOUBLE, neighbours[side], 0, grid, &requests[side]);
        send(data, COUNT, MPI_DOUBLE, neighbours[side], 0, grid, &requests[2 + side]);
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not follow function pointers */
static void late_in_a_halo(void)
{
    for (int i = 0; i < steps; i++) {
        MPI_Request requests[4];
        MPI_Status statuses[4];

        delay();
        post_halo(MPI_Irecv, MPI_Isend, requests);
        MPI_Waitall(4, requests, statuses);
    }
}

static void late_in_a_persistent_halo(void)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];

    post_halo(MPI_Recv_init, MPI_Send_init, requests);
    for (int i = 0; i < steps; i++) {
        delay();
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, statuses);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void asleep(void)
{
    step();
    if (rank == CULPRIT)
        await_cue(); /* asleep */
    step();
}

static void cycle(void)
{
    MPI_Barrier(rank == 0 || rank == 3 ? row : column);
}

static void receives_in_vain(void)
{
    if (rank == CULPRIT)
        MPI_Recv(data, 1, MPI_DOUBLE, 0, 0, grid, MPI_STATUS_IGNORE); /* in vain */
    MPI_Barrier(grid);
}

static void differs(void)
{
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_DOUBLE, rank == CULPRIT ? MPI_MAX : MPI_SUM, grid); /* differs */
}

static void has_another_order(void)
{
    if (rank == CULPRIT)
        MPI_Barrier(grid);
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_DOUBLE, MPI_SUM, grid);
    if (rank != CULPRIT)
        MPI_Barrier(grid);
}

/* Nobody waits for it. */
static void skips_a_broadcast(void)
{
    if (rank != CULPRIT)
        MPI_Bcast(data, 1, MPI_DOUBLE, 0, grid);
}

static void makes_communicators(void)
{
    for (int i = 0; i < steps; i++) {
        MPI_Comm part;

        MPI_Comm_split(grid, (rank + i) % 4 / 2, 0, &part);
        MPI_Barrier(part);
        MPI_Comm_free(&part);
    }
}

static void works_on(void)
{
    step();
    if (rank == CULPRIT)
        sleep(2);
}

static void aborts(void)
{
    late();
    if (rank == CULPRIT)
        MPI_Abort(MPI_COMM_WORLD, 7);
    step();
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
        {"late_between_groups", late_between_groups},
        {"asleep_between_groups", asleep_between_groups},
        {"late_for_many_broadcasts", late_for_many_broadcasts},
        {"late_in_a_halo", late_in_a_halo},
        {"late_in_a_persistent_halo", late_in_a_persistent_halo},
        {"asleep", asleep},
        {"cycle", cycle},
        {"receives_in_vain", receives_in_vain},
        {"differs", differs},
        {"has_another_order", has_another_order},
        {"skips_a_broadcast", skips_a_broadcast},
        {"makes_communicators", makes_communicators},
        {"works_on", works_on},
        {"aborts", aborts},
    };
    size_t scene = 0;

    while (argc > 1 && scene < sizeof scenes / sizeof *scenes && strcmp(argv[1], scenes[scene].name) != 0)
        scene++;
    if (argc < 2 || scene == sizeof scenes / sizeof *scenes)
        return 2;
    steps = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 20;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size / 2, 2}, (int[]){0, 0}, 0, &grid);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Cart_sub(grid, (int[]){1, 0}, &column);
    MPI_Comm_set_name(grid, "grid");
    MPI_Comm_set_name(row, "row");
    MPI_Comm_set_name(column, "column");
    scenes[scene].play();
    MPI_Finalize();
    return 0;
}
