/* Which MPI a program would load. The loader is asked, or Python, and the program itself does not run. */
#ifndef GC_JOB_PROGRAM_MPI_H
#define GC_JOB_PROGRAM_MPI_H

#include "launcher/job/mpi_install.h"

struct gc_program_mpi {
    enum gc_mpi_family family;
    const char *program; /* the word of the command that it was found for */
    char *library;       /* NULL with GC_FAMILY_NONE; the caller frees it */
    bool is_missing;     /* the loader does not find it, and `library` is the name that it looked for */
    bool is_linked;      /* by the program itself; else it is mpi4py's or an argument's, and may never be loaded */
    bool uses_pmix;      /* libpmix is linked too */
    bool uses_gpucoll;   /* libgpucoll is linked too */
};

/* `program` has its arguments, then NULL. `variables` are those of -x. */
struct gc_program_mpi gc_program_mpi_find(char *const *program, const struct gc_strings *variables);

#endif
