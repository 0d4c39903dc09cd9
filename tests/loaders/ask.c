/* A user's program. It takes the steps that its arguments name, in order, and prints what libgpucoll answered. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpucoll_mpi.h"

static gpucoll_comm_t comm;

static void say(const char *step, gpucoll_status_t status, const char *answer)
{
    if (status == GPUCOLL_OK)
        printf("%s: %s\n", step, answer);
    else
        printf("%s: %s: %s\n", step, gpucoll_status_name(status), gpucoll_last_error());
    fflush(stdout);
}

static gpucoll_status_t connect_ranks(int device)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    int level = 0;

    config.device = device;
    MPI_Initialized(&level);
    if (!level)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    return gpucoll_comm_from_mpi(MPI_COMM_WORLD, &config, &comm);
}

static void sum(const char *step, gpucoll_stream_t stream)
{
    const gpucoll_memory_t memory = stream == GPUCOLL_HOST ? GPUCOLL_MEMORY_HOST : GPUCOLL_MEMORY_AUTO;
    int value = gpucoll_rank(comm) + 1;
    void *buffer = NULL;
    char answer[16];
    gpucoll_status_t status = gpucoll_alloc(comm, sizeof value, memory, &buffer);

    if (status == GPUCOLL_OK)
        status = gpucoll_copy(comm, buffer, &value, sizeof value, stream);
    if (status == GPUCOLL_OK)
        status = gpucoll_allreduce(buffer, buffer, 1, GPUCOLL_INT32, GPUCOLL_SUM, comm, stream, NULL);
    if (status == GPUCOLL_OK)
        status = gpucoll_copy(comm, &value, buffer, sizeof value, stream);
    if (status == GPUCOLL_OK)
        status = gpucoll_sync(comm, stream);
    snprintf(answer, sizeof answer, "%d", value);
    say(step, status, answer);
    gpucoll_free(comm, buffer);
}

static void take_step(const char *step)
{
    gpucoll_stream_t stream = strstr(step, "-host") ? GPUCOLL_HOST : NULL;
    const char *route = NULL;
    gpucoll_status_t status = GPUCOLL_OK;

    if (strncmp(step, "connect", strlen("connect")) == 0) {
        status = connect_ranks(stream ? GPUCOLL_DEVICE_NONE : GPUCOLL_UNSET);
        say(step, status, gpucoll_device(comm) < 0 ? "no GPU" : "a GPU");
    } else if (strncmp(step, "route", strlen("route")) == 0) {
        status = gpucoll_comm_route(comm, GPUCOLL_ALLREDUCE, GPUCOLL_INT32, GPUCOLL_SUM, stream, &route);
        say(step, status, route);
    } else if (strncmp(step, "sum", strlen("sum")) == 0) {
        sum(step, stream);
    } else if (strcmp(step, "prepare") == 0) {
        say(step, gpucoll_comm_prepare(comm), "done");
    } else {
        say(step, gpucoll_backend_available(step), "available");
    }
}

int main(int argc, char **argv)
{
    int started = 0;

    for (int i = 1; i < argc; i++)
        take_step(argv[i]);
    if (comm && gpucoll_comm_destroy(comm) != GPUCOLL_OK)
        return EXIT_FAILURE;
    MPI_Initialized(&started);
    if (started)
        MPI_Finalize();
    return EXIT_SUCCESS;
}
