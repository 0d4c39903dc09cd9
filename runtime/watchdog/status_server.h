/* Asking every rank for its state, to answer gpurun --status. */
#ifndef GC_WATCHDOG_STATUS_SERVER_H
#define GC_WATCHDOG_STATUS_SERVER_H

#include "runtime/watchdog/monitor.h"

/* Zeroed to begin with. */
struct gc_status_server {
    struct gc_monitor *monitor;
    struct gc_poll_all *poll_all; /* NULL unless it is under way */
    struct gc_connection *client;
};

/* Takes over `client`, which gets an empty reply if another is being served. */
void gc_status_server_begin(struct gc_status_server *status_server, struct gc_monitor *monitor,
                            struct gc_connection *client);

void gc_status_server_tend(struct gc_status_server *status_server);

/* Cut it short, if it is under way. */
void gc_status_server_end(struct gc_status_server *status_server);

#endif
