/*
 * Collectives among ranks that map each other's device memory. Each rank's holds a control block, a packet area,
 * scratch, and a chunk for the messages from each other rank. Each rank also has a flag in pinned host memory, and each
 * pair a mailbox there. Ranks whose kernels run at the same time use the peer kernels, of peer/peer.h. Those that take
 * turns on one GPU have two protocols.
 *
 * Leader. Kernels of different processes take turns on a GPU, so one that waits for another wastes a time slice.
 * Streams wait with memory operations instead, and rank 0, the leader, does all the combining. For each piece of a
 * call:
 *   1. A peer copies its input to its scratch, writes a buffer descriptor to the leader's control block, and sets its
 *      flag to READY.
 *   2. The leader's stream waits until all are READY. Its kernel compares the descriptors' signatures, writes the
 *      result to its own buffer and its scratch, and sets each flag to DONE.
 *   3. The peer's stream waits for DONE, and copies the result out. Its next READY says that the scratch is free.
 * The leader uses a registered buffer where it lies, and a peer with nothing to copy stays READY for the whole call.
 *
 * P2p. A batch of sends and receives involves only the ranks at their ends. Once a mailbox is DONE, the sender's kernel
 * writes a chunk and its tag, and sets it READY. The receiver's copies the chunk out, compares the tag, and sets it
 * DONE. Either then rings the other's doorbell. A turn, which is the next message of each channel, goes one of two
 * ways:
 *   - In rounds, of a chunk to each peer and then one from each. The stream waits for those mailboxes.
 *   - As they come, where a peer might finish one message before it begins another. The stream waits for the doorbell
 *     and clears it, and the kernel moves what it can. There is a launch for each chunk, and those left over do
 *     nothing. Messages of other turns ring too, and may use them up, so the last launch spins until it is done.
 *
 * No protocol takes a sequence number from the host, so a graph can replay both. Ranks that disagree touch no
 * peer's data: the kernel sets `aborted` in every flag, which ends all waits for good, and the host finds it there.
 *
 * Under NCCL's rules, scratch and chunks start small (growth.c), and ranks may share a process (siblings.c).
 */
#ifndef GC_IPC_H
#define GC_IPC_H

#include <pthread.h>

#include "collectives/backends/engine.h"
#include "collectives/reduce/gpu/launch.h"
#include "runtime/bootstrap/siblings.h"
#include "runtime/memory/shm_segment.h"

enum {
    GC_IPC_UNUSED = 256, /* stands for a buffer that a call does not use: not 0, and never read */
    /* Each piece of a call costs every rank a turn on the GPU, so this is all that the memory budget leaves. */
    GC_IPC_SCRATCH_BYTES = 88 << 20,
    GC_IPC_SCRATCH_PER_P2P = 4, /* p2p chunks take a quarter as much again */
    /* Flipped in the signature of a call that uses grown memory, so that ranks compare that too. */
    GC_IPC_GROWN = 1 << (GC_SIGN_COUNT - 1),
};

enum gc_ipc_use { GC_IPC_FOR_SCRATCH, GC_IPC_FOR_CHUNKS, GC_IPC_USES };

/* One rank's device memory, as it offers it to the others. */
struct gc_ipc_export {
    gc_CUipcMemHandle handle;
    gc_CUdeviceptr address;
};

/* How the ranks that share some memory agree from which large call on they use its grown form. */
struct gc_ipc_switch {
    _Atomic uint32_t ready; /* ranks that have mapped it */
    _Atomic uint64_t calls; /* how many any rank has begun; above them, the first that uses it, or 0 */
};

/* What the hosts tell each other. It lies after the mailboxes, and no GPU reads it. */
struct gc_ipc_host_state {
    struct gc_ipc_switch scratch;
    _Atomic uint32_t sleepers;
    atomic_int closed; /* ranks that use no other's memory any more */
    struct gc_ipc_host_rank {
        _Atomic uint32_t offered[GC_IPC_USES]; /* 1, with release, once `grown` is written */
        struct gc_ipc_export grown[GC_IPC_USES];
        _Atomic uint32_t steps;
    } ranks[GC_IPC_RANKS];
    struct gc_ipc_host_pair {
        struct gc_ipc_switch chunks;
        _Atomic uint32_t enqueued; /* sends and receives of chunks, which take turns */
    } pairs[];                     /* as the mailboxes */
};

/* This rank's side of a switch. */
struct gc_ipc_growth {
    uint32_t calls;
    bool is_ready, has_grown;
};

struct gc_ipc {
    struct gc_engine engine;
    struct gc_team team;
    struct gc_kernels *kernels;
    gc_CUdeviceptr control_blocks[GC_IPC_RANKS];
    size_t scratch_start, scratch_bytes; /* from each control block; the chunks follow */
    int lanes;                           /* of the peer kernels; 0 if those must not run */
    uint64_t times;                      /* where the next peer kernel is to write them, or 0 */
    bool shares_gpu;
    struct gc_siblings siblings;

    bool grows;
    gc_CUdeviceptr grown[GC_IPC_USES][GC_IPC_RANKS]; /* 0 until it is mapped */
    uint64_t tried[GC_IPC_USES];                     /* a bit for each that is mapped, or cannot be */
    struct gc_ipc_growth scratch_growth, chunk_growth[2][GC_IPC_RANKS]; /* by `sends`, and then by peer */
    bool has_grown_table;                                               /* in this rank's control block */

    struct gc_shm_segment segment; /* the flags, the mailboxes, and the hosts' state */
    gc_CUdeviceptr flags;

    struct gc_ipc_buffer_desc desc; /* what the leader's control block holds of this rank */
    bool was_captured;              /* so a graph may change that at any time */
    int *comm_ranks;                /* each rank's number in the communicator */

    pthread_t halt_thread;
    atomic_bool has_halt_thread;

    /* Once it is closed, and its communicator may be gone. */
    struct gc_gpu closed_on;
    struct gc_ipc *next_closed;
};

static inline volatile struct gc_ipc_flag *gc_ipc_flags(const struct gc_ipc *self)
{
    return (struct gc_ipc_flag *)self->segment.base;
}

/* By sender, and then by receiver. */
static inline volatile struct gc_ipc_mailbox *gc_ipc_mailboxes(const struct gc_ipc *self)
{
    return (struct gc_ipc_mailbox *)(self->segment.base + GC_IPC_MAILBOXES);
}

static inline struct gc_ipc_host_state *gc_ipc_host_state(const struct gc_ipc *self)
{
    return (struct gc_ipc_host_state *)&gc_ipc_mailboxes(self)[(ptrdiff_t)self->team.size * self->team.size];
}

/* The number of the mailbox to or from `peer`. */
static inline uint32_t gc_ipc_pair(const struct gc_ipc *self, int peer, bool sends)
{
    const int rank = self->team.rank, ranks = self->team.size;

    return (uint32_t)(sends ? rank * ranks + peer : peer * ranks + rank);
}

static inline size_t gc_ipc_scratch_bytes(const struct gc_ipc *self, bool grown)
{
    return grown ? GC_IPC_SCRATCH_BYTES : self->scratch_bytes;
}

static inline size_t gc_ipc_chunk_bytes(const struct gc_ipc *self, bool grown)
{
    return gc_ipc_scratch_bytes(self, grown) / GC_IPC_SCRATCH_PER_P2P / (size_t)(self->team.size - 1) / 256 * 256;
}

/* The chunk that `transfer` goes through, in the memory of its receiver. */
static inline gc_CUdeviceptr gc_ipc_chunk(const struct gc_ipc *self, const struct gc_transfer *transfer, bool grown)
{
    const int rank = self->team.rank;
    const int from = transfer->sends ? rank : transfer->peer, to = transfer->sends ? transfer->peer : rank;
    const gc_CUdeviceptr first = grown ? self->grown[GC_IPC_FOR_CHUNKS][to]
                                       : self->control_blocks[to] + self->scratch_start + self->scratch_bytes;

    return first + (size_t)(from - (from > to)) * gc_ipc_chunk_bytes(self, grown);
}

/* What either kernel must know of `transfer`. */
static inline struct gc_peer_message gc_ipc_message(const struct gc_ipc *self, const struct gc_transfer *transfer)
{
    const bool grown = self->grows && transfer->tag & GC_IPC_GROWN;

    return (struct gc_peer_message){
        .buffer = gc_address(transfer->buffer),
        .slots = gc_ipc_chunk(self, transfer, grown),
        .tag = transfer->tag,
        .bytes = transfer->bytes,
        .peer = (uint64_t)transfer->peer,
        .sends = transfer->sends,
        .grown = grown,
    };
}

static inline bool gc_ipc_is_sibling(const struct gc_ipc *self, int rank)
{
    return self->siblings.ranks >> rank & 1;
}

/* What either kernel must know of a call. */
static inline struct gc_ipc_call gc_ipc_describe(const struct gc_ipc *self, const struct gc_call *call,
                                                 const struct gc_shape *shape)
{
    return (struct gc_ipc_call){
        .control_block = self->control_blocks[self->team.rank],
        .flags = self->flags,
        .send = gc_address(call->send),
        .recv = gc_address(call->recv),
        .signature = call->signature,
        .block = shape->block,
        .area = self->scratch_start,
        .flow = shape->flow,
        .ranks = self->team.size,
        .op = call->op,
    };
}

static inline int gc_ipc_kernel_type(const struct gc_call *call)
{
    return gc_call_reduces(call) ? (int)call->type : GC_JUST_BYTES;
}

gpucoll_status_t gc_ipc_through_leader(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape);

gpucoll_status_t gc_ipc_p2p(struct gc_ipc *self, const struct gc_call *call);

/* Find the memory that `rank` offers in this one's addresses. */
gpucoll_status_t gc_ipc_map(const struct gc_ipc *self, int rank, const struct gc_ipc_export *offer,
                            gc_CUdeviceptr *address);

/* Undo that for every rank whose entry in `addresses` is not 0. */
void gc_ipc_unmap(const struct gc_ipc *self, const gc_CUdeviceptr *addresses);

/* Whether a collective of `bytes` goes through the grown scratch. The answer is the same on every rank. */
bool gc_ipc_grow_scratch(struct gc_ipc *self, const struct gc_call *call, size_t bytes);

/* Before a kernel uses the grown scratch: tell this rank's control block where it is. */
gpucoll_status_t gc_ipc_write_grown_table(struct gc_ipc *self, gpucoll_stream_t stream);

/* A table in device memory: where each rank has mapped this rank's part of `region`. 0 unless all have. */
gc_CUdeviceptr gc_ipc_bases_on_peers(const struct gc_registered_buffer *region);

/* Flip GC_IPC_GROWN in the tag of each transfer that goes through grown chunks, as its other end does. */
void gc_ipc_grow_chunks(struct gc_ipc *self, const struct gc_call *call);

/* Wait until every sibling has enqueued as many steps of the leader protocol as this rank, which has just done one. */
gpucoll_status_t gc_ipc_step_with_siblings(const struct gc_ipc *self);

/* GPUCOLL_ERR_UNAVAILABLE: nothing can keep the graphs of siblings in step. */
gpucoll_status_t gc_ipc_refuse_capture(const struct gc_call *call);

/* If siblings exist: wait until the next chunk of some transfer may be enqueued. Then ask of each, and say when it is.
 */
gpucoll_status_t gc_ipc_await_other_end(const struct gc_ipc *self, const struct gc_call *call);
bool gc_ipc_may_enqueue(const struct gc_ipc *self, const struct gc_transfer *transfer);
void gc_ipc_note_enqueued(const struct gc_ipc *self, uint32_t pair);

/* The engine's halt(). Closing must join the thread that it may start. */
void gc_ipc_halt(struct gc_engine *engine);

/* The engine's close(), and the back end's reclaim(). */
void gc_ipc_close(struct gc_engine *engine);
void gc_ipc_reclaim(const struct gc_gpu *gpu);

#endif
