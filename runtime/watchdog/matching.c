#include <limits.h>

#include "runtime/watchdog/monitor.h"

enum {
    IDLE_ROUND_MS = 1000,
    READ_MS = 10,              /* while kernels write the log, which wait if it is full */
    PATIENCE_FRACTION = 4,     /* of the time that the program has waited, after which a round is repeated */
    CONNECTION_LIFE_MS = 5000, /* with no question, or no reply */
};

static struct gc_channels *channels_of(const struct gc_monitor *monitor)
{
    return atomic_load(&monitor->journal->agreement.channels);
}

static void close_connection(struct gc_sender_connection *sender)
{
    if (sender->connection)
        gc_connection_close(sender->connection);
    *sender = (struct gc_sender_connection){0};
}

static void ask(struct gc_sender_connection *sender, uint64_t accepted, uint64_t number)
{
    struct gc_message message;

    gc_message_begin(&message, GC_CHANNEL_QUESTION, sender->monitor->id, sender->monitor->rank);
    message.channel = (struct gc_channel_entry){accepted, .number = number};
    gc_message_send(sender->connection, sender->peer, &message);
    sender->awaits_reply = true;
    sender->asked_at = gc_net_clock();
}

static void compare(struct gc_sender_connection *sender, struct gc_channel_entry theirs)
{
    const struct gc_monitor *monitor = sender->monitor;
    struct gc_channel_entry own = gc_channels_find(channels_of(monitor), sender->peer, false, theirs.number);

    if (own.number != theirs.number || own.number <= own.accepted)
        return;
    if (theirs.number <= theirs.accepted || theirs.hash == own.hash) {
        gc_channels_accept(channels_of(monitor), sender->peer, false, own.number);
        own.accepted = own.number;
    } else if (own.number > own.accepted + 1) {
        sender->differs_at = own.number;
    } else {
        const gpucoll_status_t status =
            monitor->formatter->refuse(theirs.tag, sender->peer, own.tag, monitor->rank, monitor->fault);

        gc_fault_set_pending(monitor->fault, status, gpucoll_last_error());
        return;
    }
    if (sender->differs_at > own.accepted)
        ask(sender, own.accepted, own.accepted + (sender->differs_at - own.accepted + 1) / 2);
}

static void continue_round(struct gc_monitor *monitor);

static void hear_sender(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_sender_connection *sender = context;
    struct gc_monitor *monitor = sender->monitor;

    (void)connection;
    if (!message) {
        *sender = (struct gc_sender_connection){0};
    } else if (message->kind == GC_CHANNEL_REPLY) {
        sender->awaits_reply = false;
        compare(sender, message->channel);
    }
    continue_round(monitor);
}

/* The connection to `peer`, or else the one that has been idle longest. NULL if all are busy. */
static struct gc_sender_connection *choose_connection(struct gc_matching *self, int peer)
{
    struct gc_sender_connection *chosen = NULL;

    for (struct gc_sender_connection *sender = self->connections; sender < self->connections + GC_MATCHING_CONNECTIONS;
         sender++) {
        if (sender->connection && sender->peer == peer)
            return sender;
        if (!sender->awaits_reply && (!chosen || sender->asked_at < chosen->asked_at))
            chosen = sender;
    }
    return chosen;
}

/* Each rank starts elsewhere, so that no sender is asked by all at once. */
static void continue_round(struct gc_monitor *monitor)
{
    struct gc_matching *self = &monitor->matching;

    for (; self->unasked > 0; self->unasked--) {
        const int peer = (monitor->rank + self->unasked) % monitor->ranks;
        const struct gc_channel_entry latest = gc_channels_find(channels_of(monitor), peer, false, UINT64_MAX);
        struct gc_sender_connection *sender;

        if (latest.number == latest.accepted)
            continue;
        sender = choose_connection(self, peer);
        if (!sender)
            return;
        if (!sender->connection || sender->peer != peer) {
            close_connection(sender);
            *sender = (struct gc_sender_connection){
                monitor, gc_connection_open(&monitor->addresses[peer], &gc_watchdog_protocol, hear_sender, sender),
                .peer = peer};
        }
        if (sender->connection && !sender->awaits_reply)
            ask(sender, latest.accepted, latest.number);
    }
}

/* Returns in how many milliseconds the next is due. */
static int64_t tend_rounds(struct gc_monitor *monitor, uint64_t compared)
{
    struct gc_agreement *agreement = &monitor->journal->agreement;
    struct gc_matching *self = &monitor->matching;
    const uint64_t urgings = atomic_load(&agreement->urgings);
    const int64_t now = gc_net_clock();
    int64_t pause = IDLE_ROUND_MS;

    /* Votes are doing the work. */
    if (compared != self->compared && self->unasked == 0 && compared >= atomic_load(&agreement->wanted_messages))
        self->round_at = now;
    self->compared = compared;
    if (urgings != self->urgings) {
        self->urgings = urgings;
        self->urged_at = now;
        self->round_at = now - pause;
    }
    if (compared < atomic_load(&agreement->wanted_messages) && (now - self->urged_at) / PATIENCE_FRACTION < pause)
        pause = 1 + (now - self->urged_at) / PATIENCE_FRACTION;
    if (self->unasked == 0 && now >= self->round_at + pause) {
        self->unasked = monitor->ranks - 1;
        self->round_at = now;
    }
    continue_round(monitor);
    return now < self->round_at + pause ? self->round_at + pause - now : pause;
}

int gc_matching_tend(struct gc_monitor *monitor)
{
    struct gc_matching *self = &monitor->matching;
    struct gc_channels_summary summary;
    int64_t due = INT_MAX;

    if (!channels_of(monitor))
        return INT_MAX;
    summary = gc_channels_read(channels_of(monitor));
    if (summary.exhausted)
        gc_fault_set_pending(
            monitor->fault, GPUCOLL_ERR_MEMORY,
            "there is no memory to keep the messages that have yet to be compared.\nFree some memory.");
    for (struct gc_sender_connection *sender = self->connections; sender < self->connections + GC_MATCHING_CONNECTIONS;
         sender++)
        if (sender->connection && gc_net_clock() > sender->asked_at + CONNECTION_LIFE_MS)
            close_connection(sender);
    if (summary.compared < summary.read && !atomic_load(&monitor->fault->has_pending))
        due = tend_rounds(monitor, summary.compared);
    if (summary.read != self->read && gc_agreement_has_graphs(&monitor->journal->agreement) && due > READ_MS)
        due = READ_MS;
    self->read = summary.read;
    return (int)due;
}

void gc_matching_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message)
{
    struct gc_channels *channels = channels_of(monitor);
    struct gc_message reply;

    gc_message_begin(&reply, GC_CHANNEL_REPLY, monitor->id, monitor->rank);
    if (channels && message->rank >= 0 && message->rank < monitor->ranks) {
        gc_channels_read(channels);
        gc_channels_accept(channels, message->rank, true, message->channel.accepted);
        reply.channel = gc_channels_find(channels, message->rank, true, message->channel.number);
    }
    gc_message_send(connection, message->rank, &reply);
}

void gc_matching_end(struct gc_monitor *monitor)
{
    for (int i = 0; i < GC_MATCHING_CONNECTIONS; i++)
        close_connection(&monitor->matching.connections[i]);
}
