/*
 * Usage: member ID_FILE|- HOST_ROUTE DEVICE_ROUTE SCENE
 *
 * One rank of a job that has no MPI, as RANK and WORLD_SIZE say. Rank 0 hands the id round in ID_FILE; with "-" the
 * ranks use gpucoll_init(). Calls must take the routes that are named. A route of "unavailable" must be refused, and
 * one of "-" is not tried. The last rank is the culprit in a fault.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <gpucoll.h>

enum { COUNT = 5000, NAP_US = 10000 };

static int rank, size;
static const char *routes[2]; /* of the host, and of the device */
static const gpucoll_stream_t streams[2] = {GPUCOLL_HOST, 0};

static void require(int holds, const char *what)
{
    if (holds)
        return;
    printf("rank %d BROKEN: %s\n%s\n", rank, what, gpucoll_last_error());
    exit(3);
}

#define OK(call) require((call) == GPUCOLL_OK, #call)

static gpucoll_id_t share_id(const char *path)
{
    char draft[4096];
    gpucoll_id_t id;
    FILE *file;

    snprintf(draft, sizeof draft, "%s.draft", path);
    if (rank == 0) {
        OK(gpucoll_get_id(&id));
        file = fopen(draft, "w");
        require(file && fwrite(&id, sizeof id, 1, file) && fclose(file) == 0 && rename(draft, path) == 0, draft);
    }
    while ((file = fopen(path, "r")) == NULL)
        usleep(NAP_US);
    require(fread(&id, sizeof id, 1, file) && fclose(file) == 0, path);
    return id;
}

static int is_usable(int side)
{
    return strcmp(routes[side], "-") != 0 && strcmp(routes[side], "unavailable") != 0;
}

/* Each rank gives `number + i` as element i. */
static gpucoll_status_t sum(gpucoll_comm_t comm, int side, void *buffer, int number, size_t count, int *values)
{
    gpucoll_status_t status;

    for (int i = 0; i < COUNT; i++)
        values[i] = number + i;
    status = gpucoll_copy(comm, buffer, values, COUNT * sizeof *values, streams[side]);
    if (!status)
        status = gpucoll_allreduce(buffer, buffer, count, GPUCOLL_INT32, GPUCOLL_SUM, comm, streams[side], NULL);
    if (!status)
        status = gpucoll_sync(comm, streams[side]);
    return status ? status : gpucoll_copy(comm, values, buffer, COUNT * sizeof *values, streams[side]);
}

static void *allocate(gpucoll_comm_t comm, int side)
{
    void *buffer;

    OK(gpucoll_alloc(comm, COUNT * sizeof(int), side ? GPUCOLL_MEMORY_DEVICE : GPUCOLL_MEMORY_HOST, &buffer));
    return buffer;
}

static void check_shift(gpucoll_comm_t comm, int side, int *buffer)
{
    const int own = gpucoll_rank(comm), ranks = gpucoll_size(comm), from = (own + ranks - 1) % ranks;
    int values[2] = {own, -1};

    OK(gpucoll_copy(comm, buffer, values, sizeof values, streams[side]));
    OK(gpucoll_sendrecv(buffer, 1, (own + 1) % ranks, buffer + 1, 1, from, GPUCOLL_INT32, comm, streams[side], NULL));
    OK(gpucoll_copy(comm, values, buffer, sizeof values, streams[side]));
    OK(gpucoll_sync(comm, streams[side]));
    require(values[1] == from, "the message of the rank before");
}

/* `comm` has every `stride`th rank of the job. */
static void check_calls(gpucoll_comm_t comm, int stride)
{
    int values[COUNT], total = 0;

    for (int other = rank % stride; other < size; other += stride)
        total += other;
    for (int side = 0; side < 2; side++) {
        void *buffer = is_usable(side) ? allocate(comm, side) : NULL;

        if (!buffer)
            continue;
        OK(sum(comm, side, buffer, rank, COUNT, values));
        OK(gpucoll_sync(comm, streams[side]));
        for (int i = 0; i < COUNT; i++)
            require(values[i] == total + gpucoll_size(comm) * i, "the sum");
        check_shift(comm, side, buffer);
        OK(gpucoll_free(comm, buffer));
    }
}

static void check_routes(gpucoll_comm_t comm)
{
    for (int side = 0; side < 2; side++) {
        const char *route;

        if (is_usable(side)) {
            OK(gpucoll_comm_route(comm, GPUCOLL_ALLREDUCE, GPUCOLL_INT32, GPUCOLL_SUM, streams[side], &route));
            require(strcmp(route, routes[side]) == 0, route);
        } else if (strcmp(routes[side], "unavailable") == 0) {
            require(gpucoll_barrier(comm, streams[side], NULL) == GPUCOLL_ERR_UNAVAILABLE, "a refusal");
            printf("rank %d was refused: %s\n", rank, gpucoll_last_error());
        }
    }
}

static void play_calls(gpucoll_comm_t comm)
{
    gpucoll_comm_t copy, part;

    check_routes(comm);
    check_calls(comm, 1);
    OK(gpucoll_comm_dup(comm, &copy));
    OK(gpucoll_comm_split(copy, rank % 2, -rank, &part));
    require(gpucoll_rank(part) == (size - 1 - rank) / 2, "the rank in a part");
    check_calls(copy, 1);
    OK(gpucoll_comm_destroy(copy));
    check_calls(part, 2);
    OK(gpucoll_comm_destroy(part));
    OK(gpucoll_comm_status(comm));
}

static void *abort_soon(void *comm)
{
    usleep(20 * NAP_US);
    OK(gpucoll_comm_abort(comm));
    return NULL;
}

/* The fault comes on the device, if that has a route. */
static void play_fault(gpucoll_comm_t comm, const char *scene)
{
    const int side = is_usable(1), is_culprit = rank == size - 1, aborts = strstr(scene, "abort") == scene;
    void *buffer = allocate(comm, side);
    int values[COUNT];
    gpucoll_status_t status;
    pthread_t thread = {0};

    /* The fault may overtake a rank that is still in this first call. */
    status = sum(comm, side, buffer, rank, COUNT, values);
    if (is_culprit && strcmp(scene, "death") == 0)
        raise(SIGKILL);
    if (aborts && rank == 0)
        require(pthread_create(&thread, NULL, abort_soon, comm) == 0, "a thread");
    while (aborts && is_culprit && gpucoll_comm_status(comm) == GPUCOLL_OK)
        usleep(NAP_US);
    if (!status)
        status = sum(comm, side, buffer, rank, COUNT - is_culprit, values);
    printf("rank %d got %s: %s\n", rank, gpucoll_status_name(status), gpucoll_last_error());
    require(gpucoll_comm_status(comm) == status, "the same status");
    if (aborts && rank == 0)
        pthread_join(thread, NULL);
}

static void hold(void)
{
    printf("rank %d is held\n", rank);
    while (access("cue", F_OK) != 0)
        usleep(NAP_US);
}

static void play_idle(gpucoll_comm_t comm)
{
    OK(gpucoll_barrier(comm, GPUCOLL_HOST, NULL));
    hold(); /* or the death could overtake a rank that is still in the barrier */
    if (rank == size - 1)
        raise(SIGKILL);
    while (gpucoll_comm_status(comm) == GPUCOLL_OK)
        usleep(NAP_US);
    printf("rank %d got %s\n", rank, gpucoll_last_error());
}

static void play_fork(gpucoll_comm_t comm, int from_init)
{
    int status;

    check_calls(comm, 1);
    if (fork() == 0) {
        require(gpucoll_barrier(comm, GPUCOLL_HOST, NULL) == GPUCOLL_ERR_ARGUMENT, "a refusal in the child");
        OK(from_init ? gpucoll_finalize() : gpucoll_comm_destroy(comm));
        _exit(0);
    }
    require(wait(&status) > 0 && status == 0, "the child's status");
    check_calls(comm, 1);
}

static gpucoll_status_t join(const char *id_file, gpucoll_comm_t *comm)
{
    gpucoll_id_t id;

    if (strcmp(id_file, "-") == 0)
        return gpucoll_init(comm);
    id = share_id(id_file);
    return gpucoll_comm_from_id(&id, rank, size, NULL, comm);
}

int main(int count, char **words)
{
    const char *rank_text = getenv("RANK"), *size_text = getenv("WORLD_SIZE");
    gpucoll_comm_t comm;
    gpucoll_status_t status;

    if (count != 5 || !rank_text || !size_text)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    rank = (int)strtol(rank_text, NULL, 10);
    size = (int)strtol(size_text, NULL, 10);
    memcpy(routes, words + 2, sizeof routes);
    status = join(words[1], &comm);
    if (status) {
        printf("rank %d could not join, with %s: %s\n", rank, gpucoll_status_name(status), gpucoll_last_error());
        return 4;
    }
    require(gpucoll_rank(comm) == rank && gpucoll_size(comm) == size, "the rank and the size");
    if (strcmp(words[4], "calls") == 0)
        play_calls(comm);
    else if (strcmp(words[4], "hold") == 0)
        hold();
    else if (strcmp(words[4], "idle") == 0)
        play_idle(comm);
    else if (strcmp(words[4], "fork") == 0)
        play_fork(comm, strcmp(words[1], "-") == 0);
    else
        play_fault(comm, words[4]);
    if (strcmp(words[4], "hold") == 0)
        play_calls(comm);
    status = strcmp(words[1], "-") == 0 ? gpucoll_finalize() : gpucoll_comm_destroy(comm);
    printf("rank %d ended with %s\n", rank, gpucoll_status_name(status));
    if (strcmp(words[4], "abort_and_stay") == 0)
        hold();
    return 0;
}
