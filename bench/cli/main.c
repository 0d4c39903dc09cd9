/*
 * gpucoll-bench calls MPI, so it is compiled once for each family of MPI, as a module that links none. This program
 * loads the MPI that libgpucoll would, and then runs the module for it.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/cli/run.h"
#include "config.h"
#include "runtime/base/error.h"
#include "runtime/mpi/loader.h"

static bool find_module(const char *family, char path[static PATH_MAX])
{
    /* Where it is installed, and where the build leaves it. Both hold after the tree is moved. */
    static const char *const places[] = {GC_BINDIR_TO_LIBDIR "/gpucoll", "."};
    char home[PATH_MAX];

    if (!realpath("/proc/self/exe", home))
        return false;
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (snprintf(path, PATH_MAX, "%s/%s/bench-%s.so", home, places[i], family) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    return false;
}

static gpucoll_status_t open_module(__typeof__(bench_run) **run)
{
    const char *family = NULL;
    const gpucoll_status_t status = gc_mpi_open_library(&family);
    char path[PATH_MAX];
    void *module;

    if (status)
        return status;
    if (!family)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "the benchmark needs Open MPI, MPICH or one derived from them, and found none.\n"
                       "Build gpucoll with an MPI, and start the job through its launcher. "
                       "gpucoll-info --check times each route without MPI.");
    if (!find_module(family, path))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "the benchmark was not built for this MPI's family, %s.\n"
                       "Build gpucoll with that MPI's mpicc in MPICC.",
                       family);
    module = dlopen(path, RTLD_NOW);
    *(void **)run = module ? dlsym(module, "bench_run") : NULL;
    return *run ? GPUCOLL_OK : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%.500s.\nInstall gpucoll again.", dlerror());
}

int main(int argc, char **argv)
{
    __typeof__(bench_run) *run = NULL;

    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("gpucoll-bench %s\n", gpucoll_version());
        return EXIT_SUCCESS;
    }
    if (open_module(&run) == GPUCOLL_OK)
        return run(argc, argv);
    fprintf(stderr, "gpucoll-bench: %s\n", gpucoll_last_error());
    return EXIT_FAILURE;
}
