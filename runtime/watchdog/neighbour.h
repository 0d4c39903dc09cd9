/* The lasting connection to a process that is next to ours in the ring of one communicator or more. */
#ifndef GC_WATCHDOG_NEIGHBOUR_H
#define GC_WATCHDOG_NEIGHBOUR_H

#include "runtime/watchdog/message.h"

/* Zeroed but for the first group. */
struct gc_neighbour {
    struct gc_address address;
    gc_hear_fn *hear; /* for all that comes on the connection */
    void *context;
    int holders;
    struct gc_neighbour *next;

    struct gc_connection *connection; /* NULL if it could not be opened, or has broken */
    int64_t tried_at;
    unsigned welcomes; /* how many connections have come up */
    int64_t lost_at;   /* when the other end closed one of those, as the end of a process does */
    bool refuses;      /* it has closed one that was not yet up, too */
};

/* Open the connection; and again, at intervals, after the network has broken it. */
void gc_neighbour_tend(struct gc_neighbour *neighbour);

#endif
