/* What the two halves of the nccl back end share. */
#ifndef GC_NCCL_BACKEND_H
#define GC_NCCL_BACKEND_H

#include "collectives/engine.h"
#include "runtime/nccl_loader.h"

/* A communicator of NCCL's, connected, with a little device memory of its own. */
struct gc_nccl_link {
    gc_ncclComm_t comm;
    gc_CUdeviceptr buffer;
};

/* Collective, with the same result on every rank. */
gpucoll_status_t gc_nccl_connect(const struct gc_team *team, struct gc_nccl_link *link);

/* With `abort`, this waits for no other rank. */
void gc_nccl_disconnect(struct gc_nccl_link *link, bool abort);

/* Wait while `result` says that a call is in progress, then turn its outcome into a status. */
gpucoll_status_t gc_nccl_settle(gc_ncclComm_t comm, int result, const char *what);

#endif
