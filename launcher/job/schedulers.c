#include "launcher/job/schedulers.h"

#include <stdlib.h>

#include "launcher/common/strings.h"

bool gc_slurm_in_allocation(void)
{
    return getenv("SLURM_JOB_ID") && getenv("SLURM_JOB_NODELIST");
}

int gc_slurm_count_at(const char *list, int node)
{
    while (list && *list) {
        char *end = NULL;
        const long count = strtol(list, &end, 10);
        long repeats = 1;

        if (gc_starts_with(end, "(x")) {
            repeats = strtol(end + 2, &end, 10);
            end += *end == ')';
        }
        if (count < 1 || count > GC_RANKS_MAX || repeats < 1 || (*end && *end != ','))
            return 0;
        if (node < repeats)
            return (int)count;
        node -= (int)repeats;
        list = end + (*end == ',');
    }
    return 0;
}

gpucoll_status_t gc_slurm_add_hosts(struct gc_hosts *hosts)
{
    /* SLURM_TASKS_PER_NODE is always set: where no tasks were asked for, to the CPUs. */
    const bool asked = getenv("SLURM_NTASKS") || getenv("SLURM_NTASKS_PER_NODE");
    const gpucoll_status_t status = gc_hosts_add_list(hosts, getenv("SLURM_JOB_NODELIST"), "SLURM_JOB_NODELIST");

    hosts->from_slurm = true;
    for (int i = 0; status == GPUCOLL_OK && asked && i < hosts->count; i++) {
        const int tasks = gc_slurm_count_at(getenv("SLURM_TASKS_PER_NODE"), i);

        hosts->items[i]->counted = tasks > 0;
        hosts->items[i]->slots = tasks > 0 ? tasks : 1;
    }
    return status;
}

bool gc_slurm_assigns_gpus(void)
{
    return getenv("SLURM_STEP_GPUS") || getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_GPU_BIND") ||
           getenv("SLURM_TRES_BIND");
}
