/*
 * Symmetric buffers: those that NCCL has allocated or registered, so that it can use them where they lie.
 *
 * NCCL hangs, or writes to the wrong place, unless all ranks of a call pass such buffers alike. It does so even for
 * memory that it has only allocated, which it registers by itself in a graph. No rank knows the others' pointers before
 * the launch, so there are symmetric buffers only if the program promises to pass them alike, with GPUCOLL_SYMMETRIC=1.
 * core/symmetry.h has the ranks compare that, and bounce.h exempts messages from it.
 */
#ifndef GC_NCCL_REGISTER_H
#define GC_NCCL_REGISTER_H

#include "collectives/backends/nccl/comm.h"
#include "runtime/memory/buffer_index.h"

/*
 * Collective, with no call in flight on `comm`, which serves `team`. As gc_registered_buffer_open(), but the buffer
 * becomes symmetric if this NCCL and this kind of memory allow that. A fault in making its window leaves it open,
 * since NCCL may use it until `comm` has ended.
 */
gpucoll_status_t gc_nccl_open_buffer(struct gc_nccl_comm *comm, struct gc_registered_buffer *region,
                                     const struct gc_team *team);

#endif
