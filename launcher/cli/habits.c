#include "launcher/cli/habits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/process.h"
#include "launcher/common/strings.h"

struct habit {
    const char *names[8];
    const char *text;
};

static const struct habit synonyms[] = {
    {{"--n", "--ntasks"}, "-np"},
    {{"--npernode", "--perhost", "--ntasks-per-node", "--nproc-per-node"}, "--ppn"},
    {{"--nnodes"}, "--nodes"},
    {{"--hosts"}, "--host"},
    {{"--machinefile", "-f", "--nodefile"}, "--hostfile"},
    {{"--gpus-per-task"}, "--gpus-per-rank"},
    {{"--bind-to", "--cpu-bind"}, "--bind"},
    {{"--overcommit", "-O"}, "--oversubscribe"},
    {{"-l", "--label", "--prepend-rank"}, "--tag-output"},
};

/* None of these passes the option on, since the job's launcher may be another than the one that it is from. */
static const struct habit advice[] = {
    {{"-N"},
     "It means ranks on each node to mpirun, and nodes to srun.\n"
     "Write --ppn N for the first, or --nodes N for the second."},
    {{"-c", "--cpus-per-task"},
     "-c means ranks to mpirun, and cores for each task to srun.\n"
     "Write -np N for the first. For the second, -x OMP_NUM_THREADS=N: the ranks of a host divide its cores."},
    {{"-m", "--module", "--distribution"},
     "-m means a Python module to torchrun, and a layout to srun.\n"
     "Write gpurun python -m MODULE for the first, or --ppn N for the second."},
    {{"--mca", "--gmca"}, "Write -x OMPI_MCA_NAME=VALUE, or set that variable if it is for mpirun itself."},
    {{"--env", "--genv", "--envlist", "--genvlist", "--export"}, "Write -x NAME=VALUE, or -x NAME, for each variable."},
    {{"--map-by", "--rank-by", "--npersocket", "--ntasks-per-socket", "--ntasks-per-gpu"},
     "Ranks fill each host in order, one for each GPU. --ppn N gives each host N, which take its GPUs in turn."},
    {{"--gres", "--gpus-per-node", "-G"},
     "Ask the scheduler for GPUs, and gpurun uses them all. --gpus 0-3 takes the first four of each host."},
    {{"-w", "--nodelist"},
     "Write -H a,b to fill those hosts in order, and add --nodes 2 to spread the ranks over both."},
    {{"--gpu-bind"}, "Each rank gets a GPU of its own. --isolate hides the others from it."},
    {{"--report-bindings", "--display-map"}, "--dry-run shows each rank's GPU and cores."},
    {{"--use-hwthread-cpus"}, "Give -np or --ppn. Ranks share cores when they outnumber them."},
    {{"-t", "--time"}, "Write --timeout SECONDS."},
    {{"--wdir", "--wd", "--chdir", "-D"}, "Ranks start in gpurun's own working folder, so change to it first."},
    {{"--app", "--configfile", "--multi-prog"}, "Write gpurun --mpmd -np 1 A : -np 2 B."},
    {{"--mpi"}, "gpurun chooses what the program's MPI needs. To choose yourself, set SLURM_MPI_TYPE."},
    {{"--node-rank", "--rdzv-id", "--rdzv-backend", "--rdzv-endpoint", "--rdzv-conf"},
     "One gpurun starts the ranks of all nodes, so leave it out, and run gpurun once."},
    {{"--no-python"}, "gpurun runs any program as it is, so leave it out."},
    {{"--max-restarts"}, "gpurun restarts no rank, so leave it out."},
};

bool gc_option_spells(const char *word, const char *name)
{
    if (name[1] == '-' && word[1] != '-')
        name++;
    for (; *name; word++, name++)
        if (*word != *name && !(*word == '_' && *name == '-'))
            return false;
    return !*word;
}

static const char *look_up(const struct habit *habits, size_t count, const char *word)
{
    for (const struct habit *habit = habits; habit < habits + count; habit++)
        for (const char *const *name = habit->names; *name; name++)
            if (gc_option_spells(word, *name))
                return habit->text;
    return NULL;
}

const char *gc_habits_translate(const char *word)
{
    const char *ours = look_up(synonyms, sizeof synonyms / sizeof *synonyms, word);

    return ours ? ours : word;
}

gpucoll_status_t gc_habits_refuse(const char *word)
{
    const char *text = look_up(advice, sizeof advice / sizeof *advice, word);

    if (text)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is not an option of gpurun. %s", word, text);
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "unknown option %s.\n"
                   "See gpurun --help. --dry-run shows the job's launcher, and --launcher-arg passes its options on.",
                   word);
}

static bool starts_a_program(const char *word)
{
    static const char *const options[] = {"-np", "-n", "--np", "-H", "--host", "--hostfile", "-x", "-env", "-wdir"};
    char *path = gc_find_program(word);
    bool does = path != NULL;

    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        does |= gc_starts_with(word, options[i]) && strchr("=0123456789", word[strlen(options[i])]);
    free(path);
    return does;
}

void gc_habits_warn_of_programs(char *const *words)
{
    for (char *const *word = words; word[0] && word[1]; word++) {
        if (strcmp(word[0], ":") == 0 && starts_a_program(word[1])) {
            fprintf(stderr,
                    "gpurun: \": %s\" and what follows are arguments of %s, and start no second program.\n"
                    "gpurun: To start several, give --mpmd. Put -- before the program to hide this warning.\n",
                    word[1], words[0]);
            return;
        }
    }
}
