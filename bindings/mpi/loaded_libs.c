/* Refuses a program that is linked to another MPI than ours. */
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/mpi/report.h"

#ifdef OPEN_MPI
#define OUR_MPI "Open MPI"
static const char *const foreign_mpis[] = {"libmpi.so.12", "libmpich.so", "libmpi_abi.so"};
#else
#define OUR_MPI "MPICH"
static const char *const foreign_mpis[] = {"libmpi.so.40", "libmpi.so.80", "libmpi_abi.so"};
#endif

/* Its handles are not ours, so the first call would crash. */
static void refuse_foreign_mpi(const char *path)
{
    for (size_t i = 0; i < sizeof foreign_mpis / sizeof *foreign_mpis; i++) {
        if (strncmp(basename(path), foreign_mpis[i], strlen(foreign_mpis[i])) == 0) {
            gm_log(GM_LOG_ERROR,
                   "the program uses %s, and this libgpucoll_mpi is built for " OUR_MPI ".\n"
                   "Preload the one for that MPI from lib/gpucoll. If there is none, add its mpicc to configure's "
                   "MPICC, or leave out --accelerate-mpi.",
                   path);
            _exit(EXIT_FAILURE);
        }
    }
}

static int inspect(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    refuse_foreign_mpi(object->dlpi_name);
    return 0;
}

__attribute__((constructor)) static void check_loaded_libraries(void)
{
    dl_iterate_phdr(inspect, NULL);
}
