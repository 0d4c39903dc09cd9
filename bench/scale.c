/*
 * What each collective on host buffers costs a whole job, in gpucoll and in MPI: the time, the processor time of all
 * ranks together, and the bytes that the hosts send. The last two mean something even where ranks outnumber the cores.
 */
#include <gpucoll_mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5, LEAST_CALLS = 4, BYTES_IN_A_ROUND = 4 << 20, BYTES_FOR_A_CALL = 64 << 10, MOST_BYTES = 1 << 30 };
enum { SECONDS, CPU_SECONDS, WIRE_BYTES, COSTS };

#define WORLD MPI_COMM_WORLD
#define REST GPUCOLL_FLOAT32, world, GPUCOLL_HOST, NULL
#define SUM GPUCOLL_FLOAT32, GPUCOLL_SUM, world, GPUCOLL_HOST, NULL
#define ROOTED GPUCOLL_FLOAT32, 0, world, GPUCOLL_HOST, NULL

static gpucoll_comm_t world;
static float *send, *recv;
static int rank, ranks, count, block; /* the floats in the larger buffer, and in a rank's share of it */
static int *counts, *offsets;
static size_t *sizes, *starts; /* the same */
static bool is_first_on_host;

/* X(name, gpucoll's call, MPI's). The blocks of the uneven ones differ by up to a quarter. */
#define COLLECTIVES(X)                                                                                              \
    X(allreduce, gpucoll_allreduce(send, recv, count, SUM),                                                         \
      PMPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, WORLD))                                                 \
    X(reduce_scatter, gpucoll_reduce_scatter(send, recv, block, SUM),                                               \
      PMPI_Reduce_scatter_block(send, recv, block, MPI_FLOAT, MPI_SUM, WORLD))                                      \
    X(allgather, gpucoll_allgather(send, recv, block, REST),                                                        \
      PMPI_Allgather(send, block, MPI_FLOAT, recv, block, MPI_FLOAT, WORLD))                                        \
    X(alltoall, gpucoll_alltoall(send, recv, block, REST),                                                          \
      PMPI_Alltoall(send, block, MPI_FLOAT, recv, block, MPI_FLOAT, WORLD))                                         \
    X(barrier, gpucoll_barrier(world, GPUCOLL_HOST, NULL), PMPI_Barrier(WORLD))                                     \
    X(broadcast, gpucoll_broadcast(recv, recv, count, ROOTED), PMPI_Bcast(recv, count, MPI_FLOAT, 0, WORLD))        \
    X(reduce, gpucoll_reduce(send, recv, count, GPUCOLL_FLOAT32, GPUCOLL_SUM, 0, world, GPUCOLL_HOST, NULL),        \
      PMPI_Reduce(send, recv, count, MPI_FLOAT, MPI_SUM, 0, WORLD))                                                 \
    X(gather, gpucoll_gather(send, recv, block, ROOTED),                                                            \
      PMPI_Gather(send, block, MPI_FLOAT, recv, block, MPI_FLOAT, 0, WORLD))                                        \
    X(scatter, gpucoll_scatter(send, recv, block, ROOTED),                                                          \
      PMPI_Scatter(send, block, MPI_FLOAT, recv, block, MPI_FLOAT, 0, WORLD))                                       \
    X(scan, gpucoll_scan(send, recv, count, SUM), PMPI_Scan(send, recv, count, MPI_FLOAT, MPI_SUM, WORLD))          \
    X(exscan, gpucoll_exscan(send, recv, count, SUM), PMPI_Exscan(send, recv, count, MPI_FLOAT, MPI_SUM, WORLD))    \
    X(allgatherv, gpucoll_allgatherv(send, recv, sizes, starts, REST),                                              \
      PMPI_Allgatherv(send, counts[rank], MPI_FLOAT, recv, counts, offsets, MPI_FLOAT, WORLD))                      \
    X(reduce_scatterv, gpucoll_reduce_scatterv(send, recv, sizes, starts, SUM),                                     \
      PMPI_Reduce_scatter(send, recv, counts, MPI_FLOAT, MPI_SUM, WORLD))                                           \
    X(gatherv, gpucoll_gatherv(send, sizes[rank], recv, sizes, starts, ROOTED),                                     \
      PMPI_Gatherv(send, counts[rank], MPI_FLOAT, recv, counts, offsets, MPI_FLOAT, 0, WORLD))                      \
    X(scatterv, gpucoll_scatterv(send, sizes, starts, recv, sizes[rank], ROOTED),                                   \
      PMPI_Scatterv(send, counts, offsets, MPI_FLOAT, recv, counts[rank], MPI_FLOAT, 0, WORLD))                     \
    X(alltoallv, gpucoll_alltoallv(send, sizes + ranks, starts + ranks, recv, sizes + ranks, starts + ranks, REST), \
      PMPI_Alltoallv(send, counts + ranks, offsets + ranks, MPI_FLOAT, recv, counts + ranks, offsets + ranks,       \
                     MPI_FLOAT, WORLD))

#define X(name, ours, theirs)                   \
    static int call_##name(bool by_mpi)         \
    {                                           \
        return by_mpi ? (theirs) : (int)(ours); \
    }
COLLECTIVES(X)
#undef X

#define X(name, ours, theirs) {#name, call_##name},
static const struct collective {
    const char *name;
    int (*call)(bool by_mpi);
} collectives[] = {COLLECTIVES(X)};
#undef X

enum { COLLECTIVE_COUNT = sizeof collectives / sizeof *collectives };

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "scale: %s\n", reason);
    MPI_Abort(WORLD, 1);
    exit(1);
}

static void *allocate(size_t elements, size_t size)
{
    void *memory = calloc(elements, size);

    if (!memory)
        give_up("there is no memory for the buffers. Use fewer bytes.");
    return memory;
}

/* By all of this host's interfaces but the loopback. */
static double bytes_sent(void)
{
    FILE *file = is_first_on_host ? fopen("/proc/self/net/dev", "re") : NULL;
    char line[512], name[32], sent[32];
    double bytes = 0;

    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, " %31[^:]: %*s %*s %*s %*s %*s %*s %*s %*s %31s", name, sent) == 2 && strcmp(name, "lo") != 0)
            bytes += strtod(sent, NULL);
    if (file)
        fclose(file);
    return bytes;
}

/* Of one call, among calls that follow each other. */
static void measure(const struct collective *collective, bool by_mpi, int calls, double costs[COSTS])
{
    PMPI_Barrier(WORLD);
    costs[WIRE_BYTES] = -bytes_sent();
    PMPI_Barrier(WORLD);
    costs[SECONDS] = -MPI_Wtime();
    costs[CPU_SECONDS] = -(double)clock() / CLOCKS_PER_SEC;
    for (int i = 0; i < calls; i++)
        if (collective->call(by_mpi) != 0)
            give_up(gpucoll_last_error());
    costs[CPU_SECONDS] += (double)clock() / CLOCKS_PER_SEC;
    costs[SECONDS] += MPI_Wtime();
    PMPI_Barrier(WORLD);
    costs[WIRE_BYTES] += bytes_sent();
    PMPI_Allreduce(MPI_IN_PLACE, &costs[SECONDS], 1, MPI_DOUBLE, MPI_MAX, WORLD);
    PMPI_Allreduce(MPI_IN_PLACE, &costs[CPU_SECONDS], 2, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int cost = 0; cost < COSTS; cost++)
        costs[cost] /= calls;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare(const struct collective *collective, int bytes)
{
    static const double units[COSTS] = {1e-6, 1e-6, 1024};
    const int calls = LEAST_CALLS + BYTES_IN_A_ROUND / (bytes + BYTES_FOR_A_CALL);
    double samples[COSTS][2][ROUNDS], costs[COSTS];

    for (int i = -2; i < 2 * ROUNDS; i++) {
        measure(collective, i & 1, i < 0 ? 2 : calls, costs);
        for (int cost = 0; i >= 0 && cost < COSTS; cost++)
            samples[cost][i & 1][i / 2] = costs[cost] / units[cost];
    }
    if (rank != 0)
        return;
    printf("%-16s %9d", collective->name, bytes);
    for (int cost = 0; cost < COSTS; cost++) {
        for (int by_mpi = 0; by_mpi < 2; by_mpi++)
            qsort(samples[cost][by_mpi], ROUNDS, sizeof(double), compare_doubles);

        const double ours = samples[cost][false][ROUNDS / 2], theirs = samples[cost][true][ROUNDS / 2];

        if (ours > 0)
            printf("  %9.1f %9.1f %6.2f", ours, theirs, theirs / ours);
    }
    putchar('\n');
    fflush(stdout);
}

/* The first `ranks` entries are a block for each rank. The rest are for an all-to-all, and alike at both ends. */
static void lay_out(int bytes)
{
    count = bytes / (int)sizeof(float);
    block = count / ranks;
    for (int i = 0; i < 2 * ranks; i++) {
        counts[i] = block - block * ((i < ranks ? i : i - ranks + rank) % 3) / 8;
        offsets[i] = i % ranks ? offsets[i - 1] + counts[i - 1] : 0;
        sizes[i] = (size_t)counts[i];
        starts[i] = (size_t)offsets[i];
    }
}

static bool is_chosen(const char *name, char **names)
{
    bool is_named = !*names;

    for (; *names; names++)
        is_named |= strcmp(*names, name) == 0;
    return is_named;
}

static bool are_known(char **names)
{
    int unknown = 0;

    for (char **name = names; *name; name++)
        unknown++;
    for (int i = 0; i < COLLECTIVE_COUNT && *names; i++)
        unknown -= is_chosen(collectives[i].name, names);
    return unknown == 0;
}

static void open_job(int bytes)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    MPI_Comm host;
    int place;

    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_free(&host);
    is_first_on_host = place == 0;
    config.device = GPUCOLL_DEVICE_NONE;
    if (gpucoll_comm_from_mpi(WORLD, &config, &world) != GPUCOLL_OK)
        give_up(gpucoll_last_error());
    send = allocate((size_t)bytes, 1);
    recv = allocate((size_t)bytes, 1);
    counts = allocate(2 * (size_t)ranks, sizeof *counts);
    offsets = allocate(2 * (size_t)ranks, sizeof *offsets);
    sizes = allocate(2 * (size_t)ranks, sizeof *sizes);
    starts = allocate(2 * (size_t)ranks, sizeof *starts);
    lay_out(bytes);
    for (int i = 0; i < count; i++)
        send[i] = recv[i] = (float)(i % 1000);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    const long bytes = argc > 1 ? strtol(argv[1], &end, 10) : 0;

    if (bytes < (long)sizeof(float) || bytes > MOST_BYTES || *end || !are_known(argv + 2)) {
        fputs("Usage: gpurun scale BYTES [COLLECTIVE...]\nBYTES is the larger buffer's, up to 2^30. Choose from:",
              stderr);
        for (int i = 0; i < COLLECTIVE_COUNT; i++)
            fprintf(stderr, " %s%s", collectives[i].name, i + 1 < COLLECTIVE_COUNT ? "" : "\n");
        return 2;
    }
    MPI_Init(NULL, NULL);
    open_job((int)bytes);
    if (rank == 0)
        printf("# %d ranks, median of %d. Each cost has gpucoll's, MPI's, and MPI's over gpucoll's.\n#%25s  %26s  %26s "
               " %26s\n",
               ranks, ROUNDS, "bytes", "us", "processor us", "KiB sent between hosts");
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        if (is_chosen(collectives[i].name, argv + 2))
            compare(&collectives[i], (int)bytes);
    gpucoll_comm_destroy(world);
    return MPI_Finalize();
}
