/* The peer kernel for sends and receives. collectives/backends/peer/peer.h describes its protocol. */
#ifndef GC_GPU_PEER_MESSAGES_H
#define GC_GPU_PEER_MESSAGES_H

#include "collectives/reduce/gpu/ipc_flags.h"
#include "collectives/reduce/gpu/peer_rows.h"

/* The pieces that can move in one step: at most one on each channel. */
struct ready_list {
    struct row rows[GC_PEER_MESSAGES];
    uint64_t numbers[GC_PEER_MESSAGES]; /* each one's, in its channel */
    uint8_t messages[GC_PEER_MESSAGES];
};

/* What a block knows of its lane. */
struct batch {
    struct gc_peer_message messages[GC_PEER_MESSAGES];
    struct gc_peer_link *far_links[GC_PEER_MESSAGES];            /* in the memory of the other end */
    uint64_t firsts[GC_PEER_MESSAGES], pieces[GC_PEER_MESSAGES]; /* each message's, as its channel numbers them */
    uint64_t moved[2 * GC_IPC_RANKS];                            /* by channel */
    struct ready_list lists[2];
    uint32_t counts[3]; /* of this step's list, the last one's and the next one's, in turn */
    uint32_t has_heard, has_failed;
    uint8_t seen[GC_PEER_LANES];
};

INLINE int32_t channel_of(const struct gc_peer_message *message)
{
    return 2 * (int32_t)message->peer + (int32_t)message->sends;
}

INLINE struct gc_peer_link *link_for(const struct gc_batch_job *job, int32_t lane,
                                     const struct gc_peer_message *message)
{
    return &state_at(job->control_block)->links[lane * job->ranks + (int32_t)message->peer];
}

INLINE uint32_t slot_bytes_of(const struct gc_batch_job *job, const struct gc_peer_message *message)
{
    return message->grown ? job->slot_bytes[1] : job->slot_bytes[0];
}

/* Pieces are dealt to the lanes in turn, and even an empty message has one. Returns whether an abort has come first. */
INLINE bool open_lane(const struct gc_batch_job *job, struct batch *self, struct turn turn)
{
    const struct gc_ipc_control_block *own = OBJECT(struct gc_ipc_control_block, job->control_block);
    const bool is_poisoned = is_signaller() && own->peer.poisoned;

    EACH_THREAD (i, job->count) {
        const struct gc_peer_message *message = &self->messages[i];
        const struct gc_peer_link *link = link_for(job, turn.lane, message);
        const uint32_t slot_bytes = slot_bytes_of(job, message), stride = slot_bytes * job->most_lanes;
        const uint64_t left = clip(turn.lane * slot_bytes, message->bytes, message->bytes);

        self->far_links[i] = &state_at(own->control_blocks[message->peer])->links[turn.lane * job->ranks + job->rank];
        self->firsts[i] = turn.resumes ? link->begun[message->sends] : link->moved[message->sends];
        if (message->follows == GC_PEER_MESSAGES)
            self->moved[channel_of(message)] = link->moved[message->sends];
        self->pieces[i] = left > stride ? (left + stride - 1) / stride : left > 0 || turn.lane == 0;
    }
    if (thread_index() == 0)
        self->counts[0] = self->counts[1] = self->counts[2] = self->has_heard = self->has_failed = 0;
    if (sync_block_or(is_poisoned))
        return true;
    EACH_WORKER (i, is_worker() ? job->count : 0)
        for (uint32_t before = self->messages[i].follows; before < GC_PEER_MESSAGES;
             before = self->messages[before].follows)
            self->firsts[i] += self->pieces[before];
    return false;
}

INLINE void close_lane(const struct gc_batch_job *job, const struct batch *self, int32_t lane)
{
    EACH_THREAD (i, job->count) {
        const struct gc_peer_message *message = &self->messages[i];
        struct gc_peer_link *link = link_for(job, lane, message);

        if (message->follows == GC_PEER_MESSAGES) {
            link->begun[message->sends] = self->firsts[i];
            link->moved[message->sends] = self->moved[channel_of(message)];
        }
    }
}

/* Whether the channel has room for piece `number`, or has brought it. */
INLINE bool is_ready(const struct gc_batch_job *job, struct batch *self, int32_t lane, int32_t i, uint64_t number)
{
    const struct gc_peer_message *message = &self->messages[i];
    const struct gc_peer_link *link = link_for(job, lane, message);
    uint64_t word;

    if (message->sends) {
        word = load_acquire(&link->taken);
        if (word > self->firsts[i])
            self->has_heard = 1;
        return number - word < GC_PEER_SLOTS;
    }
    if (!receive_packets(&link->posts[number % GC_PEER_SLOTS], flag_for(number), true, &word))
        return false;
    self->has_heard = 1;
    if (word == message->tag)
        return true;
    report_wrong_message(job->flags, job->ranks, (int32_t)message->peer * job->ranks + job->rank, word, message->tag);
    self->has_failed = 1;
    return false;
}

/* List the next piece of message `i` if it can move. Returns whether the lane has any more of that message. */
INLINE bool list_piece(const struct gc_batch_job *job, struct batch *self, int32_t lane, int32_t i, uint32_t step)
{
    const struct gc_peer_message *message = &self->messages[i];
    const uint64_t number = self->moved[channel_of(message)], end = self->firsts[i] + self->pieces[i];
    struct ready_list *list = &self->lists[step & 1];

    if (number < self->firsts[i] || number >= end || !is_ready(job, self, lane, i, number))
        return number < end && self->pieces[i];

    const uint32_t piece = slot_bytes_of(job, message);
    const uint64_t start = ((number - self->firsts[i]) * job->most_lanes + lane) * piece,
                   ours = message->buffer + start;
    const uint64_t slot = message->slots + (lane * GC_PEER_SLOTS + number % GC_PEER_SLOTS) * piece;
    const uint32_t place = count_in_block(&self->counts[step % 3]);

    list->rows[place] =
        make_row(message->sends ? slot : ours, message->sends ? ours : slot, clip(start, piece, message->bytes));
    list->numbers[place] = number;
    list->messages[place] = (uint8_t)i;
    return number + 1 < end;
}

INLINE void copy_ready(const struct ready_list *list, uint32_t count)
{
    const struct row_share share = share_rows(count);

    ROLLED
    for (uint32_t row = share.first; row < count; row += worker_count())
        copy_row(list->rows[row], share.threads, EITHER_WAY);
}

/* Returns whether this thread knows of pieces that are left. */
INLINE bool move_pieces(const struct gc_batch_job *job, struct batch *self, int32_t lane, uint32_t step)
{
    const struct ready_list *list = &self->lists[step & 1];
    bool has_more = false;

    EACH_WORKER (i, job->count)
        has_more |= list_piece(job, self, lane, i, step);
    sync_workers();

    const uint32_t count = self->counts[step % 3];

    EACH_WORKER (i, (int32_t)count)
        self->moved[channel_of(&self->messages[list->messages[i]])]++;
    if (count)
        copy_ready(list, count);
    if (thread_index() == 0)
        self->counts[(step + 1) % 3] = 0;
    return has_more && !self->has_failed && !(job->is_gate && self->has_heard);
}

/* Tell the other ends of the `count` pieces that a step has moved. Those that were read have been stored since. */
INLINE void signal_pieces(const struct batch *self, const struct ready_list *list, uint32_t count)
{
    EACH_SIGNALLER (place, (int32_t)count) {
        const int32_t i = list->messages[place];
        const uint64_t number = list->numbers[place];

        if (self->messages[i].sends) {
            fence_system();
            send_packets(&self->far_links[i]->posts[number % GC_PEER_SLOTS], self->messages[i].tag, flag_for(number));
        } else {
            store_relaxed(&self->far_links[i]->taken, number + 1);
        }
    }
}

/* Returns whether the lane is done. */
INLINE bool run_lane(const struct gc_batch_job *job, struct batch *self, struct turn turn)
{
    uint32_t step = 0, count = 0;
    bool has_more = true;

    for (uint32_t idle = 0; has_more && idle <= turn.patience; step++) {
        if (is_signaller())
            signal_pieces(self, &self->lists[~step & 1], count);
        has_more = sync_block_or(is_worker() && move_pieces(job, self, turn.lane, step));
        count = self->counts[step % 3];
        idle = count ? 0 : idle + 1;
        if (idle)
            relax();
    }
    if (is_signaller())
        signal_pieces(self, &self->lists[~step & 1], count);
    close_lane(job, self, turn.lane);
    return !has_more && !self->has_failed;
}

INLINE void run_batch(const struct gc_batch_job *job, const struct gc_peer_message *messages, struct batch *self)
{
    const struct lanes lanes = {state_at(job->control_block), flag_at(job->flags, job->rank), job->lanes};
    struct turn turn = first_turn();

    turn.resumes = job->follows_gate && turn.lane == 0;
    EACH_THREAD (i, job->count)
        self->messages[i] = messages[i];
    while (!open_lane(job, self, turn) && end_turn(lanes, run_lane(job, self, turn), &turn, self->seen) == GO_ON)
        continue;
}

#endif
