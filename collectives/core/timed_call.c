#include "collectives/core/timed_call.h"

#include <string.h>

static void add_post(struct gc_timed_call *call, int32_t post)
{
    for (int i = 0; i < call->post_count && i < GC_TIMED_POSTS; i++)
        if (call->posts[i] == post)
            return;
    if (call->post_count < GC_TIMED_POSTS)
        call->posts[call->post_count] = post;
    call->post_count += call->post_count <= GC_TIMED_POSTS;
}

void gc_timed_call_join(struct gc_timed_call *whole, const struct gc_timed_call *part)
{
    if (!whole->span.tally) {
        *whole = *part;
        return;
    }
    whole->span.bytes += part->span.bytes;
    whole->span.flags |= part->span.flags;
    whole->collectives += part->collectives;
    if (whole->span.peer != part->span.peer)
        whole->span.peer = GC_ANY_PEER;
    for (int i = 0; i < part->post_count && i < GC_TIMED_POSTS; i++)
        add_post(whole, part->posts[i]);
    if (part->post_count > GC_TIMED_POSTS)
        whole->post_count = part->post_count;
}

void gc_timed_call_describe(const struct gc_timer *timer, const struct gc_call *call, gc_site site,
                            struct gc_timed_call *timed)
{
    const struct gc_span span = gc_call_span(call, timer->roster->size);

    memset(timed, 0, sizeof *timed);
    timed->span.tally = gc_tally_find(timer, gc_call_profile_name(call), site);
    timed->span.bytes = span.bytes;
    timed->span.peer = span.peer;
    timed->span.flags = span.flags;
    timed->collectives = call->kind != GC_P2P_BATCH;
    for (int i = 0; call->kind == GC_P2P_BATCH && i < call->transfer_count && timed->post_count <= GC_TIMED_POSTS; i++)
        add_post(timed, 2 * call->transfers[i].peer + call->transfers[i].sends);
}

void gc_timed_sequence_post(struct gc_timed_sequence *sequence, const struct gc_timed_call *call,
                            const struct gc_span *span)
{
    for (int i = 0; call->post_count <= GC_TIMED_POSTS && i < call->post_count; i++)
        gc_span_post(&sequence->timer, span, call->posts[i] / 2, call->posts[i] % 2);
    if (call->post_count > GC_TIMED_POSTS)
        gc_span_post(&sequence->timer, span, GC_ANY_PEER, true);
}

void gc_timed_sequence_begin(struct gc_timed_sequence *sequence, const struct gc_timed_call *call, int64_t start)
{
    struct gc_span *span = &sequence->open.span;

    sequence->open = *call;
    sequence->timer.calls += span->call;
    span->call = sequence->timer.calls + 1;
    span->track = sequence->track;
    span->start = start;
    gc_span_begin(&sequence->timer, span);
    gc_timed_sequence_post(sequence, call, span);
}

void gc_timed_sequence_end(struct gc_timed_sequence *sequence, int64_t end)
{
    struct gc_span *span = &sequence->open.span;

    if (!span->tally)
        return;
    span->call = sequence->timer.calls += sequence->open.collectives;
    gc_span_end(&sequence->timer, span, end > span->start ? end : span->start);
    span->tally = NULL;
}
