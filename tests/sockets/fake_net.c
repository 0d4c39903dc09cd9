#include "tests/sockets/fake_net.h"

#include <stdlib.h>

struct gc_listener {
    struct gc_address address;
    gc_hear_fn *hear;
    void *context;
};

struct fake_net fake_net = {.now = 1};
static struct gc_service *services;

void gc_net_lock(void)
{
}

void gc_net_unlock(void)
{
}

gpucoll_status_t gc_net_start(struct gc_service *service)
{
    if (!service->added) {
        service->added = true;
        service->next = services;
        services = service;
    }
    return GPUCOLL_OK;
}

void gc_net_wake(struct gc_service *service)
{
    (void)service;
}

void fake_net_tend(void)
{
    for (struct gc_service *service = services; service; service = service->next)
        service->tend();
}

void gc_net_wait(void)
{
    fake_net.now += GC_NET_TICK_MS;
    fake_net_tend();
}

int64_t gc_net_clock(void)
{
    return fake_net.now;
}

gpucoll_status_t gc_listener_open(const struct gc_address *address, const struct gc_protocol *protocol,
                                  gc_hear_fn *hear, void *context, struct gc_listener **result)
{
    (void)protocol;
    *result = fake_net.listener = malloc(sizeof **result);
    if (!*result)
        abort();
    **result = (struct gc_listener){*address, hear, context};
    return GPUCOLL_OK;
}

gpucoll_status_t gc_listener_open_port(struct gc_listener *listener)
{
    listener->address.port = 1;
    return GPUCOLL_OK;
}

const struct gc_address *gc_listener_address(const struct gc_listener *listener)
{
    return &listener->address;
}

void gc_listener_close(struct gc_listener *listener)
{
    if (fake_net.listener == listener)
        fake_net.listener = NULL;
    free(listener);
}

struct gc_connection *gc_connection_open(const struct gc_address *to, const struct gc_protocol *protocol,
                                         gc_hear_fn *hear, void *context)
{
    struct gc_connection *connection = malloc(sizeof *connection);

    (void)protocol;
    if (!connection)
        abort();
    *connection = (struct gc_connection){*to, hear, context, .next = fake_net.connections};
    if (++fake_net.open > fake_net.most_open)
        fake_net.most_open = fake_net.open;
    return fake_net.connections = connection;
}

void gc_connection_send(struct gc_connection *connection, const void *message, size_t size)
{
    if (gc_socket_protocol.parse(&connection->sent, message, size) != (ssize_t)size)
        abort();
}

void gc_connection_close(struct gc_connection *connection)
{
    struct gc_connection **place = &fake_net.connections;

    while (*place != connection)
        place = &(*place)->next;
    *place = connection->next;
    fake_net.open--;
    free(connection);
}

static struct gc_socket_message reply;

void gc_connection_finish(struct gc_connection *connection)
{
    reply = connection->sent;
    gc_connection_close(connection);
}

const struct gc_socket_message *fake_net_visit(const struct gc_socket_message *message)
{
    const struct gc_listener *listener = fake_net.listener;

    listener->hear(listener->context, gc_connection_open(&listener->address, NULL, NULL, NULL), message);
    return &reply;
}

void fake_net_break(struct gc_connection *connection, int error)
{
    errno = error;
    connection->hear(connection->context, connection, NULL);
    gc_connection_close(connection);
}
