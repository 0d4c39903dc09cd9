/*
 * Usage: lifecycle SEED
 *
 * Threads each make, use, break and destroy communicators in an order drawn from the seed, at a pace that differs from
 * rank to rank. What they leave is ended in one of the ways that programs end. It needs GPUCOLL_ON_FAULT=return.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <gpucoll.h>

enum { THREADS = 3, STEPS = 10, COMMS_MAX = STEPS + 1, LONGEST_DELAY_US = 3000 };

enum ending { BY_FINALIZE, BY_RETURN, BY_EARLY_HANDLER, BY_LATE_HANDLER, ENDING_COUNT };

struct held {
    gpucoll_comm_t comm;
    void *buffer;
    bool has_failed;
};

/* `common` draws the same numbers on every rank. */
static struct worker {
    pthread_t thread;
    unsigned common, own;
    struct held comms[COMMS_MAX];
    int count;
    bool may_fail;
} workers[THREADS];

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    printf("BROKEN: %s: %s\n", what, gpucoll_last_error());
    fflush(stdout);
    _exit(2);
}

#define MUST(call) require((call) == GPUCOLL_OK, #call)

static int below(unsigned *state, int limit)
{
    return (rand_r(state) >> 8) % limit;
}

static void sum(struct worker *self, struct held *held)
{
    const int ranks = gpucoll_size(held->comm);
    int value = gpucoll_rank(held->comm) + 1;

    (void)self;
    MUST(gpucoll_allreduce(&value, &value, 1, GPUCOLL_INT32, GPUCOLL_SUM, held->comm, GPUCOLL_HOST, NULL));
    require(2 * value == ranks * (ranks + 1), "a sum is wrong");
}

static void duplicate(struct worker *self, struct held *held)
{
    self->comms[self->count] = (struct held){0};
    MUST(gpucoll_comm_dup(held->comm, &self->comms[self->count++].comm));
}

static void split(struct worker *self, struct held *held)
{
    const int rank = gpucoll_rank(held->comm), ranks = gpucoll_size(held->comm);
    struct held *part = &self->comms[self->count++];

    *part = (struct held){0};
    MUST(gpucoll_comm_split(held->comm, rank < 3, rank, &part->comm));
    require(gpucoll_size(part->comm) == (rank >= 3 ? ranks - 3 : ranks < 3 ? ranks : 3), "a part has the wrong size");
}

static void prepare(struct worker *self, struct held *held)
{
    (void)self;
    MUST(gpucoll_comm_prepare(held->comm));
}

static void allocate_or_free(struct worker *self, struct held *held)
{
    if (held->buffer) {
        MUST(gpucoll_free(held->comm, held->buffer));
        held->buffer = NULL;
    } else {
        MUST(gpucoll_alloc(held->comm, 64, below(&self->common, 2) ? GPUCOLL_MEMORY_AUTO : GPUCOLL_MEMORY_HOST,
                           &held->buffer));
    }
}

static void destroy(struct worker *self, struct held *held)
{
    require((gpucoll_comm_destroy(held->comm) != GPUCOLL_OK) == held->has_failed, "gpucoll_comm_destroy");
    *held = self->comms[--self->count];
}

/* If it is the communicator's first call, the other ranks join from whatever they do next on it. */
static void send_message(const struct held *held)
{
    const int rank = gpucoll_rank(held->comm);
    int value = rank == 0 ? 42 : 0;

    if (rank == 0 && gpucoll_size(held->comm) > 1)
        MUST(gpucoll_send(&value, 1, GPUCOLL_INT32, 1, held->comm, GPUCOLL_HOST, NULL));
    if (rank == 1)
        MUST(gpucoll_recv(&value, 1, GPUCOLL_INT32, 0, held->comm, GPUCOLL_HOST, NULL));
    require(rank > 1 || value == 42, "a message is wrong");
}

/* The first rank gives up, and the others find out in a set-up or a call. */
static void fail(struct worker *self, struct held *held)
{
    const int way = below(&self->common, 3);
    gpucoll_comm_t copy;
    gpucoll_status_t status;

    MUST(gpucoll_comm_status(held->comm));
    /* So no rank is still in the step before. */
    MUST(gpucoll_barrier(held->comm, GPUCOLL_HOST, NULL));
    if (gpucoll_rank(held->comm) == 0)
        MUST(gpucoll_comm_abort(held->comm));
    status = way == 0 && held->buffer ? gpucoll_free(held->comm, held->buffer)
             : way == 1               ? gpucoll_comm_dup(held->comm, &copy)
                                      : gpucoll_barrier(held->comm, GPUCOLL_HOST, NULL);
    require(status == GPUCOLL_ERR_PEER && gpucoll_comm_status(held->comm) == status, "a call after an abort");
    held->has_failed = true;
    self->may_fail = false;
}

static void *work(void *context)
{
    static void (*const steps[])(struct worker *, struct held *) = {sum,     duplicate,        split,
                                                                    prepare, allocate_or_free, destroy};
    struct worker *self = context;

    for (int i = 0; i < STEPS; i++) {
        struct held *held = &self->comms[below(&self->common, self->count)];
        const int step = below(&self->common, sizeof steps / sizeof *steps - (held == self->comms));

        usleep((unsigned)below(&self->own, LONGEST_DELAY_US));
        if (held->has_failed) {
            destroy(self, held);
        } else if (self->may_fail && held != self->comms && below(&self->common, 3) == 0) {
            fail(self, held);
        } else {
            if (below(&self->common, 3) == 0)
                send_message(held);
            steps[step](self, held);
        }
    }
    duplicate(self, &self->comms[0]);
    send_message(&self->comms[self->count - 1]);
    return NULL;
}

static void finalize(void)
{
    MUST(gpucoll_finalize());
    puts("ended");
}

int main(int argc, char **argv)
{
    unsigned seed = argc == 2 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    const enum ending ending = seed % ENDING_COUNT;
    gpucoll_comm_t world;

    if (ending == BY_EARLY_HANDLER)
        atexit(finalize);
    MUST(gpucoll_init(&world));
    if (ending == BY_LATE_HANDLER)
        atexit(finalize);
    for (struct worker *self = workers; self < workers + THREADS; self++) {
        *self = (struct worker){.common = (unsigned)rand_r(&seed), .count = 1, .may_fail = self == workers};
        self->own = self->common + 1 + (unsigned)gpucoll_rank(world);
        MUST(gpucoll_comm_dup(world, &self->comms[0].comm));
    }
    for (struct worker *self = workers; self < workers + THREADS; self++)
        require(pthread_create(&self->thread, NULL, work, self) == 0, "pthread_create");
    for (struct worker *self = workers; self < workers + THREADS; self++)
        pthread_join(self->thread, NULL);
    /* One rank destroys some of what the others leave, in an order of its own. */
    for (struct worker *self = workers; gpucoll_rank(world) == 0 && self < workers + THREADS; self++)
        while (self->count > 0 && below(&self->own, 3) > 0)
            destroy(self, &self->comms[below(&self->own, self->count)]);
    if (ending == BY_FINALIZE)
        finalize();
    if (ending == BY_RETURN)
        puts("ended");
    return 0;
}
