/* A user's program, in what C99 and C++ share, built from the installed files alone. */
#include <stdio.h>

#include <gpucoll_mpi.h>

int main(int argc, char **argv)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    gpucoll_comm_t comm;
    int sum;

    MPI_Init(&argc, &argv);
    config.device = GPUCOLL_DEVICE_NONE;
    if (gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, &comm) != GPUCOLL_OK)
        goto failed;
    sum = 10 + gpucoll_rank(comm);
    if (gpucoll_allreduce(&sum, &sum, 1, GPUCOLL_INT32, GPUCOLL_SUM, comm, GPUCOLL_HOST, NULL) != GPUCOLL_OK)
        goto failed;
    printf("gpucoll %s, header %d.%d.%d, rank %d has %d\n", gpucoll_version(), GPUCOLL_VERSION_MAJOR,
           GPUCOLL_VERSION_MINOR, GPUCOLL_VERSION_PATCH, gpucoll_rank(comm), sum);
    gpucoll_comm_destroy(comm);
    return MPI_Finalize();

failed:
    fprintf(stderr, "%s\n", gpucoll_last_error());
    return 1;
}
