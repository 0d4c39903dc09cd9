#include "launcher/starter.h"

#include <mpi.h> /* for its version alone */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "launcher/process.h"
#include "launcher/slurm.h"

#ifndef OMPI_MAJOR_VERSION
#define OMPI_MAJOR_VERSION 0
#endif

enum { INLINE_HOSTS_MAX = 64, INLINE_TASKS_MAX = 256, ANSWER_LIMIT_MS = 10000 };

static enum gc_starter_kind built_for(void)
{
    return strcmp(GC_MPI_FAMILY, "openmpi") == 0 ? GC_OPEN_MPI : GC_HYDRA;
}

/* Take the program's word for what it is. One that does not say keeps its kind. */
static void ask_kind(struct gc_starter *starter)
{
    static const char open_mpi[] = "(Open MPI) ";
    const char *number;
    int status = 0;
    char *version;

    if (strcmp(basename(starter->path), "srun") == 0) {
        starter->kind = GC_SRUN;
        return;
    }
    version = gc_capture((char *[]){starter->path, "--version", NULL}, "", ANSWER_LIMIT_MS, &status);
    if (!version)
        return;
    number = strstr(version, open_mpi);
    starter->prrte = number && strtol(number + strlen(open_mpi), NULL, 10) >= 5;
    if (number || strstr(version, "OpenRTE"))
        starter->kind = GC_OPEN_MPI;
    else if (strstr(version, "HYDRA") || strstr(version, "Intel(R) MPI"))
        starter->kind = GC_HYDRA;
    free(version);
}

/* Whether srun has the plug-in through which our MPI finds its peers. */
static bool choose_pmi(struct gc_starter *srun)
{
    const char *needed = built_for() == GC_OPEN_MPI ? "pmix" : "pmi2";
    int status = 0;
    char *list;

    if (getenv("SLURM_MPI_TYPE"))
        return true;
    list = gc_capture((char *[]){srun->path, "--mpi=list", NULL}, "", ANSWER_LIMIT_MS, &status);
    srun->pmi = list && strstr(list, needed) ? needed : NULL;
    free(list);
    return srun->pmi != NULL;
}

static gpucoll_status_t find_mpirun(struct gc_starter *starter)
{
    static const char *const others[] = {("mpirun." GC_MPI_FAMILY), "mpirun", "mpiexec"};

    *starter = (struct gc_starter){.kind = built_for()};
    starter->prrte = OMPI_MAJOR_VERSION >= 5;
    if (strchr(GC_MPI_LAUNCHER, '/'))
        starter->path = gc_find_program(GC_MPI_LAUNCHER);
    for (size_t i = 0; !starter->path && i < sizeof others / sizeof *others; i++) {
        struct gc_starter other = {.kind = built_for(), .path = gc_find_program(others[i])};

        if (other.path)
            ask_kind(&other);
        if (other.kind == built_for())
            *starter = other;
        else
            free(other.path);
    }
    if (!starter->path)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "this build is for %s, whose mpirun is neither at %s nor in PATH.\n"
                       "Install it or load its module, or name it with --launcher.",
                       built_for() == GC_OPEN_MPI ? "Open MPI" : "MPICH", GC_MPI_LAUNCHER);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_starter_find(struct gc_starter *starter, const char *wanted)
{
    *starter = (struct gc_starter){.kind = GC_SRUN};
    if (wanted) {
        starter->path = gc_find_program(wanted);
        if (!starter->path)
            return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "--launcher: there is no program \"%s\".", wanted);
        starter->kind = built_for();
        ask_kind(starter);
        if (starter->kind == GC_SRUN)
            choose_pmi(starter);
        return GPUCOLL_OK;
    }
    starter->path = gc_slurm_in_allocation() ? gc_find_program("srun") : NULL;
    if (starter->path && choose_pmi(starter))
        return GPUCOLL_OK;
    free(starter->path);
    return find_mpirun(starter);
}

/* An mpirun might take another name of this host for a remote one. srun knows only Slurm's names. */
static const char *name_for(const struct gc_starter *starter, const struct gc_hosts *hosts, const struct gc_host *host)
{
    if (!host->local || (starter->kind == GC_SRUN && !gc_starts_with(host->name, "localhost")))
        return host->name;
    return hosts->count == 1 && starter->kind != GC_SRUN ? "localhost" : hosts->own_name;
}

/* Open MPI 4 moves this host to the front of any list but one that has a line for each rank. */
static bool needs_sequence(const struct gc_starter *starter, const struct gc_hosts *hosts)
{
    return starter->kind == GC_OPEN_MPI && hosts->local && hosts->local != hosts->items[0];
}

/* Slurm's pmi2 tells MPI which ranks share a node only if they are laid out in blocks, in Slurm's order of nodes. */
static bool fits_blocks(const struct gc_hosts *hosts)
{
    for (int i = 1; i < hosts->count; i++)
        if (!hosts->from_slurm || hosts->items[i]->ranks != hosts->items[0]->ranks)
            return false;
    return true;
}

static char *list_hosts(const struct gc_starter *starter, const struct gc_hosts *hosts, char separator)
{
    const bool keyed = starter->kind == GC_OPEN_MPI && separator == '\n';
    const bool by_rank = starter->kind == GC_SRUN ? !fits_blocks(hosts) : needs_sequence(starter, hosts);
    struct gc_words entries = {0};
    char *list;

    for (int i = 0; i < hosts->count; i++) {
        const char *name = name_for(starter, hosts, hosts->items[i]);

        if (!by_rank && starter->kind == GC_SRUN)
            gc_words_add(&entries, "%s", name);
        else if (!by_rank)
            gc_words_add(&entries, "%s%s%d", name, keyed ? " slots=" : ":", hosts->items[i]->ranks);
        for (int task = 0; by_rank && task < hosts->items[i]->ranks; task++)
            gc_words_add(&entries, "%s", name);
    }
    list = gc_words_join(&entries, separator);
    gc_words_free(&entries);
    return list;
}

bool gc_starter_needs_hostfile(const struct gc_starter *starter, const struct gc_hosts *hosts)
{
    return hosts->count > INLINE_HOSTS_MAX || needs_sequence(starter, hosts) ||
           (starter->kind == GC_SRUN && gc_hosts_ranks(hosts) > INLINE_TASKS_MAX);
}

void gc_starter_write_hosts(const struct gc_starter *starter, const struct gc_hosts *hosts, FILE *file)
{
    char *list = list_hosts(starter, hosts, '\n');

    fprintf(file, "%s\n", list);
    free(list);
}

static void add_all(struct gc_words *command, const char *const words[])
{
    for (; *words; words++)
        gc_words_add(command, "%s", *words);
}

#define ADD(command, ...) add_all(command, (const char *const[]){__VA_ARGS__, NULL})

void gc_starter_command(struct gc_words *command, const struct gc_starter *starter, const struct gc_hosts *hosts,
                        const char *hostfile, const struct gc_words *exports)
{
    char *where = hostfile ? gc_format("%s", hostfile) : list_hosts(starter, hosts, ',');
    char *ranks = gc_format("%d", gc_hosts_ranks(hosts));

    ADD(command, starter->path);
    switch (starter->kind) {
    case GC_OPEN_MPI:
        if (geteuid() == 0)
            ADD(command, "--allow-run-as-root");
        ADD(command, "-np", ranks, hostfile ? "--hostfile" : "--host", where);
        ADD(command, "--map-by", needs_sequence(starter, hosts) ? "seq:OVERSUBSCRIBE" : "slot:OVERSUBSCRIBE");
        ADD(command, "--bind-to", "none");
        /* Otherwise it holds back an unfinished line, and may then write it to the other stream. */
        if (starter->prrte)
            ADD(command, "--output", ":raw");
        for (int i = 0; i < exports->count; i++)
            ADD(command, "-x", exports->items[i]);
        break;
    case GC_HYDRA:
        ADD(command, "-np", ranks, hostfile ? "-f" : "-hosts", where);
        break;
    case GC_SRUN:
        if (starter->pmi)
            gc_words_add(command, "--mpi=%s", starter->pmi);
        ADD(command, "--ntasks", ranks, "--nodelist", where, "--cpu-bind=none", "--quiet");
        ADD(command, fits_blocks(hosts) ? "--distribution=block" : "--distribution=arbitrary");
        if (fits_blocks(hosts)) {
            gc_words_add(command, "--nodes=%d", hosts->count);
            gc_words_add(command, "--ntasks-per-node=%d", hosts->items[0]->ranks);
        }
        ADD(command, "--whole", "--overcommit", "--overlap", "--kill-on-bad-exit=1", "--export=ALL", "--input=0");
        break;
    }
    free(ranks);
    free(where);
}

gpucoll_status_t gc_starter_identify(struct gc_identity *identity, enum gc_starter_kind kind)
{
    static const char *const names[][4] = {
        [GC_OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                         "OMPI_COMM_WORLD_LOCAL_SIZE"},
        [GC_HYDRA] = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        [GC_SRUN] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NODEID"},
    };
    int values[4] = {0};

    for (int i = 0; i < 4; i++)
        if (!gc_parse_count(getenv(names[kind][i]), &values[i]))
            return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                           "the launcher did not set %s.\nName an Open MPI, Hydra or srun launcher with --launcher.",
                           names[kind][i]);
    *identity = (struct gc_identity){values[0], values[1], values[2], values[3]};
    if (kind == GC_SRUN)
        identity->local_size = gc_slurm_count_at(getenv("SLURM_STEP_TASKS_PER_NODE"), values[3]);
    if (identity->local_rank >= identity->local_size || identity->local_size > GC_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "the launcher calls this local rank %d of %d.", identity->local_rank,
                       identity->local_size);
    return GPUCOLL_OK;
}
