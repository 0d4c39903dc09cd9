/*
 * Calls whose buffers lie side by side between guard bytes, to be filled, run and checked together.
 *
 *     struct batch batch = {.group = &world, .space = space};
 *     batch_add(&batch, call);   as often as needed
 *     batch_run(&batch);         or batch_load(), batch_start() for each call, a wait, and batch_check()
 *     batch_close(&batch);
 */
#ifndef SUITE_BATCH_H
#define SUITE_BATCH_H

#include "tests/suite/group.h"
#include "tests/suite/layout.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum { BATCH_MAX = 64, RANKS_MAX = 256 };

enum source {
    ORDINARY,
    FROM_GPUCOLL,
    FROM_CUDA, /* pinned on the host, managed on the device */
    FROM_POOL, /* of cudaMallocAsync */
};

struct trial {
    struct call call;
    struct problem problem;
    size_t offsets[SIDES], bytes[SIDES];
    char name[128];
};

struct arena {
    size_t bytes;
    char *live;           /* what the calls are given */
    char *image;          /* on the host: what `live` holds before them */
    char *input, *output; /* on the device, for the slow kernels */
    void *from_gpucoll;
};

struct batch {
    const struct group *group;
    enum space space;
    enum source sources[SIDES];
    gpucoll_comm_t owner; /* if set, every rank calls gpucoll_alloc() on it, whatever its own sources */
    bool by_kernels;      /* the inputs come from batch_write_late(), and batch_read_late() takes the results */

    int count;
    size_t payload; /* the same on all ranks */
    uint64_t round;
    struct trial trials[BATCH_MAX];
    struct arena arenas[SIDES]; /* a call in place lies in the second */
};

/* A call of `kind` whose larger buffer has about `bytes`. */
struct call call_of(const struct group *group, int kind, gpucoll_type_t type, size_t bytes);
void batch_add(struct batch *batch, struct call call);
/* One call of each of the DATA_KINDS, or of ALL_KINDS. */
void batch_add_each(struct batch *batch, size_t bytes);
void batch_add_all(struct batch *batch, size_t bytes);

/* Give every call new inputs, and spoil its result. */
void batch_load(struct batch *batch);
void *batch_buffer(const struct batch *batch, int index, enum side side);
gpucoll_status_t batch_try(struct batch *batch, int index, gpucoll_stream_t stream, gpucoll_request_t *request);
void batch_start(struct batch *batch, int index, gpucoll_stream_t stream, gpucoll_request_t *request);
/* `requests` is NULL, or has room for every call. */
void batch_start_all(struct batch *batch, gpucoll_stream_t stream, gpucoll_request_t *requests);
void batch_write_late(const struct batch *batch, uint64_t microseconds, gpucoll_stream_t stream);
void batch_read_late(const struct batch *batch, uint64_t microseconds, gpucoll_stream_t stream);

/* Collective: the results are right and agree among the ranks, and no other byte has changed. */
void batch_check(const struct batch *batch);
void batch_check_untouched(const struct batch *batch);
/* No byte has changed but those of the results, whatever they are. */
void batch_check_bounds(const struct batch *batch);
/* Whether the results are right yet. It calls neither gpucoll nor MPI. */
bool batch_has_results(const struct batch *batch);

/* Load, make the calls back to back, wait and check. */
void batch_run(struct batch *batch);
/* Free the buffers and drop the calls. The batch can be filled again. */
void batch_close(struct batch *batch);
/* Show that a communicator works. */
void run_each(const struct group *group, enum space space, size_t bytes);

#endif
