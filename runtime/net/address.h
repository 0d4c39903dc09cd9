/* Where a listener is, and the sockets that lead there. */
#ifndef GC_NET_ADDRESS_H
#define GC_NET_ADDRESS_H

#include "runtime/base/error.h"
#include "runtime/net/interfaces.h"

enum { GC_KEY_SIZE = 16, GC_LOCAL = -1 /* in place of an interface: the abstract socket */ };

/* It has no padding, and travels as it is. */
struct gc_address {
    unsigned char key[GC_KEY_SIZE]; /* the secret that admits a connection */
    uint64_t name;                  /* of its abstract socket, which other processes on its host can see */
    uint64_t network;               /* equal for the processes that can reach that */
    int32_t pid;
    uint32_t port;    /* 0 unless it listens for other hosts */
    uint32_t by_user; /* it has no secret, and each end requires the other to be of its own user */
    struct gc_interfaces interfaces;
    char host[48];
};

/* One in this process, with a random key and name. */
gpucoll_status_t gc_address_make(struct gc_address *own);

/* One that this user's processes on this host can each derive from `job`. */
void gc_address_derive(struct gc_address *address, const char *job);

/* The `network` of this process. */
uint64_t gc_address_network(void);

/* Each of these returns a socket that does not block, or -1 with errno set. */

/* On the abstract socket whose name is `prefix` and then `number`. */
int gc_listen_abstract(const char *prefix, uint64_t number);

int gc_address_listen_local(const struct gc_address *own);

/* For other hosts. This fills in the port and the interfaces. */
int gc_address_listen_tcp(struct gc_address *own);

/* The connection may still be under way. */
int gc_address_connect(const struct gc_address *to, int interface);

/* Whether an accepted socket has come by a way that `own` offers, and from the right user if that matters. */
bool gc_address_admits(const struct gc_address *own, int fd);

#endif
