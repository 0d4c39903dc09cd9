/* The client's cases. Each makes and ends its own communicators. */
#ifndef CLIENT_CASES_H
#define CLIENT_CASES_H

#include "tests/nccl/graph.h"

/* clang-format off */
#define CASES(X) \
    X(results, collectives) X(results, types) X(results, operations) X(results, premul) X(results, empty) \
    X(messages, shifts) X(messages, alone) X(messages, many) X(messages, one_sided) X(messages, beside_free) \
    X(groups, empty) X(groups, nested) X(groups, mixed) X(groups, span) X(groups, inits) \
    X(streams, alternate) X(streams, legacy) X(streams, elsewhere) \
    X(comms, plain) X(comms, config) X(comms, scalable) X(comms, split) X(comms, shrink) X(comms, nonblocking) \
    X(aborts, init) X(aborts, stuck) X(aborts, idle_peers) \
    X(graphs, first) X(graphs, replay) X(graphs, premul) \
    X(memory, registered) X(memory, window) \
    X(large, calls) X(large, graphs) \
    X(endings, orders) X(endings, abort)

/* These run only when named. Some end the process. The rest do not hold for every library and route. */
#define NAMED_CASES(X) \
    X(exits, exit) X(exits, at_once) X(exits, linger) \
    X(faults, count) X(faults, operation) X(faults, message) X(faults, graph) X(faults, then_abort) \
    X(faults, others_destroy) X(faults, others_exit) X(faults, kill) X(faults, stall) X(faults, graph_stall) \
    X(limits, memory) X(limits, aborts) X(limits, refusals) X(limits, sibling_graphs) X(order, ranks) \
    X(order, streams) X(memory, pinned)
/* clang-format on */

#define X(family, name) void family##_##name(void);
CASES(X)
NAMED_CASES(X)
#undef X

/* Every rank of the case calls it, and then returns. */
void skip(const char *reason);

#endif
