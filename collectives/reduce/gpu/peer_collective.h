/* What the peer kernels for collectives share: the headers, and the count of calls. See backends/peer/peer.h. */
#ifndef GC_GPU_PEER_COLLECTIVE_H
#define GC_GPU_PEER_COLLECTIVE_H

#include "collectives/reduce/gpu/ipc_flags.h"
#include "collectives/reduce/gpu/peer_lanes.h"

/* What a block knows of the call. */
struct collective {
    uint64_t control_blocks[GC_IPC_RANKS];
    uint64_t signatures[GC_IPC_RANKS], sends[GC_IPC_RANKS], recvs[GC_IPC_RANKS]; /* from the headers */
    uint64_t calls, poisoned;
    uint8_t seen[GC_PEER_LANES];
};

INLINE bool reduces(const struct gc_peer_job *job)
{
    return job->call.flow.from == GC_ALL;
}

INLINE bool sends(const struct gc_peer_job *job)
{
    return job->call.flow.from < 0 || job->call.flow.from == job->rank;
}

INLINE bool receives(const struct gc_peer_job *job)
{
    return job->call.flow.to < 0 || job->call.flow.to == job->rank;
}

/* One `end` of the flow is either all ranks or one. */
INLINE int32_t count_at(const struct gc_peer_job *job, int32_t end)
{
    return end < 0 ? job->call.ranks : 1;
}

INLINE int32_t rank_at(int32_t end, int32_t index)
{
    return end < 0 ? index : end;
}

/* Where in a send buffer the block for `rank` is, and where in a receive buffer the one from `rank`. */
INLINE uint64_t block_for(const struct gc_peer_job *job, int32_t rank)
{
    return job->call.flow.to == GC_EACH ? rank * job->call.block : 0;
}

INLINE uint64_t block_from(const struct gc_peer_job *job, int32_t rank)
{
    return job->call.flow.from == GC_EACH ? rank * job->call.block : 0;
}

INLINE uint64_t address_on(struct gc_peer_buffer buffer, int32_t rank)
{
    return (buffer.bases ? *OBJECT(uint64_t, buffer.bases + rank * sizeof(uint64_t)) : 0) + buffer.offset;
}

INLINE void send_headers(const struct gc_peer_job *job, const struct collective *self)
{
    const uint32_t flag = flag_for(self->calls);

    EACH_SIGNALLER (rank, job->call.ranks) {
        struct gc_peer_header *header = &state_at(self->control_blocks[rank])->headers[flag & 1][job->rank];

        if (job->has_buffers) {
            const uint64_t send = address_on(job->send, rank), recv = address_on(job->recv, rank);

            fence_system();
            send_packets(&header->send, send, flag);
            send_packets(&header->recv, recv, flag);
        }
        send_packets(&header->signature, job->call.signature, flag);
    }
}

enum { ALL_WELL, STALLED, DIFFERS };

INLINE int receive_headers(const struct gc_peer_job *job, struct collective *self, uint32_t patience)
{
    const uint32_t flag = flag_for(self->calls);
    int outcome = ALL_WELL;

    EACH_SIGNALLER (rank, job->call.ranks) {
        const struct gc_peer_header *header = &state_at(job->call.control_block)->headers[flag & 1][rank];

        if (!await_packets(&header->signature, flag, true, patience, &self->signatures[rank]))
            return STALLED;
        if (self->signatures[rank] != job->call.signature)
            outcome = DIFFERS;
        else if (job->has_buffers && !(await_packets(&header->send, flag, true, patience, &self->sends[rank]) &&
                                       await_packets(&header->recv, flag, true, patience, &self->recvs[rank])))
            return STALLED;
    }
    return outcome;
}

/* Whether all ranks have begun this very call, and no worker `is_stalled`. It is a barrier. */
INLINE bool exchange_headers(const struct gc_peer_job *job, struct collective *self, struct turn turn, bool is_stalled)
{
    int outcome = ALL_WELL;

    if (is_signaller()) {
        if (turn.lane == 0 && !turn.resumes)
            send_headers(job, self);
        outcome = receive_headers(job, self, turn.patience);
    }
    if (!sync_block_or(outcome != ALL_WELL || is_stalled))
        return true;
    if (!sync_block_or(outcome == STALLED) && sync_block_or(outcome == DIFFERS) && thread_index() == 0)
        report_mismatch(&job->call, self->signatures);
    return false;
}

/* The packets for `offset` in the block that `from` sends to the owner of `control_block`. */
INLINE struct gc_packets *packets_at(const struct gc_peer_job *job, uint64_t control_block, uint32_t flag, int32_t from,
                                     uint32_t offset)
{
    return OBJECT(struct gc_packets, control_block + GC_PACKET_AREA + (flag & 1) * GC_PACKET_HALF +
                                         2 * (from * job->packet_pitch + offset));
}

/* Before a flag comes round again, give every packet of this half the present one. No peer writes here meanwhile. */
INLINE void clean_packets(const struct gc_peer_job *job, uint32_t flag)
{
    struct gc_peer_header *headers = state_at(job->call.control_block)->headers[flag & 1];

    sync_block();
    EACH_THREAD (i, GC_PACKET_HALF / (int32_t)sizeof(struct gc_packets))
        send_packets(packets_at(job, job->call.control_block, flag, 0, 8 * i), 0, flag);
    EACH_THREAD (rank, job->call.ranks) {
        send_packets(&headers[rank].send, 0, flag);
        send_packets(&headers[rank].recv, 0, flag);
    }
    fence_system();
}

INLINE struct lanes lanes_of(const struct gc_peer_job *job)
{
    const struct lanes lanes = {state_at(job->call.control_block), flag_of(&job->call, job->rank), job->lanes};
    return lanes;
}

/* Returns false if the communicator is past use. It is a barrier. */
INLINE bool begin_collective(const struct gc_peer_job *job, struct collective *self)
{
    const struct gc_ipc_control_block *own = OBJECT(struct gc_ipc_control_block, job->call.control_block);

    EACH_THREAD (rank, job->call.ranks)
        self->control_blocks[rank] = own->control_blocks[rank];
    if (is_signaller() && signaller_index() == 0) {
        const uint64_t calls = own->peer.calls, poisoned = own->peer.poisoned;

        self->calls = calls;
        self->poisoned = poisoned;
    }
    sync_block();
    return !self->poisoned;
}

/* In the first block, once all lanes are done. */
INLINE void end_collective(const struct gc_peer_job *job, const struct collective *self)
{
    if ((flag_for(self->calls) | 1) % GC_PEER_CLEAN_EVERY == GC_PEER_CLEAN_EVERY - 1)
        clean_packets(job, flag_for(self->calls));
    if (thread_index() == 0)
        state_at(job->call.control_block)->calls = self->calls + 1;
}

#endif
