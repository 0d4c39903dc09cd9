/* Finding an MPI at run time, and the plug-in for its binary interface. */
#ifndef GC_MPI_LOADER_H
#define GC_MPI_LOADER_H

#include <limits.h>

#include "gpucoll.h"
#include "runtime/mpi/api.h"

/* All zero until one of the functions below has succeeded, and constant from then on. */
extern struct gc_mpi_api gc_mpi;
extern struct gc_mpi_library {
    char path[PATH_MAX];
    char version[GC_MPI_TEXT_MAX];
} gc_mpi_library;

/* From any thread. */
bool gc_mpi_is_loaded(void);

/* Take the MPI that is in the process, if there is one. It fails only if that has no plug-in. */
gpucoll_status_t gc_mpi_attach(void);

/*
 * Failing that, load the one that GPUCOLL_MPI_LIBRARY names, or else the launcher's, or else the default one. It may
 * succeed with none, but not if one was named, or if an MPI's launcher has started several ranks.
 */
gpucoll_status_t gc_mpi_load(void);

/* The same, but it fails if there is none. */
gpucoll_status_t gc_mpi_require(void);

/* Load that MPI with no plug-in, for a program that calls it itself. `*family` is "openmpi", "mpich" or NULL. */
gpucoll_status_t gc_mpi_open_library(const char **family);

/* GPUCOLL_ERR_SYSTEM, with MPI's words, unless `error` is 0. */
gpucoll_status_t gc_mpi_check(int error, const char *what);

#endif
