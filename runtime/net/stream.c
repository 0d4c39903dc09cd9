#include "runtime/net/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/descriptors.h"
#include "runtime/net/loop.h"

enum { BACKLOG_MAX = 8 << 20 }; /* bytes that a peer has not taken, beyond which more are dropped */

struct write_req {
    uv_write_t request;
    char bytes[];
};

static struct gc_stream *newest;

static struct gc_stream *make_stream(size_t capacity, void *owner)
{
    struct gc_stream *stream = malloc(sizeof *stream + capacity);

    if (!stream)
        return NULL;
    *stream = (struct gc_stream){.owner = owner, .older = newest, .place = &newest};
    uv_pipe_init(gc_net_loop(), &stream->pipe, false);
    if (newest)
        newest->place = &stream->older;
    newest = stream;
    return stream;
}

static void free_stream(uv_handle_t *handle)
{
    free(handle);
}

void gc_stream_close(struct gc_stream *stream)
{
    if (uv_is_closing((uv_handle_t *)stream))
        return;
    *stream->place = stream->older;
    if (stream->older)
        stream->older->place = stream->place;
    stream->owner = NULL;
    uv_close((uv_handle_t *)stream, free_stream);
}

void gc_stream_finish(struct gc_stream *stream)
{
    stream->owner = NULL;
    uv_read_stop((uv_stream_t *)stream);
    if (uv_stream_get_write_queue_size((uv_stream_t *)stream) == 0)
        gc_stream_close(stream);
}

struct gc_stream *gc_stream_open(int fd, size_t capacity, void *owner)
{
    struct gc_stream *stream = fd < 0 ? NULL : make_stream(capacity, owner);

    if (fd < 0 || (stream && uv_pipe_open(&stream->pipe, fd) == 0))
        return stream;
    close(fd);
    if (stream)
        gc_stream_close(stream);
    errno = ENOMEM;
    return NULL;
}

int gc_stream_fd(const struct gc_stream *stream)
{
    uv_os_fd_t fd = -1;

    uv_fileno((const uv_handle_t *)stream, &fd);
    return fd;
}

static void on_connection(uv_stream_t *handle, int status)
{
    struct gc_stream *stream = (struct gc_stream *)handle;

    gc_net_lock();
    if (status == 0)
        stream->on_input(stream, 0);
    gc_net_unlock();
}

bool gc_stream_listen(struct gc_stream *stream, gc_stream_fn *on_visitor)
{
    stream->on_input = on_visitor;
    return uv_listen((uv_stream_t *)stream, SOMAXCONN, on_connection) == 0;
}

struct gc_stream *gc_stream_accept(struct gc_stream *listening, size_t capacity)
{
    struct gc_stream *stream = make_stream(capacity, listening->owner);
    int fd;

    if (!stream)
        return NULL;
    fd = uv_accept((uv_stream_t *)listening, (uv_stream_t *)stream) == 0 ? gc_stream_fd(stream) : -1;
    if (fd > STDERR_FILENO)
        return stream;
    gc_stream_close(stream); /* which leaves the number of a standard stream open */
    return gc_stream_open(gc_descriptor_lift(fd), capacity, listening->owner);
}

static void offer_room(uv_handle_t *handle, size_t wanted, uv_buf_t *room)
{
    struct gc_stream *stream = (struct gc_stream *)handle;

    (void)wanted;
    *room = (uv_buf_t){stream->input + stream->filled, stream->limit - stream->filled};
}

static void on_read(uv_stream_t *handle, ssize_t size, const uv_buf_t *room)
{
    struct gc_stream *stream = (struct gc_stream *)handle;
    const int error = stream->write_error ? stream->write_error : size == UV_EOF ? ECONNRESET : (int)-size;

    (void)room;
    if (size == 0)
        return;
    gc_net_lock();
    stream->filled += size > 0 ? (size_t)size : 0;
    stream->on_input(stream, size > 0 ? 0 : error);
    gc_net_unlock();
}

void gc_stream_read(struct gc_stream *stream, size_t limit, gc_stream_fn *on_input)
{
    stream->limit = limit;
    stream->on_input = on_input;
    uv_read_start((uv_stream_t *)stream, offer_room, on_read);
}

void gc_stream_read_now(struct gc_stream *stream)
{
    const ssize_t size = read(gc_stream_fd(stream), stream->input + stream->filled, stream->limit - stream->filled);

    if (size <= 0)
        return;
    stream->filled += (size_t)size;
    stream->on_input(stream, 0);
}

void gc_stream_consume(struct gc_stream *stream, size_t size)
{
    stream->filled -= size;
    memmove(stream->input, stream->input + size, stream->filled);
}

static void note_write(struct gc_stream *stream, int result)
{
    if (result < 0 && result != UV_EAGAIN && !stream->write_error)
        stream->write_error = -result;
}

static void on_written(uv_write_t *request, int status)
{
    struct gc_stream *stream = (struct gc_stream *)request->handle;

    note_write(stream, status);
    gc_net_lock();
    if (!stream->owner && (status < 0 || uv_stream_get_write_queue_size(request->handle) == 0))
        gc_stream_close(stream);
    gc_net_unlock();
    free(request);
}

static void queue_write(uv_stream_t *handle, const char *bytes, size_t size)
{
    struct write_req *write =
        uv_stream_get_write_queue_size(handle) < BACKLOG_MAX ? malloc(sizeof *write + size) : NULL;

    if (write && uv_write(&write->request, handle, &(uv_buf_t){memcpy(write->bytes, bytes, size), size}, 1, on_written))
        free(write);
}

void gc_stream_send(struct gc_stream *stream, const void *bytes, size_t size)
{
    /* Nearly always this takes it all, with no allocation. */
    const int result = uv_try_write((uv_stream_t *)stream, &(uv_buf_t){(char *)bytes, size}, 1);
    const size_t sent = result > 0 ? (size_t)result : 0;

    note_write(stream, result);
    if (sent < size)
        queue_write((uv_stream_t *)stream, (const char *)bytes + sent, size - sent);
}

void gc_streams_disown(void)
{
    for (; newest; newest = newest->older)
        close(gc_stream_fd(newest));
}
