#include "profiler/waits.h"

#include <stdlib.h>

#include "profiler/blame.h"

enum { POSTS = 64, ENDED = 32, DEPTH_MAX = 64, DEVICE_ERROR_NS = 100000 };

/* What a rank has under way. Both lists are rings. */
struct gc_mailbox {
    struct post {
        int64_t time;
        struct gc_share *share;
        uint64_t communicator;
        uint16_t flags;
    } posts[POSTS]; /* of others, to or from it */
    uint64_t post_count;
    struct gc_happening ended[ENDED];
    uint64_t ended_count, settled_count;
    struct gc_happening detached; /* its latest collective with a request */
    bool is_settling;
};

static struct gc_mailbox *mailbox_of(struct gc_rank *rank)
{
    if (!rank->mailbox)
        rank->mailbox = gc_profile_alloc(1, sizeof *rank->mailbox);
    return rank->mailbox;
}

/* By how much two ranks' times for `call` may be off. */
static int64_t error_of(const struct gc_waits *waits, const struct gc_happening *call)
{
    return 2 * waits->profile->clock_error + (call->share->totals.traits & GC_ON_DEVICE ? DEVICE_ERROR_NS : 0);
}

/* Posts to every rank are kept as arrivals at a collective of their own. */
static uint64_t broadcast_of(uint64_t communicator)
{
    return communicator ^ UINT64_C(0x5555555555555555);
}

static bool can_end(const struct post *post, const struct gc_happening *call)
{
    const unsigned answers = post->flags & GC_SENDS ? GC_RECEIVES : GC_SENDS;

    return call->flags & answers && (call->peer < 0 || call->peer == post->share->comm->rank->process.rank) &&
           (call->flags & GC_COMPLETES || post->communicator == call->communicator);
}

static struct gc_arrival later(struct gc_arrival a, struct gc_arrival b)
{
    return b.share && (!a.share || b.time > a.time) ? b : a;
}

static const struct post *post_of(const struct gc_mailbox *mailbox, uint64_t age)
{
    return age < POSTS && age < mailbox->post_count ? &mailbox->posts[(mailbox->post_count - 1 - age) % POSTS] : NULL;
}

static struct gc_arrival last_post(const struct gc_mailbox *mailbox, const struct gc_happening *call, int64_t limit)
{
    const struct post *post;

    for (uint64_t age = 0; (post = post_of(mailbox, age)) != NULL && post->time > call->start; age++)
        if (post->time <= limit && can_end(post, call))
            return (struct gc_arrival){post->time, .share = post->share};
    return (struct gc_arrival){0};
}

/* When `late` last sent to the rank of `mailbox` before `time`; or 0. */
static int64_t earlier_send(const struct gc_mailbox *mailbox, const struct gc_rank *late, int64_t time)
{
    const struct post *post;

    for (uint64_t age = 0; (post = post_of(mailbox, age)) != NULL; age++)
        if (post->time < time && post->flags & GC_SENDS && post->share->comm->rank == late)
            return post->time;
    return 0;
}

static struct gc_arrival find_late(const struct gc_waits *waits, const struct gc_happening *call)
{
    const struct gc_mailbox *mailbox = call->share->comm->rank->mailbox;
    const int64_t limit = call->end + error_of(waits, call);
    struct gc_arrival late = {0}, other = {0};

    if (call->flags & GC_COLLECTS)
        late = gc_arrivals_last(&waits->arrivals, call->communicator, call->call);
    if (call->flags & (GC_SENDS | GC_RECEIVES)) {
        late = later(late, last_post(mailbox, call, limit));
        other = gc_arrivals_last(&waits->arrivals, broadcast_of(call->communicator), 0);
    }
    if (call->flags & GC_COMPLETES && mailbox->detached.share)
        other = gc_arrivals_last(&waits->arrivals, mailbox->detached.communicator, mailbox->detached.call);
    late = later(late, other.time <= limit ? other : (struct gc_arrival){0});
    return late.share && late.share->comm->rank != call->share->comm->rank && late.time > call->start
               ? late
               : (struct gc_arrival){0};
}

/* NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it */
static void settle_until(struct gc_waits *waits, struct gc_rank *rank, int64_t time, int depth);

static void settle(struct gc_waits *waits, const struct gc_happening *call, int depth)
{
    struct gc_rank *rank = call->share->comm->rank;
    const struct gc_arrival late = find_late(waits, call);
    const int64_t wait = late.share ? (late.time < call->end ? late.time : call->end) - call->start : 0;
    int64_t together_at = 0;

    /* The late rank's own waits are needed first, and by another clock they may seem to end after this one. */
    if (late.share && depth < DEPTH_MAX)
        settle_until(waits, late.share->comm->rank, late.time, depth + 1);
    if (late.share && !(call->flags & GC_COLLECTS))
        together_at = earlier_send(rank->mailbox, late.share->comm->rank, call->start);
    call->share->wait_ns += wait;
    gc_profile_keep(waits->profile, call, wait, gc_blame(waits->profile, call, wait, late, together_at));
}

/* At depth 0, the calls that have ended by `time`. Deeper, all that have begun before it, as clocks may differ. */
static bool is_due(const struct gc_happening *call, int64_t time, int depth)
{
    return call->end <= time || (depth > 0 && call->start < time);
}

static void settle_until(struct gc_waits *waits, struct gc_rank *rank, int64_t time, int depth)
{
    struct gc_mailbox *mailbox = mailbox_of(rank);

    if (mailbox->is_settling)
        return;
    mailbox->is_settling = true;
    while (mailbox->settled_count < mailbox->ended_count &&
           is_due(&mailbox->ended[mailbox->settled_count % ENDED], time, depth))
        settle(waits, &mailbox->ended[mailbox->settled_count++ % ENDED], depth);
    mailbox->is_settling = false;
}
/* NOLINTEND(misc-no-recursion) */

static void settle_before(struct gc_waits *waits, int64_t time)
{
    for (; waits->count > 0 && waits->due[waits->first].time < time; waits->count--) {
        settle_until(waits, waits->due[waits->first].rank, waits->due[waits->first].time, 0);
        waits->first = (waits->first + 1) & (waits->room - 1);
    }
}

static void add_due(struct gc_waits *waits, struct gc_due due)
{
    if (waits->count == waits->room) {
        const size_t room = waits->room ? 2 * waits->room : 64;
        struct gc_due *ring = gc_profile_alloc(room, sizeof *ring);

        for (size_t i = 0; i < waits->count; i++)
            ring[i] = waits->due[(waits->first + i) & (waits->room - 1)];
        free(waits->due);
        waits->due = ring;
        waits->first = 0;
        waits->room = room;
    }
    waits->due[(waits->first + waits->count++) & (waits->room - 1)] = due;
}

/* By another communicator's clock, a short call may seem to end before the long one that it followed. */
static void insert_by_start(struct gc_mailbox *mailbox, const struct gc_happening *call)
{
    uint64_t place = mailbox->ended_count++;

    for (; place > mailbox->settled_count && mailbox->ended[(place - 1) % ENDED].start > call->start; place--)
        mailbox->ended[place % ENDED] = mailbox->ended[(place - 1) % ENDED];
    mailbox->ended[place % ENDED] = *call;
}

static void add_span(struct gc_waits *waits, const struct gc_happening *call)
{
    struct gc_rank *rank = call->share->comm->rank;
    struct gc_mailbox *mailbox = mailbox_of(rank);

    /* It cannot come to the next before it has left this one, and if that is at once there is no event. */
    if (call->flags & GC_COLLECTS)
        gc_arrivals_add(&waits->arrivals, call->communicator,
                        (struct gc_arrival){call->end, call->share, call->call + 1});
    if (mailbox->ended_count - mailbox->settled_count == ENDED)
        settle_until(waits, rank, mailbox->ended[mailbox->settled_count % ENDED].end, 0);
    insert_by_start(mailbox, call);
    waits->has_device_calls |= (call->share->totals.traits & GC_ON_DEVICE) != 0;
    add_due(waits, (struct gc_due){call->end, rank});
}

static void add_post(struct gc_waits *waits, const struct gc_happening *post)
{
    struct gc_rank *peer = gc_profile_find_rank(waits->profile, post->peer);
    struct gc_mailbox *mailbox = peer && peer != post->share->comm->rank ? mailbox_of(peer) : NULL;

    if (post->peer == GC_ANY_PEER)
        gc_arrivals_add(&waits->arrivals, broadcast_of(post->communicator),
                        (struct gc_arrival){post->end, post->share, 0});
    else if (mailbox)
        mailbox->posts[mailbox->post_count++ % POSTS] =
            (struct post){post->end, post->share, post->communicator, post->flags};
}

static void add_arrival(struct gc_waits *waits, const struct gc_happening *call)
{
    gc_arrivals_add(&waits->arrivals, call->communicator, (struct gc_arrival){call->end, call->share, call->call});
    gc_blame_note_arrival(call);
    if (call->flags & GC_DETACHES)
        mailbox_of(call->share->comm->rank)->detached = *call;
}

void gc_waits_add(struct gc_waits *waits, const struct gc_happening *happening)
{
    gc_arrivals_fit(&waits->arrivals, waits->profile->rank_count);
    settle_before(waits,
                  happening->end - 2 * waits->profile->clock_error - (waits->has_device_calls ? DEVICE_ERROR_NS : 0));
    if (happening->kind == GC_SPAN)
        add_span(waits, happening);
    else if (happening->kind == GC_POST)
        add_post(waits, happening);
    else
        add_arrival(waits, happening);
}

void gc_waits_finish(struct gc_waits *waits)
{
    settle_before(waits, INT64_MAX);
}

void gc_waits_free(struct gc_waits *waits)
{
    gc_arrivals_free(&waits->arrivals);
    free(waits->due);
}
