/*
 * Usage: interrupted RANKS VICTIM
 *
 * Ranks in children of fork() live one communicator's life again and again. Each time the victim aborts it at the next
 * message of its set-ups. Every rank must come out of that, and the last life, which nothing interrupts, must be right.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectives/core/comm.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "life %d: %s is false: %s\n", life, #condition, gpucoll_last_error()), abort()))

enum { DEADLINE = 30 };

static struct {
    pthread_barrier_t barrier;
    gpucoll_id_t id;
    bool was_interrupted;
} * shared;

static int life, messages_left;
static gpucoll_comm_t target;
static const struct gc_bootstrap_provider *sockets;
static struct gc_bootstrap_provider counting;

static void start(struct gc_bootstrap *self, enum gc_lane lane, const struct gc_sendrecv *sendrecv)
{
    if (--messages_left == 0) {
        shared->was_interrupted = true;
        gpucoll_comm_abort(target);
    }
    sockets->start(self, lane, sendrecv);
}

static gpucoll_status_t subset(struct gc_bootstrap *self, const int *ranks, int size, int rank, uint64_t context,
                               struct gc_bootstrap **part)
{
    const gpucoll_status_t status = sockets->subset(self, ranks, size, rank, context, part);

    if (!status)
        (*part)->provider = &counting;
    return status;
}

static void count_messages(gpucoll_comm_t comm)
{
    sockets = comm->team.bootstrap->provider;
    counting = (struct gc_bootstrap_provider){start, sockets->test, subset, sockets->close};
    comm->team.bootstrap->provider = &counting;
    target = comm;
}

static gpucoll_status_t use(gpucoll_comm_t comm, gpucoll_memory_t memory, gpucoll_stream_t stream)
{
    int sum = 1;
    void *buffer;
    gpucoll_status_t status = gpucoll_alloc(comm, sizeof sum, memory, &buffer);

    if (!status)
        status = gpucoll_copy(comm, buffer, &sum, sizeof sum, stream);
    if (!status)
        status = gpucoll_allreduce(buffer, buffer, 1, GPUCOLL_INT32, GPUCOLL_SUM, comm, stream, NULL);
    if (!status)
        status = gpucoll_copy(comm, &sum, buffer, sizeof sum, stream);
    REQUIRE(status || sum == gpucoll_size(comm));
    return status ? status : gpucoll_free(comm, buffer);
}

static gpucoll_status_t live(int rank, int size)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    gpucoll_comm_t comm, copy;
    gpucoll_status_t status, ended = GPUCOLL_OK;

    config.on_fault = GPUCOLL_ON_FAULT_RETURN;
    REQUIRE(gpucoll_comm_from_id(&shared->id, rank, size, &config, &comm) == GPUCOLL_OK);
    REQUIRE(comm->team.entry);
    pthread_barrier_wait(&shared->barrier);
    count_messages(comm);
    status = gpucoll_comm_dup(comm, &copy);
    if (!status) {
        target = copy;
        status = use(copy, GPUCOLL_MEMORY_AUTO, 0);
        ended = gpucoll_comm_destroy(copy);
    }
    messages_left = 0;
    gpucoll_comm_destroy(comm);
    return status ? status : ended;
}

static int play(int rank, int size, int victim)
{
    for (bool goes_on = true; goes_on; life++) {
        gpucoll_status_t status;

        alarm(DEADLINE);
        if (rank == 0)
            REQUIRE(gpucoll_get_id(&shared->id) == GPUCOLL_OK);
        pthread_barrier_wait(&shared->barrier);
        if (rank == victim)
            shared->was_interrupted = false;
        messages_left = rank == victim ? 1 + life : 0;
        status = live(rank, size);
        pthread_barrier_wait(&shared->barrier);
        goes_on = shared->was_interrupted;
        REQUIRE(status == GPUCOLL_OK ? !goes_on || rank != victim : goes_on && status == GPUCOLL_ERR_PEER);
    }
    printf("rank %d had %d lives\n", rank, life);
    return 0;
}

int main(int count, char **words)
{
    pthread_barrierattr_t attributes;
    int size, status, failures = 0;

    REQUIRE(count == 3);
    size = (int)strtol(words[1], NULL, 10);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, (unsigned)size);
    for (int rank = 0; rank < size; rank++)
        if (fork() == 0)
            return play(rank, size, (int)strtol(words[2], NULL, 10));
    while (wait(&status) > 0)
        failures += status != 0 && fprintf(stderr, "a rank has ended with wait status %#x\n", (unsigned)status);
    return failures;
}
