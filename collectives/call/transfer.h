/*
 * A p2p batch is a list of sends and receives that advance together. Those between two ranks in one direction form a
 * channel, and match in order. A list is sorted by how many ranks onward its data goes, and then with sends first, so
 * every rank meets its channels in the same order.
 */
#ifndef GC_CALL_TRANSFER_H
#define GC_CALL_TRANSFER_H

#include <stdbool.h>
#include <stdint.h>

#include "gpucoll.h"

struct gc_transfer {
    char *buffer;
    size_t bytes; /* may be 0: the other end must still agree */
    uint64_t tag; /* the same at both ends */
    int peer;
    bool sends;

    bool over;
    size_t done;
};

/* A list that grows, and keeps its memory. Zeroed, it is empty. */
struct gc_transfers {
    struct gc_transfer *items;
    int count, room;
};

/* Make room for `more` beyond the count. */
gpucoll_status_t gc_transfers_reserve(struct gc_transfers *list, int more);

gpucoll_status_t gc_transfers_append(struct gc_transfers *list, const struct gc_transfer *items, int count);

/* For a list that has not begun. It keeps the order within each channel, takes linear time, and allocates nothing. */
void gc_transfers_sort(struct gc_transfer *list, int count, int rank, int ranks);

static inline int gc_transfer_distance(const struct gc_transfer *transfer, int rank, int ranks)
{
    const int distance = transfer->sends ? transfer->peer - rank : rank - transfer->peer;

    return distance < 0 ? distance + ranks : distance;
}

static inline bool gc_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

static inline bool gc_transfers_overlap(const struct gc_transfer *a, const struct gc_transfer *b)
{
    return gc_overlap(a->buffer, a->bytes, b->buffer, b->bytes);
}

static inline bool gc_transfers_share_channel(const struct gc_transfer *a, const struct gc_transfer *b)
{
    return a->peer == b->peer && a->sends == b->sends;
}

/*
 * Walks once over a list, and stops at the first unfinished transfer of each channel. Those that are over come first
 * in their channel, so a long channel costs only a search.
 */
struct gc_round {
    struct gc_transfer *next, *end; /* the first is where the channel of the last result ends */
};

struct gc_transfer *gc_round_search(struct gc_round *round);

/* NULL at the end. */
static inline struct gc_transfer *gc_round_next(struct gc_round *round)
{
    struct gc_transfer *head = round->next;

    if (head >= round->end)
        return NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty list is null */
    if (head->over || (head + 1 < round->end && gc_transfers_share_channel(head, head + 1)))
        return gc_round_search(round);
    return round->next++;
}

/* Take the next piece of `transfer`, of at most `most` bytes. Even an empty transfer has one. */
static inline struct gc_transfer gc_transfer_cut(struct gc_transfer *transfer, size_t most)
{
    const size_t left = transfer->bytes - transfer->done;
    const struct gc_transfer piece = {left ? transfer->buffer + transfer->done : NULL, left < most ? left : most,
                                      transfer->tag, transfer->peer, .sends = transfer->sends};

    transfer->done += piece.bytes;
    transfer->over = left <= most;
    return piece;
}

#endif
