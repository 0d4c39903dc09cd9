/* On one rank, every collective is a copy, but for an exclusive scan. */
#include <string.h>

#include "collectives/backends/engine.h"

static gpucoll_status_t run_on_host(struct gc_engine *engine, const struct gc_call *call)
{
    (void)engine;
    if (call->count && call->recv != call->send && call->kind != GC_EXSCAN)
        memcpy(call->recv, call->send, gc_call_block(call));
    return GPUCOLL_OK;
}

static gpucoll_status_t run_on_device(struct gc_engine *engine, const struct gc_call *call)
{
    (void)engine;
    if (!call->count || call->recv == call->send || call->kind == GC_EXSCAN)
        return GPUCOLL_OK;
    return GC_CU(cuMemcpyAsync, gc_address(call->recv), gc_address(call->send), gc_call_block(call), call->stream);
}

static void close_nothing(struct gc_engine *engine)
{
    (void)engine;
}

struct gc_engine *gc_self_engine(enum gc_space space)
{
    static struct gc_engine engines[] = {
        [GC_HOST] = {.run = run_on_host, .close = close_nothing, .kinds = GC_EVEN_KINDS},
        [GC_DEVICE] = {.run = run_on_device, .close = close_nothing, .kinds = GC_EVEN_KINDS},
    };

    return &engines[space];
}
