/*
 * The device messages that a rank has logged and that are not yet known to match, sorted by channel. A channel is one
 * direction between two ranks. Its messages count from 1, and each has a hash of itself and all before it.
 *
 * The calling thread and the watchdog's share this, so every function takes a lock.
 */
#ifndef GC_TRACE_CHANNELS_H
#define GC_TRACE_CHANNELS_H

#include <stdbool.h>

#include "runtime/trace/device_log.h"

struct gc_channels;

/* Reads `log`, and its ring of `messages`. NULL if memory has run out. */
struct gc_channels *gc_channels_new(struct gc_device_log *log, const struct gc_logged_message *messages, int rank,
                                    int ranks);
void gc_channels_free(struct gc_channels *self);

struct gc_channels_summary {
    uint64_t read;     /* messages of the log */
    uint64_t compared; /* of those: the receives among this many match their sends */
    uint64_t balance;  /* its sum over all ranks is 0 only if all that they have read matches */
    bool exhausted;    /* memory has run out, so nothing more will count as compared */
};

/* Take in what is new in the log. */
struct gc_channels_summary gc_channels_read(struct gc_channels *self);

/* As of the latest change. This one takes no lock. */
uint64_t gc_channels_compared(const struct gc_channels *self);

/* The first `messages` of the log match, sends too. */
void gc_channels_accept_all(struct gc_channels *self, uint64_t messages);

/* The first `count` on one channel match. */
void gc_channels_accept(struct gc_channels *self, int peer, bool sends, uint64_t count);

struct gc_channel_entry {
    uint64_t accepted;  /* on the channel */
    uint64_t number;    /* of the message */
    uint64_t tag, hash; /* if that is beyond `accepted` */
};

/* Message `number` of a channel, or its latest if it has fewer. */
struct gc_channel_entry gc_channels_find(struct gc_channels *self, int peer, bool sends, uint64_t number);

/* Scrambles a word, so that sums of different ones are unlikely to be equal. */
static inline uint64_t gc_scramble(uint64_t word)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);

    word = (word ^ word >> 31) * odd;
    word = (word ^ word >> 29) * odd;
    return word ^ word >> 32;
}

#endif
