/*
 * A communicator's last few simple calls, and what was decided for them, since deciding takes half as long as a small
 * collective. A simple call has predefined types and host buffers, needs no copy and no counting toward set-up, and is
 * even or else MPI's. So a rank that has forgotten it decides the same again.
 */
#ifndef GM_DECISION_CACHE_H
#define GM_DECISION_CACHE_H

#include "bindings/mpi/label.h"

enum { GM_CACHED_DECISIONS = 4 };

/* How a call is served unless a negotiation finds a better path. */
struct gm_choice {
    struct gm_native_call native; /* with no communicator if the call is MPI's */
    gpucoll_watched_call_t watched;
    MPI_Op mpi_op; /* what MPI gets as the operation */
    enum { GM_ANY_ORDER, GM_RANK_ORDER, GM_MPIS_ORDER } order;
};

struct gm_decision {
    struct gm_call call;
    uint64_t digest;    /* of its arrays, if it is uneven */
    bool may_negotiate; /* this holds only while no negotiation is due */
    struct gm_choice choice;
    int64_t stamp; /* at which its buffers were last seen on the host */
};

/* Zeroed, it has none: a call's communicator is never 0. */
struct gm_decision_cache {
    struct gm_decision items[GM_CACHED_DECISIONS];
    unsigned oldest;
};

static inline void gm_decision_cache_add(struct gm_decision_cache *cache, const struct gm_decision *decision)
{
    cache->items[cache->oldest++ % GM_CACHED_DECISIONS] = *decision;
}

static inline bool gm_is_same_buffer(const struct gm_buffer *a, const struct gm_buffer *b)
{
    return a->address == b->address && a->count == b->count && a->type == b->type;
}

static inline bool gm_is_same_call(const struct gm_call *a, const struct gm_call *b)
{
    return gm_is_same_buffer(&a->recv, &b->recv) && gm_is_same_buffer(&a->send, &b->send) && a->kind == b->kind &&
           a->op == b->op && a->root == b->root && a->comm == b->comm;
}

static inline bool gm_is_on_host(const void *address)
{
    return !address || gm_cuda_locate(address) == GM_HOST;
}

static inline const struct gm_decision *
gm_decision_cache_find(struct gm_decision_cache *cache, const struct gm_call *call, uint64_t digest, int64_t stamp)
{
    for (struct gm_decision *decision = cache->items; decision < cache->items + GM_CACHED_DECISIONS; decision++) {
        if (!gm_is_same_call(&decision->call, call) || decision->digest != digest)
            continue;
        if ((!stamp || stamp != decision->stamp) &&
            !(gm_is_on_host(decision->choice.native.send) && gm_is_on_host(decision->choice.native.recv)))
            return NULL;
        decision->stamp = stamp;
        return decision;
    }
    return NULL;
}

#endif
