/* --accelerate-mpi and --accelerate-nccl: putting our libraries in front of the program's MPI and NCCL. */
#ifndef GC_RANK_PRELOAD_H
#define GC_RANK_PRELOAD_H

#include "launcher/job/mpi_install.h"
#include "runtime/base/error.h"

/* Have the programs that this process starts load this installation's interposer for `family`. */
gpucoll_status_t gc_preload_interposer(enum gc_mpi_family family);

/* The same for this installation's libnccl.so.2. */
gpucoll_status_t gc_preload_nccl(void);

#endif
