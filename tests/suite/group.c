#include "tests/suite/group.h"

#include <stdlib.h>
#include <string.h>

#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

struct group world;

struct group group_of(gpucoll_comm_t comm, MPI_Comm mpi, bool reproducible)
{
    struct group group = {.comm = comm, .mpi = mpi, .reproducible = reproducible};

    MPI_Comm_rank(mpi, &group.rank);
    MPI_Comm_size(mpi, &group.size);
    if (gpucoll_rank(comm) != group.rank || gpucoll_size(comm) != group.size)
        GIVE_UP("this is rank %d of %d, where MPI has rank %d of %d", gpucoll_rank(comm), gpucoll_size(comm),
                group.rank, group.size);
    return group;
}

struct group group_open(const gpucoll_config_t *config)
{
    bool chosen = config && config->reproducible != GPUCOLL_UNSET;
    gpucoll_comm_t comm;
    MPI_Comm mpi;

    MPI_Comm_dup(MPI_COMM_WORLD, &mpi);
    OK(gpucoll_comm_from_mpi(mpi, config, &comm));
    return group_of(comm, mpi, chosen ? config->reproducible : variable_is("GPUCOLL_REPRODUCIBLE", "1"));
}

struct group group_open_fragile(double timeout)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    struct group group;

    config.name = "fragile";
    config.timeout = timeout;
    setenv("GPUCOLL_ON_FAULT", "return", 1);
    group = group_open(&config);
    unsetenv("GPUCOLL_ON_FAULT");
    return group;
}

struct group group_split(const struct group *parent, int color, int key)
{
    gpucoll_comm_t comm;
    MPI_Comm mpi;

    MPI_Comm_split(parent->mpi, color, key, &mpi);
    OK(gpucoll_comm_split(parent->comm, color, key, &comm));
    CHECK(gpucoll_device(comm) == gpucoll_device(parent->comm));
    return group_of(comm, mpi, parent->reproducible);
}

void group_close(struct group *group)
{
    OK(gpucoll_comm_destroy(group->comm));
    MPI_Comm_free(&group->mpi);
}

void group_close_broken(struct group *group, gpucoll_status_t fault)
{
    gpucoll_status_t status = gpucoll_comm_destroy(group->comm);

    CHECK(status == GPUCOLL_OK || status == fault || status == GPUCOLL_ERR_PEER);
    MPI_Comm_free(&group->mpi);
}

gpucoll_stream_t stream_of(enum space space)
{
    return space == HOST ? GPUCOLL_HOST : gpu.stream;
}

const char *route_of(const struct group *group, enum space space)
{
    const char *route = NULL;

    OK(gpucoll_comm_route(group->comm, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, stream_of(space), &route));
    return route;
}

bool is_multithreaded(void)
{
    int level;

    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

bool may_block(const struct group *group, enum space space)
{
    return space == DEVICE && (!advances_alone(group, space) || variable_is("CUDA_LAUNCH_BLOCKING", "1"));
}

bool advances_in_mpi(const struct group *group, enum space space)
{
#ifdef OPEN_MPI
    (void)group, (void)space;
    return true;
#else
    return advances_alone(group, space);
#endif
}

bool advances_alone(const struct group *group, enum space space)
{
    return !strstr(route_of(group, space), "mpi") || is_multithreaded();
}

bool refuses_capture(const struct group *group)
{
    const char *route = route_of(group, DEVICE);

    return group->size > 1 && strstr(route, "staged") && strstr(route, "mpi") && !is_multithreaded();
}

bool has_kernels(void)
{
    int has = gpucoll_backend_available("ipc") == GPUCOLL_OK;

    MPI_Allreduce(MPI_IN_PLACE, &has, 1, MPI_INT, MPI_LAND, world.mpi);
    return has;
}

bool variable_is(const char *name, const char *value)
{
    const char *text = getenv(name);

    return text && strcmp(text, value) == 0;
}
