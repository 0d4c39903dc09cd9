/*
 * A plain MPI program that times each collective under its MPI_ name, which a preloaded library can take, and under its
 * PMPI_ name, which it cannot. Without --accelerate-mpi the two are the same function.
 */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_BYTES = 16, MOST_BYTES = 64 << 20, ROUNDS = 5, BYTES_IN_A_ROUND = 16 << 20, BYTES_FOR_A_CALL = 8 << 10 };
enum { PAGE = 4096 };

#define EITHER(name) (direct ? PMPI_##name : MPI_##name)

static float *send, *recv;
static int rank, ranks, *counts, *offsets;

/* `count` is the floats in the larger buffer. */
static void allreduce(bool direct, int count)
{
    EITHER(Allreduce)(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void allgather(bool direct, int count)
{
    EITHER(Allgather)(send, count / ranks, MPI_FLOAT, recv, count / ranks, MPI_FLOAT, MPI_COMM_WORLD);
}

static void allgatherv(bool direct, int count)
{
    EITHER(Allgatherv)(send, count / ranks, MPI_FLOAT, recv, counts, offsets, MPI_FLOAT, MPI_COMM_WORLD);
}

static void alltoall(bool direct, int count)
{
    EITHER(Alltoall)(send, count / ranks, MPI_FLOAT, recv, count / ranks, MPI_FLOAT, MPI_COMM_WORLD);
}

static void alltoallv(bool direct, int count)
{
    (void)count;
    EITHER(Alltoallv)(send, counts, offsets, MPI_FLOAT, recv, counts, offsets, MPI_FLOAT, MPI_COMM_WORLD);
}

static void barrier(bool direct, int count)
{
    (void)count;
    EITHER(Barrier)(MPI_COMM_WORLD);
}

static void bcast(bool direct, int count)
{
    EITHER(Bcast)(rank == 0 ? send : recv, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static void exscan(bool direct, int count)
{
    EITHER(Exscan)(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void gather(bool direct, int count)
{
    EITHER(Gather)(send, count / ranks, MPI_FLOAT, recv, count / ranks, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static void gatherv(bool direct, int count)
{
    EITHER(Gatherv)(send, count / ranks, MPI_FLOAT, recv, counts, offsets, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static void reduce(bool direct, int count)
{
    EITHER(Reduce)(send, recv, count, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void reduce_scatter(bool direct, int count)
{
    (void)count;
    EITHER(Reduce_scatter)(send, recv, counts, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void reduce_scatter_block(bool direct, int count)
{
    EITHER(Reduce_scatter_block)(send, recv, count / ranks, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void scan(bool direct, int count)
{
    EITHER(Scan)(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void scatter(bool direct, int count)
{
    EITHER(Scatter)(send, count / ranks, MPI_FLOAT, recv, count / ranks, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static void scatterv(bool direct, int count)
{
    EITHER(Scatterv)(send, counts, offsets, MPI_FLOAT, recv, count / ranks, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static const struct collective {
    const char *name;
    void (*call)(bool direct, int count);
} collectives[] = {
    {"allgather", allgather},
    {"allgatherv", allgatherv},
    {"allreduce", allreduce},
    {"alltoall", alltoall},
    {"alltoallv", alltoallv},
    {"barrier", barrier},
    {"bcast", bcast},
    {"exscan", exscan},
    {"gather", gather},
    {"gatherv", gatherv},
    {"reduce", reduce},
    {"reduce_scatter", reduce_scatter},
    {"reduce_scatter_block", reduce_scatter_block},
    {"scan", scan},
    {"scatter", scatter},
    {"scatterv", scatterv},
};

/* The slowest rank's microseconds for a call. */
static double time_round(const struct collective *collective, bool direct, int bytes)
{
    const int calls = 2 + BYTES_IN_A_ROUND / (bytes + BYTES_FOR_A_CALL), count = bytes / (int)sizeof(float);
    double seconds;

    for (int i = 0; i < ranks; i++) {
        counts[i] = count / ranks;
        offsets[i] = i * counts[i];
    }
    collective->call(direct, count);
    PMPI_Barrier(MPI_COMM_WORLD);
    seconds = -MPI_Wtime();
    for (int i = 0; i < calls; i++)
        collective->call(direct, count);
    seconds += MPI_Wtime();
    PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / calls * 1e6;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sweep(const struct collective *collective, int least_bytes, int most_bytes)
{
    double logs = 0;
    int sizes = 0;

    if (rank == 0)
        printf("# %s, %d ranks, median of %d\n#%9s %12s %12s %8s\n", collective->name, ranks, ROUNDS, "bytes",
               "PMPI_ us", "MPI_ us", "ratio");
    for (int bytes = least_bytes; bytes <= most_bytes; bytes *= 4, sizes++) {
        double times[2][ROUNDS], ratio;

        for (int i = 0; i < 2 * ROUNDS; i++)
            times[i % 2][i / 2] = time_round(collective, i % 2, bytes);
        for (int direct = 0; direct < 2; direct++)
            qsort(times[direct], ROUNDS, sizeof(double), compare_times);
        ratio = times[true][ROUNDS / 2] / times[false][ROUNDS / 2];
        logs += log(ratio);
        if (rank == 0)
            printf("%10d %12.2f %12.2f %8.2f\n", bytes, times[true][ROUNDS / 2], times[false][ROUNDS / 2], ratio);
    }
    if (rank == 0)
        printf("# geometric mean of the ratios: %.2f\n", exp(logs / sizes));
}

int main(int argc, char **argv)
{
    enum { COUNT = sizeof collectives / sizeof *collectives };
    const long least = argc == 4 ? strtol(argv[2], NULL, 10) : LEAST_BYTES;
    const long most = argc == 4 ? strtol(argv[3], NULL, 10) : MOST_BYTES;
    const struct collective *chosen = NULL;

    for (int i = 0; (argc == 2 || argc == 4) && i < COUNT; i++)
        if (strcmp(argv[1], collectives[i].name) == 0)
            chosen = &collectives[i];
    if (!chosen || least < LEAST_BYTES || least > most || most > MOST_BYTES) {
        fputs("Usage: gpurun -np N --accelerate-mpi interposer COLLECTIVE [LEAST_BYTES MOST_BYTES]\n"
              "The sizes are 16 to 2^26. Choose from:",
              stderr);
        for (int i = 0; i < COUNT; i++)
            fprintf(stderr, " %s%s", collectives[i].name, i + 1 < COUNT ? "" : "\n");
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    send = aligned_alloc(PAGE, ((size_t)most / PAGE + 1) * PAGE);
    recv = aligned_alloc(PAGE, ((size_t)most / PAGE + 1) * PAGE);
    counts = calloc((size_t)ranks, sizeof *counts);
    offsets = calloc((size_t)ranks, sizeof *offsets);
    if (!send || !recv || !counts || !offsets) {
        fputs("interposer: there is no memory for the buffers.\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    for (size_t i = 0; i < (size_t)most / sizeof(float); i++)
        send[i] = recv[i] = (float)(i % 1000);
    sweep(chosen, (int)least, (int)(chosen->call == barrier ? least : most));
    free(offsets);
    free(counts);
    free(recv);
    free(send);
    return MPI_Finalize();
}
