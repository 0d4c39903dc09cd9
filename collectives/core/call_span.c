#include "collectives/core/call_span.h"

#include <string.h>

const char *gc_call_profile_name(const struct gc_call *call)
{
    if (call->kind == GC_P2P_BATCH && call->transfer_count == 1)
        return call->transfers->sends ? "send" : "recv";
    return gc_kinds[call->kind].name;
}

static struct gc_span span_of_messages(const struct gc_call *call)
{
    struct gc_span span = {.peer = call->transfer_count ? call->transfers->peer : GC_ANY_PEER};

    for (const struct gc_transfer *transfer = call->transfers; transfer < call->transfers + call->transfer_count;
         transfer++) {
        span.bytes += transfer->bytes;
        span.flags |= transfer->sends ? GC_SENDS : GC_RECEIVES;
        if (transfer->peer != span.peer)
            span.peer = GC_ANY_PEER;
    }
    return span;
}

/* Those of the larger of its two buffers, as nccl-tests counts them. */
static uint64_t bytes_of_collective(const struct gc_call *call, int ranks)
{
    uint64_t sides[2] = {0};

    if (!gc_call_is_list(call))
        return gc_call_block(call) * (uint64_t)gc_call_shape(call, 0, ranks).blocks;
    for (int i = 0; i < call->transfer_count; i++)
        sides[call->transfers[i].sends] += call->transfers[i].bytes;
    return sides[0] > sides[1] ? sides[0] : sides[1];
}

struct gc_span gc_call_span(const struct gc_call *call, int ranks)
{
    const struct gc_flow flow = gc_kinds[call->kind].flow;
    const bool synchronizes = flow.from != GC_ROOT && flow.to != GC_ROOT && !gc_call_scans(call);

    if (call->kind == GC_P2P_BATCH)
        return span_of_messages(call);
    return (struct gc_span){.bytes = bytes_of_collective(call, ranks),
                            .peer = GC_ANY_PEER,
                            .flags = GC_COLLECTS | (synchronizes ? GC_SYNCHRONIZES : 0)};
}

struct gc_span gc_call_span_open(struct gc_timer *timer, const struct gc_call *call, gc_site site)
{
    struct gc_span span = gc_call_span(call, timer->roster->size);

    gc_span_open(timer, &span, gc_call_profile_name(call), site);
    for (int i = 0; span.tally && call->kind == GC_P2P_BATCH && i < call->transfer_count; i++)
        gc_span_post(timer, &span, call->transfers[i].peer, call->transfers[i].sends);
    return span;
}

void gc_timer_set_route(struct gc_timer *timer, const struct gc_route *route, enum gc_space space)
{
    const struct gc_gpu *gpu = route->team->gpu;

    timer->route = route->name;
    timer->traits = route->team->settings->nccl_rules ? GC_IS_FOREIGN : 0;
    if (space == GC_HOST || !gpu)
        return;
    timer->traits |= GC_ON_DEVICE;
    if (route->name && strstr(route->name, "staged"))
        timer->traits |= GC_IS_STAGED;
    if (gpu->sharers > 1 && !gpu->has_mps)
        timer->traits |= GC_TAKES_TURNS;
}
