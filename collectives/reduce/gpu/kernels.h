/* What the host and the GPU kernels agree on. Each kernel takes one struct, and is right at any launch shape. */
#ifndef GC_GPU_KERNELS_H
#define GC_GPU_KERNELS_H

#include <stdint.h>

#include "collectives/call/flow.h"
#include "collectives/call/types.h"
#include "collectives/reduce/exact_form.h"
#include "collectives/reduce/gpu/peer_state.h"
#include "gpucoll_handles.h"
#include "runtime/trace/device_log.h"

enum {
    GC_KERNEL_THREADS = 512,   /* in a block */
    GC_KERNEL_TILE = 16 << 10, /* bytes that a block takes at a time */
    GC_LEADER_BLOCKS = 3,      /* on each multiprocessor */
    GC_LIST_ITEMS = 128,       /* that fit among a kernel's parameters */
};

/* Copy `rows` rows of `bytes` each. */
struct gc_rows_job {
    uint64_t to, to_pitch;
    uint64_t from, from_pitch;
    uint64_t bytes;
    int32_t rows;
};

struct gc_list_item {
    uint64_t to, from, bytes;
};

/* Copy each item. */
struct gc_list_job {
    int32_t count;
    struct gc_list_item items[GC_LIST_ITEMS];
};

/* Copy `bytes` between `packed` and a gpucoll_pattern_t's array, from `position` in the array's packed form. */
struct gc_pack_job {
    uint64_t packed, position, bytes;
    uint64_t first_unit, unit_bytes;
    uint64_t segments, segment_count;
    int64_t extent;
    int32_t word; /* a power of two up to 16, which divides every address, length and stride, but maybe not `bytes` */
    int32_t unpacks;
    int32_t dimension_count;
    gpucoll_dimension_t dimensions[GPUCOLL_PATTERN_DIMENSIONS];
};

/* to[i] = from[i] * factor / divisor, in each row. The types are the same, or one is the other's 32-bit form. */
struct gc_convert_job {
    struct gc_rows_job rows; /* whose bytes are those that are read */
    int32_t to_type, from_type;
    int32_t divisor;
    int32_t has_factor;
    uint64_t factor, factor_at; /* the bits of a `from_type`; or their address, unless that is 0 */
};

/* Write the exact sums of `fields` fields of `count` floats each, or round those to `results`. */
struct gc_exact_job {
    uint64_t x, y; /* a sum has `x` for both */
    uint64_t sums, results;
    uint64_t count, fields;
    int32_t form, parts;
    int32_t is_zeroed; /* the sums are, so several blocks may add to each */
};

/* Terms that a block takes at a time: eight loads for each thread. */
#define GC_EXACT_TILE(form) (8U * GC_KERNEL_THREADS / GC_EXACT_FACTORS(form))

/* What the kernels that write a device log keep in device memory, where it is quick to read. It starts zeroed. */
struct gc_log_state {
    struct gc_log_position begun;
    uint64_t hash, activity;
    uint64_t messages_read; /* as they last saw it in the log */
};

struct gc_log_place {
    unsigned long long log, messages, state; /* device addresses */
    struct gc_log_position before;           /* as the host left the log */
    uint64_t hash_before;
};

/* An item with this for its peer is a call, whose signature is the tag. */
enum { GC_LOGGED_CALL = -1 };

struct gc_stamp {
    uint64_t time; /* nanoseconds, by the GPU's clock */
    uint64_t token;
};

/* Add a stamp to a ring, and then count it (release). */
struct gc_stamp_job {
    unsigned long long count, ring; /* device addresses */
    uint64_t capacity, token;
};

/* A peer kernel writes when it began and ended, by the GPU's clock, if it is given the address of one of these. */
struct gc_kernel_times {
    uint64_t start, end;
};

struct gc_log_job {
    struct gc_log_place place;
    uint64_t position; /* where to write how much the log has after these items, or 0 */
    int32_t count;
    struct gc_logged_message items[GC_LOGGED_AT_ONCE];
};

/* The low word of a rank's flag. The high word becomes 1 after a fault, which ends every wait on the flag. */
enum { GC_IPC_READY = 1, GC_IPC_DONE = 2 };

/* In pinned host memory that the ranks of a GPU share: one for each of them. */
struct gc_ipc_flag {
    uint32_t state, aborted;
    uint64_t signature; /* this rank's call, written only when the calls differ */
    uint64_t unused[6];
};

enum { GC_IPC_MAILBOXES = GC_IPC_RANKS * sizeof(struct gc_ipc_flag) }; /* where they start among the flags */

/*
 * In the same memory: one for each sender and receiver. Its first two words are a flag too. The one from a rank to
 * itself is its doorbell.
 */
struct gc_ipc_mailbox {
    uint32_t state, aborted;
    uint64_t sent;                   /* the tag of the message */
    uint64_t bad_sent, bad_expected; /* the same as each end knows it, kept if they differed */
};

/* What the launches that move a turn's messages keep of each. */
struct gc_chunks_state {
    uint32_t moved[GC_PEER_MESSAGES]; /* chunks */
    uint32_t seen[GC_PEER_MESSAGES];  /* how the running launch has found its mailbox */
    uint32_t finished;                /* blocks of that launch that have done their work */
};

/* Where the leader finds a rank's buffers, in the leader's addresses. 0 means that they pass through scratch. */
struct gc_ipc_buffer_desc {
    uint64_t send, recv, signature;
};

/* The start of each rank's device memory. */
struct gc_ipc_control_block {
    struct gc_peer_state peer;
    struct gc_chunks_state chunks;
    struct gc_ipc_buffer_desc descs[GC_IPC_RANKS]; /* used on the leader alone */
    uint64_t control_blocks[GC_IPC_RANKS];         /* every rank's control block, in this rank's addresses */
    uint64_t grown_scratch[GC_IPC_RANKS];          /* the same for the scratch that has grown */
    uint32_t tiles_begun[GC_IPC_RANKS]; /* tiles of each block of the result that the running kernel has begun */
    uint32_t finished;                  /* blocks of the running kernel that have done their work */
    uint32_t poisoned;                  /* the calls differed, so no descriptor can be trusted */
};

/* What the leader and the peer kernel are both told. */
struct gc_ipc_call {
    uint64_t control_block, flags;
    uint64_t send, recv;
    uint64_t signature;
    uint64_t block; /* bytes in one rank's block */
    uint64_t area;  /* where the kernel's working area starts, from each control block */
    struct gc_flow flow;
    int32_t ranks, op; /* the kernels for extended types find the type above the low 8 bits */
};

/*
 * The leader's work on one piece of a call: `bytes` from `offset` in each block, which lie `pitch` apart in scratch.
 * With no control block it is a local reduction, on `ranks` rows that lie `pitch` apart from `send`.
 */
struct gc_leader_job {
    struct gc_ipc_call call;
    uint64_t offset, bytes, pitch;
    int32_t last, grown;
};

enum gc_peer_protocol { GC_PACKETS, GC_ONE_SHOT, GC_TWO_SHOT };

/* A buffer lies `offset` beyond the address that a table of `bases` has for each rank. With no table, that is 0. */
struct gc_peer_buffer {
    uint64_t bases, offset;
};

/* One rank's work on a whole collective. */
struct gc_peer_job {
    struct gc_ipc_call call;
    struct gc_peer_buffer send, recv; /* as the other ranks see them; 0 where they cannot */
    uint64_t times;
    uint64_t direct_piece;   /* a lane's bytes where no copy is needed */
    uint32_t piece;          /* bytes that a lane sends to a rank at a time */
    uint32_t packet_pitch;   /* bytes that the packet area holds of each rank */
    uint32_t pieces, stride; /* that each lane has, and the bytes from one to the next */
    uint32_t stage_bytes;    /* that one piece takes in scratch */
    int32_t rank, lanes, type;
    uint8_t protocol, grown;
    uint8_t has_buffers;  /* the headers carry `send` and `recv` */
    uint8_t shares_slots; /* data for all ranks stays in the sender's scratch */
};

/* One end of a message. */
struct gc_peer_message {
    uint64_t buffer, slots, tag;
    uint64_t bytes : 48, peer : 7, sends : 1, grown : 1;
    uint64_t follows : 7; /* the message before it on its channel, or GC_PEER_MESSAGES */
};

struct gc_batch_job {
    uint64_t control_block, flags, times;
    uint32_t slot_bytes[2]; /* by `grown` */
    int32_t rank, ranks, count;
    int32_t lanes, most_lanes; /* of this launch, and of any */
    uint8_t is_gate, follows_gate;
};

/* A launch takes longer the more parameters it has, so most batches use the first of these. */
struct gc_few_messages_job {
    struct gc_batch_job batch;
    struct gc_peer_message messages[GC_PEER_FEW_MESSAGES];
};

struct gc_messages_job {
    struct gc_batch_job batch;
    struct gc_peer_message messages[GC_PEER_MESSAGES];
};

/* Move a chunk of each message whose mailbox allows it. No two are on one channel, and `slots` is the chunk. */
struct gc_chunks_job {
    uint64_t control_block, flags;
    uint32_t chunk_bytes[2]; /* by `grown` */
    int32_t rank, ranks, count;
    uint8_t is_awaited; /* the stream has waited for every mailbox, and each message is one chunk */
    uint8_t resumes;    /* the launch before had the same messages */
    uint8_t is_last;    /* it is one block, and stays until all have moved */
    struct gc_peer_message messages[GC_PEER_MESSAGES];
};

/* X(name, parameter). Those of the type "bytes" move data and combine nothing. */
/* clang-format off */
#define GC_LEADER_KERNEL(X, name) X(gc_leader_##name, gc_leader_job)
#define GC_KERNELS(X) \
    X(gc_copy_rows, gc_rows_job) X(gc_convert_elements, gc_convert_job) X(gc_copy_list, gc_list_job) \
    X(gc_move_chunks, gc_chunks_job) X(gc_write_log, gc_log_job) X(gc_pack_pattern, gc_pack_job) \
    X(gc_write_stamp, gc_stamp_job) X(gc_round_sums, gc_exact_job) \
    X(gc_exact_sum32, gc_exact_job) X(gc_exact_sum64, gc_exact_job) \
    X(gc_exact_dot32, gc_exact_job) X(gc_exact_dot64, gc_exact_job) \
    X(gc_peer_packets, gc_peer_job) X(gc_peer_steps, gc_peer_job) \
    X(gc_peer_few_messages, gc_few_messages_job) X(gc_peer_messages, gc_messages_job) \
    GC_LEADER_KERNEL(X, bytes) GC_LEADER_KERNEL(X, extended) \
    GC_LEADER_KERNEL(X, int8) GC_LEADER_KERNEL(X, uint8) GC_LEADER_KERNEL(X, int16) GC_LEADER_KERNEL(X, uint16) \
    GC_LEADER_KERNEL(X, int32) GC_LEADER_KERNEL(X, uint32) GC_LEADER_KERNEL(X, int64) GC_LEADER_KERNEL(X, uint64) \
    GC_LEADER_KERNEL(X, float16) GC_LEADER_KERNEL(X, bfloat16) GC_LEADER_KERNEL(X, float32) \
    GC_LEADER_KERNEL(X, float64)
/* clang-format on */

#endif
