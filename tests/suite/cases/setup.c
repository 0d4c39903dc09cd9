/* Where the job landed: its routes, and each rank's GPU. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

struct place {
    char host[MPI_MAX_PROCESSOR_NAME];
    char uuid[16];
};

void setup_routes(enum space space)
{
    char first[64] = "";

    /* A route that cannot be set up gives way to the next, so ask after its first call. */
    run_each(&world, space, 100);
    snprintf(first, sizeof first, "%s", route_of(&world, space));
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, world.mpi);
    CHECK(strcmp(first, route_of(&world, space)) == 0);
    if (world.rank == 0)
        printf("# the %s route is %s\n", space == HOST ? "host" : "device", first);
    if (options.routes[space] && strcmp(first, options.routes[space]) != 0)
        GIVE_UP("the route is %s, not %s", first, options.routes[space]);
    CHECK(!getenv("NCCL_RUNTIME_CONNECT"));
}

/* What cudaDeviceReset does. The job's end must still return, so this has to be its last case. */
void setup_device_reset(enum space space)
{
    struct group group = group_open(NULL);
    void *buffer;

    run_each(&world, space, 100);
    run_each(&group, space, 100);
    OK(gpucoll_alloc(group.comm, KIB, GPUCOLL_MEMORY_DEVICE, &buffer));
    OK(gpucoll_barrier(world.comm, GPUCOLL_HOST, NULL));
    CU(cuDevicePrimaryCtxReset, gpucoll_device(world.comm));
    group_close(&group);

    /* The context is current and not started, just as the CUDA 11 runtime's cudaSetDevice leaves it. */
    group = group_open(NULL);
    gpu_open();
    run_each(&group, space, 100);
    group_close(&group);
}

static void check_own_device(struct place *mine)
{
    const char *local_rank = getenv("LOCAL_RANK");
    int device = gpucoll_device(world.comm), current, count, active;
    unsigned flags;

    CU(cuCtxGetDevice, &current);
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGetUuid, mine->uuid, device);
    CHECK(current == device);
    if (local_rank && !getenv("GPUCOLL_DEVICE"))
        CHECK(device == strtol(local_rank, NULL, 10) % count);
    /* A stray context would cost another rank's GPU half a gigabyte. */
    for (int other = 0; other < count; other++) {
        CU(cuDevicePrimaryCtxGetState, other, &flags, &active);
        CHECK(!active == (other != device));
    }
}

void setup_placement(enum space space)
{
    struct place mine = {0}, *all = allocate((size_t)world.size * sizeof *all);
    const char *pretend = getenv("NCCL_HOSTID");
    int length, local_rank = 0, gpus = 0;

    (void)space;
    MPI_Get_processor_name(mine.host, &length);
    if (pretend && *pretend)
        snprintf(mine.host, sizeof mine.host, "%s", pretend);
    if (gpu.context)
        check_own_device(&mine);
    if (variable_is("GPUCOLL_DEVICE", "none"))
        CHECK(!gpu.context);
    /* UCX loads the driver for itself. */
    if (variable_is("GPUCOLL_DEVICE", "none") && !dlopen("libuct.so.0", RTLD_LAZY | RTLD_NOLOAD))
        CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, world.mpi);
    for (int rank = 0; rank < world.size; rank++) {
        int first = 0;

        while (memcmp(all[first].uuid, all[rank].uuid, sizeof mine.uuid) != 0)
            first++;
        gpus += gpu.context && first == rank;
        local_rank += rank < world.rank && strcmp(all[rank].host, mine.host) == 0;
    }
    CHECK(gpucoll_local_rank(world.comm) == local_rank);
    if (options.gpus >= 0 && gpus != options.gpus)
        FAIL("the ranks use %d GPUs, not %d", gpus, options.gpus);
    free(all);
}
