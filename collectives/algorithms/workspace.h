/* A combinator's scratch memory and its local work, which look the same on the host and on the GPU. */
#ifndef GC_ALGORITHMS_WORKSPACE_H
#define GC_ALGORITHMS_WORKSPACE_H

#include "collectives/backends/engine.h"

struct gc_workspace {
    enum gc_space space;
    const struct gc_gpu *gpu;
    char *scratch;
    size_t bytes;
    struct gc_kernels *kernels; /* on the GPU */
    const void **sources;       /* on the host: one for each row */
};

/* Rows of elements that lie `pitch` bytes apart. */
struct gc_rows {
    const void *start;
    size_t pitch;
    gpucoll_type_t type;
};

enum { GC_WORKSPACE_BYTES = 8 << 20 }; /* on a GPU, usually */

/* Make room for `rows` rows or so. Not collective. After a failure, as when zeroed, it can still be closed. */
gpucoll_status_t gc_workspace_open(struct gc_workspace *workspace, const struct gc_gpu *gpu, enum gc_space space,
                                   size_t rows, size_t device_bytes);

/* Collective. Load the kernels, without which a GPU's workspace can only copy. All ranks get them, or none. */
gpucoll_status_t gc_workspace_load_kernels(struct gc_workspace *workspace, const struct gc_team *team);

/* GPUCOLL_ERR_UNAVAILABLE if it can only copy. */
gpucoll_status_t gc_workspace_check(const struct gc_workspace *workspace, const struct gc_call *call);

void gc_workspace_close(struct gc_workspace *workspace);

/* How many elements fit in each of `rows` rows of the scratch, such that the rows stay aligned. */
size_t gc_workspace_fit(const struct gc_workspace *workspace, size_t rows, gpucoll_type_t type);

/* Copy `rows` rows of `count` elements, changing their type and dividing them as gc_convert() does. */
gpucoll_status_t gc_workspace_move(const struct gc_workspace *workspace, struct gc_rows to, struct gc_rows from,
                                   int rows, size_t count, int divisor, gpucoll_stream_t stream);

gpucoll_status_t gc_workspace_copy(const struct gc_workspace *workspace, void *to, const void *from, size_t bytes,
                                   gpucoll_stream_t stream);

/*
 * Copy every second of `count` transfers into the scratch, each `pitch` bytes after the last or straight after it if
 * that is 0. Those that do not send are copied out instead.
 */
gpucoll_status_t gc_workspace_pack(const struct gc_workspace *workspace, const struct gc_transfer *list, int count,
                                   size_t pitch, gpucoll_stream_t stream);

/* Combine the first `rows` rows of call->count elements in the scratch, in order, into call->recv. */
gpucoll_status_t gc_workspace_reduce(const struct gc_workspace *workspace, const struct gc_call *call, int rows);

#endif
