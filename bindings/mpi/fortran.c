/*
 * The Fortran procedures that would go round entry.c, since MPI's own versions call PMPI_ directly. In Open MPI that is
 * all of them. In MPICH it is those of mpi_f08 that have no buffer.
 *
 * A handle of mpi_f08 is a type that holds one integer, and its error argument is optional, so one function serves
 * mpif.h, `use mpi` and `use mpi_f08`.
 */
#include "bindings/mpi/call.h"
#include "bindings/mpi/next.h"
#include "bindings/mpi/site.h"
#include "config.h"

/* Every argument of Fortran's is a pointer. */
typedef const MPI_Fint *integer;

/* MPI's own procedure, which a profiler's calls, comes back to us by C's PMPI_ function. */
#define SPELLING(symbol, name, kind, parameters, arguments)          \
    GPUCOLL_API void symbol parameters                               \
    {                                                                \
        __typeof__(symbol) *profiler = GM_FIND(symbol, "p" #symbol); \
        const enum gm_kind outer = gm_profiled;                      \
                                                                     \
        if (!profiler) {                                             \
            name arguments;                                          \
            return;                                                  \
        }                                                            \
        gm_profiled = kind;                                          \
        profiler arguments;                                          \
        gm_profiled = outer;                                         \
    }

#ifdef OPEN_MPI
#define SPELLINGS(name, ...) SPELLING(mpi_##name##_, name, __VA_ARGS__) SPELLING(mpi_##name##_f08_, name, __VA_ARGS__)
#else
#define SPELLINGS(name, ...) SPELLING(mpi_##name##_f08_, name, __VA_ARGS__)
#endif

/* The last arguments are the rest of its gm_call. */
#define PROCEDURE(name, kind, parameters, arguments, ...)                      \
    static inline __attribute__((always_inline)) void name parameters          \
    {                                                                          \
        dispatch((struct gm_call){kind, __VA_ARGS__}, comm, error, GM_SITE()); \
    }                                                                          \
    SPELLINGS(name, kind, parameters, arguments)

static void dispatch(struct gm_call call, const MPI_Fint *comm, MPI_Fint *error, gpucoll_site_t site)
{
    int code;

    call.comm = PMPI_Comm_f2c(*comm);
    code = gm_dispatch(&call, site);
    if (error)
        *error = code;
}

PROCEDURE(barrier, GM_BARRIER, (integer comm, MPI_Fint *error), (comm, error), .root = 0)

#ifdef OPEN_MPI
/* The common blocks whose addresses stand for MPI_IN_PLACE and MPI_BOTTOM. An MPI built without Fortran lacks them. */
extern MPI_Fint mpi_fortran_in_place_ __attribute__((weak)), mpi_fortran_bottom_ __attribute__((weak));

static struct gm_buffer buffer(void *address, MPI_Fint count, integer type)
{
    if (address && address == &mpi_fortran_in_place_)
        address = MPI_IN_PLACE;
    else if (address == &mpi_fortran_bottom_)
        address = MPI_BOTTOM;
    return (struct gm_buffer){address, count, PMPI_Type_f2c(*type)};
}

#define COPY(name, kind)                                                                                             \
    PROCEDURE(name, kind,                                                                                            \
              (void *send, integer send_count, integer send_type, void *recv, integer recv_count, integer recv_type, \
               integer comm, MPI_Fint *error),                                                                       \
              (send, send_count, send_type, recv, recv_count, recv_type, comm, error),                               \
              .send = buffer(send, *send_count, send_type), .recv = buffer(recv, *recv_count, recv_type))

#define ROOTED_COPY(name, kind)                                                                                      \
    PROCEDURE(name, kind,                                                                                            \
              (void *send, integer send_count, integer send_type, void *recv, integer recv_count, integer recv_type, \
               integer root, integer comm, MPI_Fint *error),                                                         \
              (send, send_count, send_type, recv, recv_count, recv_type, root, comm, error), *root,                  \
              buffer(send, *send_count, send_type), .recv = buffer(recv, *recv_count, recv_type))

#define REDUCTION(name, kind)                                                                                        \
    PROCEDURE(name, kind,                                                                                            \
              (void *send, void *recv, integer count, integer type, integer op, integer comm, MPI_Fint *error),      \
              (send, recv, count, type, op, comm, error), 0, buffer(send, *count, type), buffer(recv, *count, type), \
              .op = PMPI_Op_f2c(*op))

COPY(allgather, GM_ALLGATHER)
COPY(alltoall, GM_ALLTOALL)
ROOTED_COPY(gather, GM_GATHER)
ROOTED_COPY(scatter, GM_SCATTER)
REDUCTION(allreduce, GM_ALLREDUCE)
REDUCTION(exscan, GM_EXSCAN)
REDUCTION(reduce_scatter_block, GM_REDUCE_SCATTER_BLOCK)
REDUCTION(scan, GM_SCAN)

PROCEDURE(bcast, GM_BCAST, (void *data, integer count, integer type, integer root, integer comm, MPI_Fint *error),
          (data, count, type, root, comm, error), *root, buffer(data, *count, type), .recv = buffer(data, *count, type))

PROCEDURE(reduce, GM_REDUCE,
          (void *send, void *recv, integer count, integer type, integer op, integer root, integer comm,
           MPI_Fint *error),
          (send, recv, count, type, op, root, comm, error), *root, buffer(send, *count, type),
          buffer(recv, *count, type), .op = PMPI_Op_f2c(*op))

/* Where an INTEGER is wider than an int, C's functions cannot take these arrays, and MPI keeps the procedures. */
#if SIZEOF_MPI_FINT == 4
PROCEDURE(allgatherv, GM_ALLGATHERV,
          (void *send, integer send_count, integer send_type, void *recv, integer counts, integer offsets,
           integer recv_type, integer comm, MPI_Fint *error),
          (send, send_count, send_type, recv, counts, offsets, recv_type, comm, error), 0,
          buffer(send, *send_count, send_type), buffer(recv, 0, recv_type),
          GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))

PROCEDURE(alltoallv, GM_ALLTOALLV,
          (void *send, integer send_counts, integer send_offsets, integer send_type, void *recv, integer recv_counts,
           integer recv_offsets, integer recv_type, integer comm, MPI_Fint *error),
          (send, send_counts, send_offsets, send_type, recv, recv_counts, recv_offsets, recv_type, comm, error), 0,
          buffer(send, 0, send_type), buffer(recv, 0, recv_type),
          GM_UNEVEN_CALL(.send = GM_BLOCKS(send_counts, send_offsets, NULL),
                         .recv = GM_BLOCKS(recv_counts, recv_offsets, NULL)))

PROCEDURE(gatherv, GM_GATHERV,
          (void *send, integer send_count, integer send_type, void *recv, integer counts, integer offsets,
           integer recv_type, integer root, integer comm, MPI_Fint *error),
          (send, send_count, send_type, recv, counts, offsets, recv_type, root, comm, error), *root,
          buffer(send, *send_count, send_type), buffer(recv, 0, recv_type),
          GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))

PROCEDURE(reduce_scatter, GM_REDUCE_SCATTER,
          (void *send, void *recv, integer counts, integer type, integer op, integer comm, MPI_Fint *error),
          (send, recv, counts, type, op, comm, error), 0, buffer(send, 0, type), buffer(recv, 0, type),
          PMPI_Op_f2c(*op), GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, (const int *)NULL, NULL)))

PROCEDURE(scatterv, GM_SCATTERV,
          (void *send, integer counts, integer offsets, integer send_type, void *recv, integer recv_count,
           integer recv_type, integer root, integer comm, MPI_Fint *error),
          (send, counts, offsets, send_type, recv, recv_count, recv_type, root, comm, error), *root,
          buffer(send, 0, send_type), buffer(recv, *recv_count, recv_type),
          GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, offsets, NULL)))
#endif
#endif
