#include "launcher/job/job.h"
#include "launcher/job/profiling.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/common/environment.h"
#include "launcher/common/ports.h"
#include "launcher/common/process.h"
#include "launcher/common/rank_events.h"
#include "launcher/common/tmpdir.h"
#include "launcher/job/groups.h"
#include "launcher/job/rank_command.h"
#include "launcher/job/reaper.h"
#include "launcher/job/schedulers.h"
#include "launcher/job/select.h"
#include "launcher/job/supervisor.h"

static int fail(int code)
{
    gc_print_error(gpucoll_last_error());
    return code;
}

/* The name by which all ranks reach the host of rank 0. */
static const char *master_address(struct gc_hosts *hosts)
{
    const struct gc_host *first = hosts->items[0];
    const bool is_loopback = gc_starts_with(first->name, "localhost") || gc_starts_with(first->name, "127.");

    if (hosts->count == 1)
        return "127.0.0.1";
    return first->local && is_loopback ? gc_hosts_own_name(hosts) : first->name;
}

static void add_rank_command(struct gc_strings *command, const struct gc_job *job, bool is_survey)
{
    char *groups = gc_groups_list(job->hosts, job->options->accelerate_nccl);
    const struct gc_rank_role role = {
        .job = job->id,
        .launcher = job->launcher.kind,
        .family = job->launcher.family,
        .is_survey = is_survey,
        .groups = groups,
        .master = master_address(job->hosts),
        .port = job->port,
        .claims_ports = job->port && !job->hosts->items[0]->local,
    };

    gc_rank_command(command, &role, job->options);
    free(groups);
}

static void add_command(struct gc_strings *command, const struct gc_job *job, const char *hostfile, bool is_survey)
{
    gc_launcher_command(command, &job->launcher, job->hosts, hostfile, &job->exports);
    for (int i = 0; i < job->options->launcher_args.count; i++)
        gc_strings_add(command, "%s", job->options->launcher_args.items[i]);
    gc_strings_add(command, "%s", job->self);
    add_rank_command(command, job, is_survey);
}

static gpucoll_status_t write_hostfile(const struct gc_job *job, const char *path)
{
    FILE *file = fopen(path, "we");

    if (file)
        gc_launcher_write_hosts(&job->launcher, job->hosts, file);
    if (!file || (ferror(file) | fclose(file)))
        return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot write %s: %s.\nSet TMPDIR to another folder.", path,
                       strerror(errno));
    return GPUCOLL_OK;
}

bool gc_job_is_local(const struct gc_job *job)
{
    return job->hosts->count == 1 && job->hosts->local;
}

static void tune_open_mpi(const struct gc_job *job, const char *tmpdir)
{
    /* From 32 ranks on, Open MPI 4 forks them from threads, and may then wait for ever if one ends quickly. */
    setenv("OMPI_MCA_odls_base_cutoff", "2000000", 0);
    if (job->hosts->has_name_clash) {
        setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", 0);
        setenv("PRTE_MCA_prte_keep_fqdn_hostnames", "1", 0);
    }
    if (!gc_job_is_local(job))
        return;
    /* Its files go with ours. In its usual folder, a job that ends can pull that from under one that starts. */
    setenv("OMPI_MCA_orte_tmpdir_base", tmpdir, 0);
    setenv("PRTE_MCA_prte_tmpdir_base", tmpdir, 0);
    /* It places nothing for us, so it need not spend time on looking for displays and accelerators. */
    if (!getenv("HWLOC_XMLFILE"))
        gc_environment_set_for_launcher("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_xml_libxml");
}

/* Open MPI hands a rank all of its words in one variable too, and Linux takes none of over 32 pages. */
static gpucoll_status_t check_length(const struct gc_job *job, bool is_survey)
{
    const size_t limit = 32 * (size_t)sysconf(_SC_PAGESIZE) - sizeof "OMPI_ARGV=";
    struct gc_strings words = {0};
    size_t length = 0;

    if (job->launcher.kind == GC_OPEN_MPI)
        add_rank_command(&words, job, is_survey);
    for (int i = 0; i < words.count; i++)
        length += strlen(words.items[i]) + 1;
    gc_strings_free(&words);
    if (length <= limit)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "the program's arguments take %zu bytes once quoted for the launcher, which allows %zu.\n"
                   "Put long arguments in a file, or in a script.",
                   length, limit);
}

/* Run the launcher once: for the program, or to learn the facts of each host. */
static int launch(const struct gc_job *job, bool is_survey)
{
    char *tmpdir = check_length(job, is_survey) == GPUCOLL_OK ? gc_tmpdir_make(PATH_MAX / 2) : NULL;
    char *hostfile = NULL;
    struct gc_strings command = {0};
    int code;

    if (!tmpdir)
        return fail(GC_EXIT_BROKEN);
    if (job->launcher.kind == GC_OPEN_MPI)
        tune_open_mpi(job, tmpdir);
    if (gc_launcher_needs_hostfile(&job->launcher, job->hosts))
        hostfile = gc_format("%s/hosts", tmpdir);
    gc_strings_add(&command, "%s", job->self);
    gc_strings_add(&command, GC_REAPER_FLAG);
    gc_strings_add(&command, "%d", getpid());
    gc_strings_add(&command, "%s", tmpdir);
    gc_strings_add(&command, "%d", job->launcher.kind);
    add_command(&command, job, hostfile, is_survey);
    if (hostfile && write_hostfile(job, hostfile) != GPUCOLL_OK) {
        gc_tmpdir_remove(tmpdir);
        code = fail(GC_EXIT_BROKEN);
    } else {
        code = gc_supervise(&(struct gc_run){
            .command = command.items,
            .launcher = basename(job->launcher.path),
            .tmpdir = tmpdir,
            .job = job->id,
            .kind = job->launcher.kind,
            .hosts = job->hosts,
            .settings = &job->settings,
            .timeout = job->options->timeout,
            .started_ms = job->started_ms,
            .is_survey = is_survey,
        });
    }
    gc_strings_free(&command);
    free(hostfile);
    free(tmpdir);
    return code;
}

/* Hosts differ, and this one may be a login node, so the first `count` are asked through a job of one rank on each. */
static int ask_hosts(const struct gc_job *job, int count)
{
    struct gc_hosts hosts = *job->hosts;
    struct gc_job survey = *job;
    int *ranks = gc_check_alloc(calloc((size_t)count, sizeof *ranks));
    int code;

    survey.hosts = &hosts;
    hosts.count = count;
    hosts.local = NULL;
    for (int i = 0; i < count; i++) {
        ranks[i] = hosts.items[i]->ranks;
        hosts.items[i]->ranks = 1;
        if (hosts.items[i]->local)
            hosts.local = hosts.items[i];
    }
    code = launch(&survey, true);
    for (int i = 0; i < count; i++)
        hosts.items[i]->ranks = ranks[i];
    free(ranks);
    return code;
}

/* Learn the facts of every host, unless that has been done. */
static int survey_hosts(const struct gc_job *job)
{
    struct gc_host *first = job->hosts->items[0];
    struct gc_node node;

    if (first->facts.slots > 0)
        return 0;
    if (!gc_job_is_local(job) || job->launcher.kind == GC_SRUN)
        return ask_hosts(job, job->hosts->count);
    if (gc_node_load_for(&node, job->options, false) != GPUCOLL_OK)
        return fail(GC_EXIT_USAGE);
    first->facts = gc_host_facts_of(&node, job->options);
    gc_node_free(&node);
    return 0;
}

static gpucoll_status_t take_slots_from_facts(struct gc_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++) {
        struct gc_host *host = hosts->items[i];

        if (!host->counted)
            host->slots = host->facts.slots;
        if (host->slots < 1)
            return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                           "%s did not say how many GPUs it has.\nGive it a count, as in %s:4.", host->name,
                           host->name);
    }
    return GPUCOLL_OK;
}

/* Whether the layout depends on a host that has no count. Any host has a slot for the last rank. */
static bool needs_slots(const struct gc_job *job)
{
    const int ranks = job->options->ranks;
    long counted = 0;

    if (ranks && job->hosts->count == 1)
        return false;
    for (int i = 0; i < job->hosts->count && (!ranks || counted + 1 < ranks); i++) {
        if (!job->hosts->items[i]->counted)
            return true;
        counted += job->hosts->items[i]->slots;
    }
    return false;
}

static int share_out_ranks(const struct gc_job *job)
{
    if (needs_slots(job)) {
        const int code = survey_hosts(job);

        if (code != 0)
            return code;
        if (take_slots_from_facts(job->hosts) != GPUCOLL_OK)
            return fail(GC_EXIT_BROKEN);
    }
    return gc_hosts_fill(job->hosts, job->options->ranks) == GPUCOLL_OK ? 0 : fail(GC_EXIT_USAGE);
}

/* Under --accelerate-nccl, the number of a rank's group depends on the GPUs of all hosts before its own. */
static int count_gpus(const struct gc_job *job)
{
    const int code = survey_hosts(job);

    for (int i = 0; code == 0 && i < job->hosts->count; i++)
        if (job->hosts->items[i]->facts.slots == 0) {
            gc_set_error("%s did not say how many GPUs it has, which --accelerate-nccl needs.\n"
                         "Leave out any --launcher-arg that sends the ranks' standard error elsewhere.",
                         job->hosts->items[i]->name);
            return fail(GC_EXIT_BROKEN);
        }
    return code;
}

static void announce_groups(const struct gc_job *job)
{
    if (job->options->accelerate_nccl && job->settings.log >= GC_LOG_WARN)
        gc_groups_announce(job->hosts);
}

static bool needs_ports(const struct gc_job *job)
{
    const char *given = gc_rank_variable(&job->options->variables, "MASTER_PORT");

    return !given || !*given || job->options->accelerate_nccl;
}

static int choose_ports(struct gc_job *job)
{
    const struct gc_host *first = job->hosts->items[0];
    const int code = first->local || first->facts.slots > 0 ? 0 : ask_hosts(job, 1);

    if (code != 0)
        return code;
    job->port = first->local ? gc_ports_claim_any(job->id) : first->facts.port;
    /* A --launcher-arg that sends the ranks' output to files takes the answer too. Rank 0 checks the ports anyway. */
    if (!first->local && first->facts.slots == 0)
        job->port = gc_ports_preferred(job->id);
    if (job->port)
        return 0;
    gc_set_error("%s has no free TCP port for MASTER_PORT.\nSee what holds them with ss -tanp, or set that variable.",
                 first->name);
    return fail(GC_EXIT_BROKEN);
}

static int launch_profiled(struct gc_job *job)
{
    struct gc_collector_handle collector;
    int code;

    if (gc_profiling_begin(job, &collector) != GPUCOLL_OK)
        return fail(GC_EXIT_USAGE);
    code = launch(job, false);
    return gc_profiling_end(&collector) || code != 0 ? code : GC_EXIT_BROKEN;
}

int gc_job_run(struct gc_job *job)
{
    int code;

    if (job->launcher.kind == GC_HYDRA && !gc_job_is_local(job))
        gc_environment_keep_local();
    code = share_out_ranks(job);
    if (code == 0 && job->options->accelerate_nccl)
        code = count_gpus(job);
    if (code == 0 && needs_ports(job))
        code = choose_ports(job);
    if (code != 0)
        return code;
    announce_groups(job);
    return *job->settings.profile ? launch_profiled(job) : launch(job, false);
}

gpucoll_status_t gc_job_preview(const struct gc_job *job, const struct gc_node *here, const struct gc_node *elsewhere,
                                struct gc_strings *command)
{
    const struct gc_host_facts own = gc_host_facts_of(here, job->options),
                               others = gc_host_facts_of(elsewhere, job->options);

    for (int i = 0; i < job->hosts->count; i++)
        job->hosts->items[i]->facts = job->hosts->items[i]->local ? own : others;
    if (take_slots_from_facts(job->hosts) != GPUCOLL_OK || gc_hosts_fill(job->hosts, job->options->ranks) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    announce_groups(job);
    add_command(command, job, gc_launcher_needs_hostfile(&job->launcher, job->hosts) ? "HOSTFILE" : NULL, false);
    return GPUCOLL_OK;
}

/* A bad value is for the library to refuse. */
static void load_settings(struct gc_settings *settings, const struct gc_strings *variables)
{
    gc_settings_load(settings, NULL);
    for (int i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i], *value = strchr(variable, '=') + 1;

        for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
            if (gc_starts_with(variable, gc_setting_table[id].name) &&
                variable + strlen(gc_setting_table[id].name) + 1 == value)
                gc_settings_parse(settings, id, value);
    }
}

/* Where a host lacks our working folder, Hydra and srun say so, but Open MPI uses another without a word. */
static void send_folder(const struct gc_job *job)
{
    char *folder = job->launcher.kind == GC_OPEN_MPI && !gc_job_is_local(job) ? get_current_dir_name() : NULL;

    if (folder)
        gc_strings_add(&job->options->variables, GC_FOLDER_VARIABLE "=%s", folder);
    free(folder);
}

/* Tell libgpucoll which MPI goes with the launcher, in case the program brings none. It knows the default one. */
static void send_mpi(const struct gc_job *job)
{
    struct gc_strings *variables = &job->options->variables;
    const char *chosen = gc_rank_variable(variables, GC_MPI_LIBRARY_VARIABLE), *library = job->launcher.library;

    if (job->launcher.family == GC_FAMILY_NONE || (chosen && strcmp(chosen, "none") == 0)) {
        gc_strings_add(variables, GC_MPI_LIBRARY_VARIABLE "=none");
        gc_strings_add(variables, "GPURUN_JOB=%s", job->id);
    } else if (!(chosen && *chosen) && library &&
               !gc_is_same_file(library, gc_mpi_builds[gc_mpi_default_family()].library)) {
        gc_strings_add(variables, GC_MPI_LIBRARY_VARIABLE "=%s", library);
    }
}

gpucoll_status_t gc_job_init(struct gc_job *job, struct gc_options *options)
{
    size_t size = sizeof job->self;
    uint64_t id = 0;
    int error;

    *job = (struct gc_job){.options = options, .hosts = &options->hosts, .started_ms = gc_now_ms()};
    error = uv_exepath(job->self, &size);
    if (error)
        return gc_fail_errno(-error, "find gpurun's own file in /proc");
    if (!job->options->dry_run && (error = uv_random(NULL, NULL, &id, sizeof id, 0, NULL)))
        return gc_fail_errno(-error, "get a random number");
    snprintf(job->id, sizeof job->id, "%016" PRIx64, id);
    if (job->hosts->count == 0 && gc_slurm_in_allocation() && gc_slurm_add_hosts(job->hosts) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (job->hosts->count == 0)
        gc_hosts_add_local(job->hosts);
    load_settings(&job->settings, &job->options->variables);
    if (gc_launcher_select(&job->launcher, options, gc_job_is_local(job)) != GPUCOLL_OK)
        return GPUCOLL_ERR_UNAVAILABLE;
    if (job->launcher.kind == GC_SPAWNER)
        job->launcher.path = gc_format("%s", job->self);
    send_folder(job);
    send_mpi(job);
    gc_environment_pack(&job->exports, &job->options->variables);
    return GPUCOLL_OK;
}

void gc_job_free(struct gc_job *job)
{
    gc_strings_free(&job->exports);
    gc_launcher_free(&job->launcher);
}
