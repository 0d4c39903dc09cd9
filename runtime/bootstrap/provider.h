/*
 * What set-up needs from whatever joins a communicator's ranks: small messages that never block, and can be given up.
 * team.h builds every agreement on these, so each wait in a set-up can be timed, named and cancelled.
 *
 * There are two providers: MPI, and sockets of our own.
 */
#ifndef GC_BOOTSTRAP_PROVIDER_H
#define GC_BOOTSTRAP_PROVIDER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "gpucoll.h"
#include "runtime/base/roster.h"

enum { GC_BOOTSTRAP_BYTES = 4000, GC_NO_RANK = -1 };

/* Messages between two ranks match in order on each lane. One thread at a time uses a lane. */
enum gc_lane { GC_SETUP_LANE, GC_VOTE_LANE, GC_LANE_COUNT };

/* A send and a receive that advance together. Either peer may be GC_NO_RANK, and neither is this rank. */
struct gc_sendrecv {
    int to, from;
    const void *send;              /* the provider has copied it by the time that start() returns */
    void *recv;                    /* only test() writes it */
    size_t send_bytes, recv_bytes; /* from 1 to GC_BOOTSTRAP_BYTES, and equal at the two ends */
};

/* One communicator's ranks. A provider's own struct begins with this. */
struct gc_bootstrap {
    const struct gc_bootstrap_provider *provider;
    int rank, size;
    const struct gc_roster *roster; /* NULL until its communicator has one */
    /* A provider whose messages arrive on another thread raises `changes`, and then calls gc_wake(). */
    _Atomic uint32_t changes, sleepers;
};

struct gc_bootstrap_provider {
    /* A lane has one at a time. Any failure shows in test(). */
    void (*start)(struct gc_bootstrap *self, enum gc_lane lane, const struct gc_sendrecv *sendrecv);

    /* GPUCOLL_ERR_PEER, with a message that names it, if a peer is known to be gone. It never blocks. */
    gpucoll_status_t (*test)(struct gc_bootstrap *self, enum gc_lane lane, bool *done);

    /*
     * Make one for `size` of its ranks, in the order of `ranks`, of which this process is number `rank`. Those all call
     * it once they have agreed to, with a `context` that no other of theirs has. It outlives `self`.
     */
    gpucoll_status_t (*subset)(struct gc_bootstrap *self, const int *ranks, int size, int rank, uint64_t context,
                               struct gc_bootstrap **part);

    /*
     * It waits for no other rank, and gives up what is in flight. A send that test() has called done still arrives.
     * After a fault, `failed` says that other ranks may yet send to it.
     */
    void (*close)(struct gc_bootstrap *self, bool failed);
};

#endif
