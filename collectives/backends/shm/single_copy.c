/*
 * Large blocks that the kernel copies straight from one rank's buffer into another's. It copies at about half of
 * memcpy's speed, so this serves only the calls in which it lets more ranks work at once.
 *
 * One step says where the buffers lie, and a second that all have finished. A rank whose copy fails, or that leaves the
 * call at a fault while others may still read its buffer, sets a shared flag first. Whoever finds that after the second
 * step does the call again through the slots, as all later ones.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collectives/backends/shm/shm.h"

enum {
    LEAST_ROOTED_BYTES = 128 << 10,
    LEAST_ALLTOALL_BYTES = 32 << 10,
    MOST_BROADCAST_BYTES = 64 << 20, /* half of which takes far less time than a receiver waits after a fault */
    MOST_AT_ONCE = 1 << 30,
    WRITE_PATIENCE_NS = 2000000000,
};

struct offer {
    const char *send;
    struct iovec wanted; /* what the receiver of a broadcast lets the root write */
    bool writes;         /* the root has nothing to copy for itself */
};

_Static_assert(sizeof(struct offer) <= GC_SHM_INLINE_BYTES, "it travels with the step's number");

static bool read_from(pid_t pid, char *to, const char *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOST_AT_ONCE) {
        const size_t count = gc_min(bytes - done, MOST_AT_ONCE);

        if (process_vm_readv(pid, &(struct iovec){to + done, count}, 1, &(struct iovec){(char *)from + done, count}, 1,
                             0) != (ssize_t)count)
            return false;
    }
    return true;
}

/* The kernel may refuse, and in another PID namespace a number names some other process. */
gpucoll_status_t gc_shm_try_single_copy(struct gc_shm *self, const struct gc_team *team)
{
    struct sample {
        int64_t secret, pid;
        const int64_t *address;
    } own = {gc_now(), getpid(), &own.secret}, *all = gc_team_gather(team, &own, sizeof own);
    const int next = (self->rank + 1) % self->ranks;
    int64_t seen = 0;

    if (!all)
        return GPUCOLL_ERR_MEMORY;
    for (int rank = 0; rank < self->ranks; rank++)
        self->peers[rank].pid = (pid_t)all[rank].pid;
    read_from(self->peers[next].pid, (char *)&seen, (const char *)all[next].address, sizeof seen);
    self->has_single_copy = gc_team_all(team, seen == all[next].secret);
    free(all);
    return GPUCOLL_OK;
}

bool gc_shm_suits_single_copy(const struct gc_shm *self, const struct gc_call *call)
{
    const size_t block = gc_call_block(call);

    switch (call->kind) {
    case GC_BROADCAST:
        return self->ranks == 2 && block >= LEAST_ROOTED_BYTES && block <= MOST_BROADCAST_BYTES;
    case GC_SCATTER:
        return block >= LEAST_ROOTED_BYTES;
    case GC_ALLTOALL:
        return self->ranks > 2 && block >= LEAST_ALLTOALL_BYTES && !call->in_place;
    default:
        return false;
    }
}

static struct offer *offer_of(const struct gc_shm *self, int rank, uint32_t step)
{
    return (struct offer *)gc_shm_slot(self, rank, step)->inline_data;
}

/* The receiver reads the first half, while the root writes the second. */
static bool broadcast(const struct gc_shm *self, const struct gc_call *call, uint32_t step)
{
    const struct offer *other = offer_of(self, !self->rank, step);
    const pid_t pid = self->peers[!self->rank].pid;
    const size_t block = gc_call_block(call), first = block / 2;

    if (self->rank != call->root)
        return read_from(pid, call->recv, other->send, other->writes ? first : block);
    if (call->send != call->recv)
        return memcpy(call->recv, call->send, block);
    /* The kernel takes the receiver's word from where it lies, so that the receiver can take it back. */
    return process_vm_writev(pid, &(struct iovec){(char *)call->send + first, block - first}, 1, &other->wanted, 1,
                             0) == (ssize_t)(block - first);
}

/* Each rank starts with its own block, so that they do not all read the same process at once. */
static bool pull_blocks(const struct gc_shm *self, const struct gc_call *call, uint32_t step)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t offset = (size_t)self->rank * shape.block;

    for (int i = 0; i < shape.receives; i++) {
        const int from = call->kind == GC_SCATTER ? call->root : (self->rank + i) % self->ranks;
        char *to = (char *)call->recv + (call->kind == GC_SCATTER ? 0 : (size_t)from * shape.block);

        if (from == self->rank)
            gc_shm_copy(to, (const char *)call->send + offset, shape.block, gc_shm_bypasses(self, call, &shape));
        else if (!read_from(self->peers[from].pid, to, offer_of(self, from, step)->send + offset, shape.block))
            return false;
    }
    return true;
}

/* A write that has not begun now finds no room. One that has cannot be stopped, and ends before the root's next post.
 */
static void withdraw(const struct gc_shm *self, const struct gc_call *call, uint32_t step)
{
    const int64_t deadline = gc_now() + WRITE_PATIENCE_NS;

    __atomic_store_n(&offer_of(self, self->rank, step)->wanted.iov_len, 0, __ATOMIC_SEQ_CST);
    while (atomic_load(&gc_shm_slot(self, call->root, step)->step) == step &&
           atomic_load(&gc_shm_slot(self, call->root, step + 1)->step) != step + 1 && gc_now() < deadline)
        sched_yield();
}

gpucoll_status_t gc_shm_single_copy(struct gc_shm *self, const struct gc_call *call)
{
    const bool is_written = call->kind == GC_BROADCAST && self->rank != call->root;
    const size_t block = gc_call_block(call);
    const uint32_t step = self->next;
    gpucoll_status_t status;

    *offer_of(self, self->rank, step) = (struct offer){
        call->send, {gc_offset(call->recv, block / 2), is_written ? block - block / 2 : 0}, call->send == call->recv};
    status = gc_shm_meet(self, call->signature);
    if (!status && !(call->kind == GC_BROADCAST ? broadcast(self, call, step) : pull_blocks(self, call, step)))
        atomic_store(self->single_copy_failed, true);
    if (!status)
        status = gc_shm_meet(self, call->signature);
    if (status) {
        atomic_store(self->single_copy_failed, true);
        if (is_written && status != GPUCOLL_ERR_MISMATCH)
            withdraw(self, call, step);
        return status;
    }
    if (!atomic_load(self->single_copy_failed))
        return GPUCOLL_OK;
    self->has_single_copy = false;
    return gc_shm_pipeline(self, call);
}
