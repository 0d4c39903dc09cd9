/*
 * A barrier lets its ranks go a cache miss or more apart, which is as long as a small collective takes, and it warms
 * the code of the library that it belongs to. So the ranks of a node have a barrier in memory of their own, and leave
 * by the clock, which they share, at a moment shortly after the last arrival.
 *
 * Each rank alone writes its slot: the time of its arrival, then, with release order, the number of the barrier. No
 * rank can be two barriers ahead of another, so two times are enough.
 */
#include "bench/measure/clock.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "bench/common/job.h"

enum {
    SLOT_BYTES = 128,
    NOTICE_NS = 1500, /* for all to see the last arrival, and a little more for each slot that they read */
    NOTICE_NS_PER_SLOT = 100,
    SPIN_NS = 20000,
    SPIN_LIMIT_NS = 200000,
};

struct slot {
    _Atomic int64_t generation;
    int64_t arrival[2];
};

static _Thread_local char *slots;
static _Thread_local int own_slot, slot_count;
static _Thread_local bool oversubscribed; /* more ranks than processors: whoever spins keeps another from arriving */
static _Thread_local bool bound;
static _Thread_local int64_t reading_cost;

int64_t bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

double bench_since(int64_t start)
{
    int64_t passed = bench_now() - start - reading_cost;
    return (double)MAX(passed, 1) / 1000;
}

/* The least that was seen, so that taking it off never flatters a call. */
static int64_t measure_reading_cost(void)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < 1000; i++) {
        int64_t start = bench_now();
        int64_t cost = bench_now() - start;
        least = MIN(least, cost);
    }
    return least;
}

static void check_binding(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        memset(&allowed, 0xff, sizeof allowed); /* there are more than the set can hold */
    cpu_set_t *all = bench_calloc((size_t)slot_count, sizeof allowed);
    bench_world.node_allgather(&allowed, all, sizeof allowed);
    int claimed = 0;
    for (int rank = 0; rank < slot_count; rank++) {
        claimed += CPU_COUNT(&all[rank]);
        CPU_OR(&allowed, &allowed, &all[rank]);
    }
    free(all);
    oversubscribed = slot_count > CPU_COUNT(&allowed);
    bound = bench_all(claimed == CPU_COUNT(&allowed));
}

static struct slot *slot_of(int rank)
{
    return (struct slot *)(slots + (size_t)rank * SLOT_BYTES);
}

void bench_clock_open(void)
{
    own_slot = bench_job.node_rank;
    slot_count = bench_job.node_ranks;
    check_binding();
    reading_cost = measure_reading_cost();
    slots = bench_world.node_share((size_t)slot_count * SLOT_BYTES);
    bench_require(slots != NULL, "cannot make a file in /dev/shm: %s. Mount a tmpfs with free space there.",
                  strerror(errno));
}

bool bench_ranks_are_bound(void)
{
    return bound;
}

static void idle(int64_t since)
{
    int64_t waited = bench_now() - since;
    /* The absent rank may need our MPI to finish the last call. */
    if (waited > SPIN_LIMIT_NS && bench_world.progress)
        bench_world.progress();
    if (waited > SPIN_NS || oversubscribed)
        sched_yield();
}

/* Returns the time of the last arrival on this node. */
static int64_t barrier(void)
{
    static _Thread_local int64_t generation;
    if (slot_count < bench_world.place().ranks)
        bench_world.barrier();
    generation++;
    int64_t arrival = bench_now();
    slot_of(own_slot)->arrival[generation % 2] = arrival;
    atomic_store_explicit(&slot_of(own_slot)->generation, generation, memory_order_release);

    int64_t last = arrival;
    for (int rank = 0; rank < slot_count; rank++) {
        while (atomic_load_explicit(&slot_of(rank)->generation, memory_order_acquire) < generation)
            idle(arrival);
        last = MAX(last, slot_of(rank)->arrival[generation % 2]);
    }
    return last;
}

void bench_barrier(void)
{
    barrier();
}

int64_t bench_start(void)
{
    barrier(); /* a rank that has waited long is slow to notice the end of it, so only the second barrier sets the time
                */
    int64_t moment = barrier() + NOTICE_NS + (int64_t)slot_count * NOTICE_NS_PER_SLOT;
    int64_t now = bench_now();
    /* Containers may give the ranks of one node clocks that are far apart. */
    while (!oversubscribed && now < moment && moment - now < SPIN_LIMIT_NS)
        now = bench_now();
    return now;
}
