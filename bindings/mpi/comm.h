/* What we remember of each of the program's communicators. It is kept as an attribute, so it ends with its owner. */
#ifndef GM_COMM_H
#define GM_COMM_H

#include "bindings/mpi/comm_pool.h"
#include "bindings/mpi/decision_cache.h"
#include "bindings/mpi/negotiate.h"
#include "bindings/mpi/order.h"

/* MPI allows one collective at a time on a communicator, so this needs no lock. */
struct gm_comm {
    int rank, ranks;
    gpucoll_watch_t watch; /* NULL if it has none */
    bool is_inter;
    bool settled;                /* `entry` is final */
    struct gm_pool_entry *entry; /* NULL: MPI serves every call */
    bool has_jobs;               /* a non-blocking collective has been taken since the last blocking one */
    bool mpi_has_summed;         /* in a non-blocking call that we would take now */
    bool mpi_has_summed_across;  /* the same for a blocking one that gpucoll would take between hosts */
    size_t due;                  /* the work to be seen before set-up, in bytes */
    enum { GM_NOT_CHECKED, GM_IN_WORLD, GM_BEYOND_WORLD } members;
    struct gm_order order;
    struct gm_backoff backoffs[GM_KINDS];
    struct gm_decision_cache cache;
};

/* NULL if `handle` is not a communicator, or if MPI has not begun or is ending. */
struct gm_comm *gm_comm_find(MPI_Comm handle);

/* Whether all its ranks have this library. Spawned or connected processes may not. All give the same answer. */
bool gm_comm_lies_in_world(struct gm_comm *comm, MPI_Comm handle);

/* Collective over MPI_COMM_WORLD, at the end of MPI_Init. */
void gm_comms_begin(void);

/* Count a call that we could take, with `bytes` in a block, and return whether the set-up is due. */
bool gm_comm_count(struct gm_comm *comm, size_t bytes);

/* Count it, and set up if that is due. NULL leaves the call to MPI. */
struct gm_pool_entry *gm_comm_pool_entry(struct gm_comm *comm, MPI_Comm handle, size_t bytes, const uint64_t label[2],
                                         gpucoll_site_t site);

/* The program has given it a name. */
void gm_comm_rename(MPI_Comm handle, const char *name);

/* From now on, gm_comm_find() finds nothing. False if that was so already. */
bool gm_comms_close(void);
bool gm_comms_are_closed(void);

#endif
