#include "runtime/watch/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/wait.h"
#include "runtime/watch/stopwatch.h"

enum {
    STRANGERS_MAX = 64,   /* connections that have yet to show the key; a new one pushes out the oldest */
    BACKLOG_MAX = 8 << 20 /* bytes that a peer has not taken, beyond which more are dropped */
};

enum standing { CLOSED, STRANGER, TRUSTED, INSPECTOR };

/* To libuv, a pipe is any stream socket that it did not make itself. */
struct gc_link {
    uv_pipe_t pipe;
    enum standing standing;
    gc_hear_fn *hear;
    void *context;
    struct gc_link *older;
    int write_error; /* a socket tells its error once, and then only that it has ended */
    size_t filled;
    char input[sizeof(struct gc_message)];
};

struct parcel {
    uv_write_t request;
    bool is_last;
    char bytes[];
};

static struct gc_wire_setup wire;
static struct gc_link *newest;

int64_t gc_link_clock(void)
{
    static struct gc_stopwatch stopwatch;

    return gc_stopwatch_read(&stopwatch, gc_now()) / 1000000 + 1;
}

static uv_stream_t *stream_of(struct gc_link *link)
{
    return (uv_stream_t *)&link->pipe;
}

static struct gc_link *make_link(enum standing standing, gc_hear_fn *hear, void *context)
{
    struct gc_link *link = malloc(sizeof *link);

    if (!link)
        return NULL;
    uv_pipe_init(wire.loop, &link->pipe, false);
    link->standing = standing;
    link->hear = hear;
    link->context = context;
    link->write_error = 0;
    link->filled = 0;
    link->older = newest;
    newest = link;
    return link;
}

static void free_link(uv_handle_t *handle)
{
    free(handle);
}

void gc_link_close(struct gc_link *link)
{
    struct gc_link **place = &newest;

    if (link->standing == CLOSED)
        return;
    while (*place != link)
        place = &(*place)->older;
    *place = link->older;
    link->standing = CLOSED;
    uv_close((uv_handle_t *)&link->pipe, free_link);
}

static void on_written(uv_write_t *request, int status)
{
    (void)status;
    if (((struct parcel *)request)->is_last) {
        pthread_mutex_lock(wire.lock);
        gc_link_close((struct gc_link *)request->handle);
        pthread_mutex_unlock(wire.lock);
    }
    free(request);
}

/* A link that cannot be written to shows that to its reader. */
static bool send_bytes(struct gc_link *link, const void *bytes, size_t size, bool is_last)
{
    struct parcel *parcel =
        uv_stream_get_write_queue_size(stream_of(link)) < BACKLOG_MAX ? malloc(sizeof *parcel + size) : NULL;

    if (!parcel)
        return false;
    parcel->is_last = is_last;
    memcpy(parcel->bytes, bytes, size);
    if (uv_write(&parcel->request, stream_of(link), &(uv_buf_t){parcel->bytes, size}, 1, on_written) == 0)
        return true;
    free(parcel);
    return false;
}

void gc_link_send(struct gc_link *link, const struct gc_message *message)
{
    const size_t size = gc_message_size(message->kind);
    /* Nearly always this takes it all, with no allocation. */
    const int result = uv_try_write(stream_of(link), &(uv_buf_t){(char *)message, size}, 1);
    const size_t sent = result > 0 ? (size_t)result : 0;

    if (result < 0 && result != UV_EAGAIN && !link->write_error)
        link->write_error = -result;
    if (sent < size)
        send_bytes(link, (const char *)message + sent, size - sent, false);
}

void gc_wire_finish(struct gc_link *link, const char *text)
{
    if (!send_bytes(link, text, strlen(text), true))
        gc_link_close(link);
}

static void break_link(struct gc_link *link, int error)
{
    const bool trusted = link->standing == TRUSTED;

    gc_link_close(link);
    errno = link->write_error ? link->write_error : error;
    if (trusted)
        link->hear(link->context, link, NULL);
}

/* In a time that does not depend on where a guess goes wrong. */
static bool is_our_key(const unsigned char *key)
{
    unsigned difference = 0;

    for (size_t i = 0; i < GC_KEY_SIZE; i++)
        difference |= key[i] ^ wire.own->key[i];
    return difference == 0;
}

static void admit(struct gc_link *link, struct gc_message *message)
{
    if (message->kind != GC_HELLO || !is_our_key(message->key)) {
        gc_link_close(link);
        return;
    }
    link->standing = TRUSTED;
    gc_message_begin(message, GC_WELCOME, 0, 0);
    gc_link_send(link, message);
}

static void offer_room(uv_handle_t *handle, size_t wanted, uv_buf_t *room)
{
    struct gc_link *link = (struct gc_link *)handle;
    const size_t most = link->standing == STRANGER ? gc_message_size(GC_HELLO) : sizeof link->input;

    (void)wanted;
    *room = (uv_buf_t){link->input + link->filled, most - link->filled};
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room)
{
    struct gc_link *link = (struct gc_link *)stream;
    const int error = size == UV_EOF ? ECONNRESET : size < 0 ? (int)-size : EPROTO;
    struct gc_message message;

    (void)room;
    pthread_mutex_lock(wire.lock);
    link->filled += size > 0 ? (size_t)size : 0;
    while (size > 0 && link->standing != CLOSED && (size = gc_message_parse(&message, link->input, link->filled)) > 0) {
        link->filled -= (size_t)size;
        memmove(link->input, link->input + size, link->filled);
        if (link->standing == STRANGER)
            admit(link, &message);
        else
            link->hear(link->context, link, &message);
    }
    if (size < 0)
        break_link(link, error);
    pthread_mutex_unlock(wire.lock);
}

struct gc_link *gc_link_open(const struct gc_address *to, gc_hear_fn *hear, void *context)
{
    const int fd = gc_address_connect(wire.own, to);
    struct gc_link *link = fd < 0 ? NULL : make_link(TRUSTED, hear, context);
    struct gc_message hello;

    if (fd < 0)
        return NULL;
    if (!link || uv_pipe_open(&link->pipe, fd) != 0) {
        close(fd);
        if (link)
            gc_link_close(link);
        errno = ENOMEM;
        return NULL;
    }
    gc_message_begin(&hello, GC_HELLO, 0, 0);
    memcpy(hello.key, to->key, sizeof hello.key);
    gc_link_send(link, &hello);
    uv_read_start(stream_of(link), offer_room, on_read);
    return link;
}

static void limit_strangers(void)
{
    struct gc_link *oldest = NULL;
    int count = 0;

    for (struct gc_link *link = newest; link; link = link->older) {
        if (link->standing == STRANGER) {
            oldest = link;
            count++;
        }
    }
    if (count > STRANGERS_MAX)
        gc_link_close(oldest);
}

static bool is_our_user(struct gc_link *link)
{
    struct ucred peer;
    uv_os_fd_t fd;

    return uv_fileno((uv_handle_t *)&link->pipe, &fd) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == geteuid();
}

/* A listener's context is not NULL if it is for the status. */
static void on_connection(uv_stream_t *listener, int status)
{
    const bool for_status = ((struct gc_link *)listener)->context != NULL;
    struct gc_link *link;

    pthread_mutex_lock(wire.lock);
    link = status == 0 ? make_link(for_status ? INSPECTOR : STRANGER, wire.hear, NULL) : NULL;
    if (link && (uv_accept(listener, stream_of(link)) != 0 || (for_status && !is_our_user(link)))) {
        gc_link_close(link);
    } else if (link && for_status) {
        wire.inspect(link);
    } else if (link) {
        uv_read_start(stream_of(link), offer_room, on_read);
        limit_strangers();
    }
    pthread_mutex_unlock(wire.lock);
}

void gc_wire_start(const struct gc_wire_setup *setup)
{
    wire = *setup;
}

bool gc_wire_listen(int fd, bool for_status)
{
    struct gc_link *listener = fd < 0 ? NULL : make_link(TRUSTED, NULL, for_status ? &wire : NULL);

    if (listener && uv_pipe_open(&listener->pipe, fd) == 0)
        return uv_listen(stream_of(listener), SOMAXCONN, on_connection) == 0;
    if (listener)
        gc_link_close(listener);
    if (fd >= 0)
        close(fd);
    return false;
}

void gc_wire_disown(void)
{
    uv_os_fd_t fd;

    for (; newest; newest = newest->older)
        if (uv_fileno((uv_handle_t *)&newest->pipe, &fd) == 0)
            close(fd);
}
