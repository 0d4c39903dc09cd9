/* What adoption.c, in which the ranks agree over MPI, asks of the watchdog's thread. None of this is collective. */
#ifndef GC_WARD_H
#define GC_WARD_H

#include "runtime/watch/tour.h"
#include "runtime/watch/watchdog.h"

/* A communicator in the watchdog's care. */
struct gc_ward {
    struct gc_watch watch;
    struct gc_address *addresses; /* NULL until it is about to join */
    struct gc_tour tour;
    bool leaving, left;
    struct gc_ward *next; /* older */
};

/* Start the thread, unless it runs, and say where it listens. */
gpucoll_status_t gc_watchdog_start(struct gc_address *own);

/* The same, once it listens for other hosts too. */
void gc_watchdog_open_port(struct gc_address *own);

/* Answer for `ward`, and connect to its neighbours. gc_watchdog_release() must follow, whatever this returns. */
gpucoll_status_t gc_watchdog_join(struct gc_ward *ward);

/* Begin to watch, as all ranks have joined. */
void gc_watchdog_arm(struct gc_ward *ward);

#endif
