/* Writing a device log, which runtime/trace/device_log.h describes. Every function needs the context to be current. */
#ifndef GC_CORE_CALL_LOG_H
#define GC_CORE_CALL_LOG_H

#include "collectives/call/call.h"
#include "collectives/reduce/gpu/launch.h"
#include "runtime/trace/channels.h"

/* Zeroed to begin with. */
struct gc_call_log {
    struct gc_device_log *entries;
    struct gc_logged_message *messages;
    struct gc_channels *channels; /* which read those */
    const struct gc_gpu *gpu;
    int rank, ranks;
    bool reproducible;
    bool complete; /* it has every call, to compare them. Otherwise it has those of graphs, to see them move. */
    bool has_messages;
    bool on_gpu;                /* kernels write it */
    struct gc_kernels *kernels; /* NULL on every rank or on none; without them, graphs go unlogged */
    struct gc_log_place place;  /* as those see it */
};

gpucoll_status_t gc_call_log_open(struct gc_call_log *log, const struct gc_team *team);

/* Collective, once it is known whether it is `complete` and `has_messages`. */
void gc_call_log_start(struct gc_call_log *log, const struct gc_team *team);

void gc_call_log_close(struct gc_call_log *log);

static inline struct gc_log_position gc_position_load(const struct gc_log_position *position)
{
    return (struct gc_log_position){__atomic_load_n(&position->calls, __ATOMIC_ACQUIRE),
                                    __atomic_load_n(&position->messages, __ATOMIC_ACQUIRE)};
}

/* Whether `call` has transfers whose size only their two ends know. Other collectives are compared whole. */
static inline bool gc_call_has_messages(const struct gc_call *call)
{
    return call->kind >= GC_GATHERV && call->kind <= GC_P2P_BATCH;
}

/*
 * Whether `call` is a collective that NCCL may carry as messages. One of the program's that is sent before it and
 * received after it would change places with a block, so the log has an entry for each of those too.
 */
bool gc_call_log_has_blocks(const struct gc_call_log *log, const struct gc_call *call);

/* Before a plain `call` goes into its stream, as the communicator's submission `number`. */
gpucoll_status_t gc_call_log_add(struct gc_call_log *log, const struct gc_call *call, uint64_t number);

/*
 * A kernel for each call would slow a graph. So one logs a run of calls before the first of them, and its node is
 * changed as the capture goes on. Zero `node` for a new capture.
 */
struct gc_log_run {
    gc_CUgraphNode node;
    struct gc_log_job job;
};

/* Before `call` is captured. */
gpucoll_status_t gc_call_log_capture(struct gc_call_log *log, const struct gc_call *call, struct gc_log_run *run);

/* Add a node to `graph` that notes the end of its calls, if the log needs one. `node` is NULL if not. */
gpucoll_status_t gc_call_log_end_graph(const struct gc_call_log *log, gc_CUgraph graph, gc_CUgraphNode *node);

#endif
