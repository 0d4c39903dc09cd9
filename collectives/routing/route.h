/* The way that a communicator's calls on one kind of memory take: planned when it is made, set up at first use. */
#ifndef GC_ROUTING_ROUTE_H
#define GC_ROUTING_ROUTE_H

#include "collectives/routing/plan.h"
#include "collectives/routing/selection.h"

/* Equal on all ranks, but for the engine's address. */
struct gc_route {
    struct gc_engine *engine; /* NULL until it is set up */
    bool threaded;            /* a thread of ours can run its calls with no help from the program's */
    struct gc_plan plan;
    const char *name;
    struct gc_selection selection; /* empty unless the plan is NCCL alone */

    const struct gc_team *team;
    const struct gc_locality *layout;
    struct gc_candidate {
        const struct gc_backend *backend;
        bool probed;
        gpucoll_status_t status;          /* of its failure */
        char failure[GC_MESSAGE_MAX];     /* empty while it is usable */
        char plan_name[GC_PLAN_NAME_MAX]; /* of the plan that followed its failure; a program may still hold it */
    } candidates[GC_BACKEND_COUNT];
    int candidate_count;
    char first_name[GC_PLAN_NAME_MAX];
};

/* Collective. It loads only the libraries that the plan turns out to need. */
void gc_route_plan(struct gc_route *route, enum gc_space space, const struct gc_team *team,
                   const struct gc_locality *layout);

static inline bool gc_route_has_peer(const struct gc_route *route)
{
    return !gc_selection_is_empty(&route->selection) ||
           (route->plan.stages.count > 0 && route->plan.stages.items[0] == &gc_peer_backend);
}

/* Its name for one call of the program's, whose blocks have `bytes`. */
static inline const char *gc_route_name_for(const struct gc_route *route, enum gc_kind kind, size_t bytes)
{
    return gc_selection_has(&route->selection, kind, bytes) ? gc_peer_backend.name : route->name;
}

/* GPUCOLL_ERR_UNAVAILABLE, with the reason and the remedy, if nothing is left that could serve. */
gpucoll_status_t gc_route_check(const struct gc_route *route);

/* The same for a `kind` that its engine does not run: messages, and what is built from them, need a way to every rank,
 * and exact sums on a GPU need our kernels. */
gpucoll_status_t gc_route_refuse_kind(const struct gc_route *route, enum gc_kind kind);

/*
 * Collective. Set it up unless it is, falling back as the list allows. A device route needs the context current.
 * It returns only a fault: where nothing is left to try, gc_route_check() says so.
 */
gpucoll_status_t gc_route_open(struct gc_route *route);

/* Collective. Returns whether every rank has closed its engine, which after a fault is not known. */
bool gc_route_close(struct gc_route *route);

/* In place of that, on a rank that is exiting and leaves its engine open. */
void gc_route_abandon(const struct gc_route *route);

#endif
