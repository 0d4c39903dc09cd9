/* Several ranks of the peer kernels in one process: what ipc.c would set up for each, in memory of the test's choice.
 */
#ifndef KERNELS_RANKS_H
#define KERNELS_RANKS_H

#include "collectives/backends/peer/peer.h"
#include "runtime/memory/registered_buffer.h"

enum { WRONG = 1, CANNOT_RUN = 2 }; /* exit statuses */

struct job {
    const char *name;
    int ranks, lanes;
    size_t scratch_bytes;
    bool shares_gpu; /* so data for all ranks stays in its sender's scratch */
    bool has_gates;  /* it also makes calls that are large enough for one */
    bool on_request; /* it runs only when named */
};

/* Pinned host memory that the GPU maps, or device memory, which has no `host`. */
struct memory {
    char *host;
    gc_CUdeviceptr device;
};

struct rank {
    struct gc_ipc ipc;
    gc_CUstream stream;
    struct memory shared;               /* the control block, the packet area, scratch and chunks */
    struct memory buffers;              /* of all the calls in a batch */
    struct gc_registered_buffer region; /* the same, as a registered buffer */
    gc_CUdeviceptr bases;               /* its table */
};

struct ranks {
    const struct job *job;
    bool on_host;
    size_t buffer_bytes;
    struct memory flags, progress;
    struct rank each[GC_IPC_RANKS];
};

/* Exit unless `status` is good. */
void must(gpucoll_status_t status);

/* Once. The kernels in the PTX file `image`, if there is one, take the place of the library's. */
void start_gpu(const char *image);

struct ranks *open_ranks(const struct job *job, bool on_host, size_t buffer_bytes);
void close_ranks(struct ranks *ranks);

/* These two block, so no kernel may be running. A kernel of one lane leaves it marked as parked, if it ever was. */
void copy_while_idle(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes);
void forget_parking(const struct ranks *ranks, int rank);

/* These wait without blocking in the driver. They return false at the deadline. */
bool await_parking(const struct ranks *ranks, int rank, int64_t deadline);
bool await_ranks(const struct ranks *ranks, int64_t deadline);

bool is_aborted(const struct ranks *ranks);
void abort_all(const struct ranks *ranks);

#endif
