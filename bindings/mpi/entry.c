/* The C functions of MPI that we stand in for. Each describes its call. */
#include "bindings/mpi/call.h"

#define DISPATCH(...) gm_dispatch(&(struct gm_call){__VA_ARGS__}, __builtin_return_address(0))

#define BLOCKS(counts, offsets) ((struct gm_blocks){counts, offsets, sizeof *(counts) > sizeof(int)})
#define UNEVEN(...) .uneven = (&(struct gm_uneven){__VA_ARGS__})

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
#define COPY(name, kind, count_t)                                                                                      \
    GPUCOLL_API int name(const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count, \
                         MPI_Datatype recv_type, MPI_Comm comm)                                                        \
    {                                                                                                                  \
        return DISPATCH(kind, 0, {(void *)send, send_count, send_type}, {recv, recv_count, recv_type}, .comm = comm);  \
    }

#define ROOTED_COPY(name, kind, count_t)                                                                               \
    GPUCOLL_API int name(const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count, \
                         MPI_Datatype recv_type, int root, MPI_Comm comm)                                              \
    {                                                                                                                  \
        return DISPATCH(kind, root, {(void *)send, send_count, send_type}, {recv, recv_count, recv_type},              \
                        .comm = comm);                                                                                 \
    }

#define REDUCTION(name, kind, count_t)                                                                             \
    GPUCOLL_API int name(const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    {                                                                                                              \
        return DISPATCH(kind, 0, {(void *)send, count, type}, {recv, count, type}, op, .comm = comm);              \
    }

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
    GPUCOLL_API int MPI_Bcast##suffix(void *buffer, count_t count, MPI_Datatype type, int root, MPI_Comm comm)         \
    {                                                                                                                  \
        return DISPATCH(GM_BCAST, root, {buffer, count, type}, {buffer, count, type}, .comm = comm);                   \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Reduce##suffix(const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op,      \
                                       int root, MPI_Comm comm)                                                        \
    {                                                                                                                  \
        return DISPATCH(GM_REDUCE, root, {(void *)send, count, type}, {recv, count, type}, op, .comm = comm);          \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Allgatherv##suffix(const void *send, count_t send_count, MPI_Datatype send_type, void *recv,   \
                                           const count_t *counts, const offset_t *offsets, MPI_Datatype recv_type,     \
                                           MPI_Comm comm)                                                              \
    {                                                                                                                  \
        return DISPATCH(GM_ALLGATHERV, 0, {(void *)send, send_count, send_type}, {recv, 0, recv_type}, .comm = comm,   \
                        UNEVEN(.recv = BLOCKS(counts, offsets)));                                                      \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Alltoallv##suffix(const void *send, const count_t *send_counts, const offset_t *send_offsets,  \
                                          MPI_Datatype send_type, void *recv, const count_t *recv_counts,              \
                                          const offset_t *recv_offsets, MPI_Datatype recv_type, MPI_Comm comm)         \
    {                                                                                                                  \
        return DISPATCH(GM_ALLTOALLV, 0, {(void *)send, 0, send_type}, {recv, 0, recv_type}, .comm = comm,             \
                        UNEVEN(.send = BLOCKS(send_counts, send_offsets), .recv = BLOCKS(recv_counts, recv_offsets))); \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Gatherv##suffix(const void *send, count_t send_count, MPI_Datatype send_type, void *recv,      \
                                        const count_t *counts, const offset_t *offsets, MPI_Datatype recv_type,        \
                                        int root, MPI_Comm comm)                                                       \
    {                                                                                                                  \
        return DISPATCH(GM_GATHERV, root, {(void *)send, send_count, send_type}, {recv, 0, recv_type}, .comm = comm,   \
                        UNEVEN(.recv = BLOCKS(counts, offsets)));                                                      \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Reduce_scatter##suffix(const void *send, void *recv, const count_t *counts, MPI_Datatype type, \
                                               MPI_Op op, MPI_Comm comm)                                               \
    {                                                                                                                  \
        return DISPATCH(GM_REDUCE_SCATTER, 0, {(void *)send, 0, type}, {recv, 0, type}, op, comm,                      \
                        UNEVEN(.send = BLOCKS(counts, NULL)));                                                         \
    }                                                                                                                  \
                                                                                                                       \
    GPUCOLL_API int MPI_Scatterv##suffix(const void *send, const count_t *counts, const offset_t *offsets,             \
                                         MPI_Datatype send_type, void *recv, count_t recv_count,                       \
                                         MPI_Datatype recv_type, int root, MPI_Comm comm)                              \
    {                                                                                                                  \
        return DISPATCH(GM_SCATTERV, root, {(void *)send, 0, send_type}, {recv, recv_count, recv_type}, .comm = comm,  \
                        UNEVEN(.send = BLOCKS(counts, offsets)));                                                      \
    }

COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

GPUCOLL_API int MPI_Barrier(MPI_Comm comm)
{
    return DISPATCH(GM_BARRIER, .comm = comm);
}

GPUCOLL_API int MPI_Finalize(void)
{
    return gm_finalize();
}
