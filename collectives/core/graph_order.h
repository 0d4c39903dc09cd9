/*
 * Keeps the launches of graphs in one order with each other and with plain calls, although we never see a launch.
 *
 * A graph can wait for an event and record it, and both take effect as it is launched. So each graph waits for the
 * `serial` event before its first call, and records it after its last. Once there is a graph, every plain call does
 * too.
 */
#ifndef GC_CORE_GRAPH_ORDER_H
#define GC_CORE_GRAPH_ORDER_H

#include "collectives/core/call_log.h"

/* What a capture that is under way needs. Several may be. */
struct gc_capture {
    struct gc_capture *next;
    uint64_t id;
    gc_CUstream side;    /* for its calls with a request; it is part of the capture for as long as that lasts */
    gc_CUevent end;      /* of its latest call */
    gc_CUgraphNode tail; /* which follows all its calls; NULL until the first is in the graph */
    struct gc_log_run run;
};

/* Zeroed to begin with. */
struct gc_graph_order {
    gc_CUevent serial;
    struct gc_capture *captures;
};

/* Find or make the state of capture `id`, which `stream` is in. `fork` is an event that it may use. */
gpucoll_status_t gc_graph_order_find(struct gc_graph_order *order, gc_CUstream stream, uint64_t id, gc_CUevent fork,
                                     struct gc_capture **capture);

/* Before a call is captured in `stream`, and after. */
gpucoll_status_t gc_graph_order_begin(const struct gc_graph_order *order, const struct gc_capture *capture,
                                      gc_CUstream stream);
gpucoll_status_t gc_graph_order_end(const struct gc_graph_order *order, const struct gc_call_log *log,
                                    struct gc_capture *capture, gc_CUstream stream);

void gc_graph_order_close(struct gc_graph_order *order, const struct gc_gpu *gpu);

#endif
