/*
 * Collectives among ranks that share a GPU. Each rank's device memory holds a control block, a one-shot area, scratch,
 * and a chunk for its messages to each other rank. Every rank maps them all. Each rank also has a flag in pinned host
 * memory, and each pair a mailbox there. There are three protocols.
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
 * One-shot. Under MPS the ranks' kernels run at once, so a small call takes one kernel in each rank. Each thread block
 * serves a channel: it copies its slice there, stores the channel's next epoch (release), waits for that epoch from
 * every rank (acquire), compares signatures, and combines. Epochs use the two halves of a channel in turn, and a rank
 * that has stored epoch e + 1 has finished reading e.
 *
 * P2p. A batch of sends and receives involves only the ranks at their ends. In each round a rank waits until its
 * outgoing mailboxes are DONE, writes a chunk for each peer and sets them READY. It then waits for the chunks that it
 * expects, compares their tags as it copies them out, and sets their mailboxes DONE.
 *
 * No protocol takes a sequence number from the host, so a graph can replay all three. Ranks that disagree touch no
 * peer's data: the kernel sets `aborted` in every flag, which ends all waits for good, and the host finds it there.
 */
#ifndef GC_IPC_H
#define GC_IPC_H

#include <pthread.h>

#include "collectives/backends/engine.h"
#include "collectives/reduce/gpu/launch.h"
#include "runtime/memory/shm_segment.h"

enum {
    GC_IPC_ONE_SHOT_AREA = 64 << 10,                              /* where it starts */
    GC_IPC_ONE_SHOT_BYTES = 2 << 20,                              /* in each of its halves */
    GC_IPC_MAILBOXES = GC_IPC_RANKS * sizeof(struct gc_ipc_flag), /* where they start among the flags */
    GC_IPC_SCRATCH = GC_IPC_ONE_SHOT_AREA + 2 * GC_IPC_ONE_SHOT_BYTES,
};

struct gc_ipc {
    struct gc_engine engine;
    struct gc_team team;
    struct gc_kernels *kernels;
    gc_CUdeviceptr control_blocks[GC_IPC_RANKS];
    size_t scratch_bytes;
    size_t chunk_bytes;
    int channels; /* 0 if one-shot kernels must not run */

    struct gc_shm_segment segment; /* the flags, and then the mailboxes */
    gc_CUdeviceptr flags;

    struct gc_ipc_buffer_desc desc; /* what the leader's control block holds of this rank */
    bool was_captured;              /* so a graph may change that at any time */
    int *comm_ranks;                /* each rank's number in the communicator */

    pthread_t halt_thread;
    atomic_bool has_halt_thread;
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

/* What either kernel must know of a call, but for its working area. */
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

/* The same answer on every rank. */
bool gc_ipc_fits_one_shot(const struct gc_ipc *self, const struct gc_shape *shape);
gpucoll_status_t gc_ipc_one_shot(const struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape);

gpucoll_status_t gc_ipc_p2p(const struct gc_ipc *self, const struct gc_call *call);

/* The engine's halt(). Closing must join the thread that it may start. */
void gc_ipc_halt(struct gc_engine *engine);

#endif
