/* The peer kernel for larger collectives. collectives/backends/peer/peer.h describes its protocol. */
#ifndef GC_GPU_PEER_STEPS_H
#define GC_GPU_PEER_STEPS_H

#include "collectives/reduce/gpu/peer_plan.h"

enum { LAG = 2 }; /* steps from one phase of a piece to the next: the step between them is its wait */

struct pipeline {
    struct gc_peer_job job; /* a parameter would have all that follows from it worked out ahead, and spilled */
    struct collective call;
    struct plan plan;
    struct reduce_copy_args reduction;
};

/* How far a piece lies from the lane's first. */
struct offsets {
    uint64_t in_buffer;
    uint32_t in_scratch;
};

INLINE struct offsets offsets_of(const struct gc_peer_job *job, uint32_t piece)
{
    const struct offsets offsets = {(uint64_t)piece * job->stride, piece % GC_PEER_STAGES * job->stage_bytes};
    return offsets;
}

INLINE uint64_t locate(struct place place, struct offsets offsets)
{
    return place.address + (place.in_scratch ? offsets.in_scratch : offsets.in_buffer);
}

INLINE void copy_piece(const struct pipeline *self, const struct phase *phase, struct offsets offsets,
                       enum direction direction)
{
    const struct row_share share = share_rows(phase->count);

    ROLLED
    for (uint32_t row = share.first; row < (uint32_t)phase->count; row += worker_count()) {
        const struct transfer *transfer = &phase->transfers[row];

        copy_row(make_row(locate(transfer->to, offsets), locate(transfer->from, offsets),
                          clip(offsets.in_buffer, self->plan.piece, transfer->left)),
                 share.threads, direction);
    }
}

INLINE void reduce_piece(struct pipeline *self, const struct phase *phase, struct offsets offsets)
{
    struct reduce_copy_args *args = &self->reduction;
    const uint64_t bytes = clip(offsets.in_buffer, self->plan.piece, phase->transfers->left);

    EACH_WORKER (i, phase->count) {
        args->from[i] = kernel_address(locate(phase->transfers[i].from, offsets), bytes);
        args->to[i] = i < phase->targets ? kernel_address(locate(phase->transfers[i].to, offsets), bytes) : 0;
    }
    if (thread_index() == 0) {
        args->span = 0;
        args->bytes = bytes;
        args->sources = phase->count;
        args->targets = phase->targets;
        args->misalignment = phase->misalignment;
    }
    sync_workers();
    reduce_rows(self->job.type, self->job.call.op, args);
}

/* `step` may be below a phase's first, and then its piece wraps to beyond the last. */
INLINE void work(struct pipeline *self, uint32_t step, uint32_t pieces)
{
    const struct phase *phases = self->plan.phases;

    if (phases[PUSH].count && step < pieces)
        copy_piece(self, &phases[PUSH], offsets_of(&self->job, step), FROM_BUFFER);
    if (phases[FIRST_SHOT].targets && step - LAG < pieces)
        reduce_piece(self, &phases[FIRST_SHOT], offsets_of(&self->job, step - LAG));
    ROLLED
    for (uint32_t shot = FIRST_SHOT; shot < PHASES; shot++)
        if (phases[shot].count && !phases[shot].targets && step - shot * LAG < pieces)
            copy_piece(self, &phases[shot], offsets_of(&self->job, step - shot * LAG), TO_BUFFER);
}

/* Where `from` tells the owner of `control_block` how many steps it has taken. */
INLINE uint64_t *steps_of(const struct gc_peer_job *job, uint64_t control_block, int32_t lane, int32_t from)
{
    return &state_at(control_block)->links[lane * job->call.ranks + from].steps;
}

INLINE void signal_steps(const struct gc_peer_job *job, const struct pipeline *self, int32_t lane, uint32_t steps)
{
    fence_system();
    EACH_SIGNALLER (i, job->call.ranks - 1)
        store_relaxed(steps_of(job, self->call.control_blocks[other_rank(job, i)], lane, job->rank), steps);
}

INLINE bool await_steps(const struct gc_peer_job *job, struct turn turn, uint32_t steps)
{
    EACH_SIGNALLER (i, job->call.ranks - 1) {
        const uint64_t *theirs = steps_of(job, job->call.control_block, turn.lane, other_rank(job, i));

        for (uint32_t polls = 0; load_acquire(theirs) < steps; relax())
            if (polls++ == turn.patience)
                return false;
    }
    return true;
}

INLINE bool has_all_buffers(const struct gc_peer_job *job, const struct pipeline *self)
{
    bool lacks = false;

    EACH_THREAD (rank, job->call.ranks)
        lacks |= !self->call.sends[rank] || !self->call.recvs[rank];
    return !sync_block_or(lacks);
}

/*
 * Take the steps from `step` to `end`, and return the first that is not done. A parked lane has only its wait left.
 * There is nothing to tell after a step with no work, and nobody to tell in the last.
 */
INLINE uint32_t take_steps(struct pipeline *self, struct turn turn, uint32_t step, uint32_t end, bool is_direct)
{
    const struct gc_peer_job *job = &self->job;

    for (bool is_fresh = step == 0; step < end; step++, is_fresh = true) {
        const bool waits = is_signaller() && step + 1 < end && (is_direct || job->pieces == 1 ? step % 2 : step > 0);

        if (is_fresh && is_worker())
            work(self, is_direct ? step + LAG : step, is_direct ? 1 : job->pieces);
        if (is_fresh && waits)
            signal_steps(job, self, turn.lane, step);
        if (sync_block_or(waits && !await_steps(job, turn, step)))
            break;
    }
    return step;
}

INLINE bool run_step_lane(struct pipeline *self, struct turn turn)
{
    const struct gc_peer_job *job = &self->job;
    struct gc_peer_lane *lane = &state_at(job->call.control_block)->lanes[turn.lane];
    uint32_t step = turn.resumes ? (uint32_t)lane->step : 0;
    uint32_t end = job->pieces + (job->protocol == GC_TWO_SHOT ? 2 * LAG : LAG);

    if (is_worker())
        plan_lane(job, &self->plan, turn.lane);
    if (exchange_headers(job, &self->call, turn, false)) {
        const bool is_direct = job->has_buffers && has_all_buffers(job, self);

        if (is_direct) {
            plan_direct(job, &self->call, &self->plan, turn.lane);
            sync_block();
            end = 1 + LAG;
        }
        step = take_steps(self, turn, step, end, is_direct);
    }
    if (step < end && thread_index() == 0)
        lane->step = step;
    /* No rank writes these again before it has this rank's next header. */
    EACH_THREAD (rank, step == end ? job->call.ranks : 0)
        store_relaxed(steps_of(job, job->call.control_block, turn.lane, rank), 0);
    return step == end;
}

INLINE void run_steps(const struct gc_peer_job *job, struct pipeline *self)
{
    const struct gc_ipc_control_block *own = OBJECT(struct gc_ipc_control_block, job->call.control_block);
    struct turn turn = first_turn();
    enum next_turn next;

    EACH_THREAD (rank, job->call.ranks)
        self->plan.scratch[rank] = job->grown ? own->grown_scratch[rank] : own->control_blocks[rank] + job->call.area;
    if (thread_index() == worker_count() - 1)
        self->job = *job;
    for (next = begin_collective(job, &self->call) ? GO_ON : LEAVE; next == GO_ON;)
        next = end_turn(lanes_of(job), run_step_lane(self, turn), &turn, self->call.seen);
    if (next == ALL_DONE)
        end_collective(job, &self->call);
}

#endif
