/* A profiling library, which counts calls by MPI's own interface for that and prints the counts at the end. */
#include <mpi.h>
#include <stdio.h>

#define EXPORT __attribute__((visibility("default")))

static int allreduces, barriers, dups, splits, others;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
#define COUNT(name, counter, parameters, arguments) \
    EXPORT int MPI_##name parameters                \
    {                                               \
        (counter)++;                                \
        return PMPI_##name arguments;               \
    }

/* clang-format off */
COUNT(Allreduce, allreduces, (const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      (send, recv, count, type, op, comm))
COUNT(Barrier, barriers, (MPI_Comm comm), (comm))
COUNT(Comm_dup, dups, (MPI_Comm comm, MPI_Comm *made), (comm, made))
COUNT(Comm_split, splits, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
COUNT(Iprobe, others, (int from, int tag, MPI_Comm comm, int *found, MPI_Status *status),
      (from, tag, comm, found, status))
COUNT(Test, others, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status))
COUNT(Op_create, others, (MPI_User_function *function, int commutes, MPI_Op *op), (function, commutes, op))
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

EXPORT int MPI_Finalize(void)
{
    printf("profile: %d all-reduces, %d barriers, %d copies, %d splits, %d others\n", allreduces, barriers, dups,
           splits, others);
    return PMPI_Finalize();
}
