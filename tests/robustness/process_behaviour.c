/* What programs do around the library: children, signals, threads, many communicators, and leaving without a word. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/robustness/holdings.h"
#include "tests/robustness/survivor.h"

enum { LATE_MS = 60, THREADS = 3, LEAST_CHUNK = 24 };

struct flight {
    struct batch batch;
    gpucoll_request_t requests[BATCH_MAX];
};

static int count_spaces(void)
{
    return gpu.context ? 2 : 1;
}

/* Start calls that cannot end before rank 0 comes, which it does late. */
static void take_off(struct flight *flight, enum space space)
{
    flight->batch = (struct batch){.group = &world, .space = space};
    batch_add_each(&flight->batch, 300 * KIB);
    batch_load(&flight->batch);
    for (double until = now() + LATE_MS / 1e3; world.rank == 0 && now() < until;)
        sleep_ms(1);
    batch_start_all(&flight->batch, stream_of(space), flight->requests);
}

static void land(struct flight *flight)
{
    for (int i = 0; i < flight->batch.count; i++)
        OK(gpucoll_wait(&flight->requests[i]));
    batch_check(&flight->batch);
    batch_close(&flight->batch);
}

static void reap(pid_t child)
{
    int status = -1;

    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static pid_t fork_and(void (*end)(int), int *gate)
{
    const pid_t child = fork();

    if (child != 0)
        return child;
    if (gate) {
        close(gate[1]);
        (void)!read(gate[0], &(char){0}, 1);
    }
    end(EXIT_SUCCESS);
    return 0;
}

void survive_children(int number)
{
    static struct flight flight;
    pid_t lingerer;
    int gate[2];

    (void)number;
    OK(gpucoll_comm_prepare(world.comm));
    if (pipe(gate) != 0)
        GIVE_UP("cannot make a pipe");
    lingerer = fork_and(_exit, gate);
    for (int space = 0; space < count_spaces(); space++) {
        take_off(&flight, space);
        reap(fork_and(exit, NULL));
        /* NOLINTNEXTLINE(cert-env33-c): the shell is what is under test */
        CHECK(system("! ls -l /proc/self/fd/ | grep 'memfd:gpucoll\\|/dev/shm/gpucoll'") == 0);
        land(&flight);
    }

    struct group part = group_split(&world, 0, 0);

    exercise(&part, KIB);
    group_close(&part);
    close(gate[1]);
    reap(lingerer);
    exercise(&world, KIB);
}

static _Atomic long interruptions;

static void on_signal(int number)
{
    (void)number;
    interruptions++;
}

/* With no SA_RESTART, so that every sleep and system call may end early. */
void survive_signals(int number)
{
    static struct flight flight;
    const struct timespec period = {0, 250000};
    timer_t timer;

    (void)number;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_signal}, NULL);
    if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF}, &timer))
        GIVE_UP("cannot make a timer");
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    for (int space = 0; space < count_spaces(); space++) {
        const char *planned = route_of(&world, space);
        struct batch batch = {&world, space, {FROM_GPUCOLL, FROM_GPUCOLL}, .owner = world.comm};

        /* The first waits in set-up, and the second in the calls. */
        for (int i = 0; i < 2; i++) {
            take_off(&flight, space);
            land(&flight);
        }
        batch_add_each(&batch, 2 * MIB);
        batch_run(&batch);
        batch_close(&batch);
        CHECK(route_of(&world, space) == planned);
    }

    struct group part = group_split(&world, 0, 0);

    exercise(&part, KIB);
    group_close(&part);
    timer_delete(timer);
    CHECK(interruptions > 0);
}

struct strand {
    struct group parent;
    struct batch on_device;
    gpucoll_stream_t stream;
    pthread_t thread;
};

static void *use_communicators(void *context)
{
    struct strand *strand = context;

    if (gpu.context)
        batch_start_all(&strand->on_device, strand->stream, NULL);
    for (int i = 0; i < 4; i++) {
        struct group part = group_split(&strand->parent, 0, i % 2 ? -world.rank : 0);

        run_each(&part, HOST, (size_t)100 << 3 * i);
        group_close(&part);
    }
    if (gpu.context)
        OK(gpucoll_sync(strand->parent.comm, strand->stream));
    return NULL;
}

/*
 * Making and destroying communicators at once, too, and in whatever order each rank's threads happen to run. Each
 * thread has a stream of its own, and none frees device memory, which would wait for the others' streams.
 */
void survive_threads(int number)
{
    static struct strand strands[THREADS];
    const gpucoll_stream_t streams[THREADS] = {gpu.stream, gpu.second, NULL};

    (void)number;
    for (int i = 0; i < THREADS; i++) {
        struct strand *strand = &strands[i];

        *strand = (struct strand){group_open(NULL), {.group = &strand->parent, .space = DEVICE}, .stream = streams[i]};
        OK(gpucoll_comm_prepare(strand->parent.comm));
        if (gpu.context) {
            batch_add_each(&strand->on_device, 300 * KIB);
            batch_load(&strand->on_device);
        }
    }
    for (int i = 0; i < THREADS; i++) {
        struct strand *strand = &strands[(i + world.rank) % THREADS];

        if (pthread_create(&strand->thread, NULL, use_communicators, strand) != 0)
            GIVE_UP("cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(strands[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        if (gpu.context)
            batch_check(&strands[i].on_device);
        batch_close(&strands[i].on_device);
        group_close(&strands[i].parent);
    }
}

/* Each has a route, a worker and a buffer that is never freed. */
static void make_and_destroy(int count, bool on_gpu)
{
    for (int i = 0; i < count; i++) {
        struct group group = i % 3 ? group_split(&world, 0, 0) : group_open(NULL);
        gpucoll_request_t request;
        int *sum;

        OK(gpucoll_alloc(group.comm, sizeof *sum, GPUCOLL_MEMORY_HOST, (void **)&sum));
        *sum = i;
        OK(gpucoll_allreduce(sum, sum, 1, GPUCOLL_INT32, GPUCOLL_SUM, group.comm, GPUCOLL_HOST, &request));
        OK(gpucoll_wait(&request));
        CHECK(*sum == i * group.size);
        if (on_gpu)
            run_each(&group, DEVICE, 100);
        group_close(&group);
    }
}

/*
 * MPI's pools grow now and then, but a leak shows in every stretch. The mock keeps dead streams and events to catch
 * their use, so the heap is measured with no device call.
 */
void survive_churn(int number)
{
    enum { STRETCHES = 5 };
    const int each = number / STRETCHES;
    struct holdings before;
    long least = 0;

    make_and_destroy(3, gpu.context != NULL);
    before = holdings_now();
    make_and_destroy(number / 50, gpu.context != NULL);
    for (int i = 0; i < STRETCHES; i++) {
        long growth = -holdings_now().heap;

        make_and_destroy(each, false);
        growth += holdings_now().heap;
        least = i == 0 || growth < least ? growth : least;
    }
    holdings_check(before);
    if (world.rank == 0)
        printf("the heap grew by %ld bytes in the best of %d stretches of %d communicators\n", least, STRETCHES, each);
    if (least >= (long)each * LEAST_CHUNK)
        FAIL("the heap grows by %ld bytes or more for every %d communicators", least, each);
}

/* The numbers of the standard streams stay free, when all are closed before the start and for later communicators. */
void survive_closed_streams(int number)
{
    int saved[STDERR_FILENO + 1], taken = 0;
    gpucoll_comm_t comm;
    struct group part;

    (void)number;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        saved[fd] = fcntl(fd, F_DUPFD, STDERR_FILENO + 1);
    /* MPI makes its connections as they are needed, and is not so careful. */
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, (char[RANKS_MAX]){0}, 1, MPI_BYTE, MPI_COMM_WORLD);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    OK(gpucoll_init(&comm));
    adopt_world(comm);
    exercise(&world, KIB);
    part = group_split(&world, 0, -world.rank);
    exercise(&part, KIB);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        taken += fcntl(fd, F_GETFD) >= 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        CHECK(dup2(saved[fd], fd) == fd);
    CHECK(taken == 0);
    group_close(&part);
}

/* With communicators, buffers and calls still there, and one rank leaving well after the others. */
void survive_walks_out(int status)
{
    static struct flight flights[2];
    static struct group part;
    static void *buffer;

    part = group_split(&world, world.rank % 2, 0);
    exercise(&part, KIB);
    OK(gpucoll_alloc(world.comm, MIB, GPUCOLL_MEMORY_AUTO, &buffer));
    exercise(&world, KIB);
    for (int space = 0; space < count_spaces(); space++)
        take_off(&flights[space], space);
    if (world.rank == 0)
        sleep_ms(10 * LATE_MS);
    printf("rank %d leaves\n", world.rank);
    exit(check_failures() ? EXIT_FAILURE : status);
}
