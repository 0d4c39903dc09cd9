#include "launcher/hosts/slurm.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/defaults.h"
#include "launcher/common/process.h"
#include "launcher/common/strings.h"
#include "launcher/hosts/hostfile.h"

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

static int read_count(const char *variable)
{
    int count = 0;

    return gc_parse_count(getenv(variable), &count) ? count : 0;
}

/*
 * SLURM_TASKS_PER_NODE is always set: where no tasks were asked for, to the CPUs. And srun sets SLURM_NTASKS unasked,
 * to one for each node, so `srun --gpus=8 --pty bash` has asked only for GPUs.
 */
static bool has_asked_for_tasks(int nodes)
{
    const bool is_sruns_default = getenv("SLURM_STEP_NUM_TASKS") && read_count("SLURM_NTASKS") == nodes &&
                                  (read_count("SLURM_GPUS_ON_NODE") || getenv("SLURM_STEP_GPUS")) &&
                                  !getenv("SLURM_GPUS_PER_TASK");

    return getenv("SLURM_NTASKS_PER_NODE") || (getenv("SLURM_NTASKS") && !is_sruns_default);
}

gpucoll_status_t gc_slurm_add_hosts(struct gc_hosts *hosts)
{
    const gpucoll_status_t status = gc_hosts_add_list(hosts, getenv("SLURM_JOB_NODELIST"), "Slurm's nodes");
    const char *tasks = has_asked_for_tasks(hosts->count) ? getenv("SLURM_TASKS_PER_NODE") : NULL;

    hosts->from_slurm = true;
    hosts->ranks_per_gpu = read_count("SLURM_NTASKS_PER_GPU");
    for (int i = 0; i < hosts->count; i++) {
        const int count = gc_slurm_count_at(tasks, i);

        hosts->items[i]->counted = false;
        if (count > 0)
            gc_host_set_slots(hosts->items[i], count);
        hosts->items[i]->granted_cpus = gc_slurm_count_at(getenv("SLURM_JOB_CPUS_PER_NODE"), i);
    }
    return status;
}

/* The GPUs in a list such as "gpu:a100:2(IDX:0,3),nic:1", or "cpu=4,gres/gpu=2". */
static int count_gpus(const char *list)
{
    long count = 0;

    for (const char *gpu = list; gpu && (gpu = strstr(gpu, "gpu")); gpu += strcspn(gpu, ",")) {
        const char *end = gpu + strcspn(gpu, "(, "), *number = end;

        while (number > gpu && !strchr(":=", number[-1]))
            number--;
        if ((gpu == list || strchr(",:/", gpu[-1])) && strchr(":=", gpu[strlen("gpu")]))
            count += strtol(number, NULL, 10);
    }
    return count > 0 && count <= GC_RANKS_MAX ? (int)count : 0;
}

/* "Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:2(IDX:0-1)" */
static void read_nodes(struct gc_hosts *hosts, char *line, int *per_node)
{
    const char *resources = strstr(line, " GRES=");
    const int gpus = resources ? count_gpus(resources + strlen(" GRES=")) : 0;
    struct gc_hosts nodes = {0};

    *per_node = *per_node == 0 || *per_node == gpus ? gpus : GC_SLURM_UNEVEN;
    *strchrnul(line, ' ') = '\0';
    gc_hosts_add_list(&nodes, line + strlen("Nodes="), "scontrol");
    for (int i = 0; gpus > 0 && i < nodes.count; i++) {
        struct gc_host *host = gc_hosts_find(hosts, nodes.items[i]->name);

        if (!host)
            continue;
        host->granted_gpus = gpus;
        /* Slurm's own count of tasks for each node does not heed --ntasks-per-gpu. */
        host->counted &= !hosts->ranks_per_gpu;
    }
    gc_hosts_free(&nodes);
}

static bool is_request_by_other_than_node(const char *line)
{
    return gc_starts_with(line, "NtasksPerTRES=") ||
           (gc_starts_with(line, "TresPer") && !gc_starts_with(line, "TresPerNode=") && strstr(line, "gpu"));
}

/* "2", or "a100:2" */
static int gpus_per_task(void)
{
    const char *text = getenv("SLURM_GPUS_PER_TASK"), *colon = text ? strrchr(text, ':') : NULL;
    int count = 0;

    return gc_parse_count(colon ? colon + 1 : text, &count) ? count : count_gpus(getenv("SLURM_TRES_PER_TASK"));
}

struct gc_slurm_gpus gc_slurm_read_gpus(struct gc_hosts *hosts, char *description)
{
    const char *binding = getenv("SLURM_TRES_BIND");
    struct gc_slurm_gpus gpus = {.per_task = gpus_per_task(), .tasks_per_gpu = read_count("SLURM_NTASKS_PER_GPU")};

    /* Slurm exports the binding that a request for each task implies, too. */
    gpus.is_bound = gc_is_set("SLURM_GPU_BIND") || (binding && !(gpus.per_task && strstr(binding, "gpu:per_task:")) &&
                                                    !(gpus.tasks_per_gpu && strstr(binding, "gpu:single:")));
    for (char *line; (line = strsep(&description, "\n"));) {
        line += strspn(line, " ");
        gpus.not_by_node |= is_request_by_other_than_node(line);
        if (gc_starts_with(line, "Nodes="))
            read_nodes(hosts, line, &gpus.per_node);
    }
    return gpus;
}

struct gc_slurm_gpus gc_slurm_find_gpus(struct gc_hosts *hosts)
{
    int status = 0;
    char *description = gc_capture((char *[]){"scontrol", "--details", "show", "job", getenv("SLURM_JOB_ID"), NULL},
                                   NULL, "", GC_QUERY_LIMIT_MS, &status);
    const struct gc_slurm_gpus gpus = gc_slurm_read_gpus(hosts, status == 0 ? description : NULL);

    free(description);
    return gpus;
}

bool gc_slurm_is_second_task(void)
{
    return read_count("SLURM_STEP_NUM_TASKS") > 1 && read_count("SLURM_PROCID") == 1;
}

bool gc_slurm_assigns_gpus(void)
{
    return getenv("SLURM_STEP_GPUS") || getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_GPU_BIND") ||
           getenv("SLURM_TRES_BIND");
}
