/* The command links no MPI. It loads one as libgpucoll does, and then the module that was compiled for its family. */
#include <dlfcn.h>
#include <stdio.h>

#include "bench/world/module.h"
#include "bench/world/world.h"
#include "runtime/base/error.h"
#include "runtime/base/host_info.h"
#include "runtime/mpi/loader.h"

static gpucoll_status_t open_module(const char *family, const struct bench_world **world)
{
    char path[PATH_MAX];
    void *module;

    if (!bench_module_find(family, path))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "the benchmark was not built for this MPI's family, %s.\n"
                       "Build gpucoll with that MPI's mpicc in MPICC.",
                       family);
    module = dlopen(path, RTLD_NOW);
    *world = module ? dlsym(module, "bench_world_of_mpi") : NULL;
    return *world ? GPUCOLL_OK : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%.500s.\nInstall gpucoll again.", dlerror());
}

const struct bench_world *bench_world_find(void)
{
    const struct bench_world *world = &bench_world_without_mpi;
    const char *family = NULL;
    /* Under a launcher that is not MPI's, such as torchrun, MPI would leave each rank alone. */
    gpucoll_status_t status = gc_launch_is_without_mpi(gc_launch()) ? GPUCOLL_OK : gc_mpi_open_library(&family);

    if (!status && family)
        status = open_module(family, &world);
    if (status)
        fprintf(stderr, "gpucoll-bench: %s\n", gpucoll_last_error());
    return status ? NULL : world;
}
