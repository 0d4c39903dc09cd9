/* A program that knows nothing of gpucoll. With an argument its ranks disagree, which only the interposer reports. */
#include <stdio.h>

#include <mpi.h>

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("the sum is %d\n", sum);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, argc > 1 && rank == 1 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
