/*
 * The process that collects a job's profile, and writes it when the job has ended, however that came about.
 *
 *     gpurun --internal-collector FOLDER local|network [elected]
 *
 * It writes its address to standard output, or else what is wrong. It ends once its standard input has closed and no
 * process is connected, or soon after SIGTERM.
 */
#ifndef GC_PROFILER_COLLECTOR_H
#define GC_PROFILER_COLLECTOR_H

#include "runtime/profile/wire.h"

/* `arguments` are those after the flag. */
int gc_collector_main(char **arguments);

#endif
