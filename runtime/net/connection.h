/*
 * An authenticated connection that carries messages of a bounded size. Simulations put their own in its place.
 *
 * The end that opens it begins with the listener's key, and the listener answers with its name. Between hosts, each of
 * the listener's addresses is tried until one answers so. All of this is for the thread of loop.h.
 */
#ifndef GC_NET_CONNECTION_H
#define GC_NET_CONNECTION_H

#include <errno.h>
#include <sys/types.h>

#include "runtime/net/address.h"
#include "runtime/net/loop.h"

enum { GC_LARGEST_MESSAGE = 20 << 10 };

struct gc_connection;

struct gc_protocol {
    size_t largest; /* of its messages */
    /* Read one from the start of `bytes`, and return its size: 0 if more must come first, or -1 if it is not valid. */
    ssize_t (*parse)(void *message, const void *bytes, size_t size);
    const void *welcome; /* the message to hear when a connection that we opened comes up; NULL for none */
};

/* `message` is NULL if the connection has broken. Then errno says why, and the connection is gone. */
typedef void gc_hear_fn(void *context, struct gc_connection *connection, const void *message);

/* NULL, with errno set, if it fails at once. */
struct gc_connection *gc_connection_open(const struct gc_address *to, const struct gc_protocol *protocol,
                                         gc_hear_fn *hear, void *context);

/*
 * Whether `error` comes from the other end. Any other says nothing about the process there. A refusal counts only from
 * an address at which that host has answered before, or from all of its addresses.
 */
static inline bool gc_connection_was_closed(int error)
{
    return error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

/* It never waits, and never calls back. What is sent before the connection is up may arrive once for each address. */
void gc_connection_send(struct gc_connection *connection, const void *message, size_t size);

void gc_connection_close(struct gc_connection *connection);

/* The same, once all that was sent has gone out. It is for a connection that is up. */
void gc_connection_finish(struct gc_connection *connection);

/* Make text that another process has sent safe to print. */
static inline void gc_tidy_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (((unsigned char)*text < ' ' && *text != '\n') || *text == '\x7f')
            *text = '?';
}

#endif
