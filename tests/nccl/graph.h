/* Calls on the first stream, captured in a CUDA graph for each rank, or in one if the ranks share that stream. */
#ifndef CLIENT_GRAPH_H
#define CLIENT_GRAPH_H

#include "tests/nccl/call.h"

enum { GRAPH_CALLS = 16 };

struct graph {
    struct comm *comm;
    struct call calls[GRAPH_CALLS];
    size_t count;
    void *instances[RANKS_MAX];
};

enum { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL };

/* If not, the case is skipped. */
bool graph_is_possible(void);

void graph_capture(struct graph *graph, struct comm *comm, const struct spec *specs, size_t count, bool grouped);
/* Each launch has new inputs. A replay also checks the results. */
void graph_launch(struct graph *graph);
void graph_check(struct graph *graph);
void graph_replay(struct graph *graph);
void graph_destroy(struct graph *graph);

#endif
