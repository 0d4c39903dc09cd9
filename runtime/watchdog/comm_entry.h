/* What register.c, in which the ranks agree, asks of the watchdog's thread. None of this is collective. */
#ifndef GC_WATCHDOG_COMM_ENTRY_H
#define GC_WATCHDOG_COMM_ENTRY_H

#include "runtime/watchdog/status_server.h"
#include "runtime/watchdog/thread.h"

/* A communicator that the watchdog watches. */
struct gc_comm_entry {
    struct gc_monitor monitor;
    struct gc_address *addresses; /* NULL until it is about to join */
    struct gc_status_server status_server;
    bool leaving, left;
    struct gc_comm_entry *next; /* older */
};

/* Start the thread, unless it runs, and say where it listens. */
gpucoll_status_t gc_watchdog_start(struct gc_address *own);

/* The same, once it listens for other hosts too. */
void gc_watchdog_open_port(struct gc_address *own);

/* Answer for `entry`, and connect to its neighbours. gc_watchdog_release() must follow, whatever this returns. */
gpucoll_status_t gc_watchdog_join(struct gc_comm_entry *entry);

/* Begin to watch, as all ranks have joined. */
void gc_watchdog_arm(struct gc_comm_entry *entry);

#endif
