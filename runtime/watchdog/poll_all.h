/* Sends one message to every other rank and collects their answers, over only a few connections at a time. */
#ifndef GC_WATCHDOG_POLL_ALL_H
#define GC_WATCHDOG_POLL_ALL_H

#include "runtime/watchdog/message.h"

enum { GC_POLL_ALL_WIDTH = 40, GC_POLL_ALL_PATIENCE_MS = 1000, GC_POLL_ALL_SECOND_CHANCE_MS = 100 };

struct gc_poll_all {
    struct gc_message message;
    struct gc_answer *answers;          /* by rank. The caller fills in its own. */
    const struct gc_address *addresses; /* in the order of the roster's processes */
    const struct gc_roster *roster;
    int rank, ranks;
    bool (*keeps_going)(void *context, int rank); /* after each answer; false once it has freed the poll */
    void (*on_end)(void *context);                /* it may free the poll, or repeat it */
    void *context;

    int asked, pending, silent;
    struct gc_peer_query {
        struct gc_poll_all *poll_all;
        struct gc_connection *connection;
        int rank;
        int64_t deadline;
    } queries[GC_POLL_ALL_WIDTH];
};

/* NULL if memory has run out. Fill in `message` and the callbacks, and then call gc_poll_all_tend(). */
struct gc_poll_all *gc_poll_all_new(const struct gc_address *addresses, const struct gc_roster *roster, int rank);

/* Give up on those that are late, and ask more. Call it now and then. */
void gc_poll_all_tend(struct gc_poll_all *poll_all);

/* Begin again with its present message. Ranks that are gone are left out, and silent ones get only a short wait. */
void gc_poll_all_repeat(struct gc_poll_all *poll_all);

void gc_poll_all_free(struct gc_poll_all *poll_all);

#endif
