/* What runs calls: a back end that has been set up on a team, or a combinator over other engines. */
#ifndef GC_BACKENDS_ENGINE_H
#define GC_BACKENDS_ENGINE_H

#include "collectives/call/call.h"
#include "runtime/bootstrap/team.h"
#include "runtime/cuda/gpu.h"
#include "runtime/memory/buffer_index.h"

/*
 * The first member of each engine's private state. A device engine is entered with its context current, puts the call
 * in call->stream, and can count on the stream to start a call only after the one before it has ended.
 */
struct gc_engine {
    gpucoll_status_t (*run)(struct gc_engine *engine, const struct gc_call *call);
    /* Report a fault that came after run() returned. From any thread, with no context. May be NULL. */
    gpucoll_status_t (*check)(struct gc_engine *engine);
    /* Once, after a fault, from any thread: let every stream that waits for a peer run on. It does not block, unless
     * the fault is about to end the process. May be NULL. */
    void (*halt)(struct gc_engine *engine);
    /* Collective, once every call has ended. */
    void (*close)(struct gc_engine *engine);
    uint32_t kinds; /* a bit for each that it runs. A p2p batch that it is given has no transfer to the rank itself. */
    uint32_t blocking;           /* the kinds of device call for which it holds the caller until they have ended */
    struct gc_nccl_comm *native; /* NCCL's communicator, if that serves all the ranks */
    bool passes_any_message;     /* its p2p batches do not compare their tags */
    /* Launch together the deferrable calls that run() has held back. NULL if it must not be given any. */
    gpucoll_status_t (*flush)(struct gc_engine *engine);
    /* Whether emulation must build this call all the same, though its kind is among `kinds`. NULL if never. */
    bool (*declines)(const struct gc_engine *engine, const struct gc_call *call);
    /* If `call`, which it is to run next, is one kernel, have that fill the gc_kernel_times at `times`. May be NULL. */
    bool (*time_next)(struct gc_engine *engine, const struct gc_call *call, uint64_t times);
};

static inline bool gc_engine_runs(const struct gc_engine *engine, enum gc_kind kind)
{
    return engine->kinds >> kind & 1;
}

static inline bool gc_engine_takes(const struct gc_engine *engine, const struct gc_call *call)
{
    return gc_engine_runs(engine, call->kind) && !(engine->declines && engine->declines(engine, call));
}

static inline bool gc_engine_blocks(const struct gc_engine *engine, enum gc_kind kind)
{
    return engine->blocking >> kind & 1;
}

static inline gpucoll_status_t gc_engine_check(struct gc_engine *engine)
{
    return engine && engine->check ? engine->check(engine) : GPUCOLL_OK;
}

/* Flush after deferrable calls that gave `status`, even if that is a failure, and return the first failure. */
static inline gpucoll_status_t gc_engine_flush(struct gc_engine *engine, gpucoll_status_t status)
{
    const gpucoll_status_t flushed = engine->flush ? engine->flush(engine) : GPUCOLL_OK;

    return status ? status : flushed;
}

static inline void gc_engine_halt(struct gc_engine *engine)
{
    if (engine && engine->halt)
        engine->halt(engine);
}

static inline void gc_engine_close(struct gc_engine *engine)
{
    if (engine)
        engine->close(engine);
}

/* What an engine that is built on another library needs before it can take a call. The type adapter sees to it. */
struct gc_requirements {
    gpucoll_type_t type; /* to work in: the call's, or its 32-bit form */
    bool packed;         /* it needs small, separate buffers */
    bool sums_only;      /* it cannot average */
    bool moves_only;     /* it cannot combine these elements at all */
};

typedef struct gc_requirements gc_requirements_fn(const struct gc_call *call, int ranks);

/* The type in which partial results must travel, so that the whole is rounded once. */
static inline gpucoll_type_t gc_partial_type(const struct gc_call *call)
{
    const bool rounds = gc_call_reduces(call) && call->op != GPUCOLL_MIN && call->op != GPUCOLL_MAX;

    return rounds && gc_types[call->type].family == GC_FLOAT && gc_types[call->type].size < 4 ? GPUCOLL_FLOAT32
                                                                                              : call->type;
}

/* `call` as it combines partial results: in their type, and not yet divided. */
static inline struct gc_call gc_call_on_partials(const struct gc_call *call)
{
    struct gc_call partial = *call;

    partial.type = gc_partial_type(call);
    partial.op = call->op == GPUCOLL_AVG ? GPUCOLL_SUM : call->op;
    return partial;
}

/* An all-reduce of at most this many bytes travels with its signature, where ranks compare that in a step of its own.
 */
enum { GC_CARRIED_BYTES = 2048 };

struct gc_backend {
    const char *name;
    enum gc_space space;
    enum gc_scope scope; /* what its ranks must have in common */
    bool needs_own_gpus; /* no two of its ranks may share one */
    bool stands_alone;   /* it is never a stage of a hierarchy */
    bool calls_mpi;      /* in run() */
    bool compares_aside; /* it runs calls whether or not they agree, so a wait for them must find that out */

    /* Whether this process can use it, on `gpu` if that is not NULL. NULL if always. */
    gpucoll_status_t (*probe)(const struct gc_gpu *gpu);
    /* Collective, once all have probed: whether they can work together. NULL if always. */
    gpucoll_status_t (*match)(const struct gc_team *team);
    /* Collective, with the same result on every rank. The engine outlives `team`. */
    gpucoll_status_t (*open)(const struct gc_team *team, struct gc_engine **engine);
    /* The same for an engine that runs only p2p batches, among ranks that it cannot serve alone. It gives
     * GPUCOLL_ERR_UNAVAILABLE if it cannot carry those either. NULL if it never can. */
    gpucoll_status_t (*open_p2p)(const struct gc_team *team, struct gc_engine **engine);
    /* Free the device memory of closed engines that no other rank has mapped any more. NULL if it shares none. */
    void (*reclaim)(const struct gc_gpu *gpu);
    /* NULL if it takes every call as it is, and reduces in rank order. */
    gc_requirements_fn *requirements;
};

/* In the order of the default list, which leaves out the last. */
#define GC_BACKENDS(X) X(ipc) X(nccl) X(shm) X(mpi) X(peer)

#define X(name) extern const struct gc_backend gc_##name##_backend;
GC_BACKENDS(X)
#undef X

/* Collective. The peer kernels among ranks of one host that have a GPU each, and can map each other's memory. */
gpucoll_status_t gc_peer_open(const struct gc_team *team, struct gc_engine **engine);

/* For registered buffers on a GPU that several ranks share, and on GPUs between which the peer kernels run. */
extern const struct gc_buffer_sharing gc_same_gpu_sharing, gc_same_host_sharing;

/* The engine of a team of one. */
struct gc_engine *gc_self_engine(enum gc_space space);

/*
 * The combinators. Each is collective, with the same result on every rank, and takes over the engines that it is
 * given, even when it fails.
 */

/* Meet the `requirements` of *engine, and put reductions in rank order if the settings ask for that. */
gpucoll_status_t gc_type_adapter_open(const struct gc_team *team, enum gc_space space, gc_requirements_fn *requirements,
                                      struct gc_engine **engine);

/* Whether the type adapter must do more for `call` than pass it on. */
bool gc_type_adapter_intervenes(const struct gc_call *call, struct gc_requirements requirements, bool reproducible);

/*
 * Run every kind of call, building those that *engine lacks from those that it has. P2p batches go to `p2p_engine`, or
 * to *engine if that is NULL. The kinds in `guarded` begin with a barrier, since *engine compares no other call.
 */
gpucoll_status_t gc_emulation_open(const struct gc_team *team, enum gc_space space, struct gc_engine *p2p_engine,
                                   uint32_t guarded, struct gc_engine **engine);

/* Run device calls on the host engine *engine: on a thread if `threaded`, else on the caller's. */
gpucoll_status_t gc_staging_open(const struct gc_team *team, bool threaded, struct gc_engine **engine);

/*
 * Run *engine inside each `subteam`, and `outer`, which only their first ranks have, between the subteams. With a
 * `carrier` of deferrable messages on the host, large calls go by those instead, from all ranks.
 */
gpucoll_status_t gc_hierarchy_open(const struct gc_team *team, const struct gc_team *subteam, enum gc_space space,
                                   struct gc_engine *outer, const struct gc_backend *carrier,
                                   struct gc_engine **engine);

#endif
