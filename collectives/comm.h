/* The communicator, which ties together its team, its two routes, and the two sequences of calls on them. */
#ifndef GC_COMM_H
#define GC_COMM_H

#include "collectives/device_order.h"
#include "collectives/group.h"
#include "collectives/host_order.h"
#include "collectives/route.h"
#include "runtime/convene.h"
#include "runtime/pointers.h"
#include "runtime/region.h"
#include "runtime/watch/watchdog.h"

struct gpucoll_comm {
    struct gc_team team; /* its MPI communicator is null once it has been shut down */
    struct gc_region *regions[GC_SPACE_COUNT];
    struct gc_gpu gpu; /* this rank's, even if another rank has none */
    struct gc_host_order host;
    struct gc_device_order device;
    struct gc_requests requests;
    struct gc_health health;
    struct gc_route routes[GC_SPACE_COUNT];
    struct gc_pointers pointers;
    struct gc_layout layout;
    struct gc_settings settings;
    struct gc_journal journal;
    struct gc_ward *ward; /* NULL if it has no watchdog */
    struct gc_ballot *ballot;
    struct gc_group group;
    struct gc_transfers list;       /* of the call in hand */
    struct gc_region *idle_regions; /* registered on the host, where that saves no copy */
    MPI_Comm lent;                  /* to the program */
    uint32_t regions_made;
    bool is_world;             /* it belongs to gpucoll_init() */
    struct gpucoll_comm *next; /* older, in this process */
    struct gc_tally tallies[]; /* of the journal's ledgers */
};

/* Collective. `name` serves unless the config has one. */
gpucoll_status_t gc_comm_create(MPI_Comm mpi, const gpucoll_config_t *config, const char *name, gpucoll_comm_t *comm);

/* Collective. Free everything, and return the fault if there was one. */
gpucoll_status_t gc_comm_free(gpucoll_comm_t comm);

/* Refuse `function`, which would destroy `comm`, while the program can still run the calls of an open group. */
gpucoll_status_t gc_comm_check_closable(gpucoll_comm_t comm, const char *function);

/* What every public `function` asks first: that `comm` is there, in service, and free of faults. */
gpucoll_status_t gc_comm_check(gpucoll_comm_t comm, const char *function);

/*
 * Collective. Set up the route of `space`, and any that another rank is asking for. If that is `for_message`, ranks
 * that have no part in the message join from whichever set-up they come to next.
 */
gpucoll_status_t gc_comm_open_route(gpucoll_comm_t comm, enum gc_space space, bool for_message);

/* Collective: begin a set-up, as gc_convene() does. gc_comm_adjourn() must follow, and passes `status` on. */
gpucoll_status_t gc_comm_convene(gpucoll_comm_t comm, enum gc_setup setup, unsigned *flags);
gpucoll_status_t gc_comm_adjourn(gpucoll_comm_t comm, gpucoll_status_t status);

/* Pass `status` on. If it refuses a call that other ranks may wait for, keep the reason to tell them. */
static inline gpucoll_status_t gc_comm_refuse(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (comm && (status == GPUCOLL_ERR_ARGUMENT || status == GPUCOLL_ERR_UNAVAILABLE))
        gc_journal_refuse(&comm->journal);
    return status;
}

/* From now on, shutting down frees nothing: the process is exiting, and CUDA and NCCL may have gone already. */
void gc_comm_prepare_for_exit(void);

/* Wait for every call in flight. */
gpucoll_status_t gc_comm_drain(gpucoll_comm_t comm);

/* Make the context current, if the communicator has a GPU. gc_gpu_leave() undoes it. */
static inline gpucoll_status_t gc_comm_enter(gpucoll_comm_t comm, bool *pushed)
{
    *pushed = false;
    return comm->gpu.ordinal >= 0 ? gc_gpu_enter(&comm->gpu, pushed) : GPUCOLL_OK;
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
