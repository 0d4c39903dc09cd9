/* The peer kernels' part of a control block, and their limits. collectives/backends/peer/peer.h says how it is used. */
#ifndef GC_GPU_PEER_STATE_H
#define GC_GPU_PEER_STATE_H

#include <stdint.h>

enum {
    GC_IPC_RANKS = 64,     /* that map each other's memory, at most */
    GC_PEER_THREADS = 544, /* in a block, which has a multiprocessor to itself: 16 warps of workers, and a signaller */
    GC_PEER_LANES = 64,    /* at most */
    GC_PEER_LINKS = 512,   /* lanes times ranks, at most */
    GC_PEER_STAGES = 4,    /* pieces of a collective that a lane has in scratch */
    GC_PEER_SLOTS = 4,     /* pieces of messages that a lane has on their way to one rank */
    GC_PEER_MESSAGES = 2 * (GC_IPC_RANKS - 1), /* in a launch: one to and from every other rank must fit */
    GC_PEER_FEW_MESSAGES = 14,

    GC_PACKET_TILE = 16 << 10,  /* bytes that a lane gathers from all ranks together */
    GC_PACKET_AREA = 128 << 10, /* where it starts, from the control block */
    GC_PACKET_HALF = 512 << 10,
    GC_PEER_FIRST_FLAG = -64, /* so that every job crosses the wrap, and none relies on it being far away */
    GC_PEER_CLEAN_EVERY = 1 << 30,
};

/* Eight bytes of data. Each word has four of them below a flag, and is stored at once. */
struct gc_packets {
    uint64_t words[2];
} __attribute__((aligned(16)));

struct gc_peer_header {
    struct gc_packets signature, send, recv, unused;
};

/* One lane between this rank and another. */
struct gc_peer_link {
    /* The other rank writes these. */
    struct gc_packets posts[GC_PEER_SLOTS]; /* the tag of the piece in each slot */
    uint64_t taken;                         /* pieces of this rank's messages that it has received */
    uint64_t steps;                         /* that it has taken in the running collective */

    /* Pieces that this rank has received and sent: in all, and before its latest launch. */
    uint64_t moved[2], begun[2];
    uint64_t unused[2];
};

enum { LANE_RUNNING, LANE_DONE, LANE_PARKED, LANE_UNSERVED };

struct gc_peer_lane {
    uint64_t progress; /* in the running kernel */
    uint64_t step;     /* at which a collective was parked */
};

struct gc_peer_state {
    struct gc_peer_header headers[2][GC_IPC_RANKS]; /* by half, and then by sender */
    struct gc_peer_link links[GC_PEER_LINKS];       /* by lane, and then by rank */
    struct gc_peer_lane lanes[GC_PEER_LANES];
    uint64_t calls;    /* collectives that have ended */
    uint64_t poisoned; /* a kernel has given up, so this rank is out of step */
};

#endif
