/* How a collective is described to its communicator's watch. */
#ifndef GM_WATCHED_CALL_H
#define GM_WATCHED_CALL_H

#include "bindings/mpi/label.h"

/* `shape` is NULL if the call has none. */
gpucoll_watched_call_t gm_watched_call(const struct gm_call *call, const struct gm_shape *shape);

/* For one that has nothing to compare but its `name`, which is a constant. */
gpucoll_watched_call_t gm_watched_by_name(const char *name, unsigned waits);

/* For a call on an intercommunicator. */
gpucoll_watched_call_t gm_watched_between_groups(const struct gm_call *call);

/* Those of its larger buffer, for a call that may have no shape. On an intercommunicator, 0. */
uint64_t gm_bytes_moved(const struct gm_call *call, bool is_among_neighbors);

/* Of at most `length` characters. */
uint64_t gm_hash_text(const char *text, size_t length);

/* For a tree of structs that begin with a uint64_t key. */
static inline int gm_compare_keys(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static inline uint64_t gm_mix(uint64_t hash, uint64_t word)
{
    hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

#endif
