/* The MPIs on this machine: which binary interface a library has, and where an installation keeps its files. */
#ifndef GC_JOB_MPI_INSTALL_H
#define GC_JOB_MPI_INSTALL_H

#include <stdbool.h>

#include "launcher/common/strings.h"

#define GC_MPI_LIBRARY_VARIABLE "GPUCOLL_MPI_LIBRARY"

/* A family is one binary interface. Intel MPI, MVAPICH and Cray's have MPICH's. */
enum gc_mpi_family { GC_FAMILY_NONE, GC_FAMILY_OPENMPI, GC_FAMILY_MPICH, GC_FAMILY_OTHER };

struct gc_mpi_build {
    const char *name;               /* as in the files of the plug-in and the interposer */
    const char *title;              /* for messages */
    const char *launcher, *library; /* what configure found; empty if this build has no plug-in for the family */
};

extern const struct gc_mpi_build gc_mpi_builds[GC_FAMILY_OTHER + 1];

enum gc_mpi_family gc_mpi_default_family(void);
bool gc_mpi_has_plugin(enum gc_mpi_family family);

/* By the name of the file, which may be a path. GC_FAMILY_NONE if that is not the name of an MPI library. */
enum gc_mpi_family gc_mpi_family_of(const char *library);

/* Add the folders that may hold the programs of `library`'s installation, the likeliest first. */
void gc_mpi_add_bin_folders(struct gc_strings *folders, const char *library);

/* The first library in `program`'s installation that the glob `names` matches, or NULL. The caller frees it. */
char *gc_library_beside(const char *program, const char *names);

bool gc_is_same_file(const char *a, const char *b);

#endif
