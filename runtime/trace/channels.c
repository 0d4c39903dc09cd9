#include "runtime/trace/channels.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_ROOM = 32 };

struct pending {
    uint64_t tag, hash;
    uint64_t position; /* in the log */
};

struct channel {
    uint64_t accepted, hash; /* the hash is that of its latest message, or 0 */
    struct pending *items;   /* those from `first` to `end` follow the accepted ones */
    size_t first, end, room;
};

struct gc_channels {
    pthread_mutex_t lock;
    struct gc_device_log *log;
    const struct gc_logged_message *messages;
    int rank, ranks;
    uint64_t read, balance;
    _Atomic uint64_t compared;
    bool exhausted;
    struct channel with[][2]; /* each peer: receives, and sends */
};

struct gc_channels *gc_channels_new(struct gc_device_log *log, const struct gc_logged_message *messages, int rank,
                                    int ranks)
{
    struct gc_channels *self = calloc(1, sizeof *self + (size_t)ranks * sizeof *self->with);

    if (!self)
        return NULL;
    pthread_mutex_init(&self->lock, NULL);
    self->log = log;
    self->messages = messages;
    self->rank = rank;
    self->ranks = ranks;
    return self;
}

void gc_channels_free(struct gc_channels *self)
{
    for (int peer = 0; self && peer < self->ranks; peer++) {
        free(self->with[peer][false].items);
        free(self->with[peer][true].items);
    }
    free(self);
}

/* Only a channel that is more than half full grows, so that a steady flow of messages allocates nothing. */
static bool make_room(struct channel *channel)
{
    const size_t count = channel->end - channel->first, room = count < LEAST_ROOM / 2 ? LEAST_ROOM : 2 * count;

    if (channel->end < channel->room)
        return true;
    if (room > channel->room) {
        struct pending *items = realloc(channel->items, room * sizeof *items);

        if (!items)
            return false;
        channel->items = items;
        channel->room = room;
    }
    memmove(channel->items, channel->items + channel->first, count * sizeof *channel->items);
    channel->first = 0;
    channel->end = count;
    return true;
}

/* Both ends of a channel get the same hashes, and count them in their balances with opposite signs. */
static bool append(struct gc_channels *self, struct gc_logged_message message)
{
    struct channel *channel = &self->with[message.peer][message.sends];
    const uint64_t from = (uint64_t)(message.sends ? self->rank : message.peer);
    const uint64_t to = (uint64_t)(message.sends ? message.peer : self->rank);
    const uint64_t hash = gc_scramble(gc_scramble(channel->hash + (from << 32 | to)) ^ message.tag);

    if (!make_room(channel))
        return false;
    self->balance += message.sends ? hash : -hash;
    channel->hash = hash;
    channel->items[channel->end++] = (struct pending){message.tag, hash, self->read};
    return true;
}

static void update_compared(struct gc_channels *self)
{
    uint64_t compared = self->read;

    for (int peer = 0; peer < self->ranks; peer++) {
        const struct channel *channel = &self->with[peer][false];

        if (channel->first < channel->end && channel->items[channel->first].position < compared)
            compared = channel->items[channel->first].position;
    }
    atomic_store(&self->compared, compared);
}

struct gc_channels_summary gc_channels_read(struct gc_channels *self)
{
    struct gc_channels_summary summary;
    uint64_t logged;

    pthread_mutex_lock(&self->lock);
    logged = __atomic_load_n(&self->log->begun.messages, __ATOMIC_ACQUIRE);
    if (self->read < logged) {
        while (self->read < logged && !self->exhausted) {
            self->exhausted = !append(self, self->messages[self->read % GC_LOGGED_MESSAGES]);
            self->read += !self->exhausted;
        }
        __atomic_store_n(&self->log->messages_read, logged, __ATOMIC_RELEASE);
        update_compared(self);
    }
    summary = (struct gc_channels_summary){self->read, self->compared, self->balance, self->exhausted};
    pthread_mutex_unlock(&self->lock);
    return summary;
}

uint64_t gc_channels_compared(const struct gc_channels *self)
{
    return atomic_load(&self->compared);
}

static void accept_next(struct channel *channel)
{
    channel->accepted++;
    if (++channel->first == channel->end)
        channel->first = channel->end = 0;
}

void gc_channels_accept_all(struct gc_channels *self, uint64_t messages)
{
    pthread_mutex_lock(&self->lock);
    for (int peer = 0; peer < self->ranks; peer++)
        for (struct channel *channel = self->with[peer]; channel < self->with[peer] + 2; channel++)
            while (channel->first < channel->end && channel->items[channel->first].position < messages)
                accept_next(channel);
    update_compared(self);
    pthread_mutex_unlock(&self->lock);
}

void gc_channels_accept(struct gc_channels *self, int peer, bool sends, uint64_t count)
{
    struct channel *channel = &self->with[peer][sends];

    pthread_mutex_lock(&self->lock);
    while (channel->first < channel->end && channel->accepted < count)
        accept_next(channel);
    if (!sends)
        update_compared(self);
    pthread_mutex_unlock(&self->lock);
}

struct gc_channel_entry gc_channels_find(struct gc_channels *self, int peer, bool sends, uint64_t number)
{
    const struct channel *channel = &self->with[peer][sends];
    struct gc_channel_entry entry;
    uint64_t latest;

    pthread_mutex_lock(&self->lock);
    latest = channel->accepted + (channel->end - channel->first);
    entry = (struct gc_channel_entry){channel->accepted, .number = number < latest ? number : latest};
    if (entry.number > entry.accepted) {
        const struct pending *pending = &channel->items[channel->first + (entry.number - entry.accepted - 1)];

        entry.tag = pending->tag;
        entry.hash = pending->hash;
    }
    pthread_mutex_unlock(&self->lock);
    return entry;
}
