/* The peer kernel for small collectives. collectives/backends/peer/peer.h describes its protocol. */
#ifndef GC_GPU_PEER_PACKETS_H
#define GC_GPU_PEER_PACKETS_H

#include "collectives/reduce/gpu/peer_collective.h"

/* A lane's data: a row of `piece` bytes from each rank that sends. */
struct packet_tile {
    uint64_t words[GC_PACKET_TILE / 8];
    struct reduce_copy_args extended;
};

INLINE uint64_t load_word(uint64_t from, uint32_t bytes)
{
    const uint64_t address = kernel_address(from, bytes);
    uint64_t word = 0;

    if (bytes == 8 && address % 8 == 0)
        return load_bits(address, 8);
    if (bytes == 4 && address % 4 == 0)
        return load_bits(address, 4);
    UNROLL
    for (uint32_t i = 0; i < 8; i++)
        if (i < bytes)
            word |= load_bits(address + i, 1) << 8 * i;
    return word;
}

INLINE void store_word(uint64_t to, uint32_t bytes, uint64_t word)
{
    const uint64_t address = kernel_address(to, bytes);

    if (bytes == 8 && address % 8 == 0) {
        store_bits(address, 8, word);
        return;
    }
    ROLLED
    for (uint32_t i = 0; i < bytes; i++)
        store_bits(address + i, 1, word >> 8 * i);
}

/* Returns whether all the rows have come. */
INLINE bool gather_packets(const struct gc_peer_job *job, const struct collective *self, struct turn turn,
                           uint32_t bytes, struct packet_tile *tile)
{
    const struct gc_flow flow = job->call.flow;
    const uint32_t flag = flag_for(self->calls), start = turn.lane * job->piece, words = (bytes + 7) / 8;

    EACH_WORKER (i, sends(job) ? count_at(job, flow.to) * (int32_t)words : 0) {
        const int32_t rank = rank_at(flow.to, (int32_t)(i / words));
        const uint32_t at = i % words * 8;
        const uint64_t word = load_word(job->call.send + block_for(job, rank) + start + at, least(8, bytes - at));

        if (rank == job->rank)
            tile->words[((flow.from < 0 ? rank * job->piece : 0) + at) / 8] = word;
        else
            send_packets(packets_at(job, self->control_blocks[rank], flag, job->rank, start + at), word, flag);
    }
    EACH_WORKER (i, receives(job) ? count_at(job, flow.from) * (int32_t)words : 0) {
        const int32_t row = (int32_t)(i / words), rank = rank_at(flow.from, row);
        const uint32_t at = i % words * 8;

        if (rank != job->rank && !await_packets(packets_at(job, job->call.control_block, flag, rank, start + at), flag,
                                                false, turn.patience, &tile->words[(row * job->piece + at) / 8]))
            return false;
    }
    return true;
}

INLINE void copy_tile(const struct gc_peer_job *job, const struct packet_tile *tile, uint64_t to, uint32_t bytes)
{
    const uint32_t words = (bytes + 7) / 8;

    EACH_WORKER (i, count_at(job, job->call.flow.from) * (int32_t)words) {
        const uint32_t row = i / words, at = i % words * 8;

        store_word(to + block_from(job, (int32_t)row) + at, least(8, bytes - at),
                   tile->words[(row * job->piece + at) / 8]);
    }
}

/* So few threads have work that every instruction shows. Elements need fewer than vectors, and use more threads. */
INLINE void reduce_elements(int type, const struct gc_peer_job *job, const struct packet_tile *tile, uint64_t to,
                            uint32_t bytes)
{
    const int size = size_of(type), op = job->call.op;

    EACH_WORKER (i, (int32_t)bytes / size) {
        const char *from = (const char *)tile->words + i * size;
        struct value total = unpack(type, load_bits((uintptr_t)from, size));

        ROLLED
        for (int32_t row = 1; row < job->call.ranks; row++) {
            const struct value next = unpack(type, load_bits((uintptr_t)(from += job->piece), size));

            total = op == GPUCOLL_SUM ? combine(type, GPUCOLL_SUM, total, next) : combine(type, op, total, next);
        }
        if (op == GPUCOLL_AVG)
            total = divide(type, total, job->call.ranks);
        store_bits(to + i * size, size, pack(type, total));
    }
}

INLINE void reduce_extended_tile(const struct gc_peer_job *job, struct packet_tile *tile, uint64_t to, uint32_t bytes)
{
    struct reduce_copy_args *args = &tile->extended;

    EACH_WORKER (row, job->call.ranks)
        args->from[row] = (uintptr_t)tile->words + row * job->piece;
    args->to[0] = to;
    args->span = 0;
    args->sources = job->call.ranks;
    args->targets = 1;
    args->misalignment = to & 15;
    sync_workers();
    reduce_copy(EXTENDED, job->call.op, args, workers(), 0, bytes);
}

INLINE void reduce_tile(const struct gc_peer_job *job, struct packet_tile *tile, uint64_t to, uint32_t bytes)
{
    switch (job->type) {
#define X(ID, name, size, family)                            \
    case GPUCOLL_##ID:                                       \
        reduce_elements(GPUCOLL_##ID, job, tile, to, bytes); \
        break;
        GC_COMMON_TYPES(X)
#undef X
    default:
        reduce_extended_tile(job, tile, to, bytes);
    }
}

INLINE bool run_packet_lane(const struct gc_peer_job *job, struct collective *self, struct turn turn,
                            struct packet_tile *tile)
{
    const uint32_t start = turn.lane * job->piece, bytes = (uint32_t)clip(start, job->piece, job->call.block);

    if (!exchange_headers(job, self, turn, is_worker() && !gather_packets(job, self, turn, bytes, tile)))
        return false;
    if (is_worker() && receives(job) && reduces(job))
        reduce_tile(job, tile, kernel_address(job->call.recv + start, bytes), bytes);
    else if (is_worker() && receives(job))
        copy_tile(job, tile, job->call.recv + start, bytes);
    return true;
}

INLINE void run_packets(const struct gc_peer_job *job, struct collective *self, struct packet_tile *tile)
{
    struct turn turn = first_turn();
    enum next_turn next = begin_collective(job, self) ? GO_ON : LEAVE;

    while (next == GO_ON)
        next = end_turn(lanes_of(job), run_packet_lane(job, self, turn, tile), &turn, self->seen);
    if (next == ALL_DONE)
        end_collective(job, self);
}

#endif
