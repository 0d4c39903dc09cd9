/*
 * What the launcher starts for each rank is gpurun again. It places the rank on its host, runs the program as its
 * child, and sends word if that fails: launchers differ in what they report, and in whether they end the job.
 */
#ifndef GC_RANK_MAIN_H
#define GC_RANK_MAIN_H

#include "launcher/job/rank_command.h"

/* Returns the exit code. */
int gc_rank_main(const struct gc_rank_role *role, const struct gc_options *options);

#endif
