/* Finding a job's ranks from the variables that torchrun sets, and gpurun when it starts ranks itself. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/bootstrap/socket.h"
#include "runtime/net/address.h"

#define USE_AN_ID "Use gpucoll_comm_from_id, or gpucoll.from_torch in Python, or start the job with gpurun and an MPI."

enum { JOB_NAME_SIZE = 512 };

static const char *text_of(const char *variable)
{
    const char *text = getenv(variable);

    return text ? text : "";
}

/* A script that starts its own ranks seldom sets LOCAL_WORLD_SIZE, but then their master is on the loopback. */
static gpucoll_status_t check_one_host(int size)
{
    const char *master = text_of("MASTER_ADDR");
    const int local_size = gc_environment_count("LOCAL_WORLD_SIZE");

    /* gpurun --accelerate-nccl may present one host as several nodes, and then gives the true number too. */
    if (local_size == size || gc_environment_count("GPURUN_LOCAL_SIZE") == size)
        return GPUCOLL_OK;
    if (local_size >= 0)
        return gc_fail(
            GPUCOLL_ERR_UNAVAILABLE,
            "gpucoll_init: with no MPI it joins the ranks of one host, and this one has %d of %d.\n" USE_AN_ID,
            local_size, size);
    if (strcmp(master, "localhost") == 0 || strncmp(master, "127.", strlen("127.")) == 0 || strcmp(master, "::1") == 0)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "gpucoll_init: WORLD_SIZE is %d, but no MPI launcher started this process, and LOCAL_WORLD_SIZE is "
                   "not set.\nSet it to %d if all ranks are on this host. " USE_AN_ID,
                   size, size);
}

static gpucoll_status_t name_job(char job[static JOB_NAME_SIZE])
{
    if (!*text_of("GPURUN_JOB") && !*text_of("MASTER_PORT"))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_init: nothing tells this job's ranks from another's.\n"
                       "Start it with gpurun or torchrun, or give all its ranks a MASTER_PORT that no other job has.");
    snprintf(job, JOB_NAME_SIZE, "%.100s:%.20s %.200s %.20s %.100s", text_of("MASTER_ADDR"), text_of("MASTER_PORT"),
             text_of("TORCHELASTIC_RUN_ID"), text_of("TORCHELASTIC_RESTART_COUNT"), text_of("GPURUN_JOB"));
    return GPUCOLL_OK;
}

static gpucoll_status_t open_alone(const struct gc_settings *settings, struct gc_bootstrap **result)
{
    const struct gc_launch launch = gc_launch();
    char job[JOB_NAME_SIZE];
    struct gc_address random;
    gpucoll_status_t status;

    if (launch.size > 1)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "gpucoll_init: the launcher started %d ranks (%s), but there is no MPI to join them.\n"
                       "Name its library in GPUCOLL_MPI_LIBRARY, or use gpucoll_comm_from_id.",
                       launch.size, launch.size_variable);
    status = gc_address_make(&random);
    snprintf(job, sizeof job, "alone %llu", (unsigned long long)random.name);
    return status ? status : gc_socket_bootstrap_open_local(job, 0, 1, settings, result);
}

gpucoll_status_t gc_socket_bootstrap_open_world(const struct gc_settings *settings, struct gc_bootstrap **result)
{
    const int size = gc_environment_count("WORLD_SIZE"), rank = gc_environment_count("RANK");
    char job[JOB_NAME_SIZE];
    gpucoll_status_t status;

    if (size <= 1)
        return open_alone(settings, result);
    if (rank < 0 || rank >= size)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_init: WORLD_SIZE is %d, but RANK is \"%.20s\".\n"
                       "Give each process a RANK from 0 to %d, or unset WORLD_SIZE to run alone.",
                       size, text_of("RANK"), size - 1);
    status = check_one_host(size);
    if (!status)
        status = name_job(job);
    return status ? status : gc_socket_bootstrap_open_local(job, rank, size, settings, result);
}

bool gc_socket_is_whole_job(int rank, int size)
{
    return gc_environment_count("WORLD_SIZE") == size && gc_environment_count("RANK") == rank;
}
