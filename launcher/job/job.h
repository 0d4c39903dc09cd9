/* From the options to a finished job: its hosts, their slots, the launcher's command, and the run. */
#ifndef GC_JOB_H
#define GC_JOB_H

#include "launcher/common/rank_events.h"
#include "launcher/job/mpirun.h"
#include "launcher/job/spec.h"
#include "runtime/base/settings.h"

struct gc_job {
    struct gc_options *options;
    struct gc_hosts *hosts;
    struct gc_launcher launcher;
    struct gc_strings exports;
    struct gc_settings settings;
    char id[GC_JOB_ID_LENGTH + 1];
    char self[PATH_MAX];
    long started_ms;
    int port; /* the first of its ports on rank 0's host, or 0 */
};

/* Find the hosts and the launcher. Free `job` whatever the result. */
gpucoll_status_t gc_job_init(struct gc_job *job, struct gc_options *options);
void gc_job_free(struct gc_job *job);

/* Whether its only host is this one. */
bool gc_job_is_local(const struct gc_job *job);

/* Share out the ranks as if this host were `here` and every other `elsewhere`, and add the launcher's `command`. */
gpucoll_status_t gc_job_preview(const struct gc_job *job, const struct gc_node *here, const struct gc_node *elsewhere,
                                struct gc_strings *command);

/* Returns gpurun's exit code, having said why if that is not 0. */
int gc_job_run(struct gc_job *job);

#endif
