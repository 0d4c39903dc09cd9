/* The hosts of a job that names none: those that a scheduler has allocated, or that MPI's default host file lists. */
#ifndef GC_HOSTS_ALLOCATION_H
#define GC_HOSTS_ALLOCATION_H

#include "launcher/hosts/hosts.h"

/* Add those that the environment gives, if any. A scheduler whose hosts cannot be learned is named if `warns`. */
gpucoll_status_t gc_allocation_add_hosts(struct gc_hosts *hosts, bool warns);

/* Add those in the default host file of the Open MPI that `mpirun` belongs to, if any. */
gpucoll_status_t gc_allocation_add_installed(struct gc_hosts *hosts, const char *mpirun);

/* The launcher is given its hosts. Keep it from reading others, and have it start ranks through the scheduler still. */
void gc_allocation_prepare_launcher(bool is_intel);

#endif
