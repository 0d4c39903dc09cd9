/* What the host and the GPU kernels agree on. Each kernel takes one struct, and is right at any launch shape. */
#ifndef GC_KERNELS_H
#define GC_KERNELS_H

#include <stdint.h>

#include "collectives/flow.h"
#include "collectives/types.h"

enum {
    GC_KERNEL_THREADS = 512,   /* in a block */
    GC_KERNEL_TILE = 16 << 10, /* bytes that a block takes at a time */
    GC_LEAD_BLOCKS = 3,        /* on each multiprocessor */
    GC_IPC_RANKS = 64,         /* that share a GPU, at most */
    GC_IPC_LANES = 64,         /* blocks in a spinning kernel, at most */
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
    uint64_t to, from;
    uint32_t bytes, box;
};

/* Copy each item. If there are `boxes`, each item is a letter, which must be the one that its box expects. */
struct gc_list_job {
    uint64_t boxes;
    int32_t count, box_count;
    struct gc_list_item items[GC_LIST_ITEMS];
};

/* to[i] = from[i] / divisor, in each row. The types are the same, or one is the other's 32-bit form. */
struct gc_convert_job {
    struct gc_rows_job rows; /* whose bytes are those that are read */
    int32_t to_type, from_type;
    int32_t divisor;
};

/* The low word of a rank's flag. The high word becomes 1 after a fault, which ends every wait on the flag. */
enum { GC_IPC_READY = 1, GC_IPC_DONE = 2 };

/* In pinned host memory that the ranks of a GPU share: one for each of them. */
struct gc_ipc_flag {
    uint32_t state, aborted;
    uint64_t signature; /* this rank's call, written only when the calls differ */
    uint64_t unused[6];
};

/* In the same memory: one for each sender and receiver. Its first two words are a flag too. */
struct gc_ipc_box {
    uint32_t state, aborted;
    uint64_t sent, expected;  /* the tag of the letter, as each end knows it */
    uint64_t refused, wanted; /* the same, kept if they differed */
};

/* Where the leader finds a rank's buffers, in the leader's addresses. 0 means that they pass through scratch. */
struct gc_ipc_offer {
    uint64_t send, recv, signature;
};

/* One block's share of a rank's spinning area. The two halves serve calls in turn. */
struct gc_ipc_lane {
    uint64_t posts[2]; /* a call's signature, above the low two bits of its epoch */
    uint32_t epoch;
    uint32_t unused[27];
};

/* The start of each rank's device memory. */
struct gc_ipc_board {
    struct gc_ipc_lane lanes[GC_IPC_LANES];
    struct gc_ipc_offer offers[GC_IPC_RANKS]; /* used on the leader alone */
    uint64_t boards[GC_IPC_RANKS];            /* every rank's board, in this rank's addresses */
    uint32_t taken[GC_IPC_RANKS];             /* tiles of each block of the result that the running kernel has begun */
    uint32_t finished;                        /* blocks of the running kernel that have done their work */
    uint32_t broken;                          /* the calls differed, so no offer can be trusted again */
};

/* What both kinds of ipc kernel are told. */
struct gc_ipc_call {
    uint64_t board, flags;
    uint64_t send, recv;
    uint64_t signature;
    uint64_t block; /* bytes in one rank's block */
    uint64_t area;  /* where the kernel's working area starts, from each board */
    struct gc_flow flow;
    int32_t ranks, op; /* the kernels for rarer types find the type above the low 8 bits */
};

/*
 * The leader's work on one piece of a call: `bytes` from `offset` in each block, which lie `pitch` apart in scratch.
 * With no board it works alone, on `ranks` rows that lie `pitch` apart from `send`.
 */
struct gc_lead_job {
    struct gc_ipc_call call;
    uint64_t offset, bytes, pitch;
    int32_t last;
};

/* One rank's work on a whole call, in `lanes` lanes of `slice` bytes from each block. */
struct gc_spin_job {
    struct gc_ipc_call call;
    uint64_t slice;
    uint64_t half; /* bytes in half a lane */
    int32_t rank, lanes;
};

/* X(name, parameter). Those of the type "bytes" move data and combine nothing. */
/* clang-format off */
#define GC_TYPED_KERNELS(X, name) X(gc_lead_##name, gc_lead_job) X(gc_spin_##name, gc_spin_job)
#define GC_KERNELS(X) \
    X(gc_copy_rows, gc_rows_job) X(gc_convert_elements, gc_convert_job) X(gc_copy_list, gc_list_job) \
    GC_TYPED_KERNELS(X, bytes) GC_TYPED_KERNELS(X, rare) \
    GC_TYPED_KERNELS(X, int8) GC_TYPED_KERNELS(X, uint8) GC_TYPED_KERNELS(X, int16) GC_TYPED_KERNELS(X, uint16) \
    GC_TYPED_KERNELS(X, int32) GC_TYPED_KERNELS(X, uint32) GC_TYPED_KERNELS(X, int64) GC_TYPED_KERNELS(X, uint64) \
    GC_TYPED_KERNELS(X, float16) GC_TYPED_KERNELS(X, bfloat16) GC_TYPED_KERNELS(X, float32) \
    GC_TYPED_KERNELS(X, float64)
/* clang-format on */

#endif
