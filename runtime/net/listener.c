#include "runtime/net/listener.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/net/handshake.h"

enum { UNAUTHENTICATED_MAX = 32 }; /* connections that have yet to show the key; a new one pushes out the oldest */
enum { LOCAL, TCP, SOCKET_COUNT };

struct gc_listener {
    struct gc_address address;
    const struct gc_protocol *protocol;
    gc_hear_fn *hear;
    void *context;
    void (*serve)(struct gc_connection *connection); /* NULL unless it is plain */

    int fds[SOCKET_COUNT]; /* that the thread has yet to take over, or -1 */
    struct gc_stream *sockets[SOCKET_COUNT];
    struct gc_stream *unauthenticated[UNAUTHENTICATED_MAX]; /* the oldest first */
    size_t unauthenticated_count;
    struct gc_listener *next;
};

static struct gc_listener *listeners;

/* In a time that does not depend on where a guess goes wrong. */
static bool is_key(const struct gc_listener *listener, const char *guess)
{
    unsigned difference = 0;

    for (size_t i = 0; i < GC_KEY_SIZE; i++)
        difference |= (unsigned char)guess[i] ^ listener->address.key[i];
    return difference == 0;
}

static void unlist(struct gc_listener *listener, const struct gc_stream *stream)
{
    size_t kept = 0;

    for (size_t i = 0; i < listener->unauthenticated_count; i++)
        if (listener->unauthenticated[i] != stream)
            listener->unauthenticated[kept++] = listener->unauthenticated[i];
    listener->unauthenticated_count = kept;
}

static void turn_away(struct gc_listener *listener, struct gc_stream *stream)
{
    unlist(listener, stream);
    gc_stream_close(stream);
}

static void on_hello(struct gc_stream *stream, int error)
{
    struct gc_listener *listener = stream->owner;

    if (!error && stream->filled < GC_HELLO_SIZE)
        return;
    if (error || !is_key(listener, stream->input)) {
        turn_away(listener, stream);
        return;
    }
    unlist(listener, stream);
    gc_stream_send(stream, &listener->address.name, GC_WELCOME_SIZE);
    if (gc_connection_adopt(stream, listener->protocol, listener->hear, listener->context))
        gc_stream_read_now(stream);
}

/* libuv may accept a whole backlog before it reads anything, and a crowd of ranks would then push each other out. */
static void await_hello(struct gc_listener *listener, struct gc_stream *stream)
{
    if (listener->unauthenticated_count == UNAUTHENTICATED_MAX)
        gc_stream_read_now(listener->unauthenticated[0]);
    if (listener->unauthenticated_count == UNAUTHENTICATED_MAX)
        turn_away(listener, listener->unauthenticated[0]);
    listener->unauthenticated[listener->unauthenticated_count++] = stream;
    gc_stream_read(stream, GC_HELLO_SIZE, on_hello);
    gc_stream_read_now(stream);
}

static void on_visitor(struct gc_stream *socket, int error)
{
    struct gc_listener *listener = socket->owner;
    struct gc_stream *stream = gc_stream_accept(socket, listener->protocol->largest);
    struct gc_connection *connection;

    (void)error;
    if (!stream)
        return;
    if (!gc_address_admits(&listener->address, gc_stream_fd(stream)))
        gc_stream_close(stream);
    else if (!listener->serve)
        await_hello(listener, stream);
    else if ((connection = gc_connection_adopt(stream, listener->protocol, NULL, NULL)) != NULL)
        listener->serve(connection);
}

/* Until this, the kernel keeps visitors waiting. */
static int take_over_sockets(void)
{
    for (struct gc_listener *listener = listeners; listener; listener = listener->next) {
        for (int i = 0; i < SOCKET_COUNT; i++) {
            if (listener->fds[i] >= 0 && (listener->sockets[i] = gc_stream_open(listener->fds[i], 0, listener)) != NULL)
                gc_stream_listen(listener->sockets[i], on_visitor);
            listener->fds[i] = -1;
        }
    }
    return GC_NET_IDLE;
}

static void close_fds(const struct gc_listener *listener)
{
    for (int i = 0; i < SOCKET_COUNT; i++)
        if (listener->fds[i] >= 0)
            close(listener->fds[i]);
}

static void forget_listeners(void)
{
    for (; listeners; listeners = listeners->next)
        close_fds(listeners);
}

static struct gc_service service = {.tend = take_over_sockets, .forget = forget_listeners};

/* Takes over `fd`, which may be -1 with errno set. */
static gpucoll_status_t add_listener(const struct gc_listener *model, int fd, struct gc_listener **result)
{
    struct gc_listener *listener = fd < 0 ? NULL : malloc(sizeof *listener);
    const int error = listener ? 0 : errno;
    const gpucoll_status_t status = listener ? gc_net_start(&service) : gc_fail_errno(error, "listen on a socket");

    if (!listener || status) {
        if (fd >= 0)
            close(fd);
        free(listener);
        errno = error;
        return status;
    }
    *listener = *model;
    listener->fds[LOCAL] = fd;
    listener->fds[TCP] = -1;
    listener->next = listeners;
    *result = listeners = listener;
    gc_net_wake(&service);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_listener_open(const struct gc_address *address, const struct gc_protocol *protocol,
                                  gc_hear_fn *hear, void *context, struct gc_listener **result)
{
    const struct gc_listener model = {*address, protocol, hear, .context = context};

    return add_listener(&model, gc_address_listen_local(address), result);
}

gpucoll_status_t gc_listener_open_plain(const char *prefix, uint64_t number, void (*serve)(struct gc_connection *))
{
    static const struct gc_protocol none;
    const struct gc_listener model = {.address.by_user = true, .protocol = &none, .serve = serve};
    struct gc_listener *listener;

    return add_listener(&model, gc_listen_abstract(prefix, number), &listener);
}

gpucoll_status_t gc_listener_open_port(struct gc_listener *listener)
{
    if (listener->address.port)
        return GPUCOLL_OK;
    listener->fds[TCP] = gc_address_listen_tcp(&listener->address);
    if (listener->fds[TCP] < 0 && errno == EADDRNOTAVAIL)
        return gc_fail(GPUCOLL_ERR_SYSTEM,
                       "%s has no network interface that is up and that NCCL_SOCKET_IFNAME allows.\n"
                       "Set it to one that `ip address` lists there, or unset it.",
                       listener->address.host);
    if (listener->fds[TCP] < 0)
        return gc_fail_errno(errno, "listen on a TCP port");
    gc_net_wake(&service);
    return GPUCOLL_OK;
}

const struct gc_address *gc_listener_address(const struct gc_listener *listener)
{
    return &listener->address;
}

void gc_listener_close(struct gc_listener *listener)
{
    struct gc_listener **place = &listeners;

    while (*place != listener)
        place = &(*place)->next;
    *place = listener->next;
    close_fds(listener);
    for (int i = 0; i < SOCKET_COUNT; i++)
        if (listener->sockets[i])
            gc_stream_close(listener->sockets[i]);
    for (size_t i = 0; i < listener->unauthenticated_count; i++)
        gc_stream_close(listener->unauthenticated[i]);
    free(listener);
}
