#include "launcher/job/srun.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/defaults.h"
#include "launcher/common/process.h"

static bool is_cray(const char *library)
{
    return gc_starts_with(library, "/opt/cray/") ||
           fnmatch("libmpi_@(cray|gnu*|intel|nvidia|aocc|amd).so*", basename(library), FNM_EXTMATCH) == 0;
}

/* Intel MPI speaks to Slurm only through a library of Slurm's, and that library decides the plug-in. */
static const char *pmi_for_intel(struct gc_launcher *srun)
{
    const char *named = getenv(GC_INTEL_PMI_VARIABLE), *type = getenv("SLURM_MPI_TYPE");

    if (named && *named)
        return strstr(basename(named), "pmix") ? "pmix" : strstr(basename(named), "pmi2") ? "pmi2" : "none";
    if (!type || strcmp(type, "pmi2") == 0)
        srun->pmi_library = gc_library_beside(srun->path, "{,slurm/}libpmi2.so{,.0}");
    return srun->pmi_library ? "pmi2" : NULL;
}

static bool has_plugin(const struct gc_launcher *srun, const char *name)
{
    int status = 0;
    char *list = gc_capture((char *[]){srun->path, "--mpi=list", NULL}, NULL, "", GC_QUERY_LIMIT_MS, &status);
    const bool has = list && strstr(list, name);

    free(list);
    return has;
}

bool gc_srun_choose_pmi(struct gc_launcher *srun, const struct gc_launcher *mpirun, bool links_pmix)
{
    const char *library = mpirun->library ? mpirun->library : gc_mpi_builds[mpirun->family].library;
    const char *needed = mpirun->intel                                       ? pmi_for_intel(srun)
                         : is_cray(library)                                  ? "cray_shasta"
                         : mpirun->family == GC_FAMILY_OPENMPI || links_pmix ? "pmix"
                                                                             : "pmi2";

    if (mpirun->family == GC_FAMILY_NONE || getenv("SLURM_MPI_TYPE"))
        return true;
    srun->pmi = needed && has_plugin(srun, needed) ? needed : NULL;
    /* An older Cray has no such plug-in, and its site's default serves its MPI. */
    return srun->pmi || is_cray(library);
}

/* srun takes these for options. It refuses the first two beside --ntasks-per-node. */
static const char *const requests[] = {"SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_GPUS",
                                       "SLURM_GPUS_PER_NODE",  "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK",
                                       "SLURM_TRES_PER_TASK"};

enum { ALWAYS_UNSET = 2, REQUEST_COUNT = sizeof requests / sizeof *requests };

void gc_srun_save_variables(struct gc_strings *variables)
{
    for (int i = 0; i < REQUEST_COUNT; i++)
        if (getenv(requests[i]))
            gc_strings_add(variables, "%s=%s", requests[i], getenv(requests[i]));
}

/* How many GPUs the step is to ask for in all. 0 leaves it with the allocation's request. */
static int count_wanted(const struct gc_slurm_gpus *gpus, const struct gc_hosts *hosts)
{
    int count = 0;

    for (int i = 0; gpus->not_by_node && i < hosts->count; i++) {
        if (!hosts->items[i]->granted_gpus)
            return 0;
        count += hosts->items[i]->granted_gpus;
    }
    return count;
}

void gc_srun_set_variables(const struct gc_slurm_gpus *gpus, const struct gc_hosts *hosts)
{
    const bool asks = count_wanted(gpus, hosts) > 0;

    for (int i = 0; i < (asks ? REQUEST_COUNT : ALWAYS_UNSET); i++)
        unsetenv(requests[i]);
    if (!gpus->is_bound)
        unsetenv("SLURM_TRES_BIND");
    if (asks && gpus->per_node > 0)
        gc_default_set("SLURM_GPUS_PER_NODE", "%d", gpus->per_node);
}

/*
 * A request for each task binds the GPUs, and so hides its peers' from a task, which NCCL cannot bear. A request for
 * the whole job cannot be met by some of its nodes. So the step makes its own, for all that its nodes have. That is
 * better than --gpu-bind=none, with which Slurm 22.05 sets no CUDA_VISIBLE_DEVICES.
 */
void gc_srun_add_resources(struct gc_strings *command, const struct gc_slurm_gpus *gpus, const struct gc_hosts *hosts)
{
    const int wanted = count_wanted(gpus, hosts);
    const bool asks_in_all = wanted > 0 && gpus->per_node == GC_SLURM_UNEVEN;

    /* With it, 22.05 spreads such a total badly. But a gpurun inside a step would wait for ever without it. */
    if (!asks_in_all || getenv("SLURM_STEP_NUM_TASKS"))
        gc_strings_add(command, "--overlap");
    if (asks_in_all)
        gc_strings_add(command, "--gpus=%d", wanted);
    else if (wanted > 0)
        gc_strings_add(command, "--gpus-per-node=%d", gpus->per_node);
    else if (!gpus->is_bound && (gpus->per_task || gpus->tasks_per_gpu))
        gc_strings_add(command, "--gpu-bind=none");
}
