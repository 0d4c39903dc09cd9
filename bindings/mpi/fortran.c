/*
 * The Fortran procedures that would go round entry.c, since MPI's own versions call PMPI_ directly. In Open MPI that is
 * all of them. In MPICH it is those of mpi_f08 that have no buffer.
 *
 * A handle of mpi_f08 is a type that holds one integer, and its error argument is optional, so one function serves
 * mpif.h, `use mpi` and `use mpi_f08`.
 */
#include "bindings/mpi/call.h"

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

static struct gm_buffer buffer(void *address, const MPI_Fint *count, const MPI_Fint *type)
{
    if (address && address == &mpi_fortran_in_place_)
        address = MPI_IN_PLACE;
    else if (address == &mpi_fortran_bottom_)
        address = MPI_BOTTOM;
    return (struct gm_buffer){address, *count, PMPI_Type_f2c(*type)};
}

static struct gm_call reduction(enum gm_kind kind, void *send, void *recv, const MPI_Fint *count, const MPI_Fint *type,
                                const MPI_Fint *op)
{
    return (struct gm_call){kind, buffer(send, count, type), buffer(recv, count, type), .op = PMPI_Op_f2c(*op)};
}

PROCEDURE(allgather, void *send, const MPI_Fint *send_count, const MPI_Fint *send_type, void *recv,
          const MPI_Fint *recv_count, const MPI_Fint *recv_type, const MPI_Fint *comm, MPI_Fint *error)
{
    dispatch((struct gm_call){GM_ALLGATHER, .send = buffer(send, send_count, send_type),
                              .recv = buffer(recv, recv_count, recv_type)},
             comm, error);
}

PROCEDURE(allreduce, void *send, void *recv, const MPI_Fint *count, const MPI_Fint *type, const MPI_Fint *op,
          const MPI_Fint *comm, MPI_Fint *error)
{
    dispatch(reduction(GM_ALLREDUCE, send, recv, count, type, op), comm, error);
}

PROCEDURE(bcast, void *data, const MPI_Fint *count, const MPI_Fint *type, const MPI_Fint *root, const MPI_Fint *comm,
          MPI_Fint *error)
{
    const struct gm_buffer both = buffer(data, count, type);

    dispatch((struct gm_call){GM_BCAST, both, both, .root = *root}, comm, error);
}

PROCEDURE(reduce_scatter_block, void *send, void *recv, const MPI_Fint *count, const MPI_Fint *type, const MPI_Fint *op,
          const MPI_Fint *comm, MPI_Fint *error)
{
    dispatch(reduction(GM_REDUCE_SCATTER_BLOCK, send, recv, count, type, op), comm, error);
}
#endif
