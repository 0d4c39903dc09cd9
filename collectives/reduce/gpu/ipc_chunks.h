/* The kernel for messages among ranks that take turns on a GPU. collectives/backends/ipc/ipc.h has its protocol. */
#ifndef GC_GPU_IPC_CHUNKS_H
#define GC_GPU_IPC_CHUNKS_H

#include "collectives/reduce/gpu/ipc_flags.h"

enum { NOT_SEEN, LOOKING, SEEN_BLOCKED, SEEN_READY };

INLINE struct gc_chunks_state *chunks_state(const struct gc_chunks_job *job)
{
    return &OBJECT(struct gc_ipc_control_block, job->control_block)->chunks;
}

INLINE volatile struct gc_ipc_mailbox *mailbox_between(const struct gc_chunks_job *job, int32_t from, int32_t to)
{
    return mailbox_at(job->flags, from * job->ranks + to);
}

INLINE volatile struct gc_ipc_mailbox *doorbell_of(const struct gc_chunks_job *job, int32_t rank)
{
    return mailbox_between(job, rank, rank);
}

INLINE volatile struct gc_ipc_mailbox *mailbox_of(const struct gc_chunks_job *job, struct gc_peer_message message)
{
    const int32_t peer = (int32_t)message.peer;

    return message.sends ? mailbox_between(job, job->rank, peer) : mailbox_between(job, peer, job->rank);
}

INLINE uint64_t chunk_bytes_of(const struct gc_chunks_job *job, struct gc_peer_message message)
{
    return message.grown ? job->chunk_bytes[1] : job->chunk_bytes[0];
}

/* Even an empty message has a chunk. */
INLINE bool is_over(const struct gc_chunks_job *job, struct gc_peer_message message, uint32_t moved)
{
    return moved > 0 && moved * chunk_bytes_of(job, message) >= message.bytes;
}

INLINE uint32_t chunks_moved(const struct gc_chunks_job *job, int32_t i)
{
    return job->resumes ? chunks_state(job)->moved[i] : 0;
}

/* Whether this launch moves a chunk of message `i`. A mailbox may change meanwhile, so the first block to look decides.
 */
INLINE bool can_move(const struct gc_chunks_job *job, int32_t i)
{
    const struct gc_peer_message message = job->messages[i];
    uint32_t *shared = &chunks_state(job)->seen[i], seen;

    if (job->is_awaited)
        return true;
    if (is_over(job, message, chunks_moved(job, i)))
        return false;
    while ((seen = compare_and_swap(shared, NOT_SEEN, LOOKING)) == LOOKING)
        continue;
    if (seen == NOT_SEEN) {
        const uint32_t awaited = message.sends ? GC_IPC_DONE : GC_IPC_READY;

        seen = mailbox_of(job, message)->state == awaited ? SEEN_READY : SEEN_BLOCKED;
        fence_system();
        compare_and_swap(shared, LOOKING, seen);
    }
    return seen == SEEN_READY;
}

INLINE void copy_chunk(const struct gc_chunks_job *job, int32_t i)
{
    const struct gc_peer_message message = job->messages[i];
    const uint64_t most = chunk_bytes_of(job, message), start = chunks_moved(job, i) * most;
    const uint64_t ours = message.buffer + start;

    copy_tiles(message.sends ? message.slots : ours, message.sends ? ours : message.slots,
               message.bytes - start < most ? message.bytes - start : most);
}

/* Show the hosts a chunk with the wrong tag, and then end every wait on a mailbox or a doorbell. */
INLINE void report_wrong_tag(const struct gc_chunks_job *job, volatile struct gc_ipc_mailbox *mailbox,
                             uint64_t expected)
{
    mailbox->bad_expected = expected;
    mailbox->bad_sent = mailbox->sent;
    fence_system();
    ROLLED
    for (int32_t i = 0; i < job->ranks * job->ranks; i++)
        mailbox_at(job->flags, i)->aborted = 1;
}

INLINE void hand_over(const struct gc_chunks_job *job, struct gc_peer_message message)
{
    volatile struct gc_ipc_mailbox *mailbox = mailbox_of(job, message);

    if (message.sends)
        mailbox->sent = message.tag;
    else if (mailbox->sent != message.tag && !mailbox->aborted)
        report_wrong_tag(job, mailbox, message.tag);
    fence_system();
    mailbox->state = message.sends ? GC_IPC_READY : GC_IPC_DONE;
    fence_system();
    doorbell_of(job, (int32_t)message.peer)->state = GC_IPC_READY;
}

/* The last block to finish tells the other ends. Returns whether chunks are left. */
INLINE bool end_pass(const struct gc_chunks_job *job)
{
    struct gc_chunks_state *state = chunks_state(job);
    bool has_more = false;

    EACH_THREAD (i, job->count) {
        const bool has_moved = job->is_awaited || state->seen[i] == SEEN_READY;

        if (has_moved)
            hand_over(job, job->messages[i]);
        state->seen[i] = NOT_SEEN;
        state->moved[i] = chunks_moved(job, i) + has_moved;
        has_more |= !is_over(job, job->messages[i], state->moved[i]);
    }
    has_more = sync_block_or(has_more);
    /* The launches that are left must not wait. */
    if (!has_more && !job->is_awaited && thread_index() == 0)
        doorbell_of(job, job->rank)->state = GC_IPC_READY;
    return has_more;
}

/* Move a chunk of each message that has room or data. Returns whether this block knows that chunks are left. */
INLINE bool move_chunks(const struct gc_chunks_job *job)
{
    const uint32_t last = grid_x() * grid_y() - 1;

    ROLLED
    for (int32_t i = (int32_t)block_y(); i < job->count; i += grid_y())
        if (sync_block_or(thread_index() == 0 && can_move(job, i)))
            copy_chunk(job, i);
    sync_block();
    return sync_block_or(thread_index() == 0 && count_up(&chunks_state(job)->finished, last) == last) && end_pass(job);
}

INLINE void run_chunks(const struct gc_chunks_job *job)
{
    while (move_chunks(job) && job->is_last &&
           !sync_block_or(thread_index() == 0 && doorbell_of(job, job->rank)->aborted))
        relax();
}

#endif
