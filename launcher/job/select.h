/* Chooses the launcher, and with it the job's MPI. A launcher of another MPI would start N jobs of one rank. */
#ifndef GC_JOB_SELECT_H
#define GC_JOB_SELECT_H

#include "launcher/job/mpirun.h"
#include "launcher/job/spec.h"

/* `is_local` says that this host is the only one. Free `launcher` whatever the result. */
gpucoll_status_t gc_launcher_select(struct gc_launcher *launcher, const struct gc_options *options, bool is_local);
void gc_launcher_free(struct gc_launcher *launcher);

#endif
