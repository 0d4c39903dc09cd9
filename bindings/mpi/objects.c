#include "bindings/mpi/objects.h"

#include <link.h>
#include <stdint.h>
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

static struct range {
    uintptr_t start, end;
} gpucoll;

static bool holds(struct range range, const void *address)
{
    return range.start <= (uintptr_t)address && (uintptr_t)address < range.end;
}

static struct range range_of(const struct dl_phdr_info *object)
{
    struct range range = {UINTPTR_MAX, 0};

    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        /* They are in order of address. */
        if (segment->p_type == PT_LOAD)
            range = (struct range){range.end ? range.start : start, start + segment->p_memsz};
    }
    return range;
}

/* Its handles are not ours, so the first call would crash. */
static void refuse_foreign_mpi(const char *path)
{
    for (size_t i = 0; i < sizeof foreign_mpis / sizeof *foreign_mpis; i++) {
        if (strncmp(basename(path), foreign_mpis[i], strlen(foreign_mpis[i])) == 0) {
            gm_log(GM_LOG_ERROR,
                   "the program uses %s, and libgpucoll_mpi is built for " OUR_MPI ".\n"
                   "Build gpucoll with that MPI's mpicc (configure MPICC=...), or leave out --accelerate-mpi.",
                   path);
            _exit(EXIT_FAILURE);
        }
    }
}

static int inspect(struct dl_phdr_info *object, size_t size, void *unused)
{
    const struct range range = range_of(object);

    (void)size, (void)unused;
    refuse_foreign_mpi(object->dlpi_name);
    /* The address of one of its functions could be that of a stub in the program. That of its text cannot. */
    if (holds(range, gpucoll_version()))
        gpucoll = range;
    return 0;
}

__attribute__((constructor)) static void survey(void)
{
    dl_iterate_phdr(inspect, NULL);
}

bool gm_is_gpucoll(const void *code)
{
    return holds(gpucoll, code);
}
