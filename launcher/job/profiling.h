/* Running the collector of a profile beside a job. */
#ifndef GC_JOB_PROFILING_H
#define GC_JOB_PROFILING_H

#include "launcher/job/job.h"
#include "runtime/profile/discovery.h"

/* Start it, and have the ranks told where it is. */
gpucoll_status_t gc_profiling_begin(struct gc_job *job, struct gc_collector_handle *collector);

/* Once the job has ended. Returns whether the files have been written; if not, the collector has said why. */
bool gc_profiling_end(struct gc_collector_handle *collector);

#endif
