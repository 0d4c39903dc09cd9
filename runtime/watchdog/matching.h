/*
 * How a rank learns that its receives over NCCL have the count and type of their sends, whatever the senders' programs
 * are doing. NCCL's messages carry neither. A header cannot go before each, since NCCL runs a group's second message
 * with a peer only after its first ones in both directions, so that ends which group differently would deadlock.
 *
 * So the receiver asks the sender's watchdog for the hash of a channel up to its latest receive, and is told that of as
 * many as have been sent. If they differ, it halves the range until it has the first message that does. Each question
 * also says how many have matched, which the sender may then forget. A round asks every sender once, a few at a time.
 * Rounds come seldom, unless the program waits.
 */
#ifndef GC_WATCHDOG_MATCHING_H
#define GC_WATCHDOG_MATCHING_H

#include "runtime/watchdog/message.h"

enum { GC_MATCHING_CONNECTIONS = 12 };

struct gc_monitor;

/* Zeroed to begin with. */
struct gc_matching {
    struct gc_sender_connection {
        struct gc_monitor *monitor;
        struct gc_connection *connection; /* NULL if it is closed */
        int peer;
        bool awaits_reply;
        int64_t asked_at;
        uint64_t differs_at; /* a message whose hash does, or 0 */
    } connections[GC_MATCHING_CONNECTIONS];
    int unasked; /* ranks that the round has yet to come to */
    int64_t round_at, urged_at;
    uint64_t urgings, read, compared; /* as it last saw them */
};

/* Do what is due, and return in how many milliseconds more may be. */
int gc_matching_tend(struct gc_monitor *monitor);

/* Answer a receiver's question. */
void gc_matching_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message);

void gc_matching_end(struct gc_monitor *monitor);

#endif
