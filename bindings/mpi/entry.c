/* The C functions of MPI that we stand in for. Each describes its call. */
#include "bindings/mpi/call.h"

#define DISPATCH(...) gm_dispatch(&(struct gm_call){__VA_ARGS__}, __builtin_return_address(0))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
#define COLLECTIVES(suffix, count_t)                                                                                  \
    GPUCOLL_API int MPI_Allgather##suffix(const void *send, count_t send_count, MPI_Datatype send_type, void *recv,   \
                                          count_t recv_count, MPI_Datatype recv_type, MPI_Comm comm)                  \
    {                                                                                                                 \
        return DISPATCH(GM_ALLGATHER, {(void *)send, send_count, send_type}, {recv, recv_count, recv_type},           \
                        .comm = comm);                                                                                \
    }                                                                                                                 \
                                                                                                                      \
    GPUCOLL_API int MPI_Allreduce##suffix(const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op,  \
                                          MPI_Comm comm)                                                              \
    {                                                                                                                 \
        return DISPATCH(GM_ALLREDUCE, {(void *)send, count, type}, {recv, count, type}, op, .comm = comm);            \
    }                                                                                                                 \
                                                                                                                      \
    GPUCOLL_API int MPI_Bcast##suffix(void *buffer, count_t count, MPI_Datatype type, int root, MPI_Comm comm)        \
    {                                                                                                                 \
        return DISPATCH(GM_BCAST, {buffer, count, type}, {buffer, count, type}, .root = root, .comm = comm);          \
    }                                                                                                                 \
                                                                                                                      \
    GPUCOLL_API int MPI_Reduce_scatter_block##suffix(const void *send, void *recv, count_t count, MPI_Datatype type,  \
                                                     MPI_Op op, MPI_Comm comm)                                        \
    {                                                                                                                 \
        return DISPATCH(GM_REDUCE_SCATTER_BLOCK, {(void *)send, count, type}, {recv, count, type}, op, .comm = comm); \
    }

COLLECTIVES(, int)
#if MPI_VERSION >= 4
COLLECTIVES(_c, MPI_Count)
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
