/*
 * A watch for each of the program's communicators, from the moment when it is made.
 *
 * Its ranks need one id for it, and must not talk to get one. MPI has them make communicators from a parent in one
 * order, so the id is a hash of the parent's, of how many that has had, and of the members.
 */
#ifndef GM_WATCH_H
#define GM_WATCH_H

#include "bindings/mpi/watched_call.h"

/* Set in MPI_Init. */
extern bool gm_is_profiling __attribute__((visibility("hidden")));

/* Flags of enum gpucoll_outcome for this thread's call in progress. */
extern _Thread_local unsigned gm_traits;

/* Collective over MPI_COMM_WORLD: at the end of MPI_Init, and twice in MPI_Finalize. Only the second of those waits. */
void gm_watches_begin(void);
void gm_watches_close(gpucoll_site_t site);
int gm_watches_end(void);

/* NULL if it has none. */
gpucoll_watch_t gm_watch_of(MPI_Comm handle);

/* What its watch calls the `peer` of a message, or -1. */
int gm_watched_rank(MPI_Comm handle, int peer);

/* The rank in MPI_COMM_WORLD of `rank`, or -1. It calls no MPI, and `handle` may have been freed. */
int gm_world_rank(MPI_Comm handle, int rank);

/* `watch` may be NULL in these two, which return an MPI code. The second must follow, whatever the first returns. */
int gm_watch_begin(gpucoll_watch_t watch, MPI_Comm comm, const gpucoll_watched_call_t *call, gpucoll_site_t site);

static inline int gm_watch_end(gpucoll_watch_t watch, int code)
{
    if (watch)
        gpucoll_watch_end(watch, gm_traits | (code == MPI_SUCCESS ? 0 : GPUCOLL_HAS_FAILED));
    gm_traits = 0;
    return code;
}

/* A call that makes a communicator. Zero the last group. */
struct gm_making {
    const char *name;
    gpucoll_site_t site;
    MPI_Comm parent;
    bool is_copy;
    bool is_nonblocking;
    bool is_among_members; /* the parent's other ranks take no part */
    bool joins_groups;     /* each of which has a parent of its own */
    uint64_t tag;

    struct gm_watch_record *record; /* the parent's */
    uint64_t lineage;
};

/* Before and after MPI's part. Each returns an MPI code. */
int gm_making_begin(struct gm_making *making);
int gm_making_end(const struct gm_making *making, int code, const MPI_Comm *made);

/* Free `*handle` through `mpi`, which is called `name`. */
int gm_watch_free(int (*mpi)(MPI_Comm *), MPI_Comm *handle, const char *name, gpucoll_site_t site);

#endif
