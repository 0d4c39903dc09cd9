/*
 * Collectives among ranks that share a GPU. Each rank has a board in device memory, followed by a spinning area and
 * scratch, and every rank maps them all. Each also has a flag in pinned host memory. There are three protocols.
 *
 * Lead. Kernels of different processes take turns on a GPU, so one that waits for another wastes a time slice. Streams
 * wait with memory operations instead, and rank 0, the leader, does all the combining. For each piece of a call:
 *   1. A peer copies its input to its scratch, writes its offer on the leader's board, and sets its flag to READY.
 *   2. The leader's stream waits until all are READY. Its kernel compares the signatures in the offers, writes the
 *      result to its own buffer and its scratch, and sets each flag to DONE.
 *   3. The peer's stream waits for DONE, and copies the result out. Its next READY says that the scratch is free.
 * A buffer from gpucoll_alloc() is offered as it is, and a peer with nothing to copy stays READY for the whole call.
 *
 * Spin. Under MPS the ranks' kernels run at once, so a small call takes one kernel in each rank. Each block serves a
 * lane: it copies its slice to the lane, stores the lane's next epoch (release), waits for that epoch from every rank
 * (acquire), compares signatures, and combines. Epochs use the two halves of a lane in turn, and a rank that has
 * stored epoch e + 1 has finished reading e.
 *
 * Mail. An exchange involves only the ranks at its ends. Each sender has room after its scratch for a letter to every
 * other rank, with a box for it among the flags. In each round a rank waits until its boxes are DONE, writes a letter
 * on every channel and sets them READY; then it waits for those that it expects, compares their tags as it copies them
 * out, and sets them DONE.
 *
 * The host passes no sequence number in any, so a graph can replay all. Ranks that disagree touch no peer's data:
 * the kernel sets `aborted` in every flag, which ends all waits for good, and the host finds it there.
 */
#ifndef GC_IPC_H
#define GC_IPC_H

#include <pthread.h>

#include "collectives/engine.h"
#include "collectives/kernels/launch.h"
#include "runtime/segment.h"

enum {
    GC_IPC_SPIN_AREA = 64 << 10,                              /* where it starts */
    GC_IPC_SPIN_BYTES = 2 << 20,                              /* in each of its halves */
    GC_IPC_BOXES = GC_IPC_RANKS * sizeof(struct gc_ipc_flag), /* where they start among the flags */
    GC_IPC_SCRATCH = GC_IPC_SPIN_AREA + 2 * GC_IPC_SPIN_BYTES,
};

struct gc_ipc {
    struct gc_engine engine;
    struct gc_team team;
    struct gc_kernels *kernels;
    gc_CUdeviceptr boards[GC_IPC_RANKS];
    size_t scratch_bytes;
    size_t letter_bytes;
    int lanes; /* 0 if kernels must not spin */

    struct gc_segment segment; /* the flags, and then the boxes */
    gc_CUdeviceptr flags;

    struct gc_ipc_offer offer; /* what the leader's board holds of this rank */
    bool was_captured;         /* so a graph may change that at any time */
    int *names;                /* each rank's number in the communicator */

    pthread_t breaker;
    bool is_breaking;
    atomic_bool has_broken;
};

/* What either kernel must know of a call, but for its working area. */
static inline struct gc_ipc_call gc_ipc_describe(const struct gc_ipc *self, const struct gc_call *call,
                                                 const struct gc_shape *shape)
{
    return (struct gc_ipc_call){
        .board = self->boards[self->team.rank],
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

gpucoll_status_t gc_ipc_lead(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape);

/* Before waits are ended early: stop the leader's kernels, which would follow offers that are left from past calls. */
void gc_ipc_disarm(struct gc_ipc *self);

/* The same answer on every rank. */
bool gc_ipc_may_spin(const struct gc_ipc *self, const struct gc_shape *shape);
gpucoll_status_t gc_ipc_spin(const struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape);

gpucoll_status_t gc_ipc_exchange(const struct gc_ipc *self, const struct gc_call *call);

#endif
