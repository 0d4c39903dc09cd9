/* Sends one message to every other rank and collects their answers, over only a few connections at a time. */
#ifndef GC_CANVASS_H
#define GC_CANVASS_H

#include "runtime/watch/link.h"

enum { GC_CANVASS_WIDTH = 40, GC_CANVASS_PATIENCE_MS = 1000, GC_CANVASS_SECOND_CHANCE_MS = 100 };

struct gc_canvass {
    struct gc_message message;
    struct gc_answer *answers; /* by rank. The caller fills in its own. */
    const struct gc_address *addresses;
    int rank, ranks;
    bool (*keeps_going)(void *context, int rank); /* after each answer; false once it has freed the canvass */
    void (*on_end)(void *context);                /* it may free the canvass, or repeat it */
    void *context;

    int asked, pending, silent;
    struct gc_errand {
        struct gc_canvass *canvass;
        struct gc_link *link;
        int rank;
        int64_t deadline;
    } errands[GC_CANVASS_WIDTH];
};

/* NULL if memory has run out. Fill in `message` and the callbacks, and then call gc_canvass_tend(). */
struct gc_canvass *gc_canvass_new(const struct gc_address *addresses, int rank, int ranks);

/* Give up on those that are late, and ask more. Call it now and then. */
void gc_canvass_tend(struct gc_canvass *canvass);

/* Begin again with the message that it has by now, leaving out the ranks that are gone, and hardly waiting for the
 * silent. */
void gc_canvass_repeat(struct gc_canvass *canvass);

void gc_canvass_free(struct gc_canvass *canvass);

#endif
