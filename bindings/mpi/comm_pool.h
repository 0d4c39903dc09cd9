/*
 * A pool of gpucoll communicators. Each entry serves one group of ranks.
 *
 * MPI lets a program free communicators in a different order on each rank, whereas gpucoll_comm_destroy() waits for all
 * ranks. So an entry outlives its MPI communicator, serves the next one with the same ranks, and ends with MPI.
 */
#ifndef GM_COMM_POOL_H
#define GM_COMM_POOL_H

#include <gpucoll_handles.h>
#include <pthread.h>
#include <stdint.h>

#include "bindings/mpi/label.h"
#include "bindings/mpi/wins.h"

struct gm_pool_entry {
    gpucoll_comm_t host;   /* NULL unless all ranks share memory */
    gpucoll_comm_t across; /* in its place, for large blocking calls between hosts; may be NULL too */
    struct gm_spread spread;

    bool device_tried;
    gpucoll_comm_t device; /* NULL until a call wants it, and if it cannot be set up */
    struct gm_stream stream;
    bool device_reduces; /* every rank has gpucoll's kernels, without which it can keep neither order nor a NaN */
    unsigned traits;     /* of the calls that it serves there, for the profile */
    bool takes_turns;    /* all ranks share one GPU, without MPS */

    struct gm_table sent, received; /* for the call in progress */
    struct gm_shared_label label;

    /* The non-blocking collectives that background.c has taken, and that have not begun. */
    gpucoll_worker_t worker; /* NULL until the first */
    pthread_mutex_t jobs_lock;
    struct gm_job *first_job, *last_job;
    uint32_t last_ticket;

    int64_t id; /* the same on all its ranks */
    MPI_Group group;
    int rank, ranks;
    gpucoll_watch_t watch; /* of the communicator that it serves; may be NULL */
    char name[MPI_MAX_OBJECT_NAME];
    bool busy;
    struct gm_pool_entry *next;
    size_t table_space[];
};

/*
 * Collective, within the call `label`. `*entry` stays NULL on all ranks if the pool of one of them is full, or if this
 * returns false: then the program is making a communicator, and a later call may try again.
 */
bool gm_pool_acquire(MPI_Comm comm, const uint64_t label[2], gpucoll_site_t site, struct gm_pool_entry **entry);

void gm_pool_release(struct gm_pool_entry *entry);

/* Have the entry that serves `watch`, if any, take its new name. */
void gm_pool_rename(gpucoll_watch_t watch);

/*
 * Collective, after negotiating. Try to set entry->device up on this rank's GPU `device`, whose context is current.
 * While the program is making a communicator, that is left to a later call. With MPI_COMM_NULL it calls no MPI, and
 * needs entry->host.
 */
void gm_pool_open_device(struct gm_pool_entry *entry, MPI_Comm comm, int device);

/* Wait for the entry's non-blocking collectives. Any blocking one may, since all ranks have begun them by then. */
void gm_pool_drain(struct gm_pool_entry *entry);

/* Collective over all ranks of the job. */
void gm_pool_destroy(gpucoll_site_t site);

#endif
