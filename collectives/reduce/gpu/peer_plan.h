/* What a lane of a larger collective moves where. It is worked out once, and each piece then only adds its offsets. */
#ifndef GC_GPU_PEER_PLAN_H
#define GC_GPU_PEER_PLAN_H

#include "collectives/reduce/gpu/peer_collective.h"
#include "collectives/reduce/gpu/peer_rows.h"

/* An address for the lane's first piece. Later pieces lie further on in a buffer, and take turns in scratch. */
struct place {
    uint64_t address;
    bool in_scratch;
};

struct transfer {
    struct place to, from;
    uint64_t left; /* bytes from here to the end of the block */
};

/* A reduction has its sources in `from` and its targets in `to`. */
struct phase {
    struct transfer transfers[GC_IPC_RANKS];
    int32_t count, targets; /* of transfers or sources; there are targets only in a reduction */
    uint32_t misalignment;
};

enum { PUSH, FIRST_SHOT, SECOND_SHOT, PHASES };

struct plan {
    struct phase phases[PHASES];
    uint64_t scratch[GC_IPC_RANKS];
    uint64_t piece;
};

INLINE struct place in_buffer(uint64_t address)
{
    const struct place place = {address, false};
    return place;
}

/* The `index`th of the other ranks. Each rank starts with its next, so that they do not all write to the same one. */
INLINE int32_t other_rank(const struct gc_peer_job *job, int32_t index)
{
    const int32_t rank = job->rank + 1 + index;

    return rank < job->call.ranks ? rank : rank - job->call.ranks;
}

/* Where the lane's first piece starts in a block. In two shots, `rank` reduces a part of its own. */
INLINE uint64_t start_for(const struct gc_peer_job *job, int32_t lane, int32_t rank)
{
    return (uint64_t)(job->protocol == GC_TWO_SHOT ? lane * job->call.ranks + rank : lane) * job->piece;
}

INLINE uint64_t left_from(const struct gc_peer_job *job, uint64_t start)
{
    return clip(start, job->call.block, job->call.block);
}

/* The slot through which `from` sends to `to` in the first `shot` or the second. */
INLINE struct place slot_of(const struct gc_peer_job *job, const struct plan *plan, int32_t lane, int shot,
                            int32_t from, int32_t to)
{
    const bool is_shared = job->shares_slots && (shot == SECOND_SHOT || job->protocol == GC_ONE_SHOT);
    const int32_t row =
        (shot == SECOND_SHOT ? job->call.ranks : 0) + (is_shared || job->call.flow.from >= 0 ? 0 : from);
    const struct place slot = {
        plan->scratch[is_shared ? from : to] + lane * GC_PEER_STAGES * job->stage_bytes + row * job->piece, true};

    return slot;
}

/* How many slots this rank writes to reach all who receive. */
INLINE int32_t count_targets(const struct gc_peer_job *job)
{
    if (job->call.flow.to >= 0)
        return job->call.flow.to != job->rank;
    return job->shares_slots ? 1 : job->call.ranks - 1;
}

INLINE int32_t target_at(const struct gc_peer_job *job, int32_t index)
{
    return rank_at(job->call.flow.to, other_rank(job, index));
}

INLINE void set_counts(struct phase *phase, int32_t count, int32_t targets, uint64_t addresses)
{
    phase->count = count;
    phase->targets = targets;
    phase->misalignment = addresses & 15;
}

INLINE void plan_push(const struct gc_peer_job *job, struct plan *plan, int32_t lane, int32_t i)
{
    const bool splits = job->protocol == GC_TWO_SHOT;
    const int32_t rank = splits ? other_rank(job, i) : target_at(job, i);
    const uint64_t start = start_for(job, lane, rank);
    const struct transfer transfer = {slot_of(job, plan, lane, FIRST_SHOT, job->rank, rank),
                                      in_buffer(job->call.send + block_for(job, rank) + start), left_from(job, start)};

    plan->phases[PUSH].transfers[i] = transfer;
    if (i == 0)
        set_counts(&plan->phases[PUSH], !sends(job) ? 0 : splits ? job->call.ranks - 1 : count_targets(job), 0, 0);
}

/* This rank's own share comes straight from its input. */
INLINE void plan_first_shot(const struct gc_peer_job *job, struct plan *plan, int32_t lane, int32_t i)
{
    const bool splits = job->protocol == GC_TWO_SHOT;
    const int32_t rank = rank_at(job->call.flow.from, i), slots = splits ? count_targets(job) : 0;
    const uint64_t start = start_for(job, lane, job->rank), input = job->call.send + block_for(job, job->rank) + start;
    const struct transfer transfer = {i < slots ? slot_of(job, plan, lane, SECOND_SHOT, job->rank, target_at(job, i))
                                                : in_buffer(job->call.recv + block_from(job, rank) + start),
                                      rank == job->rank ? in_buffer(input)
                                                        : slot_of(job, plan, lane, FIRST_SHOT, rank, job->rank),
                                      left_from(job, start)};

    plan->phases[FIRST_SHOT].transfers[i] = transfer;
    if (i == 0)
        set_counts(&plan->phases[FIRST_SHOT], splits || receives(job) ? count_at(job, job->call.flow.from) : 0,
                   reduces(job) ? slots + receives(job) : 0, input | job->call.recv);
}

INLINE void plan_second_shot(const struct gc_peer_job *job, struct plan *plan, int32_t lane, int32_t i)
{
    const int32_t rank = other_rank(job, i);
    const uint64_t start = start_for(job, lane, rank);
    const struct transfer transfer = {in_buffer(job->call.recv + start),
                                      slot_of(job, plan, lane, SECOND_SHOT, rank, job->rank), left_from(job, start)};

    plan->phases[SECOND_SHOT].transfers[i] = transfer;
    if (i == 0)
        set_counts(&plan->phases[SECOND_SHOT], job->protocol == GC_TWO_SHOT && receives(job) ? job->call.ranks - 1 : 0,
                   0, 0);
}

/* The workers do this while the signallers exchange headers, and each phase has warps of its own. */
INLINE void plan_lane(const struct gc_peer_job *job, struct plan *plan, int32_t lane)
{
    EACH_WORKER (place, PHASES * GC_IPC_RANKS) {
        const int32_t phase = place / GC_IPC_RANKS, i = place % GC_IPC_RANKS;

        if (i < job->call.ranks && phase == PUSH)
            plan_push(job, plan, lane, i);
        else if (i < job->call.ranks && phase == FIRST_SHOT)
            plan_first_shot(job, plan, lane, i);
        else if (i < job->call.ranks)
            plan_second_shot(job, plan, lane, i);
    }
    if (thread_index() == 0)
        plan->piece = job->piece;
}

/* With no copy, one piece does it all. The ranks share a reduction unless each has a block of its own. */
INLINE void plan_direct(const struct gc_peer_job *job, const struct collective *call, struct plan *plan, int32_t lane)
{
    const struct gc_flow flow = job->call.flow;
    const bool splits = reduces(job) && flow.to != GC_EACH;
    const uint64_t start = (splits ? lane * job->call.ranks + job->rank : lane) * job->direct_piece;
    uint64_t addresses = job->call.recv | block_for(job, job->rank);

    EACH_THREAD (i, job->call.ranks) {
        const int32_t rank = rank_at(flow.from, i);
        const struct transfer transfer = {
            in_buffer((splits ? call->recvs[rank_at(flow.to, i)] : job->call.recv) + block_from(job, rank) + start),
            in_buffer(call->sends[rank] + block_for(job, job->rank) + start), left_from(job, start)};

        plan->phases[FIRST_SHOT].transfers[i] = transfer;
    }
    if (thread_index() > 0)
        return;
    ROLLED
    for (int32_t rank = 0; reduces(job) && rank < job->call.ranks; rank++)
        addresses |= call->sends[rank] | call->recvs[rank];
    plan->piece = job->direct_piece;
    plan->phases[PUSH].count = plan->phases[SECOND_SHOT].count = 0;
    set_counts(&plan->phases[FIRST_SHOT], splits || receives(job) ? count_at(job, flow.from) : 0,
               splits ? count_at(job, flow.to) : reduces(job), addresses);
}

#endif
