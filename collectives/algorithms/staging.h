/*
 * Staging runs a device call on a host engine, through a ring of pinned slots, in stream order.
 *
 * The caller puts all the GPU's work in the stream. For each step: copy the input to a slot, write READY to the slot's
 * flag, wait for DONE, and copy the result back. A worker, which makes no CUDA call, waits for READY (acquire), runs
 * the host call in place in the slot, and writes DONE (release). A slot is reused only after its copy back, which the
 * stream orders. Every value is constant and the stream itself tells the worker what the call is, so a graph can
 * replay all of it. After a fault the worker sets `aborted`, which ends every wait on that flag.
 *
 * A wait in the stream could hold up a sibling, whose call it needs. So a rank that has one does the worker's half of a
 * plain call itself, and enqueues each wait only once that is over.
 *
 * staging_collective.c divides a collective into steps, and staging_p2p.c a batch of sends and receives. Messages that
 * cannot keep to the order of steps go in one: staging_whole.c.
 */
#ifndef GC_ALGORITHMS_STAGING_H
#define GC_ALGORITHMS_STAGING_H

#include "collectives/backends/engine.h"
#include "runtime/base/worker.h"
#include "runtime/cuda/memops.h"
#include "runtime/memory/buffer_index.h"

enum {
    GC_STAGING_SLOTS = 4,
    GC_STAGING_SLOT_BYTES = 2 << 20,
    GC_STAGING_PIECE_BYTES = GC_STAGING_SLOT_BYTES / 2, /* of a message, as the host engine gets it at either end */
    GC_STAGING_CONTROL_BYTES = 64 << 10,                /* whole pages on any machine */
    GC_STAGING_READY = 1,
    GC_STAGING_DONE = 2,
};

/* The start of the pinned memory. Each union is one word, so that the stream can write it in one operation. */
struct gc_staging_control {
    struct gc_staging_flag {
        _Alignas(64) _Atomic uint32_t state;
        _Atomic uint32_t aborted;
    } flags[GC_STAGING_SLOTS];
    uint64_t count, signature; /* of the present call */
    char *area;                /* where a batch lies that is staged whole */
    union gc_staging_header {
        struct {
            uint8_t kind, type, op, is_whole;
            int32_t root;
        };
        uint64_t bits;
    } header;
    struct gc_staging_p2p_step {
        union gc_staging_half {
            struct {
                int32_t peer; /* -1 if this half is not used */
                uint32_t bytes : 31, last : 1;
            };
            uint64_t bits;
        } halves[2]; /* the send, then the receive */
        uint64_t tags[2];
    } p2p_steps[GC_STAGING_SLOTS];
};

/* Pinned memory for batches that are staged whole. A graph may use one at any time, so none is freed before the end. */
struct gc_staging_area {
    char *base;
    gc_CUdeviceptr on_device;
    size_t bytes;
    struct gc_staging_area *smaller;
};

struct gc_staging {
    struct gc_engine engine;
    struct gc_engine *host;
    struct gc_fault *fault;
    int rank, ranks;
    struct gc_registered_buffer region; /* shared, so that the host engine can work on the slots where they lie */
    struct gc_staging_control *control;
    gc_CUdeviceptr control_on_device;
    struct gc_worker worker; /* not started if the caller's thread does its work */
    bool has_sibling, was_captured;
    struct gc_staging_area *area; /* the largest; NULL while the slots have been enough */
    struct gc_transfers pieces;   /* the worker's list of a whole batch */
};

static inline bool gc_staging_caller_serves(const struct gc_staging *self, const struct gc_call *call)
{
    return !self->worker.served || (self->has_sibling && !call->captured);
}

static inline char *gc_staging_slot(const struct gc_staging *self, size_t step)
{
    return self->region.base + GC_STAGING_CONTROL_BYTES + step % GC_STAGING_SLOTS * GC_STAGING_SLOT_BYTES;
}

static inline struct gc_staging_flag *gc_staging_flag(const struct gc_staging *self, size_t step)
{
    return &self->control->flags[step % GC_STAGING_SLOTS];
}

/* The GPU's address of a field of self->control. */
static inline gc_CUdeviceptr gc_staging_address(const struct gc_staging *self, const void *field)
{
    return self->control_on_device + ((uintptr_t)field - (uintptr_t)self->control);
}

static inline gpucoll_status_t gc_staging_copy(void *to, const void *from, size_t bytes, gpucoll_stream_t stream)
{
    return bytes ? GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes, stream) : GPUCOLL_OK;
}

/* The worker's side of a step: wait until its input is in the slot. */
static inline gpucoll_status_t gc_staging_await(const struct gc_staging *self, size_t step)
{
    struct gc_wait wait = {.fault = self->fault};
    gpucoll_status_t status = gc_fault_check(self->fault);

    while (!status &&
           atomic_load_explicit(&gc_staging_flag(self, step)->state, memory_order_acquire) != GC_STAGING_READY)
        status = gc_backoff(&wait, 0);
    return status;
}

/* Then run `call` on the host, and let the stream go on. */
static inline gpucoll_status_t gc_staging_run_step(const struct gc_staging *self, size_t step,
                                                   const struct gc_call *call)
{
    const gpucoll_status_t status = self->host->run(self->host, call);

    if (!status)
        atomic_store_explicit(&gc_staging_flag(self, step)->state, GC_STAGING_DONE, memory_order_release);
    return status;
}

/* The caller's side of a whole call. `batch` starts empty. */
gpucoll_status_t gc_staging_enqueue_collective(struct gc_staging *self, const struct gc_call *call,
                                               struct gc_memops *batch);
gpucoll_status_t gc_staging_enqueue_p2p(struct gc_staging *self, const struct gc_call *call, struct gc_memops *batch);
gpucoll_status_t gc_staging_enqueue_whole(struct gc_staging *self, const struct gc_call *call, struct gc_memops *batch);

/* The worker's side, once the first step is ready and self->control describes the call. */
gpucoll_status_t gc_staging_serve_collective(struct gc_staging *self);
gpucoll_status_t gc_staging_serve_p2p(struct gc_staging *self);
gpucoll_status_t gc_staging_serve_whole(struct gc_staging *self);

bool gc_staging_goes_whole(const struct gc_call *call);
void gc_staging_free_areas(struct gc_staging *self);

#endif
