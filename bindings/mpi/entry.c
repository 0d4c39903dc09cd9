/* The blocking collectives that we can take. Each describes its call. next.h says why each has two names. */
#include "bindings/mpi/call.h"
#include "bindings/mpi/next.h"
#include "bindings/mpi/site.h"

_Thread_local enum gm_kind gm_profiled = GM_KINDS;

/* The PMPI_ calls that serve it must reach MPI. */
static int dispatch_profiled(const struct gm_call *call, gpucoll_site_t site)
{
    int code;

    gm_profiled = GM_KINDS;
    code = gm_dispatch(call, site);
    gm_profiled = call->kind;
    return code;
}

/* The last arguments are the rest of its gm_call. */
#define COLLECTIVE(name, kind, parameters, arguments, ...)                                                     \
    static __attribute__((noinline)) int profile_##name parameters                                             \
    {                                                                                                          \
        const enum gm_kind outer = gm_profiled;                                                                \
        int code;                                                                                              \
                                                                                                               \
        gm_profiled = kind;                                                                                    \
        code = GM_PROFILER(name) arguments;                                                                    \
        gm_profiled = outer;                                                                                   \
        return code;                                                                                           \
    }                                                                                                          \
    GPUCOLL_API int name parameters                                                                            \
    {                                                                                                          \
        return GM_PROFILER(name) ? profile_##name arguments                                                    \
                                 : gm_dispatch(&(struct gm_call){kind, __VA_ARGS__, .comm = comm}, GM_SITE()); \
    }                                                                                                          \
    GPUCOLL_API int P##name parameters                                                                         \
    {                                                                                                          \
        if (gm_profiled != (kind))                                                                             \
            return GM_NEXT(P##name) arguments;                                                                 \
        return dispatch_profiled(&(struct gm_call){kind, __VA_ARGS__, .comm = comm}, GM_SITE());               \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
#define COPY(name, kind, count_t)                                                                             \
    COLLECTIVE(name, kind,                                                                                    \
               (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count, \
                MPI_Datatype recv_type, MPI_Comm comm),                                                       \
               (send, send_count, send_type, recv, recv_count, recv_type, comm), 0,                           \
               {(void *)send, send_count, send_type}, {recv, recv_count, recv_type})

#define ROOTED_COPY(name, kind, count_t)                                                                      \
    COLLECTIVE(name, kind,                                                                                    \
               (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count, \
                MPI_Datatype recv_type, int root, MPI_Comm comm),                                             \
               (send, send_count, send_type, recv, recv_count, recv_type, root, comm), root,                  \
               {(void *)send, send_count, send_type}, {recv, recv_count, recv_type})

#define REDUCTION(name, kind, count_t)                                                                                 \
    COLLECTIVE(name, kind, (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, MPI_Comm comm), \
               (send, recv, count, type, op, comm), 0, {(void *)send, count, type}, {recv, count, type}, op)

#define COLLECTIVES(suffix, count_t, offset_t)                                                                         \
    COPY(MPI_Allgather##suffix, GM_ALLGATHER, count_t)                                                                 \
    COPY(MPI_Alltoall##suffix, GM_ALLTOALL, count_t)                                                                   \
    ROOTED_COPY(MPI_Gather##suffix, GM_GATHER, count_t)                                                                \
    ROOTED_COPY(MPI_Scatter##suffix, GM_SCATTER, count_t)                                                              \
    REDUCTION(MPI_Allreduce##suffix, GM_ALLREDUCE, count_t)                                                            \
    REDUCTION(MPI_Exscan##suffix, GM_EXSCAN, count_t)                                                                  \
    REDUCTION(MPI_Reduce_scatter_block##suffix, GM_REDUCE_SCATTER_BLOCK, count_t)                                      \
    REDUCTION(MPI_Scan##suffix, GM_SCAN, count_t)                                                                      \
                                                                                                                       \
    COLLECTIVE(MPI_Bcast##suffix, GM_BCAST, (void *buffer, count_t count, MPI_Datatype type, int root, MPI_Comm comm), \
               (buffer, count, type, root, comm), root, {buffer, count, type}, {buffer, count, type})                  \
                                                                                                                       \
    COLLECTIVE(MPI_Reduce##suffix, GM_REDUCE,                                                                          \
               (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),   \
               (send, recv, count, type, op, root, comm), root, {(void *)send, count, type}, {recv, count, type}, op)  \
                                                                                                                       \
    COLLECTIVE(MPI_Allgatherv##suffix, GM_ALLGATHERV,                                                                  \
               (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, const count_t *counts,       \
                const offset_t *offsets, MPI_Datatype recv_type, MPI_Comm comm),                                       \
               (send, send_count, send_type, recv, counts, offsets, recv_type, comm), 0,                               \
               {(void *)send, send_count, send_type}, {recv, 0, recv_type},                                            \
               GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))                                               \
                                                                                                                       \
    COLLECTIVE(MPI_Alltoallv##suffix, GM_ALLTOALLV,                                                                    \
               (const void *send, const count_t *send_counts, const offset_t *send_offsets, MPI_Datatype send_type,    \
                void *recv, const count_t *recv_counts, const offset_t *recv_offsets, MPI_Datatype recv_type,          \
                MPI_Comm comm),                                                                                        \
               (send, send_counts, send_offsets, send_type, recv, recv_counts, recv_offsets, recv_type, comm), 0,      \
               {(void *)send, 0, send_type}, {recv, 0, recv_type},                                                     \
               GM_UNEVEN_CALL(.send = GM_BLOCKS(send_counts, send_offsets, NULL),                                      \
                              .recv = GM_BLOCKS(recv_counts, recv_offsets, NULL)))                                     \
                                                                                                                       \
    COLLECTIVE(MPI_Gatherv##suffix, GM_GATHERV,                                                                        \
               (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, const count_t *counts,       \
                const offset_t *offsets, MPI_Datatype recv_type, int root, MPI_Comm comm),                             \
               (send, send_count, send_type, recv, counts, offsets, recv_type, root, comm), root,                      \
               {(void *)send, send_count, send_type}, {recv, 0, recv_type},                                            \
               GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))                                               \
                                                                                                                       \
    COLLECTIVE(MPI_Reduce_scatter##suffix, GM_REDUCE_SCATTER,                                                          \
               (const void *send, void *recv, const count_t *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),     \
               (send, recv, counts, type, op, comm), 0, {(void *)send, 0, type}, {recv, 0, type}, op,                  \
               GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, (const offset_t *)NULL, NULL)))                                \
                                                                                                                       \
    COLLECTIVE(MPI_Scatterv##suffix, GM_SCATTERV,                                                                      \
               (const void *send, const count_t *counts, const offset_t *offsets, MPI_Datatype send_type, void *recv,  \
                count_t recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm),                                  \
               (send, counts, offsets, send_type, recv, recv_count, recv_type, root, comm), root,                      \
               {(void *)send, 0, send_type}, {recv, recv_count, recv_type},                                            \
               GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, offsets, NULL)))

COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
COLLECTIVE(MPI_Barrier, GM_BARRIER, (MPI_Comm comm), (comm), 0)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
