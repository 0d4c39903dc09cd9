#include "launcher/hosts/allocation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/defaults.h"
#include "launcher/common/strings.h"
#include "launcher/hosts/hostfile.h"
#include "launcher/hosts/slurm.h"

/* One form in which hosts are handed to a job. */
struct source {
    const char *owner;
    const char *variable;
    const char *marker; /* another that must be set too, or NULL */
    /* NULL for a scheduler that is only recognised. GPUCOLL_ERR_UNAVAILABLE means that another form may do. */
    gpucoll_status_t (*add)(struct gc_hosts *hosts, const char *value);
    bool counts_cores;
};

static gpucoll_status_t check_readable(const char *path)
{
    return access(path, R_OK) == 0 ? GPUCOLL_OK
                                   : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "cannot read %s: %s", path, strerror(errno));
}

/* A name stands there once for each slot, or with their number, so one mention is a count too. */
static gpucoll_status_t add_node_file(struct gc_hosts *hosts, const char *path)
{
    gpucoll_status_t status = check_readable(path);

    if (!status)
        status = gc_hosts_add_file(hosts, path);
    for (int i = 0; i < hosts->count; i++)
        hosts->items[i]->counted = true;
    return status;
}

static gpucoll_status_t add_words(struct gc_hosts *hosts, const char *value, bool has_counts)
{
    char *text = gc_format("%s", value), *rest = NULL;
    gpucoll_status_t status = GPUCOLL_OK;

    for (char *name = strtok_r(text, " ", &rest); name && !status; name = strtok_r(NULL, " ", &rest)) {
        const char *count = has_counts ? strtok_r(NULL, " ", &rest) : "1";
        struct gc_host_mention mention = {0};

        status = gc_parse_slots(count ? count : "", &mention.slots);
        if (!status)
            status = gc_hosts_add(hosts, name, &mention);
    }
    free(text);
    return status;
}

/* "a 4 b 2" */
static gpucoll_status_t add_pairs(struct gc_hosts *hosts, const char *value)
{
    return add_words(hosts, value, true);
}

/* "a a b" */
static gpucoll_status_t add_names(struct gc_hosts *hosts, const char *value)
{
    return add_words(hosts, value, false);
}

static gpucoll_status_t add_own_slots(struct gc_hosts *hosts, const char *value)
{
    struct gc_host_mention mention = {0};
    const gpucoll_status_t status = gc_parse_slots(value, &mention.slots);

    return status ? status : gc_hosts_add(hosts, gc_hosts_own_name(hosts), &mention);
}

/* Kubernetes' MPI operator may list bare names, and give their slots in a variable. */
static void count_bare_names(struct gc_hosts *hosts)
{
    int slots = 0;

    if (!gc_parse_count(getenv("OMPI_MCA_orte_set_default_slots"), &slots))
        gc_parse_count(getenv("I_MPI_PERHOST"), &slots);
    for (int i = 0; i < hosts->count && slots > 0 && slots <= GC_RANKS_MAX; i++)
        if (!hosts->items[i]->counted)
            gc_host_set_slots(hosts->items[i], slots);
}

/* Open MPI takes several files, or "none". */
static gpucoll_status_t add_default_files(struct gc_hosts *hosts, const char *value)
{
    struct gc_strings paths = {0};
    gpucoll_status_t status = GPUCOLL_OK;

    if (strcmp(value, "none") != 0)
        gc_strings_split(&paths, value);
    for (int i = 0; i < paths.count && !status; i++)
        status = check_readable(paths.items[i]);
    for (int i = 0; i < paths.count && !status; i++)
        status = gc_hosts_add_any_of_file(hosts, paths.items[i]);
    gc_strings_free(&paths);
    count_bare_names(hosts);
    return status;
}

static gpucoll_status_t add_slurm_nodes(struct gc_hosts *hosts, const char *value)
{
    (void)value;
    return gc_slurm_add_hosts(hosts);
}

#define DEFAULT_FILE "the default host file"
static const struct source sources[] = {
    {"Slurm", "SLURM_JOB_NODELIST", "SLURM_JOB_ID", add_slurm_nodes, false},
    {"PBS", "PBS_NODEFILE", NULL, add_node_file, true},
    {"LSF", "LSB_MCPU_HOSTS", NULL, add_pairs, true},
    {"LSF", "LSB_DJOB_HOSTFILE", NULL, add_node_file, true},
    {"LSF", "LSB_HOSTS", NULL, add_names, true},
    {"Grid Engine", "PE_HOSTFILE", NULL, add_node_file, true},
    {"Grid Engine", "NSLOTS", "SGE_ROOT", add_own_slots, true},
    {DEFAULT_FILE, "OMPI_MCA_orte_default_hostfile", NULL, add_default_files, false},
    {DEFAULT_FILE, "PRTE_MCA_prte_default_hostfile", NULL, add_default_files, false},
    {DEFAULT_FILE, "HYDRA_HOST_FILE", NULL, add_default_files, false},
    {DEFAULT_FILE, "I_MPI_HYDRA_HOST_FILE", NULL, add_default_files, false},
    {"Slurm", "SLURM_JOB_ID", NULL, NULL, false},
    {"PBS", "PBS_JOBID", NULL, NULL, false},
    {"LSF", "LSB_JOBID", NULL, NULL, false},
    {"Cobalt", "COBALT_JOBID", NULL, NULL, false},
    {"Flux", "FLUX_URI", NULL, NULL, false},
    {"Fujitsu's scheduler", "PJM_JOBID", NULL, NULL, false},
    {"HTCondor", "_CONDOR_NPROCS", NULL, NULL, false},
    {"LoadLeveler", "LOADL_STEP_ID", NULL, NULL, false},
    {"OAR", "OAR_JOB_ID", NULL, NULL, false},
};

enum { SOURCE_COUNT = sizeof sources / sizeof *sources };

static gpucoll_status_t add_from(struct gc_hosts *hosts, const struct source *source)
{
    const gpucoll_status_t status = source->add ? source->add(hosts, getenv(source->variable))
                                                : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s is set", source->variable);

    if (hosts->count > 0) {
        hosts->origin = source->owner;
        hosts->counts_cores = source->counts_cores;
    }
    if (status == GPUCOLL_ERR_ARGUMENT)
        return gc_fail(status, "in %s: %s\nTo do without it, name the hosts with -H.", source->variable,
                       gpucoll_last_error());
    return status;
}

gpucoll_status_t gc_allocation_add_hosts(struct gc_hosts *hosts, bool warns)
{
    const struct source *failed = NULL;
    char reason[GC_MESSAGE_MAX];

    for (const struct source *source = sources; source < sources + SOURCE_COUNT && !hosts->count; source++) {
        gpucoll_status_t status;

        /* Without its file, NSLOTS may be the slots of many hosts. */
        if (!gc_is_set(source->variable) || (source->marker && !gc_is_set(source->marker)) ||
            (failed && source->add == add_own_slots))
            continue;
        status = add_from(hosts, source);
        if (status == GPUCOLL_ERR_ARGUMENT)
            return status;
        if (status && !failed) {
            failed = source;
            snprintf(reason, sizeof reason, "%s", gpucoll_last_error());
        }
    }
    if (failed && !hosts->count && warns)
        fprintf(stderr,
                "gpurun: cannot learn the job's hosts from %s (%s), so all ranks run on this host.\n"
                "gpurun: Name the hosts with --hostfile or -H. To run here without this warning, give -H localhost.\n",
                failed->owner, reason);
    return GPUCOLL_OK;
}

/* PREFIX/etc, or /etc/openmpi for a distribution's own. */
static char *find_installed_file(const char *mpirun, const char *name)
{
    char *file = realpath(mpirun, NULL), *path;

    if (!file)
        return NULL;
    *strrchr(file, '/') = '\0';
    path = strcmp(file, "/usr/bin") == 0 ? gc_format("/etc/openmpi/%s", name) : gc_format("%s/../etc/%s", file, name);
    free(file);
    return path;
}

gpucoll_status_t gc_allocation_add_installed(struct gc_hosts *hosts, const char *mpirun)
{
    static const char *const names[] = {"openmpi-default-hostfile", "prte-default-hostfile"};
    gpucoll_status_t status = GPUCOLL_OK;

    if (gc_is_set("OMPI_MCA_orte_default_hostfile") || gc_is_set("PRTE_MCA_prte_default_hostfile"))
        return GPUCOLL_OK;
    for (size_t i = 0; i < sizeof names / sizeof *names && !status; i++) {
        char *path = find_installed_file(mpirun, names[i]);

        if (path && access(path, R_OK) == 0)
            status = gc_hosts_add_any_of_file(hosts, path);
        free(path);
    }
    if (hosts->count > 0)
        hosts->origin = DEFAULT_FILE;
    return status;
}

/* Given a machine file, Intel's Hydra no longer looks for a scheduler. */
static void choose_intel_bootstrap(void)
{
    static const char *const bootstraps[][2] = {
        {"SLURM_JOB_NODELIST", "slurm"}, {"PBS_ENVIRONMENT", "pbs"}, {"LSF_BINDIR", "lsf"}, {"PE_HOSTFILE", "sge"}};

    for (size_t i = 0; i < sizeof bootstraps / sizeof *bootstraps; i++)
        if (gc_is_set(bootstraps[i][0]))
            setenv("I_MPI_HYDRA_BOOTSTRAP", bootstraps[i][1], 0);
}

void gc_allocation_prepare_launcher(bool is_intel)
{
    if (is_intel)
        choose_intel_bootstrap();
    setenv("OMPI_MCA_orte_default_hostfile", "none", 1);
    setenv("PRTE_MCA_prte_default_hostfile", "none", 1);
    unsetenv("HYDRA_HOST_FILE");
    unsetenv("I_MPI_HYDRA_HOST_FILE");
    unsetenv("I_MPI_PERHOST");
}
