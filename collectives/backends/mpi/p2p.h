/* P2p batches over the MPI library's own messages. */
#ifndef GC_MPI_P2P_H
#define GC_MPI_P2P_H

#include "collectives/call/call.h"
#include "runtime/mpi/api.h"
#include "runtime/mpi/task.h"

struct gc_mpi_p2p {
    struct gc_mpi_task task;
    gc_mpi_comm comm;
    int tag_bits;
    const struct gc_call *call;
    struct gc_mpi_chunk *chunks;
    size_t count, ended, room;
    bool has_sent, is_trusted, is_pending;
};

/* Errors on `comm` must return. */
void gc_mpi_p2p_open(struct gc_mpi_p2p *self, gc_mpi_comm comm, struct gc_fault *fault);
void gc_mpi_p2p_close(struct gc_mpi_p2p *self);

/*
 * One batch that is both deferrable and compared is only started, and must stay where it is until the flush. Its
 * receives are posted unseen, so that a network can fill them meanwhile.
 */
gpucoll_status_t gc_mpi_p2p_run(struct gc_mpi_p2p *self, const struct gc_call *call);
gpucoll_status_t gc_mpi_p2p_flush(struct gc_mpi_p2p *self);

#endif
