/*
 * Siblings: ranks that share a process and its context, as well as the GPU.
 *
 * The driver cannot see an order that is made through memory, and may run two streams of one context one after the
 * other. Siblings may even use the same stream. So their threads keep in step on the host, and a wait is enqueued only
 * after the writes that siblings must make for it to end. Any order that the driver then chooses will do.
 *
 * Siblings need not be in the same batch of messages, and a wait for any rank may hold up a sibling's send. So once two
 * ranks are siblings, the two ends of every message enqueue its chunks alternately.
 *
 * Graphs are launched where we cannot see it, and the driver does put one behind another that waits for it.
 */
#include "collectives/backends/ipc/ipc.h"

static struct gc_wait wait_on(const struct gc_ipc *self, const _Atomic uint32_t *word)
{
    return (struct gc_wait){self->team.fault, word, &gc_ipc_host_state(self)->sleepers, .for_sibling = true};
}

static uint32_t advance(const struct gc_ipc *self, _Atomic uint32_t *word)
{
    const uint32_t count = atomic_fetch_add(word, 1) + 1;

    gc_wake(word, &gc_ipc_host_state(self)->sleepers);
    return count;
}

gpucoll_status_t gc_ipc_step_with_siblings(const struct gc_ipc *self)
{
    struct gc_ipc_host_rank *ranks = gc_ipc_host_state(self)->ranks;
    const uint32_t steps = self->siblings.count ? advance(self, &ranks[self->team.rank].steps) : 0;
    gpucoll_status_t status = GPUCOLL_OK;

    for (uint64_t left = self->siblings.ranks; !status && left; left &= left - 1) {
        struct gc_wait wait = wait_on(self, &ranks[__builtin_ctzll(left)].steps);

        for (uint32_t seen; !status && (int32_t)((seen = atomic_load(wait.word)) - steps) < 0;)
            status = gc_backoff(&wait, seen);
    }
    return status;
}

gpucoll_status_t gc_ipc_refuse_capture(const struct gc_call *call)
{
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "%s: a graph cannot capture calls among ranks that share both a process and a GPU, since CUDA may "
                   "run their graphs one after the other.\nGive each rank a process or a GPU of its own.",
                   gc_kinds[call->kind].name);
}

static _Atomic uint32_t *enqueued_on(const struct gc_ipc *self, const struct gc_transfer *transfer)
{
    return &gc_ipc_host_state(self)->pairs[gc_ipc_pair(self, transfer->peer, transfer->sends)].enqueued;
}

bool gc_ipc_may_enqueue(const struct gc_ipc *self, const struct gc_transfer *transfer)
{
    return atomic_load(enqueued_on(self, transfer)) % 2 != transfer->sends;
}

gpucoll_status_t gc_ipc_await_other_end(const struct gc_ipc *self, const struct gc_call *call)
{
    struct gc_wait wait = wait_on(self, NULL);
    gpucoll_status_t status = GPUCOLL_OK;

    while (!status) {
        struct gc_round round = gc_call_round(call);
        uint32_t seen = 0;

        for (const struct gc_transfer *next; (next = gc_round_next(&round)) != NULL;) {
            wait.word = enqueued_on(self, next);
            seen = atomic_load(wait.word);
            if (gc_ipc_may_enqueue(self, next))
                return GPUCOLL_OK;
        }
        status = gc_backoff(&wait, seen);
    }
    return status;
}

void gc_ipc_note_enqueued(const struct gc_ipc *self, uint32_t pair)
{
    advance(self, &gc_ipc_host_state(self)->pairs[pair].enqueued);
}
