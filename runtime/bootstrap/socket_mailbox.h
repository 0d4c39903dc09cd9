/*
 * The socket provider's messages between ranks. Each rank has a mailbox for each of its communicators, and two
 * processes share their connections among all of those.
 *
 * A send is done when its receipt has come, so it has arrived whatever the sender does next. It is repeated if the
 * mailbox is not ready or the connection breaks, and its number tells a copy from the next message. A receive that
 * takes long asks now and then whether the sender's mailbox is still there. So a rank that dies or gives up is an
 * error for those that wait on it, and once they give up, for those that wait on them.
 *
 * These functions need the lock of net/loop.h. The provider's own take it themselves.
 */
#ifndef GC_BOOTSTRAP_SOCKET_MAILBOX_H
#define GC_BOOTSTRAP_SOCKET_MAILBOX_H

#include "runtime/bootstrap/socket_message.h"

/* The first of the rank whose contact has `token`. It can exchange messages with those whose contacts it is given. */
gpucoll_status_t gc_mailbox_open(uint64_t token, int rank, int size, struct gc_bootstrap **result);

/* By rank, for the caller to fill in. */
struct gc_contact *gc_mailbox_contacts(struct gc_bootstrap *bootstrap);

/* Take, and answer, a packet for any mailbox of this process. */
void gc_mailbox_hear(struct gc_connection *connection, const struct gc_packet *packet);

#endif
