/* A socket on libuv, with bounded input and output. Private to this folder, and to the thread. */
#ifndef GC_NET_STREAM_H
#define GC_NET_STREAM_H

#include <stdbool.h>
#include <uv.h>

struct gc_stream;

/* More has come in, or else `error` says why the stream has broken. It is the owner's to close. */
typedef void gc_stream_fn(struct gc_stream *stream, int error);

struct gc_stream {
    uv_pipe_t pipe; /* to libuv, a pipe is any stream socket that it did not make itself */
    gc_stream_fn *on_input;
    void *owner; /* NULL once it is closed, which a callback may still see */
    struct gc_stream *older, **place;
    int write_error;      /* a socket tells its error once, and then only that it has ended */
    size_t filled, limit; /* the owner may raise `limit` as far as the capacity */
    char input[];
};

/* Takes over `fd`, which may be -1 with errno set. NULL, with errno set, if it fails. */
struct gc_stream *gc_stream_open(int fd, size_t capacity, void *owner);

/* For a stream that listens. `on_visitor` is to call gc_stream_accept(). */
bool gc_stream_listen(struct gc_stream *stream, gc_stream_fn *on_visitor);
struct gc_stream *gc_stream_accept(struct gc_stream *listening, size_t capacity);

int gc_stream_fd(const struct gc_stream *stream);

void gc_stream_read(struct gc_stream *stream, size_t limit, gc_stream_fn *on_input);

/* Take in what has come already, ahead of the loop. This may call back. */
void gc_stream_read_now(struct gc_stream *stream);

/* Drop the first `size` bytes of the input. */
void gc_stream_consume(struct gc_stream *stream, size_t size);

/* It never waits, and never calls back. A stream that cannot be written to shows that to its reader. */
void gc_stream_send(struct gc_stream *stream, const void *bytes, size_t size);

void gc_stream_close(struct gc_stream *stream);

/* The same, once all that was sent has gone out. */
void gc_stream_finish(struct gc_stream *stream);

/* In a child of fork(), whose copies of our sockets would hide the parent's death from its peers. */
void gc_streams_disown(void);

#endif
