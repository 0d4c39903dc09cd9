/* Running the launcher to its end: signals, the time limit, and the first failure. */
#ifndef GC_JOB_SUPERVISOR_H
#define GC_JOB_SUPERVISOR_H

#include <stdbool.h>

#include "launcher/common/exit_status.h"
#include "launcher/job/mpirun.h"
#include "runtime/base/settings.h"

struct gc_run {
    char **command;       /* the reaper's */
    const char *launcher; /* for messages */
    const char *tmpdir;   /* the reaper removes it, if it starts */
    const char *job;
    enum gc_launcher_kind kind;
    const struct gc_hosts *hosts;
    const struct gc_settings *settings; /* as the ranks will have them */
    double timeout;                     /* seconds, counted from `started_ms`; 0: none */
    long started_ms;
    bool is_survey; /* each host has one rank, which gets no input and fills in the host's facts */
};

/* Returns gpurun's exit code, having said why if that is not 0. */
int gc_supervise(const struct gc_run *run);

#endif
