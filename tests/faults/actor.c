/*
 * Usage: actor [--route ROUTE] [--culprit RANK] [--cue FILE] [hold] SCENE...
 *
 * Plays scenes in which one rank, by default the last, misbehaves. Each has a communicator that is named after it, and
 * uses stream 0, which is the host where there is no GPU. Every rank prints how each scene ended, and rank 0 the text
 * of the error; the scripts judge that. A rank that is late waits until the file FILE.SCENE exists.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <gpucoll_mpi.h>

enum { COUNT = 1024, ELEMENTS = 16 * COUNT, GOOD_CALLS = 5, NAP_US = 10000 };

static const char *expected_route, *cue, *scene;
static int rank, ranks, culprit = -1;
static bool is_culprit;
static gpucoll_comm_t comm, other;
static float *send, *recv;
static int (*synchronize)(gpucoll_stream_t); /* the driver's, as a program would wait; NULL with no GPU */

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    printf("BROKEN in %s on rank %d: %s: %s\n", scene, rank, what, gpucoll_last_error());
    exit(2);
}

#define MUST(call) require((call) == GPUCOLL_OK, #call)

/* MPI's own barrier would spin, and these waits are long. */
static void meet(void)
{
    MPI_Request request;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        usleep(NAP_US / 10);
}

static void await_cue(void)
{
    char path[4096];

    snprintf(path, sizeof path, "%s.%s", cue ? cue : "", scene);
    while (!cue || access(path, F_OK) != 0)
        usleep(NAP_US);
}

static gpucoll_status_t create(gpucoll_comm_t *made, const char *name)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    config.name = name;
    return gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, made);
}

static gpucoll_status_t complete(gpucoll_comm_t on, gpucoll_status_t status)
{
    if (synchronize)
        require(synchronize(NULL) == 0, "the stream failed");
    return status ? status : gpucoll_sync(on, NULL);
}

static gpucoll_status_t sum(gpucoll_comm_t on, size_t count)
{
    return complete(on, gpucoll_allreduce(send, recv, count, GPUCOLL_FLOAT32, GPUCOLL_SUM, on, NULL, NULL));
}

static gpucoll_status_t checked_sum(void)
{
    static float factor;
    float values[COUNT];
    gpucoll_status_t status;

    factor++;
    for (int i = 0; i < COUNT; i++)
        values[i] = factor * (float)(i + rank);
    status = gpucoll_copy(comm, send, values, sizeof values, NULL);
    if (!status)
        status = sum(comm, COUNT);
    if (!status)
        status = complete(comm, gpucoll_copy(comm, values, recv, sizeof values, NULL));
    for (int i = 0; !status && i < COUNT; i++)
        require(2 * values[i] == factor * (float)(ranks * (2 * i + ranks - 1)), "a sum is wrong");
    return status;
}

static void *cuda(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

/* Make the communicator, and GOOD_CALLS calls on it. */
static void begin(void)
{
    const char *route = "";

    MUST(create(&comm, scene));
    MUST(gpucoll_comm_prepare(comm));
    MUST(gpucoll_comm_route(comm, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, NULL, &route));
    require(!expected_route || strcmp(route, expected_route) == 0, route);
    MUST(gpucoll_alloc(comm, sizeof *send * 2 * ELEMENTS, GPUCOLL_MEMORY_AUTO, (void **)&send));
    recv = send + ELEMENTS;
    if (gpucoll_device(comm) >= 0)
        synchronize = (int (*)(gpucoll_stream_t))cuda("cuStreamSynchronize");
    for (int i = 0; i < GOOD_CALLS; i++)
        MUST(checked_sum());
    meet();
}

static gpucoll_status_t destroy(gpucoll_comm_t *doomed)
{
    const gpucoll_status_t status = *doomed ? gpucoll_comm_destroy(*doomed) : GPUCOLL_OK;

    *doomed = NULL;
    return status;
}

/* The first rank stays inside the mock NCCL. */
static gpucoll_status_t stall_in_nccl(void)
{
    if (rank == 0)
        setenv("MOCK_NCCL_STALLS", "ncclGroupEnd", 1);
    if (is_culprit)
        await_cue();
    return sum(comm, COUNT);
}

static gpucoll_status_t differ_in_count(void)
{
    return sum(comm, is_culprit ? 1000 : COUNT);
}

/* This and the next can complete on NCCL, which sees only that the sizes agree. */
static gpucoll_status_t differ_in_type(void)
{
    return complete(comm, gpucoll_allreduce(send, recv, COUNT, is_culprit ? GPUCOLL_INT32 : GPUCOLL_FLOAT32,
                                            GPUCOLL_SUM, comm, NULL, NULL));
}

static gpucoll_status_t differ_in_operation(void)
{
    gpucoll_request_t request = NULL;
    const gpucoll_status_t status = gpucoll_allreduce(send, recv, COUNT, GPUCOLL_FLOAT32,
                                                      is_culprit ? GPUCOLL_PROD : GPUCOLL_SUM, comm, NULL, &request);

    return complete(comm, status ? status : gpucoll_wait(&request));
}

static gpucoll_status_t differ_in_root(void)
{
    return complete(comm, gpucoll_broadcast(send, send, COUNT, GPUCOLL_FLOAT32, is_culprit, comm, NULL, NULL));
}

static gpucoll_status_t differ_in_collective(void)
{
    return is_culprit ? complete(comm, gpucoll_barrier(comm, NULL, NULL)) : sum(comm, COUNT);
}

static gpucoll_status_t differ_in_setup(void)
{
    return is_culprit ? gpucoll_comm_split(comm, 0, 0, &other) : gpucoll_free(comm, send);
}

static gpucoll_status_t allocate_alone(void)
{
    void *buffer;
    const gpucoll_status_t status =
        is_culprit ? gpucoll_alloc(comm, 1, GPUCOLL_MEMORY_AUTO, &buffer) : gpucoll_barrier(comm, NULL, NULL);

    return status ? status : gpucoll_sync(comm, NULL);
}

/* The culprit splits before a call. The others start that call, and either wait for it or split at the cue. */
static gpucoll_status_t split_around_call(bool waits)
{
    gpucoll_request_t request = NULL;
    gpucoll_status_t status = is_culprit ? gpucoll_comm_dup(comm, &other) : GPUCOLL_OK;

    if (!status)
        status = gpucoll_barrier(comm, NULL, &request);
    if (!status && !is_culprit && !waits) {
        await_cue();
        status = gpucoll_comm_dup(comm, &other);
    }
    return status ? status : gpucoll_wait(&request);
}

static gpucoll_status_t split_alone(void)
{
    return split_around_call(true);
}

static gpucoll_status_t split_past_request(void)
{
    return split_around_call(false);
}

static gpucoll_status_t pass_null(void)
{
    if (is_culprit) {
        require(gpucoll_allreduce(NULL, recv, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, comm, NULL, NULL) ==
                    GPUCOLL_ERR_ARGUMENT,
                "NULL was accepted");
        await_cue();
    }
    return checked_sum();
}

static gpucoll_status_t destroy_early(void)
{
    return is_culprit ? destroy(&comm) : checked_sum();
}

/* Only where faults end the job. */
static gpucoll_status_t finalize_early(void)
{
    if (!is_culprit)
        return checked_sum();
    MPI_Finalize();
    exit(0);
}

static gpucoll_status_t leave_group_open(void)
{
    MUST(gpucoll_init(&other));
    MUST(gpucoll_group_start(other));
    if (is_culprit) {
        MUST(gpucoll_barrier(other, NULL, NULL));
        require(gpucoll_finalize() == GPUCOLL_ERR_ARGUMENT, "the group was dropped");
    }
    MPI_Finalize();
    exit(0);
}

static gpucoll_status_t die(void)
{
    if (is_culprit)
        raise(SIGKILL);
    return checked_sum();
}

static gpucoll_status_t come_late(void)
{
    if (is_culprit)
        await_cue();
    return checked_sum();
}

static gpucoll_status_t stop(void)
{
    if (is_culprit)
        raise(SIGSTOP);
    return checked_sum();
}

static void sleep_for_good(int signal)
{
    (void)signal;
    for (;;)
        pause();
}

/* The culprit gets past the comparison, and never comes back from touching its buffer. */
static gpucoll_status_t freeze_in_call(void)
{
    if (is_culprit) {
        signal(SIGSEGV, sleep_for_good);
        send = mmap(NULL, sizeof *send * ELEMENTS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return sum(comm, ELEMENTS);
}

/* Where faults return, the culprit learns of this one too. */
static gpucoll_status_t never_come(void)
{
    gpucoll_status_t status = is_culprit ? GPUCOLL_OK : checked_sum();

    while (!status && !(status = gpucoll_sync(comm, NULL)))
        usleep(NAP_US);
    return status;
}

/* The culprit launches its graph only at the cue. All wait in CUDA, and make no call that the host sees. */
static gpucoll_status_t launch_alone(void)
{
    gpucoll_stream_t stream;
    void *graph, *executable;

    require(((int (*)(gpucoll_stream_t *, unsigned))cuda("cuStreamCreate"))(&stream, 1) == 0, "no stream");
    require(((int (*)(gpucoll_stream_t, int))cuda("cuStreamBeginCapture_v2"))(stream, 0) == 0, "no capture");
    MUST(gpucoll_allreduce(send, recv, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, comm, stream, NULL));
    require(((int (*)(gpucoll_stream_t, void **))cuda("cuStreamEndCapture"))(stream, &graph) == 0, "no graph");
    require(
        ((int (*)(void **, void *, unsigned long long))cuda("cuGraphInstantiateWithFlags"))(&executable, graph, 0) == 0,
        "no executable graph");
    if (is_culprit)
        await_cue();
    require(((int (*)(void *, gpucoll_stream_t))cuda("cuGraphLaunch"))(executable, stream) == 0, "no launch");
    require(synchronize(stream) == 0, "the stream failed");
    return gpucoll_sync(comm, stream);
}

static gpucoll_status_t cross(void)
{
    MUST(create(&other, "other"));
    MUST(gpucoll_comm_prepare(other));
    meet();
    return sum(is_culprit ? other : comm, COUNT);
}

static gpucoll_status_t set_up_late(void)
{
    if (is_culprit)
        await_cue();
    return gpucoll_comm_split(comm, 0, 0, &other);
}

static gpucoll_status_t create_late(void)
{
    if (is_culprit)
        await_cue();
    return create(&other, "other");
}

static gpucoll_status_t pass_message(void)
{
    const int sender = culprit < 0 ? ranks - 1 : culprit, receiver = (sender + 1) % ranks;
    gpucoll_status_t status = GPUCOLL_OK;

    if (rank == sender)
        status = gpucoll_send(send, COUNT, GPUCOLL_FLOAT32, receiver, comm, NULL, NULL);
    if (rank == receiver)
        status = gpucoll_recv(recv, COUNT, GPUCOLL_FLOAT32, sender, comm, NULL, NULL);
    return complete(comm, status);
}

static gpucoll_status_t send_late(void)
{
    if (is_culprit)
        await_cue();
    return pass_message();
}

static gpucoll_status_t never_send(void)
{
    return is_culprit ? destroy(&comm) : pass_message();
}

static gpucoll_status_t send_too_little(void)
{
    const gpucoll_status_t status =
        is_culprit ? gpucoll_send(send, 1000, GPUCOLL_FLOAT32, 0, comm, NULL, NULL) : pass_message();

    return status ? status : destroy(&comm);
}

/* The watchdog goes by the counts, so the others may wait where it cannot see them. */
static gpucoll_status_t leave_ring_early(void)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (int step = is_culprit; !status && step < 3; step++)
        status = gpucoll_sendrecv(send, COUNT, (rank + 1) % ranks, recv, COUNT, (rank + ranks - 1) % ranks,
                                  GPUCOLL_FLOAT32, comm, NULL, NULL);
    return is_culprit ? destroy(&comm) : complete(comm, status);
}

/* The message is small enough to need no receive. */
static gpucoll_status_t never_receive(void)
{
    MUST(pass_message());
    if (is_culprit)
        MUST(gpucoll_send(send, 1, GPUCOLL_FLOAT32, 1, comm, NULL, NULL));
    return checked_sum();
}

/* One rank waits for 4 s in all, and never for long. */
static gpucoll_status_t send_slowly(void)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (int i = 0; !status && i < 20; i++) {
        if (is_culprit)
            usleep(20 * NAP_US);
        status = pass_message();
    }
    return status;
}

static gpucoll_status_t idle(void)
{
    printf("rank %d is idle\n", rank);
    await_cue();
    return checked_sum();
}

static const struct scene {
    const char *name;
    gpucoll_status_t (*play)(void);
    bool is_last; /* a rank is gone for good, so MPI cannot end */
} scenes[] = {
    {"count", differ_in_count, false},
    {"type", differ_in_type, false},
    {"operation", differ_in_operation, false},
    {"root", differ_in_root, false},
    {"collective", differ_in_collective, false},
    {"setup", differ_in_setup, false},
    {"alloc", allocate_alone, false},
    {"dup", split_alone, false},
    {"overtaken", split_past_request, false},
    {"refused", pass_null, false},
    {"destroy", destroy_early, false},
    {"finalize", finalize_early, false},
    {"group", leave_group_open, false},
    {"death", die, true},
    {"late", come_late, false},
    {"stopped", stop, false},
    {"frozen", freeze_in_call, false},
    {"stalled", stall_in_nccl, false},
    {"graph", launch_alone, false},
    {"never", never_come, false},
    {"crossed", cross, false},
    {"split", set_up_late, false},
    {"create", create_late, false},
    {"message", send_late, false},
    {"unsent", never_send, false},
    {"short", send_too_little, false},
    {"ring", leave_ring_early, false},
    {"unreceived", never_receive, false},
    {"trickle", send_slowly, false},
    {"idle", idle, false},
};

/* Later calls must return the fault too, and destroying must return at all. */
static void end(gpucoll_status_t status)
{
    char text[2048];

    snprintf(text, sizeof text, "%s", gpucoll_last_error());
    if (status && comm && strcmp(scene, "create") != 0 && strcmp(scene, "crossed") != 0)
        require(gpucoll_barrier(comm, NULL, NULL) == status, "a later call did not return the fault");
    if (!status && !(status = destroy(&other)) && (status = destroy(&comm)) != GPUCOLL_OK)
        snprintf(text, sizeof text, "%s", gpucoll_last_error());
    destroy(&other);
    destroy(&comm);
    if (status && rank == 0)
        printf("%s\n", text);
    printf("%s ended on rank %d with %s\n", scene, rank, gpucoll_status_name(status));
}

/* Have MPI make all its connections, and then wait, with no communicator yet. */
static void hold(void)
{
    for (int step = 1; step < ranks; step++)
        MPI_Sendrecv_replace(&(char){0}, 1, MPI_CHAR, (rank + step) % ranks, 0, (rank + ranks - step) % ranks, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("rank %d is held\n", rank);
    await_cue();
}

static const struct scene *find_scene(const char *name)
{
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scenes[i].name, name) == 0)
            return &scenes[i];
    fprintf(stderr, "actor: there is no scene or option named %s.\n", name);
    exit(2);
}

int main(int argc, char **argv)
{
    static char buffer[BUFSIZ];
    char **word = argv + 1;
    int level;

    for (; word + 1 < argv + argc && **word == '-'; word += 2)
        if (strcmp(*word, "--route") == 0)
            expected_route = word[1];
        else if (strcmp(*word, "--cue") == 0)
            cue = word[1];
        else if (strcmp(*word, "--culprit") == 0)
            culprit = (int)strtol(word[1], NULL, 10);
        else
            break;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer); /* after MPICH has turned that off */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    is_culprit = rank == (culprit < 0 ? ranks - 1 : culprit);
    printf("rank %d is process %d\n", rank, getpid());
    if (*word && strcmp(*word, "hold") == 0) {
        scene = *word++;
        hold();
    }
    for (; *word; word++) {
        const struct scene *chosen = find_scene(scene = *word);

        meet();
        begin();
        end(chosen->play());
        if (chosen->is_last)
            _exit(3);
    }
    meet();
    return MPI_Finalize();
}
