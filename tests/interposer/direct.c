/* A program that uses gpucoll itself, on the back end that makes MPI's collectives from gpucoll's own thread. */
#include <gpucoll_mpi.h>

int main(void)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    gpucoll_comm_t world, comm;
    gpucoll_request_t request;
    int failed;

    config.backends = "mpi";
    failed = gpucoll_init(&world) || gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, &comm);
    for (int i = 0; !failed && i < 10; i++) {
        int ours = 1, mpis = 2;

        failed = gpucoll_allreduce(&ours, &ours, 1, GPUCOLL_INT32, GPUCOLL_SUM, comm, GPUCOLL_HOST, &request) ||
                 MPI_Allreduce(MPI_IN_PLACE, &mpis, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) || gpucoll_wait(&request) ||
                 gpucoll_barrier(comm, GPUCOLL_HOST, NULL) || ours != gpucoll_size(comm) || mpis != 2 * ours;
    }
    return failed || gpucoll_comm_destroy(comm) || gpucoll_finalize();
}
