/* --dry-run: what each rank would get, and the command that would run. */
#ifndef GC_CLI_DRY_RUN_H
#define GC_CLI_DRY_RUN_H

#include "launcher/job/job.h"

gpucoll_status_t gc_dry_run(const struct gc_job *job);

#endif
