/* An MPI program for gpurun to start: `peer sum|appnum`, or `peer abort|crash|leave|hang`, where the last rank does
 * that. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "sum";
    MPI_Comm node;
    int rank, size, neighbours, sum, *appnum, found;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (strcmp(action, "hang") == 0)
        printf("%d\n", getpid());
    else if (strcmp(action, "appnum") == 0 && MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found) == 0)
        printf("rank %d, program %d\n", rank, found ? *appnum : -1);
    else
        printf("rank %d, %d here, sum %d\n", rank, neighbours, sum);
    fflush(stdout);
    if (rank == size - 1 && strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == size - 1 && strcmp(action, "crash") == 0)
        raise(SIGKILL);
    if (rank == size - 1 && strcmp(action, "leave") == 0)
        _exit(0);
    while (strcmp(action, "hang") == 0)
        pause();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
