/*
 * How a rank learns that all ranks have made the same first n device calls, whatever their programs are doing. NCCL
 * compares nothing, so gpucoll_sync() must know this before it reports success, and the ring tells only of neighbours.
 *
 * The watchdogs form a tree, and each edge has a side of it at either end. A rank asks its neighbours for the count
 * that it needs, and passes on what they ask. It reports to a neighbour for as many calls as all ranks on its own side
 * have in common, with their hash. Once every neighbour has reported for n with this rank's own hash, all ranks agree.
 * Every number only grows, so a message may be repeated, and one that is lost is made good by the next.
 */
#ifndef GC_WATCHDOG_TREE_H
#define GC_WATCHDOG_TREE_H

#include "runtime/watchdog/neighbour.h"

enum { GC_TREE_CHILDREN = 7, GC_TREE_EDGES = 1 + GC_TREE_CHILDREN };

struct gc_monitor;

/* Zeroed but for the edges' first group. It has none unless the communicator may use NCCL. */
struct gc_tree {
    int edge_count;
    struct gc_edge {
        int rank;
        struct gc_neighbour *neighbour;

        uint64_t wants, agrees; /* the other end */
        struct gc_subtree_state sent;
        unsigned welcomes; /* the neighbour's, when `sent` was */
    } edges[GC_TREE_EDGES];
    int64_t asked_at; /* for calls that this rank had yet to make */
};

/* The ranks next to `rank`. Returns how many. */
int gc_tree_neighbours(int rank, int ranks, int neighbours[static GC_TREE_EDGES]);

/* Do what is due, and return in how many milliseconds more may be. */
int gc_tree_tend(struct gc_monitor *monitor);

void gc_tree_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message);

#endif
