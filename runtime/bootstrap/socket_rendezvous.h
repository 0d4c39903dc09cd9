/*
 * Where the ranks of a new communicator meet. A rank connects only for long enough to join, and now and then to ask
 * who is absent. Once all have come, the rendezvous tells them, a few at a time, and then ends by itself.
 *
 * These functions need the lock of net/loop.h.
 */
#ifndef GC_BOOTSTRAP_SOCKET_RENDEZVOUS_H
#define GC_BOOTSTRAP_SOCKET_RENDEZVOUS_H

#include "runtime/net/address.h"

/* Listen at `address`; `with_port`, for other hosts too, which adds to it. errno is EADDRINUSE if it is taken. */
gpucoll_status_t gc_rendezvous_open(struct gc_address *address, bool with_port);

/*
 * If this process serves the one at `address`, give it a moment to tell the ranks its outcome, since the caller may be
 * about to exit. With `ends`, also wait until the address is free again.
 */
void gc_rendezvous_flush(const struct gc_address *address, bool ends);

#endif
