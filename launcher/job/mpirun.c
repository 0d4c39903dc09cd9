#include "launcher/job/mpirun.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/job/spawner.h"
#include "launcher/job/srun.h"

enum { INLINE_HOSTS_MAX = 64, INLINE_TASKS_MAX = 256 };

/* An mpirun might take another name of this host for a remote one. srun knows only Slurm's names. */
static const char *name_for(const struct gc_launcher *launcher, const struct gc_hosts *hosts,
                            const struct gc_host *host)
{
    if (!host->local || (launcher->kind == GC_SRUN && !gc_starts_with(host->name, "localhost")))
        return host->name;
    return hosts->count == 1 && launcher->kind != GC_SRUN && !launcher->is_mpmd ? "localhost" : hosts->own_name;
}

/* Open MPI 4 moves this host to the front of any list but one that has a line for each rank. Nor does any other list
 * mean the same to Open MPI 4 and 5 in a job of several programs. */
static bool needs_sequence(const struct gc_launcher *launcher, const struct gc_hosts *hosts)
{
    return launcher->kind == GC_OPEN_MPI && (launcher->is_mpmd || (hosts->local && hosts->local != hosts->items[0]));
}

/* Slurm's pmi2 tells MPI which ranks share a node only if they are laid out in blocks, in Slurm's order of nodes. */
static bool fits_blocks(const struct gc_hosts *hosts)
{
    for (int i = 1; i < hosts->count; i++)
        if (!hosts->from_slurm || hosts->items[i]->ranks != hosts->items[0]->ranks)
            return false;
    return true;
}

static const char *user_of(const struct gc_host *host)
{
    return host->local ? NULL : host->user;
}

static bool is_ipv6(const struct gc_host *host)
{
    return !host->local && strchr(host->name, ':');
}

static void add_host(struct gc_strings *entries, const struct gc_launcher *launcher, const struct gc_hosts *hosts,
                     const struct gc_host *host, bool in_file, bool by_rank)
{
    const bool has_user_key = user_of(host) && launcher->kind == GC_HYDRA && !launcher->intel;
    const char *name = name_for(launcher, hosts, host);
    char *login = user_of(host) && !has_user_key ? gc_format("%s@%s", host->user, name) : gc_format("%s", name);

    if (by_rank || launcher->kind == GC_SRUN)
        for (int task = 0; task < (by_rank ? host->ranks : 1); task++)
            gc_strings_add(entries, "%s", login);
    else if (has_user_key)
        gc_strings_add(entries, "%s:%d user=%s", login, host->ranks, host->user);
    else
        gc_strings_add(entries, "%s%s%d", login, in_file && launcher->kind == GC_OPEN_MPI ? " slots=" : ":",
                       host->ranks);
    free(login);
}

static char *list_hosts(const struct gc_launcher *launcher, const struct gc_hosts *hosts, char separator)
{
    const bool by_rank = launcher->kind == GC_SRUN ? !fits_blocks(hosts) : needs_sequence(launcher, hosts);
    struct gc_strings entries = {0};
    char *list;

    for (int i = 0; i < hosts->count; i++)
        add_host(&entries, launcher, hosts, hosts->items[i], separator == '\n', by_rank);
    list = gc_strings_join(&entries, separator);
    gc_strings_free(&entries);
    return list;
}

gpucoll_status_t gc_launcher_check_hosts(const struct gc_launcher *launcher, const struct gc_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++) {
        const struct gc_host *host = hosts->items[i];

        if (is_ipv6(host) && launcher->kind != GC_OPEN_MPI)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s takes no IPv6 address, such as %s.\nGive the host's name.",
                           launcher->kind == GC_SRUN ? "srun" : "The launcher of MPICH and Intel MPI", host->name);
        if (user_of(host) && launcher->kind == GC_OPEN_MPI && strchr(host->user, '.'))
            return gc_fail(GPUCOLL_ERR_ARGUMENT,
                           "Open MPI takes no user with a dot, as in %s@%s.\nSet it with User in ~/.ssh/config.",
                           host->user, host->name);
        if (user_of(host) && launcher->kind == GC_SRUN)
            return gc_fail(GPUCOLL_ERR_ARGUMENT,
                           "srun runs every rank as you, so it cannot take %s@%s.\nLeave the user out.", host->user,
                           host->name);
    }
    return GPUCOLL_OK;
}

bool gc_launcher_needs_hostfile(const struct gc_launcher *launcher, const struct gc_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        if (user_of(hosts->items[i]) || is_ipv6(hosts->items[i]))
            return true;
    /* Intel's Hydra takes a count for each host from a machine file alone. */
    return launcher->intel || hosts->count > INLINE_HOSTS_MAX || needs_sequence(launcher, hosts) ||
           (launcher->kind == GC_SRUN && gc_hosts_ranks(hosts) > INLINE_TASKS_MAX);
}

void gc_launcher_write_hosts(const struct gc_launcher *launcher, const struct gc_hosts *hosts, FILE *file)
{
    char *list = list_hosts(launcher, hosts, '\n');

    fprintf(file, "%s\n", list);
    free(list);
}

static void add_all(struct gc_strings *command, const char *const words[])
{
    for (; *words; words++)
        gc_strings_add(command, "%s", *words);
}

#define ADD(command, ...) add_all(command, (const char *const[]){__VA_ARGS__, NULL})

void gc_launcher_command(struct gc_strings *command, const struct gc_launcher *launcher, const struct gc_hosts *hosts,
                         const char *hostfile)
{
    char *where = hostfile ? gc_format("%s", hostfile) : list_hosts(launcher, hosts, ',');
    char *ranks = gc_format("%d", gc_hosts_ranks(hosts));

    ADD(command, launcher->path);
    switch (launcher->kind) {
    case GC_OPEN_MPI:
        if (geteuid() == 0)
            ADD(command, "--allow-run-as-root");
        ADD(command, launcher->is_mpmd ? "--default-hostfile" : hostfile ? "--hostfile" : "--host", where);
        ADD(command, "--map-by", needs_sequence(launcher, hosts) ? "seq:OVERSUBSCRIBE" : "slot:OVERSUBSCRIBE");
        ADD(command, "--bind-to", "none");
        /* Otherwise it holds back an unfinished line, and may then write it to the other stream. */
        if (launcher->prrte)
            ADD(command, "--output", ":raw");
        break;
    case GC_HYDRA:
        ADD(command, launcher->intel ? "-machinefile" : hostfile ? "-f" : "-hosts", where);
        break;
    case GC_SRUN:
        if (launcher->pmi)
            gc_strings_add(command, "--mpi=%s", launcher->pmi);
        ADD(command, "--ntasks", ranks, "--nodelist", where, "--cpu-bind=none", "--quiet");
        ADD(command, fits_blocks(hosts) ? "--distribution=block" : "--distribution=arbitrary");
        if (fits_blocks(hosts)) {
            gc_strings_add(command, "--nodes=%d", hosts->count);
            gc_strings_add(command, "--ntasks-per-node=%d", hosts->items[0]->ranks);
        }
        ADD(command, "--whole", "--overcommit", "--kill-on-bad-exit=1", "--export=ALL", "--input=0");
        gc_srun_add_resources(command, &launcher->slurm_gpus, hosts);
        break;
    case GC_SPAWNER:
        ADD(command, GC_SPAWNER_FLAG, ranks);
        break;
    }
    free(ranks);
    free(where);
}

void gc_launcher_add_program_options(struct gc_strings *command, const struct gc_launcher *launcher, int ranks,
                                     const struct gc_strings *exports)
{
    if (launcher->kind != GC_OPEN_MPI && launcher->kind != GC_HYDRA)
        return;
    ADD(command, "-np");
    gc_strings_add(command, "%d", ranks);
    for (int i = 0; launcher->kind == GC_OPEN_MPI && i < exports->count; i++)
        ADD(command, "-x", exports->items[i]);
}

gpucoll_status_t gc_launcher_identify(struct gc_identity *identity, enum gc_launcher_kind kind)
{
    static const char *const names[][4] = {
        [GC_OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                         "OMPI_COMM_WORLD_LOCAL_SIZE"},
        [GC_HYDRA] = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        [GC_SRUN] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NODEID"},
        [GC_SPAWNER] = {"RANK", "WORLD_SIZE", "RANK", "WORLD_SIZE"},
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
