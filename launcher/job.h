/* From the options to a finished job: its hosts, their slots, the launcher's command, and the run. */
#ifndef GC_JOB_H
#define GC_JOB_H

#include "launcher/options.h"

/* Returns gpurun's exit code, having said why if that is not 0. */
int gc_job_main(struct gc_options *options);

#endif
