/*
 * The Fortran procedures that would go round entry.c, since MPI's own versions call PMPI_ directly. In Open MPI that is
 * all of them. In MPICH it is those of mpi_f08 that have no buffer.
 *
 * A handle of mpi_f08 is a type that holds one integer, and its error argument is optional, so one function serves
 * mpif.h, `use mpi` and `use mpi_f08`.
 */
#include "bindings/mpi/call.h"
#include "config.h"

#ifdef OPEN_MPI
#define PROCEDURE(name, ...)                                                                  \
    GPUCOLL_API void mpi_##name##_(__VA_ARGS__) __attribute__((alias("mpi_" #name "_f08_"))); \
    GPUCOLL_API void mpi_##name##_f08_(__VA_ARGS__)
#else
#define PROCEDURE(name, ...) GPUCOLL_API void mpi_##name##_f08_(__VA_ARGS__)
#endif

static void answer(MPI_Fint *error, int code)
{
    if (error)
        *error = code;
}

static void dispatch(struct gm_call call, const MPI_Fint *comm, MPI_Fint *error)
{
    call.comm = PMPI_Comm_f2c(*comm);
    answer(error, gm_dispatch(&call, NULL));
}

PROCEDURE(barrier, const MPI_Fint *comm, MPI_Fint *error)
{
    dispatch((struct gm_call){.kind = GM_BARRIER}, comm, error);
}

PROCEDURE(finalize, MPI_Fint *error)
{
    answer(error, gm_finalize());
}

#ifdef OPEN_MPI
/* The common blocks whose addresses stand for MPI_IN_PLACE and MPI_BOTTOM. An MPI built without Fortran lacks them. */
extern MPI_Fint mpi_fortran_in_place_ __attribute__((weak)), mpi_fortran_bottom_ __attribute__((weak));

/* Every argument of Fortran's is a pointer. */
typedef const MPI_Fint *integer;

static struct gm_buffer buffer(void *address, MPI_Fint count, integer type)
{
    if (address && address == &mpi_fortran_in_place_)
        address = MPI_IN_PLACE;
    else if (address == &mpi_fortran_bottom_)
        address = MPI_BOTTOM;
    return (struct gm_buffer){address, count, PMPI_Type_f2c(*type)};
}

#define DISPATCH(...) dispatch((struct gm_call){__VA_ARGS__}, comm, error)

#define COPY(name, kind)                                                                                            \
    PROCEDURE(name, void *send, integer send_count, integer send_type, void *recv, integer recv_count,              \
              integer recv_type, integer comm, MPI_Fint *error)                                                     \
    {                                                                                                               \
        DISPATCH(kind, .send = buffer(send, *send_count, send_type), .recv = buffer(recv, *recv_count, recv_type)); \
    }

#define ROOTED_COPY(name, kind)                                                                                    \
    PROCEDURE(name, void *send, integer send_count, integer send_type, void *recv, integer recv_count,             \
              integer recv_type, integer root, integer comm, MPI_Fint *error)                                      \
    {                                                                                                              \
        DISPATCH(kind, *root, buffer(send, *send_count, send_type), .recv = buffer(recv, *recv_count, recv_type)); \
    }

#define REDUCTION(name, kind)                                                                                       \
    PROCEDURE(name, void *send, void *recv, integer count, integer type, integer op, integer comm, MPI_Fint *error) \
    {                                                                                                               \
        DISPATCH(kind, 0, buffer(send, *count, type), buffer(recv, *count, type), .op = PMPI_Op_f2c(*op));          \
    }

COPY(allgather, GM_ALLGATHER)
COPY(alltoall, GM_ALLTOALL)
ROOTED_COPY(gather, GM_GATHER)
ROOTED_COPY(scatter, GM_SCATTER)
REDUCTION(allreduce, GM_ALLREDUCE)
REDUCTION(exscan, GM_EXSCAN)
REDUCTION(reduce_scatter_block, GM_REDUCE_SCATTER_BLOCK)
REDUCTION(scan, GM_SCAN)

PROCEDURE(bcast, void *data, integer count, integer type, integer root, integer comm, MPI_Fint *error)
{
    const struct gm_buffer both = buffer(data, *count, type);

    DISPATCH(GM_BCAST, *root, .send = both, .recv = both);
}

PROCEDURE(reduce, void *send, void *recv, integer count, integer type, integer op, integer root, integer comm,
          MPI_Fint *error)
{
    DISPATCH(GM_REDUCE, *root, buffer(send, *count, type), buffer(recv, *count, type), .op = PMPI_Op_f2c(*op));
}

/* Where an INTEGER is wider than an int, C's functions cannot take these arrays, and MPI keeps the procedures. */
#if SIZEOF_MPI_FINT == 4
#define BLOCKS(counts, offsets) ((struct gm_blocks){counts, offsets, false})
#define UNEVEN(...) .uneven = (&(struct gm_uneven){__VA_ARGS__})

PROCEDURE(allgatherv, void *send, integer send_count, integer send_type, void *recv, integer counts, integer offsets,
          integer recv_type, integer comm, MPI_Fint *error)
{
    DISPATCH(GM_ALLGATHERV, 0, buffer(send, *send_count, send_type), buffer(recv, 0, recv_type),
             UNEVEN(.recv = BLOCKS(counts, offsets)));
}

PROCEDURE(alltoallv, void *send, integer send_counts, integer send_offsets, integer send_type, void *recv,
          integer recv_counts, integer recv_offsets, integer recv_type, integer comm, MPI_Fint *error)
{
    DISPATCH(GM_ALLTOALLV, 0, buffer(send, 0, send_type), buffer(recv, 0, recv_type),
             UNEVEN(.send = BLOCKS(send_counts, send_offsets), .recv = BLOCKS(recv_counts, recv_offsets)));
}

PROCEDURE(gatherv, void *send, integer send_count, integer send_type, void *recv, integer counts, integer offsets,
          integer recv_type, integer root, integer comm, MPI_Fint *error)
{
    DISPATCH(GM_GATHERV, *root, buffer(send, *send_count, send_type), buffer(recv, 0, recv_type),
             UNEVEN(.recv = BLOCKS(counts, offsets)));
}

PROCEDURE(reduce_scatter, void *send, void *recv, integer counts, integer type, integer op, integer comm,
          MPI_Fint *error)
{
    DISPATCH(GM_REDUCE_SCATTER, 0, buffer(send, 0, type), buffer(recv, 0, type), PMPI_Op_f2c(*op),
             UNEVEN(.send = BLOCKS(counts, NULL)));
}

PROCEDURE(scatterv, void *send, integer counts, integer offsets, integer send_type, void *recv, integer recv_count,
          integer recv_type, integer root, integer comm, MPI_Fint *error)
{
    DISPATCH(GM_SCATTERV, *root, buffer(send, 0, send_type), buffer(recv, *recv_count, recv_type),
             UNEVEN(.send = BLOCKS(counts, offsets)));
}
#endif
#endif
