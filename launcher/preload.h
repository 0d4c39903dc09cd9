/* --accelerate-mpi: putting libgpucoll_mpi in front of the program's MPI. */
#ifndef GC_PRELOAD_H
#define GC_PRELOAD_H

#include "runtime/error.h"

/* Have the programs that this process starts load the library that belongs to this gpurun. */
gpucoll_status_t gc_preload_interposer(void);

#endif
