/* Every communicator in service, so that those which the program leaves can be ended for it. */
#ifndef GC_CORE_REGISTRY_H
#define GC_CORE_REGISTRY_H

#include "collectives/core/comm.h"

/* From now on it ends with its owner, or else when the process exits with status 0. */
void gc_registry_add(gpucoll_comm_t comm);

/* Take out `one`, and all that belong to `owners`, as a list in the order of their ids. */
gpucoll_comm_t gc_registry_take(gpucoll_comm_t one, unsigned owners);

/* Whether any is a rank of the communicator with this id. */
bool gc_registry_has(uint64_t id);

/* Before `deadline`, those ranks report no stall, and no loss of another rank. */
void gc_registry_excuse(uint64_t id, int64_t deadline);

/* Collective. End those of `owners`. */
void gc_registry_end(unsigned owners);

/* Start MPI for the program, and end it at exit unless gc_registry_end_mpi() has. */
gpucoll_status_t gc_registry_start_mpi(void);
bool gc_registry_has_started_mpi(void);
void gc_registry_end_mpi(void);

/* Collective. End it unless it has ended, free it, and return its fault if it had one. */
gpucoll_status_t gc_comm_destroy(gpucoll_comm_t comm);

#endif
