/* Where a process's watchdog listens, and the sockets that lead there. */
#ifndef GC_ADDRESS_H
#define GC_ADDRESS_H

#include <netinet/in.h>

#include "runtime/watch/message.h"

enum { GC_INTERFACES_MAX = 4 };

/* Ranks learn each other's over MPI. */
struct gc_address {
    unsigned char key[GC_KEY_SIZE]; /* the secret that admits a connection */
    uint64_t name;                  /* of its abstract socket, which is no secret */
    uint64_t network;               /* equal for the processes that can reach that */
    int32_t pid;
    uint16_t port; /* 0 until a communicator spans hosts */
    uint8_t interface_count;
    uint8_t prefixes[GC_INTERFACES_MAX];           /* bits */
    struct in6_addr interfaces[GC_INTERFACES_MAX]; /* IPv4 in its mapped form */
    char host[48];
};

/* Choose this process's key and name. */
gpucoll_status_t gc_address_make(struct gc_address *own);

/* Each of these returns a socket that does not block, or -1 with errno set. */

/* For ranks on this host. It is bound, and not yet listening, like the next two. */
int gc_address_bind_near(const struct gc_address *own);

/* For ranks on other hosts. This fills in the port and the interfaces. */
int gc_address_bind_far(struct gc_address *own);

/* For gpurun --status. */
int gc_address_bind_status(const struct gc_address *own);

/* The connection may still be under way. */
int gc_address_connect(const struct gc_address *own, const struct gc_address *to);

/* The index of the interface of `to` that `own` should use, or -1. */
int gc_address_choose(const struct gc_address *own, const struct gc_address *to);

#endif
