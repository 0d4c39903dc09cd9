/* The mock driver's graphs, as a capture builds them. */
#ifndef MOCK_CUDA_GRAPH_H
#define MOCK_CUDA_GRAPH_H

#include "tests/mock/cuda_stream.h"

/* At one place, a graph takes these in this order. A MARKER only stands for the operations before it. */
enum node_kind { WAIT, KERNEL, RECORD, MARKER };

/* What lies between two of the operations that a graph has captured. */
struct CUgraphNode_st {
    gc_CUgraphNode next;
    enum node_kind kind;
    size_t place; /* how many operations come before it */
    gc_CUevent event;
    struct operation *operation; /* a KERNEL's own, or the last before a MARKER */
    gc_CUgraphNode follower;     /* that depends on a KERNEL */
};

struct CUuserObject_st {
    gc_CUuserObject next;
    void (*destroy)(void *);
    void *argument;
};

/* What a graph and its instances have in common. */
struct family {
    int members;
    gc_CUuserObject objects;
    gc_CUgraphNode nodes;
};

struct CUgraph_st {
    struct operation *first, *last, **end;
    size_t count;
    struct family *family;
    int gpu;
    bool executable;
    struct mark last_launch;
};

/* Of a new family, if that is NULL. */
gc_CUgraph new_graph(struct family *family);
void extend(gc_CUgraph graph, struct work work);
gc_CUgraphNode add_node(gc_CUgraph graph, enum node_kind kind, size_t place, gc_CUevent event);
void free_graph(gc_CUgraph graph);

/* On return the lock is held, even after an error. */
static inline int enter_stream(const char *function, gc_CUstream handle, gc_CUstream *stream)
{
    int error = enter_context(function);

    pthread_mutex_lock(&streams_lock);
    return error ? error : resolve(function, handle, stream);
}

#endif
