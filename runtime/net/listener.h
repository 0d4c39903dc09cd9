/* Takes connections at an address. These functions need the lock of loop.h, and any thread may call them. */
#ifndef GC_NET_LISTENER_H
#define GC_NET_LISTENER_H

#include "runtime/net/connection.h"

struct gc_listener;

/* Listen for this host. `hear` gets the messages of those who show the key. errno is set too if it fails. */
gpucoll_status_t gc_listener_open(const struct gc_address *address, const struct gc_protocol *protocol,
                                  gc_hear_fn *hear, void *context, struct gc_listener **result);

/* Listen for other hosts too, on an ephemeral TCP port, unless it does. */
gpucoll_status_t gc_listener_open_port(struct gc_listener *listener);

const struct gc_address *gc_listener_address(const struct gc_listener *listener);

/*
 * Listen on the abstract socket whose name is `prefix` and then `number`, for visitors of our own user. Nothing is read
 * from them. `serve` is to send its reply, and then finish or close the connection.
 */
gpucoll_status_t gc_listener_open_plain(const char *prefix, uint64_t number, void (*serve)(struct gc_connection *));

/* Only while a service is tended. The connections that it has admitted go on. */
void gc_listener_close(struct gc_listener *listener);

#endif
