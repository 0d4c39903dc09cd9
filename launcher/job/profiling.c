#include "launcher/job/profiling.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/environment.h"

gpucoll_status_t gc_profiling_begin(struct gc_job *job, struct gc_collector_handle *collector)
{
    const char *const arguments[] = {job->settings.profile, gc_job_is_local(job) ? "local" : "network", NULL};
    const gpucoll_status_t status = gc_collector_spawn(job->self, arguments, collector);
    char address[GC_ADDRESS_TEXT_SIZE];

    if (status)
        return status;
    gc_wire_write_address(&collector->address, address);
    gc_strings_add(&job->options->variables, GC_COLLECTOR_VARIABLE "=%s", address);
    gc_environment_pack(&job->exports, &job->options->variables);
    return GPUCOLL_OK;
}

bool gc_profiling_end(struct gc_collector_handle *collector)
{
    int status = 0;

    kill(collector->pid, SIGTERM);
    close(collector->hold);
    return TEMP_FAILURE_RETRY(waitpid(collector->pid, &status, 0)) < 0 || status == 0;
}
