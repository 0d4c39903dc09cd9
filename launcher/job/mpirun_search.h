/* Finds the mpirun, or Hydra, of an MPI. */
#ifndef GC_JOB_MPIRUN_SEARCH_H
#define GC_JOB_MPIRUN_SEARCH_H

#include "launcher/job/mpirun.h"

/* Each fills in `mpirun`, which starts as all zero, or returns false. The caller frees its path. */
bool gc_mpirun_for_library(struct gc_launcher *mpirun, const char *library, enum gc_mpi_family family);
bool gc_mpirun_for_any_program(struct gc_launcher *mpirun);

/* Fill in what kind of launcher is at `mpirun->path`. One that does not say is of the family `presumed`. */
void gc_mpirun_identify(struct gc_launcher *mpirun, enum gc_mpi_family presumed);

/* The library that goes with it, or NULL. The caller frees it. */
char *gc_mpirun_library(const struct gc_launcher *mpirun);

#endif
