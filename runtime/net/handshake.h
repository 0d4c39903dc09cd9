/* What connection.c and listener.c share: how a connection begins. */
#ifndef GC_NET_HANDSHAKE_H
#define GC_NET_HANDSHAKE_H

#include "runtime/net/connection.h"
#include "runtime/net/stream.h"

enum { GC_HELLO_SIZE = GC_KEY_SIZE, GC_WELCOME_SIZE = sizeof(uint64_t) };

/* Takes over a stream whose hello has been accepted, and which has room for the protocol's largest message. */
struct gc_connection *gc_connection_adopt(struct gc_stream *stream, const struct gc_protocol *protocol,
                                          gc_hear_fn *hear, void *context);

#endif
