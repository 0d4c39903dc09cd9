/*
 * Conjugate gradients for Poisson's equation in a cube, once on gpucoll and once on plain MPI. Each run is checked
 * against the known solution, and timed. With gpucoll the halos and the dot products stay on the stream, and the host
 * waits only to look at the residual now and then. MPI is given device pointers if it says that it takes them, as
 * any MPI does under gpurun --accelerate-mpi. Otherwise the solver copies through pinned memory.
 *
 * With --exact, the run on gpucoll uses exact dot products and prints its residuals. They have the same bits on any
 * number of ranks, on the CPU and on the GPU.
 *
 * For the CPU, and for the GPU:
 *
 *     cc -O2 poisson.c -o poisson $(pkg-config --cflags --libs gpucoll) -lm
 *     nvcc -O2 -arch=native -forward-unknown-to-host-compiler -x cu poisson.c -o poisson \
 *         $(pkg-config --cflags --libs gpucoll)
 *
 *     gpurun -np 2 ./poisson [--exact] [POINTS_ON_AN_EDGE [REPEATS]]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gpucoll_mpi.h>
#if defined(__CUDACC__) && defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

#include "kernels.h"

enum { LOOK_EVERY = 10, EDGE_MAX = 2000 };

static const double residual_wanted = 1e-10, error_allowed = 1e-7; /* both relative */

struct solver {
    gpucoll_comm_t comm;
    gpucoll_stream_t stream;
    struct slab slab;
    int neighbour[2]; /* below and above, or GPUCOLL_NO_PEER */
    int limit;        /* on iterations */
    double *x, *r, *p, *q;
    double *rr, *pq;           /* each iteration's dot products */
    double *squares;           /* of the error, and of the solution */
    double *edge[2], *halo[2]; /* the planes of p that each neighbour needs, and gives */
    double *bounce;            /* four planes of pinned memory, or NULL if MPI takes the solver's own buffers */
};

/* All that differs between the two runs. dot() finds this rank's part of a.b in `value`, and leaves the whole there. */
struct method {
    const char *name;
    void (*exchange)(const struct solver *);
    void (*dot)(const struct solver *, const double *a, const double *b, double *value);
};

static void require(int ok, const char *message)
{
    if (!ok) {
        fprintf(stderr, "poisson: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void check(gpucoll_status_t status)
{
    if (status != GPUCOLL_OK)
        require(0, gpucoll_last_error());
}

static void exchange_with_gpucoll(const struct solver *s)
{
    const size_t count = plane_size(s->slab);

    check(gpucoll_group_start(s->comm));
    for (int side = 0; side < 2; side++)
        check(gpucoll_sendrecv(s->edge[side], count, s->neighbour[side], s->halo[side], count, s->neighbour[side],
                               GPUCOLL_FLOAT64, s->comm, s->stream, NULL));
    check(gpucoll_group_end(s->comm, NULL));
}

static void dot_with_gpucoll(const struct solver *s, const double *a, const double *b, double *value)
{
    (void)a, (void)b;
    check(gpucoll_allreduce(value, value, 1, GPUCOLL_FLOAT64, GPUCOLL_SUM, s->comm, s->stream, NULL));
}

/* This rank's part is already rounded, so start again from its planes. The boundary's zeros in them add nothing. */
static void dot_exactly(const struct solver *s, const double *a, const double *b, double *value)
{
    const size_t plane = plane_size(s->slab);

    check(gpucoll_exact_dot(a + plane, b + plane, plane * s->slab.planes, 1, value, GPUCOLL_FLOAT64, s->comm, s->stream,
                            NULL));
}

#ifdef __CUDACC__
static void check(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

/* Open MPI's macro tells how MPI was built. Only the query knows about this run. */
static int mpi_takes_device_pointers(void)
{
    int answer = 0;

#if defined(MPIX_CUDA_AWARE_SUPPORT)
    answer = MPIX_Query_cuda_support();
#elif defined(MPIX_GPU_SUPPORT_CUDA)
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &answer);
#endif
    return answer;
}

/* The place that stands for `device` in MPI's calls. */
static double *for_mpi(const struct solver *s, double *device, int slot)
{
    return s->bounce ? s->bounce + slot * plane_size(s->slab) : device;
}

static void move(const struct solver *s, double *to, const double *from, size_t count)
{
    if (to != from)
        check(cudaMemcpyAsync(to, from, count * sizeof *to, cudaMemcpyDefault, s->stream));
}

static void finish_moves(const struct solver *s)
{
    check(cudaGetLastError());
    check(cudaStreamSynchronize(s->stream));
}

static void open_stream(struct solver *s)
{
    require(gpucoll_device(s->comm) >= 0, "this build needs a GPU. Compile it with cc for the CPU.");
    check(cudaStreamCreate(&s->stream));
    if (!mpi_takes_device_pointers())
        check(cudaMallocHost(&s->bounce, 4 * plane_size(s->slab) * sizeof(double)));
}
#else
#define for_mpi(s, buffer, slot) (buffer)
#define move(s, to, from, count) ((void)0)
#define finish_moves(s) ((void)(s))
#define open_stream(s) ((s)->stream = GPUCOLL_HOST)
#endif

static void exchange_with_mpi(const struct solver *s)
{
    const int count = (int)plane_size(s->slab);
    MPI_Request requests[4];
    MPI_Status statuses[4];

    for (int side = 0; side < 2; side++)
        if (s->neighbour[side] != GPUCOLL_NO_PEER)
            move(s, for_mpi(s, s->edge[side], side), s->edge[side], count);
    finish_moves(s);
    for (int side = 0; side < 2; side++) {
        const int peer = s->neighbour[side] == GPUCOLL_NO_PEER ? MPI_PROC_NULL : s->neighbour[side];

        MPI_Irecv(for_mpi(s, s->halo[side], 2 + side), count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(for_mpi(s, s->edge[side], side), count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[2 + side]);
    }
    MPI_Waitall(4, requests, statuses);
    for (int side = 0; side < 2; side++)
        if (s->neighbour[side] != GPUCOLL_NO_PEER)
            move(s, s->halo[side], for_mpi(s, s->halo[side], 2 + side), count);
}

static void dot_with_mpi(const struct solver *s, const double *a, const double *b, double *value)
{
    (void)a, (void)b;
    move(s, for_mpi(s, value, 0), value, 1);
    finish_moves(s);
    MPI_Allreduce(MPI_IN_PLACE, for_mpi(s, value, 0), 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    move(s, value, for_mpi(s, value, 0), 1);
}

static double look_at(const struct solver *s, const double *value)
{
    double copy;

    check(gpucoll_copy(s->comm, &copy, value, sizeof copy, s->stream));
    return copy;
}

static void reset(const struct solver *s)
{
    double *const vectors[] = {s->x, s->r, s->p, s->q};

    for (int i = 0; i < 4; i++)
        LAUNCH(clear, s->stream, vectors[i], (s->slab.planes + 2) * (s->slab.n + 2), s->slab.n + 2);
    LAUNCH(clear, s->stream, s->rr, 1, s->limit + 1);
    LAUNCH(clear, s->stream, s->pq, 1, s->limit);
    LAUNCH(clear, s->stream, s->squares, 1, 2);
}

/* Returns the number of iterations. Every rank sees the same bits of the residual, so all stop together. */
static int solve(const struct solver *s, const struct method *method)
{
    int k = 0;

    LAUNCH(begin, s->stream, s->slab, s->r, s->p, s->rr);
    method->dot(s, s->r, s->r, s->rr);
    const double goal = look_at(s, s->rr) * residual_wanted * residual_wanted;

    for (; k < s->limit && (k % LOOK_EVERY || look_at(s, &s->rr[k]) > goal); k++) {
        method->exchange(s);
        LAUNCH(multiply, s->stream, s->slab, s->p, s->q, &s->pq[k]);
        method->dot(s, s->p, s->q, &s->pq[k]);
        LAUNCH(step, s->stream, s->slab, s->x, s->r, s->p, s->q, &s->rr[k], &s->pq[k]);
        method->dot(s, s->r, s->r, &s->rr[k + 1]);
        LAUNCH(turn, s->stream, s->slab, s->r, s->p, &s->rr[k]);
    }
    return k;
}

struct outcome {
    int iterations;
    double seconds, error;
};

static struct outcome measure(const struct solver *s, const struct method *method)
{
    struct outcome outcome;

    reset(s);
    check(gpucoll_sync(s->comm, s->stream));
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();

    outcome.iterations = solve(s, method);
    outcome.seconds = MPI_Wtime() - start;

    LAUNCH(compare, s->stream, s->slab, s->x, s->q, s->r, s->squares);
    method->dot(s, s->q, s->q, &s->squares[0]);
    method->dot(s, s->r, s->r, &s->squares[1]);
    outcome.error = sqrt(look_at(s, &s->squares[0]) / look_at(s, &s->squares[1]));
    return outcome;
}

/* Of the latest run. 17 digits tell any two doubles apart. */
static void print_residuals(const struct solver *s, struct outcome outcome)
{
    for (int k = 0; k <= outcome.iterations; k += LOOK_EVERY)
        printf("residual %.16e after %d iterations\n", sqrt(look_at(s, &s->rr[k])), k);
    printf("error    %.16e\n", outcome.error);
}

/* On the communicator's GPU if it has one. It lasts as long as the communicator. */
static double *allocate(const struct solver *s, size_t count)
{
    void *buffer;

    check(gpucoll_alloc(s->comm, count * sizeof(double), GPUCOLL_MEMORY_AUTO, &buffer));
    return (double *)buffer;
}

static void set_up(struct solver *s, int n)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    if (!ON_GPU)
        config.device = GPUCOLL_DEVICE_NONE;
    check(gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, &s->comm));
    const int rank = gpucoll_rank(s->comm), size = gpucoll_size(s->comm);

    require(n >= size, "each rank needs a plane. Give more points or fewer ranks.");
    s->slab.n = n;
    s->slab.first = n * rank / size;
    s->slab.planes = n * (rank + 1) / size - s->slab.first;
    s->neighbour[0] = rank > 0 ? rank - 1 : GPUCOLL_NO_PEER;
    s->neighbour[1] = rank < size - 1 ? rank + 1 : GPUCOLL_NO_PEER;
    s->limit = LOOK_EVERY * (n + 1);
    open_stream(s);
    check(gpucoll_comm_prepare(s->comm));

    const size_t plane = plane_size(s->slab), vector = plane * (s->slab.planes + 2);

    s->x = allocate(s, vector);
    s->r = allocate(s, vector);
    s->p = allocate(s, vector);
    s->q = allocate(s, vector);
    s->rr = allocate(s, s->limit + 1);
    s->pq = allocate(s, s->limit);
    s->squares = allocate(s, 2);
    s->halo[0] = s->p;
    s->edge[0] = s->p + plane;
    s->edge[1] = s->p + plane * s->slab.planes;
    s->halo[1] = s->edge[1] + plane;
}

/* Returns whether the option is among the arguments, and takes it out of them. */
static int take_option(int *argc, char **argv, const char *option)
{
    const int given = *argc;

    *argc = 1;
    for (int i = 1; i < given; i++)
        if (strcmp(argv[i], option) != 0)
            argv[(*argc)++] = argv[i];
    argv[*argc] = NULL;
    return *argc < given;
}

static int argument(int argc, char **argv, int index, int preset)
{
    char *end;

    if (index >= argc)
        return preset;
    const long value = strtol(argv[index], &end, 10);

    require(argc <= 3 && !*end && value >= 1 && value <= EDGE_MAX,
            "usage: poisson [--exact] [POINTS_ON_AN_EDGE [REPEATS]], each number from 1 to 2000.");
    return (int)value;
}

int main(int argc, char **argv)
{
    const int exact = take_option(&argc, argv, "--exact");
    const struct method methods[] = {{"gpucoll", exchange_with_gpucoll, exact ? dot_exactly : dot_with_gpucoll},
                                     {"MPI", exchange_with_mpi, dot_with_mpi}};
    static struct solver s;
    const int n = argument(argc, argv, 1, 64), repeats = argument(argc, argv, 2, 3);
    struct outcome best[2];
    const char *route;

    MPI_Init(&argc, &argv);
    set_up(&s, n);
    for (int repeat = 0; repeat < repeats; repeat++)
        for (int m = 0; m < 2; m++) {
            const struct outcome outcome = measure(&s, &methods[m]);

            if (exact && repeat == 0 && m == 0 && gpucoll_rank(s.comm) == 0)
                print_residuals(&s, outcome);
            require(outcome.error < error_allowed, "the result is not the known solution.");
            if (repeat == 0 || outcome.seconds < best[m].seconds)
                best[m] = outcome;
        }

    check(gpucoll_comm_route(s.comm, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT64, GPUCOLL_SUM, s.stream, &route));
    if (gpucoll_rank(s.comm) == 0) {
        printf("%d^3 points, %d ranks on the %s, route %s, best of %d\n", n, gpucoll_size(s.comm),
               ON_GPU ? "GPU" : "CPU", route, repeats);
        for (int m = 0; m < 2; m++)
            printf("%-8s %d iterations, error %.1e, %.1f us each\n", methods[m].name, best[m].iterations, best[m].error,
                   1e6 * best[m].seconds / best[m].iterations);
        if (ON_GPU)
            printf("MPI was given %s\n", s.bounce ? "copies in pinned memory" : "device pointers");
        printf("gpucoll ran at %.2f times the speed of MPI\n", best[1].seconds / best[0].seconds);
    }
    check(gpucoll_comm_destroy(s.comm));
    MPI_Finalize();
    return EXIT_SUCCESS;
}
