/*
 * What one rank shares with another on the same GPU, to send it messages: slots in host memory, and a block of device
 * memory for each. The sender makes both, and passes their descriptors over a socket, where they wait until the
 * receiver needs them. So neither rank waits for the other, and the data outlive the sender's context.
 *
 * The sender fills a slot that is not in use and then sets `is_used`. The receiver clears that once it has the data.
 * The caller lets one thread in at a time.
 */
#ifndef GM_LINK_H
#define GM_LINK_H

#include <pthread.h>
#include <stdatomic.h>

#include "bindings/mpi/call.h"
#include "bindings/mpi/shared_block.h"

enum { GM_SLOTS = 64 };

enum gm_twin { GM_NO_TWIN, GM_LATER_TWIN, GM_UNORDERED_TWIN };

struct gm_slot {
    atomic_bool is_used, is_matched;
    _Atomic enum gm_twin twin;
    atomic_int length, tag; /* of the stand-in */
    _Atomic uint64_t token;
    size_t bytes, capacity; /* of the message, and of the block, which only grows */
    MPI_Comm comm;          /* these two mean something to the sender alone */
    pthread_t thread;
};

struct gm_link {
    int peer; /* in MPI_COMM_WORLD */
    int socket;
    struct gm_slot *slots;
    struct gm_shared_block blocks[GM_SLOTS];
    int lengths_given;
    struct gm_link *next;
};

/* Listen as `rank` of `job` on `device`. If that fails, there are no links. */
void gm_links_open(uint64_t job, int rank, int device);
void gm_links_close(void);

/* The link to `rank`: if there is one, or if one can be made, which needs that rank to listen on our GPU. Or NULL. */
struct gm_link *gm_link_find(int rank);
struct gm_link *gm_link_to(int rank);

/* The first of the links that other ranks have made to us. One that is being made has no slots yet. */
struct gm_link *gm_links_incoming(void);

/* NULL if that rank has made none. */
struct gm_link *gm_link_from(int rank);

/* These need a context of the GPU. A slot that is not in use and has room for `bytes`, or NULL. */
struct gm_slot *gm_link_free_slot(struct gm_link *link, size_t bytes);

/* Where the receiver finds the block of a slot that is in use, or NULL. */
const char *gm_link_map(struct gm_link *link, int slot);

#endif
