/* Takes the place of runtime/net, with no thread and no socket, so that a test plays every other process. */
#ifndef SOCKETS_FAKE_NET_H
#define SOCKETS_FAKE_NET_H

#include "runtime/bootstrap/socket_message.h"
#include "runtime/net/listener.h"

struct gc_connection {
    struct gc_address to;
    gc_hear_fn *hear;
    void *context;
    struct gc_socket_message sent; /* the latest, as its receiver would parse it */
    struct gc_connection *next;
};

extern struct fake_net {
    struct gc_connection *connections; /* that the library has opened, and not closed */
    int open, most_open;
    struct gc_listener *listener; /* the latest; NULL once it is closed */
    int64_t now;
} fake_net;

/* Tend every service. */
void fake_net_tend(void);

/* Bring `message` to the latest listener, and return its reply, which lasts until the next visit. */
const struct gc_socket_message *fake_net_visit(const struct gc_socket_message *message);

/* Break a connection that the library has opened. */
void fake_net_break(struct gc_connection *connection, int error);

#endif
