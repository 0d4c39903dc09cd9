/* Comparing calls with the two neighbours, and noticing a call that does not end. monitor.h has the protocol. */
#include <string.h>

#include "runtime/base/wait.h"
#include "runtime/watchdog/monitor.h"

/* Ranks often exit at about the same time with no destroy, as after a usage error, and that needs no report. */
enum { EXIT_GRACE_MS = 1500 };

static struct gc_digest own_digest(const struct gc_monitor *monitor)
{
    struct gc_digest digest = {0};

    for (int sequence = 0; sequence < GC_COMPARED && !atomic_load(&monitor->journal->is_unchecked); sequence++) {
        digest.started[sequence] = atomic_load(&monitor->journal->calls[sequence].started);
        digest.hash[sequence] = gc_journal_find(monitor->journal, sequence, digest.started[sequence]).hash;
    }
    return digest;
}

static void send_digest(const struct gc_monitor *monitor, struct gc_connection *connection, int to,
                        enum gc_message_kind kind, struct gc_digest digest)
{
    struct gc_message message;

    gc_message_begin(&message, kind, monitor->id, monitor->rank);
    message.digest = digest;
    gc_message_send(connection, to, &message);
}

static void tell_neighbours(struct gc_monitor *monitor)
{
    const struct gc_digest digest = own_digest(monitor);

    for (struct gc_side *side = monitor->sides; side < monitor->sides + 2; side++) {
        if (!side->neighbour)
            continue;
        /* What was under way on a connection that broke is lost. */
        if (side->welcomes != side->neighbour->welcomes) {
            side->welcomes = side->neighbour->welcomes;
            side->sent = (struct gc_digest){0};
            side->awaits_reply = false;
        }
        if (side->awaits_reply || memcmp(&digest, &side->sent, sizeof digest) == 0)
            continue;
        side->awaits_reply = true;
        side->awaits_device = digest.started[GC_DEVICE_CALLS] != side->sent.started[GC_DEVICE_CALLS];
        side->sent = digest;
        monitor->told_at = gc_net_clock();
        if (side->neighbour->connection)
            send_digest(monitor, side->neighbour->connection, gc_ring_rank(monitor, (int)(side - monitor->sides)),
                        GC_DIGEST, digest);
    }
}

/*
 * Any call on the GPU may be waiting for a neighbour that has ended, even one of a graph, which we never see. So may a
 * program that handles faults, by asking for the status.
 */
static bool may_await_lost(const struct gc_monitor *monitor, const struct gc_neighbour *neighbour)
{
    return neighbour && neighbour->lost_at && gc_net_clock() >= neighbour->lost_at + EXIT_GRACE_MS &&
           (atomic_load(&monitor->fault->halt) || monitor->fault->settings->on_fault != GC_ON_FAULT_ABORT);
}

/* What the journal shows of `sequence` as not having ended. */
static struct gc_stall known_stall(const struct gc_monitor *monitor, enum gc_sequence sequence)
{
    const struct gc_calls *calls = &monitor->journal->calls[sequence];
    const uint64_t finished = atomic_load(&calls->finished), started = atomic_load(&calls->started);
    const int32_t on_host = atomic_load(&calls->host.awaited);
    const int32_t awaited = on_host != GC_AWAITS_NOTHING ? on_host : atomic_load(&calls->device.awaited);

    if (awaited != GC_AWAITS_NOTHING)
        return (struct gc_stall){started + !started, .sequence = sequence, .awaited = awaited};
    return (struct gc_stall){sequence != GC_DEVICE_CALLS && finished < started ? finished + 1 : 0,
                             .sequence = sequence};
}

/* Asking the GPU could block. But a call cannot end before a neighbour makes it, or while that is mute. */
static uint64_t inferred_device_call(const struct gc_monitor *monitor)
{
    const uint64_t started = atomic_load(&monitor->journal->calls[GC_DEVICE_CALLS].started);
    uint64_t call = 0;

    for (const struct gc_side *side = monitor->sides; side < monitor->sides + 2; side++) {
        const uint64_t theirs = side->heard.started[GC_DEVICE_CALLS];

        if (side->neighbour && theirs < started && (!call || theirs + 1 < call))
            call = theirs + 1;
        else if (!call && ((side->awaits_reply && side->awaits_device) || may_await_lost(monitor, side->neighbour)))
            call = started + !started;
    }
    return call;
}

/*
 * A call goes before a set-up, which may be waiting for the calls in flight; and what is known before a guess. Under
 * NCCL's rules a neighbour may have gone with every right, so nothing is guessed.
 */
static struct gc_stall find_stall(const struct gc_monitor *monitor)
{
    const bool guesses = monitor->kind == GC_OWN_CALLS && !monitor->fault->settings->nccl_rules;
    const uint64_t inferred = guesses ? inferred_device_call(monitor) : 0;
    struct gc_stall stall = {0};

    if (atomic_load(&monitor->fault->tolerated) || gc_now() < atomic_load(&monitor->fault->excused_until))
        return stall;
    for (uint32_t sequence = 0; !stall.call && sequence < GC_SEQUENCE_COUNT; sequence++)
        stall = known_stall(monitor, sequence);
    if (inferred && (!stall.call || stall.sequence == GC_DEVICE_CALLS))
        return (struct gc_stall){inferred, .sequence = GC_DEVICE_CALLS};
    return stall;
}

static void time_stall(struct gc_monitor *monitor)
{
    const int64_t now = gc_net_clock();
    struct gc_stall stall = find_stall(monitor);
    const struct gc_calls *calls = &monitor->journal->calls[stall.sequence];
    const uint64_t waits = stall.awaited ? atomic_load(&calls->host.waits) + atomic_load(&calls->device.waits) : 0;

    if (!gc_stall_is_same(&stall, &monitor->stall) || waits != monitor->waits) {
        monitor->waits = waits;
        monitor->warned = (struct gc_stall){0};
        monitor->stalled_at = now;
        monitor->next_poll_at = 0;
        if (monitor->fault->settings->nccl_rules)
            monitor->blames_at = 0;
    }
    if (stall.call)
        stall.signature = gc_journal_find(monitor->journal, stall.sequence, stall.call).signature;
    stall.milliseconds = now - monitor->stalled_at < UINT32_MAX ? (uint32_t)(now - monitor->stalled_at) : UINT32_MAX;
    monitor->stall = stall;
}

void gc_ring_tend(struct gc_monitor *monitor)
{
    if (monitor->refresh)
        monitor->refresh(monitor);
    tell_neighbours(monitor);
    time_stall(monitor);
}

static void note_divergence(struct gc_monitor *monitor, struct gc_divergence divergence)
{
    const struct gc_divergence known = monitor->divergence;

    if (divergence.call && (!known.call || (known.forgotten && !divergence.forgotten)))
        monitor->divergence = divergence;
}

/* Returns whether it differs from ours. */
static bool compare_digest(struct gc_monitor *monitor, struct gc_connection *connection, int to,
                           const struct gc_digest *theirs)
{
    bool differs = false;

    for (uint32_t sequence = 0; sequence < GC_COMPARED && !atomic_load(&monitor->journal->is_unchecked); sequence++) {
        const struct gc_run run = gc_journal_find(monitor->journal, sequence, theirs->started[sequence]);
        struct gc_message message;

        if (!run.signature || !theirs->hash[sequence] || run.hash == theirs->hash[sequence])
            continue;
        gc_message_begin(&message, GC_HISTORY, monitor->id, monitor->rank);
        message.history.sequence = sequence;
        gc_journal_copy(monitor->journal, sequence, &message.history.runs);
        gc_message_send(connection, to, &message);
        differs = true;
    }
    return differs;
}

static void compare_history(struct gc_monitor *monitor, enum gc_sequence sequence, const struct gc_history *theirs)
{
    struct gc_divergence divergence;
    struct gc_history ours;

    gc_journal_copy(monitor->journal, sequence, &ours);
    divergence = gc_history_compare(&ours, theirs, sequence);
    /* A history comes only after digests that differ, so if no run is left in common, the difference is older. */
    note_divergence(monitor, divergence.call ? divergence : (struct gc_divergence){theirs->started, sequence, true});
}

void gc_ring_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message)
{
    bool differs;

    if (message->kind == GC_HISTORY) {
        compare_history(monitor, message->history.sequence, &message->history.runs);
        return;
    }
    differs = compare_digest(monitor, connection, message->rank, &message->digest);
    for (int i = 0; i < 2; i++) {
        struct gc_side *side = &monitor->sides[i];

        if (message->rank != gc_ring_rank(monitor, i))
            continue;
        /* Digests and replies come on different connections, so either may be the older. */
        for (int sequence = 0; sequence < GC_COMPARED; sequence++)
            if (message->digest.started[sequence] > side->heard.started[sequence])
                side->heard.started[sequence] = message->digest.started[sequence];
        if (message->kind == GC_DIGEST_REPLY)
            side->awaits_reply = false;
        side->differs |= differs;
    }
    if (message->kind == GC_DIGEST)
        send_digest(monitor, connection, message->rank, GC_DIGEST_REPLY, own_digest(monitor));
}
