/* What all the peer kernels share: packets, and who serves which lane. backends/peer/peer.h says why. */
#ifndef GC_GPU_PEER_LANES_H
#define GC_GPU_PEER_LANES_H

#include "collectives/reduce/gpu/reduce_copy.h"

/* The last warp of a block is its signaller, so that fences and waits overlap the copies of the workers. */
INLINE struct thread_range workers(void)
{
    const struct thread_range threads = {thread_index(), worker_count()};
    return threads;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_WORKER(i, count) for (int32_t i = (int32_t)thread_index(); i < (count); i += worker_count())
#define EACH_SIGNALLER(i, count) for (int32_t i = (int32_t)signaller_index(); i < (count); i += signaller_count())
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* How many of the `most` bytes from `offset` lie within `bytes`. */
INLINE uint64_t clip(uint64_t offset, uint64_t most, uint64_t bytes)
{
    return offset < bytes ? least(most, bytes - offset) : 0;
}

INLINE struct gc_peer_state *state_at(uint64_t control_block)
{
    return &OBJECT(struct gc_ipc_control_block, control_block)->peer;
}

INLINE uint32_t flag_for(uint64_t count)
{
    return (uint32_t)count + (uint32_t)GC_PEER_FIRST_FLAG;
}

INLINE void send_packets(struct gc_packets *place, uint64_t data, uint32_t flag)
{
    store_pair(place, (uint64_t)flag << 32 | (uint32_t)data, (uint64_t)flag << 32 | data >> 32);
}

/* With `acquires`, what the sender wrote before its fence can be read afterwards. */
INLINE bool receive_packets(const struct gc_packets *place, uint32_t flag, bool acquires, uint64_t *data)
{
    uint64_t low, high;

    load_pair(place, acquires, &low, &high);
    *data = high << 32 | (uint32_t)low;
    return low >> 32 == flag && high >> 32 == flag;
}

INLINE bool await_packets(const struct gc_packets *place, uint32_t flag, bool acquires, uint32_t patience,
                          uint64_t *data)
{
    while (!receive_packets(place, flag, acquires, data)) {
        if (patience-- == 0)
            return false;
        relax();
    }
    return true;
}

/* A block's go at one lane. */
struct turn {
    int32_t lane;
    bool resumes;      /* the lane has been parked */
    uint32_t patience; /* polls before it is parked */
};

/* Where a launch keeps its lanes, and learns of a fault. */
struct lanes {
    struct gc_peer_state *state;
    volatile struct gc_ipc_flag *flag;
    int32_t count;
};

INLINE struct turn first_turn(void)
{
    const struct turn turn = {(int32_t)block_x(), false, LONG_PATIENCE};
    return turn;
}

/* Read every lane's progress into `seen`, until all are done or one needs a block. Returns whether one does. */
INLINE bool await_lanes(struct lanes lanes, uint8_t *seen)
{
    for (;;) {
        bool runs = false, waits = false;

        EACH_THREAD (lane, lanes.count) {
            const uint64_t progress = load_relaxed(&lanes.state->lanes[lane].progress);

            seen[lane] = progress == LANE_RUNNING && (uint32_t)lane >= grid_x() ? LANE_UNSERVED : (uint8_t)progress;
            runs |= seen[lane] == LANE_RUNNING;
            waits |= seen[lane] >= LANE_PARKED;
            if (progress == LANE_PARKED)
                fence_system();
        }
        if (sync_block_or(waits))
            return true;
        if (!sync_block_or(runs))
            return false;
    }
}

enum next_turn { GO_ON, LEAVE, ALL_DONE };

/* After a turn. A block that is not the first leaves, and the first takes up the lanes that have been parked. */
INLINE enum next_turn end_turn(struct lanes lanes, bool is_done, struct turn *turn, uint8_t *seen)
{
    if (is_done && lanes.count == 1)
        return ALL_DONE;
    if (!is_done)
        sync_block();
    if (thread_index() == 0) {
        if (!is_done)
            fence_system();
        store_relaxed(&lanes.state->lanes[turn->lane].progress, is_done ? LANE_DONE : LANE_PARKED);
    }
    if (block_x() > 0)
        return LEAVE;
    sync_block();
    if (!await_lanes(lanes, seen)) {
        EACH_THREAD (lane, lanes.count)
            lanes.state->lanes[lane].progress = LANE_RUNNING;
        return ALL_DONE;
    }
    do
        turn->lane = (turn->lane + 1) % lanes.count;
    while (seen[turn->lane] < LANE_PARKED);
    turn->resumes = seen[turn->lane] == LANE_PARKED;
    turn->patience = SHORT_PATIENCE;
    if (!sync_block_or(thread_index() == 0 && lanes.flag->aborted))
        return GO_ON;
    if (thread_index() == 0)
        lanes.state->poisoned = 1;
    return LEAVE;
}

/* The first block stays for as long as any lane waits. */
INLINE void write_time(uint64_t times, bool is_end)
{
    if (times && thread_index() + block_x() == 0) {
        volatile struct gc_kernel_times *written = OBJECT(struct gc_kernel_times, times);

        *(is_end ? &written->end : &written->start) = clock_ns();
    }
}

#endif
