/* A rank's side of the rendezvous. These functions need the lock of net/loop.h. */
#ifndef GC_BOOTSTRAP_SOCKET_JOIN_H
#define GC_BOOTSTRAP_SOCKET_JOIN_H

#include "runtime/bootstrap/socket_message.h"
#include "runtime/net/listener.h"

/* Zeroed but for the first group. */
struct gc_joiner {
    struct gc_address rendezvous;
    struct gc_listener *listener; /* this process's, where the ranks will reach it */
    uint64_t token;
    int rank, size;

    bool is_admitted;
    struct gc_progress progress; /* the latest; it is final from GC_COMPLETE on, and then never GC_USED */

    struct gc_connection *connection;
    int64_t asks_at;
    int failures;
    struct gc_joiner *next;
};

/* Until gc_joiner_end(), gc_net_wait() returns at each change of `progress`, and at least at every tick. */
gpucoll_status_t gc_joiner_begin(struct gc_joiner *joiner);
void gc_joiner_end(struct gc_joiner *joiner);

/* Take, and answer, what a rendezvous has come to tell. */
void gc_joiner_hear(struct gc_connection *connection, const struct gc_progress *progress);

#endif
