/*
 * One of the program's collectives, on its way through the interposer, libgpucoll_mpi:
 *
 *     entry.c, fortran.c        fill a gm_call
 *     shape.c                   checks it, and works out what this rank sends and receives
 *     dispatch.c                chooses the path that serves it: MPI, gpucoll on the host, or gpucoll on the GPU
 *     host_staging.c, pack.c    bring its buffers into the form that the path needs
 *     rank_order.c, extremum.c  give a reduction that MPI serves the bits that gpucoll would
 *
 * more_collectives.c fills one for the non-blocking and the remaining collectives.
 *
 * A rank that chose differently from the others would wait for ever. So a choice follows only from what MPI requires
 * to be equal on all ranks (the collective, a reduction's type and operation, and in most collectives the bytes), from
 * the communicator's earlier calls, and from what the ranks have negotiated. A rank whose own buffers do not suit the
 * choice copies them.
 */
#ifndef GM_CALL_H
#define GM_CALL_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

#include <gpucoll_mpi.h>
#include <gpucoll_watch.h>

/* From MPI 4, each collective has a second form with larger counts, and ranks may mix the two. */
#if MPI_VERSION >= 4
typedef MPI_Count gm_count;
#define GM_PMPI(name) PMPI_##name##_c
#else
typedef int gm_count;
#define GM_PMPI(name) PMPI_##name
#endif

enum gm_kind {
    GM_ALLGATHER,
    GM_ALLGATHERV,
    GM_ALLREDUCE,
    GM_ALLTOALL,
    GM_ALLTOALLV,
    GM_BARRIER,
    GM_BCAST,
    GM_EXSCAN,
    GM_GATHER,
    GM_GATHERV,
    GM_REDUCE,
    GM_REDUCE_SCATTER,
    GM_REDUCE_SCATTER_BLOCK,
    GM_SCAN,
    GM_SCATTER,
    GM_SCATTERV,
    GM_KINDS
};

struct gm_buffer {
    void *address;
    gm_count count; /* in one block */
    MPI_Datatype type;
};

/* The arrays that say where an uneven buffer's blocks lie, in elements. */
struct gm_blocks {
    const void *counts, *offsets;   /* with no offsets, each block follows the one before */
    const MPI_Datatype *types;      /* NULL, or one for each block, and the offsets are then in bytes */
    bool wide_counts, wide_offsets; /* of MPI_Count and MPI_Aint, not int */
};

struct gm_uneven {
    struct gm_blocks send, recv;
};

/* For the initializer of a gm_call. */
#define GM_BLOCKS(counts, offsets, types) \
    ((struct gm_blocks){counts, offsets, types, sizeof *(counts) > sizeof(int), sizeof *(offsets) > sizeof(int)})
#define GM_UNEVEN_CALL(...) .uneven = (&(struct gm_uneven){__VA_ARGS__})

/* The program's arguments. A broadcast's one buffer stands on both sides. */
struct gm_call {
    enum gm_kind kind;
    int root;
    struct gm_buffer send, recv;
    MPI_Op op;
    MPI_Comm comm;
    const struct gm_uneven *uneven; /* NULL in an even collective */
};

/* The same call in gpucoll's terms. */
struct gm_native_call {
    const void *send;
    void *recv;
    size_t count; /* in this rank's own block */
    gpucoll_type_t type;
    gpucoll_op_t op;
    int root;
    gpucoll_comm_t comm;
    gpucoll_stream_t stream;
    const struct gm_table *sent, *received;
};

/* The blocks of an uneven buffer in gpucoll's terms, with an entry for each rank. */
struct gm_table {
    size_t *counts, *offsets;
};

/* Which ranks use a buffer, and what it holds. */
struct gm_flow {
    enum { GM_NOBODY, GM_EVERYONE, GM_ROOT, GM_OTHERS } who;
    enum { GM_ONE, GM_EVEN, GM_UNEVEN } blocks; /* the last two have one for each rank */
};

#define GM_NEVER SIZE_MAX

struct gm_collective {
    const char *name;
    struct gm_flow send, recv;
    size_t least_bytes; /* on the host, in a block, or in a buffer if the size is private; MPI is faster below */
    bool reduces;
    bool size_is_private; /* no rank can tell how much the others move */
    int (*mpi)(const struct gm_call *call);
    gpucoll_status_t (*gpucoll)(const struct gm_native_call *call);
};

extern const struct gm_collective gm_collectives[GM_KINDS];

static inline bool gm_has_root(const struct gm_collective *collective)
{
    return collective->send.who == GM_ROOT || collective->recv.who == GM_ROOT;
}

/* Serve a call, and return what MPI would. */
int gm_dispatch(const struct gm_call *call, gpucoll_site_t site);

/* The collective that this thread has handed to a profiler, whose PMPI_ call of it is ours to serve; or GM_KINDS. */
extern _Thread_local enum gm_kind gm_profiled;

/* An index of that many `bits` for one of MPI's handles. */
static inline size_t gm_hash(uint64_t handle, unsigned bits)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline int gm_class_of(int code)
{
    if (code != MPI_SUCCESS)
        PMPI_Error_class(code, &code);
    return code;
}

/* Our own arithmetic must neither meet the program's traps nor set its flags, and new threads inherit both. */
static inline fenv_t gm_hold_float_state(void)
{
    fenv_t programs;

    fegetenv(&programs);
    fesetenv(FE_DFL_ENV);
    return programs;
}

/* Give `code` to the error handler of `comm`, and return it. */
static inline int gm_raise(MPI_Comm comm, int code)
{
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

#endif
