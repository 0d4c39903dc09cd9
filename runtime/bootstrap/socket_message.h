/* What the socket provider's processes say to each other. All ranks of a job have one byte order. */
#ifndef GC_BOOTSTRAP_SOCKET_MESSAGE_H
#define GC_BOOTSTRAP_SOCKET_MESSAGE_H

#include "runtime/bootstrap/provider.h"
#include "runtime/net/connection.h"

enum { GC_SOCKET_STEPS_MAX = 20, GC_SOCKET_RANKS_MAX = 1 << GC_SOCKET_STEPS_MAX, GC_SOCKET_TEXT_SIZE = 400 };

/* How to reach a rank. */
struct gc_contact {
    struct gc_address address; /* of its process */
    uint64_t token;            /* which of that process's ranks it is */
};

/* For one that has come from another process. False unless it is valid. */
bool gc_contact_accept(struct gc_contact *contact);

/* From a rank to the rendezvous, which answers with its progress. It may be repeated. */
struct gc_join {
    struct gc_contact contact;
    int32_t rank, size;
};

enum gc_phase {
    GC_GATHERING,  /* `text` names the absent ranks */
    GC_NEEDS_PORT, /* the same, but the job spans hosts, so this rank is to join again with a TCP port */
    GC_COMPLETE,   /* `peers` is filled in */
    GC_USED,       /* other ranks have completed it */
    GC_FAILED,     /* `status` and `text` say why */
};

/* From the rendezvous to a rank. If that has not just asked, it answers with a receipt. */
struct gc_progress {
    uint64_t token;
    uint32_t phase, status;
    int32_t first_present;
    uint32_t peer_count;
    char text[GC_SOCKET_TEXT_SIZE];
    struct gc_contact peers[2 * GC_SOCKET_STEPS_MAX]; /* in the order of gc_socket_peer() */
};

enum gc_outcome {
    GC_TAKEN,
    GC_LATER, /* the mailbox is full, or has yet to be made */
    GC_GONE,  /* it has been closed */
};

/* Between two ranks. With no bytes, it only asks whether the mailbox is there. A receipt repeats all but the bytes. */
struct gc_packet {
    uint64_t mailbox, reply_to;
    int32_t from, to;
    uint32_t lane, sequence, length, outcome;
    char bytes[GC_BOOTSTRAP_BYTES];
};

enum gc_socket_kind { GC_JOIN, GC_PROGRESS, GC_PACKET, GC_RECEIPT, GC_SOCKET_KIND_COUNT };

struct gc_socket_message {
    uint64_t kind;
    union {
        struct gc_join join;
        struct gc_progress progress;
        struct gc_packet packet; /* or receipt */
    };
};

/* Whatever the bytes were, a message that it has parsed has its numbers in range, and its strings ended. */
extern const struct gc_protocol gc_socket_protocol;

size_t gc_socket_message_size(const struct gc_socket_message *message);

static inline void gc_socket_send(struct gc_connection *connection, const struct gc_socket_message *message)
{
    gc_connection_send(connection, message, gc_socket_message_size(message));
}

/* Peer 2k of `rank` is 2^k after it, and peer 2k+1 is as far before it. */
int gc_socket_peer(int rank, int size, int index);
int gc_socket_peer_count(int size);

/*
 * In how many milliseconds to connect again after `failures` in a row, the last with `error`; or -1 to give up. A busy
 * listener, or something between the hosts, may close a connection to a process that is alive.
 */
int gc_socket_retry_ms(int error, int failures);

#endif
