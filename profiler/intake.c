#include "profiler/intake.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "profiler/unfinished.h"

enum {
    LAG_NS = 100000000,   /* for a thread that has read the clock, and has yet to record its event */
    QUEUED_MAX = 1 << 18, /* while a process that is stopped holds up the analysis */
    QUEUED_PER_RANK = 1 << 12,
};

void gc_intake_open(struct gc_intake *intake, uint64_t clock)
{
    *intake =
        (struct gc_intake){.waits.profile = &intake->profile, .clocks = gc_profile_alloc(1, sizeof *intake->clocks)};
    *intake->clocks = (struct gc_host_clock){clock, .is_ours = true};
}

static struct gc_host_clock *find_clock(struct gc_intake *intake, uint64_t id)
{
    struct gc_host_clock **place = &intake->clocks;

    while (*place && (*place)->id != id)
        place = &(*place)->next;
    if (!*place) {
        *place = gc_profile_alloc(1, sizeof **place);
        (*place)->id = id;
    }
    return *place;
}

struct gc_sender *gc_intake_greet(struct gc_intake *intake, const struct gc_hello *hello, int64_t now)
{
    struct gc_sender *sender = gc_profile_alloc(1, sizeof *sender);
    struct gc_profile *profile = &intake->profile;

    if (!profile->began_at) {
        profile->began_at = profile->ended_at = now;
        profile->began_on = time(NULL);
        memcpy(profile->command, hello->command, sizeof profile->command);
    }
    sender->hello = *hello;
    sender->clock = find_clock(intake, hello->clock);
    sender->complete_to = now;
    sender->next = intake->senders;
    sender->place = &intake->senders;
    if (sender->next)
        sender->next->place = &sender->next;
    intake->senders = sender;
    return sender;
}

static void declare_comm(struct gc_intake *intake, struct gc_sender *sender, const struct gc_comm_declaration *declared)
{
    const struct gc_profiled_comm *comm =
        declared->rank < GC_RANK_LIMIT ? gc_profile_comm(&intake->profile, declared) : NULL;

    sender->comms[declared->index] = comm;
    if (!comm)
        return;
    comm->rank->process.pid = (int32_t)sender->hello.pid;
    memcpy(comm->rank->process.host, sender->hello.host, sizeof comm->rank->process.host);
}

static struct gc_batch *convert(const struct gc_sender *sender, const struct gc_wire_message *message)
{
    struct gc_batch *batch = gc_profile_check(malloc(sizeof *batch + message->count * sizeof *batch->items));
    const int64_t offset = gc_host_clock_offset(sender->clock);

    *batch = (struct gc_batch){0};
    for (const struct gc_event *event = message->events; event < message->events + message->count; event++)
        if (sender->shares[event->tally])
            batch->items[batch->count++] = (struct gc_happening){event->start + offset,
                                                                 event->end + offset,
                                                                 event->communicator,
                                                                 event->bytes,
                                                                 sender->shares[event->tally],
                                                                 event->call,
                                                                 event->peer,
                                                                 event->track,
                                                                 event->flags,
                                                                 event->kind};
    return batch;
}

static void end_round(struct gc_intake *intake, struct gc_sender *sender, const struct gc_round_end *end, int64_t now)
{
    free(sender->open_calls);
    sender->open_calls = sender->next_open_calls;
    sender->next_open_calls = NULL;
    sender->complete_to = end->complete_to + gc_host_clock_offset(sender->clock);
    sender->has_left = end->is_last;
    intake->profile.lost += end->lost - sender->lost;
    sender->lost = end->lost;
    intake->profile.ended_at = now;
}

void gc_intake_hear(struct gc_intake *intake, struct gc_sender *sender, const struct gc_wire_message *message,
                    int64_t now)
{
    switch (message->kind) {
    case GC_WIRE_BEGIN:
        gc_host_clock_update(sender->clock, &message->begin, now);
        break;
    case GC_WIRE_COMM:
        declare_comm(intake, sender, &message->comm);
        break;
    case GC_WIRE_TALLY:
        if (sender->comms[message->tally.comm] && !sender->shares[message->tally.index])
            sender->shares[message->tally.index] =
                gc_profile_add_share(&intake->profile, sender->comms[message->tally.comm], &message->tally);
        break;
    case GC_WIRE_TOTALS:
        for (const struct gc_totals *totals = message->totals; totals < message->totals + message->count; totals++)
            if (sender->shares[totals->tally])
                sender->shares[totals->tally]->totals = *totals;
        break;
    case GC_WIRE_EVENTS:
        gc_queue_add(&intake->queue, convert(sender, message));
        break;
    case GC_WIRE_OPEN_CALLS:
        free(sender->next_open_calls);
        sender->next_open_calls = convert(sender, message);
        break;
    case GC_WIRE_END:
        end_round(intake, sender, &message->end, now);
        break;
    default:
        break;
    }
}

static void note_unfinished(const struct gc_happening *call)
{
    struct gc_happening *longest = &call->share->comm->rank->unfinished;

    if (!longest->share || call->end - call->start > longest->end - longest->start)
        *longest = *call;
}

void gc_intake_drop(struct gc_sender *sender)
{
    for (uint32_t i = 0; sender->open_calls && i < sender->open_calls->count; i++)
        note_unfinished(&sender->open_calls->items[i]);
    for (int i = 0; i < GC_WIRE_COMMS && sender->comms[i]; i++)
        sender->comms[i]->rank->is_cut_off |= !sender->has_left;
    *sender->place = sender->next;
    if (sender->next)
        sender->next->place = sender->place;
    free(sender->open_calls);
    free(sender->next_open_calls);
    free(sender);
}

static void analyse(struct gc_intake *intake, int64_t limit)
{
    const size_t most = QUEUED_MAX + (size_t)intake->profile.rank_count * QUEUED_PER_RANK;
    struct gc_happening happening;

    intake->profile.clock_error = 0;
    for (const struct gc_host_clock *clock = intake->clocks; clock; clock = clock->next)
        if (gc_host_clock_error(clock) > intake->profile.clock_error)
            intake->profile.clock_error = gc_host_clock_error(clock);
    while (gc_queue_take(&intake->queue, intake->queue.count > most ? INT64_MAX : limit, &happening))
        gc_waits_add(&intake->waits, &happening);
}

void gc_intake_advance(struct gc_intake *intake)
{
    int64_t limit = intake->profile.ended_at;

    for (const struct gc_sender *sender = intake->senders; sender; sender = sender->next)
        if (!sender->has_left && sender->complete_to < limit)
            limit = sender->complete_to;
    analyse(intake, limit - LAG_NS);
}

void gc_intake_finish(struct gc_intake *intake)
{
    for (struct gc_sender *sender = intake->senders, *next; sender; sender = next) {
        next = sender->next;
        gc_intake_drop(sender);
    }
    analyse(intake, INT64_MAX);
    gc_waits_finish(&intake->waits);
    gc_unfinished_settle(&intake->waits);
}

void gc_intake_free(struct gc_intake *intake)
{
    for (struct gc_host_clock *clock; (clock = intake->clocks) != NULL; free(clock))
        intake->clocks = clock->next;
    gc_queue_free(&intake->queue);
    gc_waits_free(&intake->waits);
    gc_profile_free(&intake->profile);
}
