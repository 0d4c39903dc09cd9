/* An exact sum or dot product is local work, one all-reduce of integers, and a rounding. */
#ifndef GC_ALGORITHMS_EXACT_SUM_H
#define GC_ALGORITHMS_EXACT_SUM_H

#include "collectives/algorithms/workspace.h"
#include "runtime/memory/device_scratch.h"

struct gc_exact_sums {
    const struct gc_workspace *workspace; /* whose scratch holds the sums of all but very many fields */
    struct gc_kernels *kernels;
    struct gc_device_scratch on_device;
    void *on_host;
    size_t host_bytes;
};

/* Collective. Returns whether it can run them, which on a GPU takes our kernels. It must be closed either way. */
bool gc_exact_sums_open(struct gc_exact_sums *self, const struct gc_team *team, const struct gc_workspace *workspace);
void gc_exact_sums_close(struct gc_exact_sums *self);

/* Add up this rank's terms of `call`, and describe the all-reduce that must follow. */
gpucoll_status_t gc_exact_sums_begin(struct gc_exact_sums *self, const struct gc_call *call, struct gc_call *allreduce);

/* Round what that has left. */
gpucoll_status_t gc_exact_sums_end(const struct gc_exact_sums *self, const struct gc_call *call,
                                   const struct gc_call *allreduce);

#endif
