/* The communicator, which ties together its team, its two routes, and the two sequences of calls on them. */
#ifndef GC_CORE_COMM_H
#define GC_CORE_COMM_H

#include "collectives/core/group.h"
#include "collectives/core/host_queue.h"
#include "collectives/core/send_copies.h"
#include "collectives/core/stream_order.h"
#include "collectives/routing/route.h"
#include "runtime/cuda/pointer_cache.h"
#include "runtime/debug/site.h"
#include "runtime/memory/buffer_index.h"
#include "runtime/watchdog/thread.h"

/* What ends a communicator that the program has not destroyed, if it comes before the program's exit. */
enum gc_owner {
    GC_OWNED_BY_PROGRAM = 1,
    GC_OWNED_BY_MPI = 2,
    GC_OWNED_BY_INIT = 4,
    GC_ANY_OWNER = 7,
    GC_LEFT_AT_EXIT = 8, /* nothing does, and at the exit it is left as leave.h says */
};

struct gpucoll_comm {
    struct gc_team team;                                  /* its bootstrap is NULL once it has ended */
    struct gc_registered_buffer *regions[GC_SPACE_COUNT]; /* the newest of each index */
    struct gc_gpu gpu;                                    /* this rank's, even if another rank has none */
    uint64_t array_layout;                                /* as a binding has last set it */
    gc_site site;                                         /* of the program's latest call */
    gc_site next_site;                                    /* that a binding has given for its next, or NULL */
    bool is_timed;                                        /* for the profile */
    struct gc_host_queue host;
    struct gc_stream_order device;
    struct gc_host_queue deferred; /* device calls with a request, which a thread must see through */
    struct gc_requests requests;
    struct gc_fault fault;
    struct gc_route routes[GC_SPACE_COUNT];
    struct gc_nccl_comm *nccl_from_split; /* until the device route takes it */
    struct gc_pointer_cache pointers;
    struct gc_locality layout;
    struct gc_settings settings;
    struct gc_journal journal;
    struct gc_timer timers[GC_SEQUENCE_COUNT];
    struct gc_process *processes;     /* of the fault's roster */
    struct gc_team_allreduce meeting; /* which begins a set-up */
    struct gc_group group;
    struct gc_copies copies;
    struct gc_transfers list; /* of the call in hand */
    struct gc_buffer_index buffers[GC_SPACE_COUNT];
    struct gc_buffer_index idle_buffers; /* registered on the host, where that saves no copy */
    uint64_t id;                         /* random, and the same on all ranks */
    uint32_t regions_made, splits;
    uint64_t *shrinks; /* a hash of the ranks that each has kept */
    size_t shrink_count;
    enum gc_owner owner;
    struct gc_ending {
        bool is_meeting, all_have_come;
    } ending;                        /* teardown.c's */
    bool is_inherited;               /* through fork(), so it counts as ended, and nothing of it may be touched */
    atomic_bool is_left;             /* leave.c has taken it over */
    atomic_bool has_given_up;        /* through gc_comm_interrupt() */
    bool is_world;                   /* it belongs to gpucoll_init() */
    struct gpucoll_comm *next;       /* in the registry, or among those that end together */
    struct gc_p2p_counter by_peer[]; /* of the journal's p2p counters */
};

static inline bool gc_comm_is_in_service(gpucoll_comm_t comm)
{
    return comm->team.bootstrap && !atomic_load(&comm->fault.status);
}

static inline struct gc_phrase gc_comm_title(gpucoll_comm_t comm)
{
    return gc_roster_title(&comm->fault.roster);
}

static inline struct gc_phrase gc_comm_who(gpucoll_comm_t comm, int rank)
{
    return gc_roster_who(&comm->fault.roster, rank);
}

/* Only in a public function. */
#define GC_CALLER __builtin_return_address(0)

/* The program makes a call at `caller`, unless a binding knows better. A group has the site of its first call. */
static inline void gc_comm_note_site(gpucoll_comm_t comm, gc_site caller)
{
    if (!comm)
        return;
    if (!comm->group.begun)
        comm->site = comm->next_site ? comm->next_site : caller;
    comm->next_site = NULL;
}

static inline void gc_comm_start_setup(gpucoll_comm_t comm, enum gc_setup setup)
{
    gc_journal_note_site(&comm->journal, GC_SETUPS, comm->site);
    gc_journal_start(&comm->journal, GC_SETUPS, setup);
}

/* Once its ranks are known, and whenever its name changes. */
void gc_comm_register_name(gpucoll_comm_t comm);

/* Whether NCCL alone is to serve its device buffers, between two ranks or more. */
static inline bool gc_comm_plans_nccl(gpucoll_comm_t comm)
{
    return comm->team.size > 1 && gc_plan_is_nccl_alone(&comm->routes[GC_DEVICE].plan);
}

/* Refuse `function`, which would destroy `comm`, while the program can still run the calls of an open group. */
gpucoll_status_t gc_comm_check_closable(gpucoll_comm_t comm, const char *function);

/* What every public `function` asks first: that `comm` is there, in service, and free of faults. */
gpucoll_status_t gc_comm_check(gpucoll_comm_t comm, const char *function);

/* Pass `status` on. If it refuses a call that other ranks may wait for, keep the reason to tell them. */
static inline gpucoll_status_t gc_comm_refuse(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (comm && (status == GPUCOLL_ERR_ARGUMENT || status == GPUCOLL_ERR_UNAVAILABLE))
        gc_journal_refuse(&comm->journal);
    return status;
}

/* Wait for every call in flight. */
gpucoll_status_t gc_comm_drain(gpucoll_comm_t comm);

/* Make the context current, if the communicator still has one. gc_gpu_leave() undoes it. */
static inline gpucoll_status_t gc_comm_enter(gpucoll_comm_t comm, bool *pushed)
{
    *pushed = false;
    return comm->gpu.ordinal >= 0 && !gc_gpu_was_reset(&comm->gpu) ? gc_gpu_enter(&comm->gpu, pushed) : GPUCOLL_OK;
}

/* The kind of memory that goes with `stream`. */
static inline gpucoll_status_t gc_comm_space(gpucoll_comm_t comm, gpucoll_stream_t stream, const char *function,
                                             enum gc_space *space)
{
    *space = stream == GPUCOLL_HOST || !comm->team.gpu ? GC_HOST : GC_DEVICE;
    if (comm->team.gpu || stream == GPUCOLL_HOST || !stream)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: stream is a CUDA stream, and communicator \"%s\" has no GPU.\n"
                   "Pass GPUCOLL_HOST with host buffers. gpucoll-info says which GPUs can be used.",
                   function, comm->settings.name);
}

#endif
