/*
 * Set-ups: the collective steps that change a communicator, such as opening a route or allocating a buffer.
 *
 * Each begins with a meeting, in which the ranks compare what they have come for. A route is opened at first use, and
 * needs every rank. So a rank whose first use is a message sends a join request with the meeting: the others then open
 * the route with it, whatever they came for, and meet again for their own purpose.
 */
#ifndef GC_CORE_SETUP_H
#define GC_CORE_SETUP_H

#include "collectives/core/comm.h"

/* The flags of a meeting. Those below 1 << 16 are each set-up's own. */
enum {
    GC_WANTS_ROUTE = 1 << 16, /* shifted by the space */
    GC_JOIN_REQUEST = 1 << 18,
    GC_NOT_READY = 1 << 19, /* this rank cannot give the communicator its thread yet, so all must meet again */
    GC_GIVEN_UP = 1 << 20,  /* this rank has stopped where it liked, so others may have made more calls or fewer */
};

/* Begin a meeting, for the set-up that the journal shows as the latest. */
void gc_meeting_start(gpucoll_comm_t comm, unsigned flags);

/* Whether it has ended, or a fault has come. Then `flags` is the union of all ranks', or 0 after a fault. */
bool gc_meeting_test(gpucoll_comm_t comm, unsigned *flags);

/* Collective, after a meeting with a join request: open its routes, and put this rank's own set-up in the journal
 * again. */
void gc_meeting_join(gpucoll_comm_t comm, unsigned flags);

/* Collective: begin a set-up. `flags`, unless NULL, is replaced by the union of all ranks'. gc_setup_end() must follow.
 */
gpucoll_status_t gc_setup_begin(gpucoll_comm_t comm, enum gc_setup setup, unsigned *flags);

/* Returns the fault if there has been one, which may be the cause of any other failure; else `status`. */
gpucoll_status_t gc_setup_end(gpucoll_comm_t comm, gpucoll_status_t status);

/* Collective. Open the route of `space`, and any that another rank wants; with a join request if `for_message`. */
gpucoll_status_t gc_setup_route(gpucoll_comm_t comm, enum gc_space space, bool for_message);

/* Collective, within a set-up: make `engine`, which runs nothing, the device route. The route takes it over. */
gpucoll_status_t gc_setup_observer(gpucoll_comm_t comm, struct gc_engine *engine);

/* Collective, unless none is left to open. */
gpucoll_status_t gc_setup_all_routes(gpucoll_comm_t comm);

#endif
