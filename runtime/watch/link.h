/* A connection between two watchdogs, as the protocol sees it. wire.c has the real ones, and a simulation its own. */
#ifndef GC_LINK_H
#define GC_LINK_H

#include <errno.h>

#include "runtime/watch/address.h"

struct gc_link;

/* `message` is NULL if the link has broken. Then errno says why, and nobody may use or close the link again. */
typedef void gc_hear_fn(void *context, struct gc_link *link, const struct gc_message *message);

/* NULL, with errno set, if it fails at once. The first message that is heard is a WELCOME. */
struct gc_link *gc_link_open(const struct gc_address *to, gc_hear_fn *hear, void *context);

/* Whether `error` comes from the other end. Any other says nothing about the process there. */
static inline bool gc_link_was_closed(int error)
{
    return error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

/* It never waits, and never calls back. */
void gc_link_send(struct gc_link *link, const struct gc_message *message);

void gc_link_close(struct gc_link *link);

/* The watchdog's clock, in milliseconds, from more than 0. It stands still while the process is stopped. */
int64_t gc_link_clock(void);

#endif
