/*
 * Learning that every rank has posted a step. A few ranks each read all the others' slots.
 *
 * Many count themselves in a tree. A rank adds itself to the counter of its leaf (acquire and release), and the last to
 * come goes on to the parent, so nobody waits on the way up. The last at the root stores the step's number (release) in
 * one line for each neighbourhood, whose ranks wait on that alone. Each counter keeps the first signature that came,
 * and counts those that differ from it too. Its last member zeroes it, long before its next use, GC_SHM_DEPTH steps
 * later.
 */
#include "collectives/backends/shm/shm.h"

enum {
    DIFFERENT = 1 << 16,    /* what an arrival adds besides 1, if it knows of two signatures */
    PATIENCE_NS = 10000000, /* before a wait finds out who is absent, which takes a line of every rank's */
};

static __attribute__((cold)) gpucoll_status_t report_mismatch(const struct gc_shm *self, uint32_t step)
{
    for (int rank = 0; rank < self->ranks; rank++)
        self->signatures[rank] = gc_shm_slot(self, rank, step)->signature;
    return gc_call_mismatch(self->signatures, self->comm_ranks, self->ranks, self->fault);
}

void gc_shm_climb(const struct gc_shm *self, uint32_t step, uint64_t signature)
{
    const struct gc_shm_meeting *meeting = &self->meetings[step % GC_SHM_DEPTH];
    bool differs = false;

    for (int level = 0; level < self->tree.depth; level++) {
        struct gc_shm_counter *counter = &meeting->counters[self->tree.path[level].node];
        uint64_t first = 0;
        uint32_t before;

        if (!atomic_compare_exchange_strong_explicit(&counter->signature, &first, signature, memory_order_relaxed,
                                                     memory_order_relaxed))
            differs |= first != signature;
        before = atomic_fetch_add_explicit(&counter->arrivals, differs ? 1 + DIFFERENT : 1, memory_order_acq_rel);
        if ((int)(before % DIFFERENT) + 1 < self->tree.path[level].members)
            return;
        differs |= before >= DIFFERENT;
        atomic_store_explicit(&counter->signature, 0, memory_order_relaxed);
        atomic_store_explicit(&counter->arrivals, 0, memory_order_relaxed);
    }
    for (struct gc_shm_signal *release = meeting->releases; release < meeting->releases + self->tree.releases;
         release++) {
        release->differs = differs;
        atomic_store_explicit(&release->folded, step - 1, memory_order_relaxed);
        atomic_store_explicit(&release->step, step, memory_order_release);
        gc_wake(&release->step, &release->sleepers);
    }
}

/* The first rank from `rank` on that has not posted `step`, or else the last. */
static int find_absent(const struct gc_shm *self, int rank, uint32_t step)
{
    while (rank + 1 < self->ranks && atomic_load(&gc_shm_slot(self, rank, step)->step) == step)
        rank++;
    return rank;
}

static __attribute__((noinline)) gpucoll_status_t await_release(const struct gc_shm *self, uint32_t step)
{
    struct gc_shm_signal *release = &self->meetings[step % GC_SHM_DEPTH].releases[self->tree.release];
    struct gc_wait wait = {self->fault, &release->step, .sleepers = &release->sleepers};
    int absent = 0;

    for (uint32_t seen; (seen = atomic_load_explicit(&release->step, memory_order_acquire)) != step;) {
        const gpucoll_status_t status = gc_backoff(&wait, seen);

        if (status)
            return status;
        /* A watchdog finds that out by itself. */
        if (!self->fault->alert && wait.started && gc_now() - wait.started > PATIENCE_NS)
            wait.absent = &self->comm_ranks[absent = find_absent(self, absent, step)];
    }
    return release->differs ? report_mismatch(self, step) : GPUCOLL_OK;
}

gpucoll_status_t gc_shm_await(const struct gc_shm *self, uint32_t step, uint64_t signature)
{
    struct gc_wait wait = {.fault = self->fault};
    bool differ = false;

    if (gc_shm_has_tree(self))
        return await_release(self, step);
    for (int rank = 0; rank < self->ranks; rank++) {
        const struct gc_shm_slot *slot = gc_shm_slot(self, rank, step);
        uint32_t seen;

        if (rank == self->rank)
            continue;
        while ((seen = atomic_load_explicit(&slot->step, memory_order_acquire)) != step) {
            gpucoll_status_t status;

            wait.word = &slot->step;
            wait.sleepers = self->peers[rank].sleepers;
            wait.absent = &self->comm_ranks[rank];
            status = gc_backoff(&wait, seen);
            if (status)
                return status;
        }
        differ |= slot->signature != signature;
    }
    return differ ? report_mismatch(self, step) : GPUCOLL_OK;
}
