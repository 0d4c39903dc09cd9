#include "launcher/job/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/common/environment.h"
#include "launcher/common/exit_status.h"
#include "launcher/common/ports.h"
#include "launcher/common/process.h"
#include "launcher/common/rank_events.h"
#include "launcher/common/tmpdir.h"
#include "launcher/hosts/allocation.h"
#include "launcher/hosts/slurm.h"
#include "launcher/job/groups.h"
#include "launcher/job/layout.h"
#include "launcher/job/profiling.h"
#include "launcher/job/rank_command.h"
#include "launcher/job/reaper.h"
#include "launcher/job/select.h"
#include "launcher/job/srun.h"
#include "launcher/job/supervisor.h"

/* The name by which all ranks reach the host of rank 0. */
static const char *master_address(struct gc_hosts *hosts)
{
    const struct gc_host *first = hosts->items[0];
    const bool is_loopback = gc_starts_with(first->name, "localhost") || gc_starts_with(first->name, "127.") ||
                             strcmp(first->name, "::1") == 0;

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
    const struct gc_options *options = job->options;
    const bool is_mpmd = job->launcher.is_mpmd;

    gc_launcher_command(command, &job->launcher, job->hosts, hostfile);
    for (int i = 0; i < options->launcher_args.count; i++)
        gc_strings_add(command, "%s", options->launcher_args.items[i]);
    for (int i = 0; i < (is_mpmd ? options->program_count : 1); i++) {
        if (i > 0)
            gc_strings_add(command, ":");
        gc_launcher_add_program_options(
            command, &job->launcher, is_mpmd ? options->programs[i].ranks : gc_hosts_ranks(job->hosts), &job->exports);
        gc_strings_add(command, "%s", job->self);
        add_rank_command(command, job, is_survey);
    }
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

/* Open MPI 4 will not start without an ssh, even if it has no use for one. */
static void do_without_ssh(void)
{
    char *ssh = gc_find_program("ssh");

    if (!ssh)
        gc_environment_set_for_launcher("OMPI_MCA_plm", "isolated");
    free(ssh);
}

/*
 * Then they are removed even if mpirun is killed. And in its usual folder, a job that ends can pull that from under one
 * that starts. It refuses to have both variables, of which the first holds for other hosts too.
 */
static void keep_files_with_ours(const struct gc_job *job, const char *tmpdir)
{
    const char *all = job->launcher.prrte ? "PRTE_MCA_prte_tmpdir_base" : "OMPI_MCA_orte_tmpdir_base";
    const char *own = job->launcher.prrte ? "PRTE_MCA_prte_local_tmpdir_base" : GC_MPIRUN_FOLDER_VARIABLE;

    unsetenv(own);
    if (gc_job_is_local(job) || !getenv(all))
        setenv(gc_job_is_local(job) ? all : own, tmpdir, 1);
}

static void tune_open_mpi(const struct gc_job *job, const char *tmpdir)
{
    /* From 32 ranks on, Open MPI 4 forks them from threads, and may then wait for ever if one ends quickly. */
    setenv("OMPI_MCA_odls_base_cutoff", "2000000", 0);
    if (job->hosts->has_name_clash) {
        setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", 0);
        setenv("PRTE_MCA_prte_keep_fqdn_hostnames", "1", 0);
    }
    /* Its daemons crash on the short form that it sends of a list with an IPv6 address. */
    for (int i = 0; i < job->hosts->count && !job->launcher.prrte; i++)
        if (strchr(job->hosts->items[i]->name, ':'))
            setenv("OMPI_MCA_regx", "naive", 0);
    keep_files_with_ours(job, tmpdir);
    if (!gc_job_is_local(job))
        return;
    if (!job->launcher.prrte)
        do_without_ssh();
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
        return gc_exit_with_error(GC_EXIT_BROKEN);
    if (job->launcher.kind == GC_OPEN_MPI)
        tune_open_mpi(job, tmpdir);
    if (gc_slurm_in_allocation())
        gc_srun_set_variables(&job->launcher.slurm_gpus, job->hosts);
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
        code = gc_exit_with_error(GC_EXIT_BROKEN);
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

/*
 * Hosts differ, and this one may be a login node, so the first `count` are asked through a job of one rank on each.
 * Slurm may give a step its GPUs by its tasks, so there the hosts keep any ranks that they have.
 */
static int ask_hosts(const struct gc_job *job, int count)
{
    struct gc_hosts hosts = *job->hosts;
    struct gc_job survey = *job;
    int *ranks = gc_check_alloc(calloc((size_t)count, sizeof *ranks));
    int code;

    survey.hosts = &hosts;
    survey.launcher.is_mpmd = false;
    hosts.count = count;
    hosts.local = NULL;
    for (int i = 0; i < count; i++) {
        ranks[i] = hosts.items[i]->ranks;
        if (!ranks[i] || job->launcher.kind != GC_SRUN)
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
        return gc_exit_with_error(GC_EXIT_USAGE);
    first->facts = gc_host_facts_of(&node);
    gc_node_free(&node);
    return 0;
}

static int share_out_ranks(const struct gc_job *job)
{
    const int code = gc_layout_needs_facts(job->options) ? survey_hosts(job) : 0;

    return code != 0 ? code : gc_exit_code_of(gc_layout_fill(job->options));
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
            return gc_exit_with_error(GC_EXIT_BROKEN);
        }
    return code;
}

static void announce(const struct gc_job *job)
{
    if (job->settings.log < GC_LOG_WARN)
        return;
    if (!job->options->oversubscribe)
        gc_layout_warn_of_crowding(job->hosts);
    if (job->hosts->origin)
        gc_layout_warn_of_missing_gpus(job->hosts);
    if (job->options->accelerate_nccl)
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
    return gc_exit_with_error(GC_EXIT_BROKEN);
}

static int launch_profiled(struct gc_job *job)
{
    struct gc_collector_handle collector;
    int code;

    if (gc_profiling_begin(job, &collector) != GPUCOLL_OK)
        return gc_exit_with_error(GC_EXIT_USAGE);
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
    announce(job);
    return *job->settings.profile ? launch_profiled(job) : launch(job, false);
}

gpucoll_status_t gc_job_preview(const struct gc_job *job, const struct gc_node *here, const struct gc_node *elsewhere,
                                struct gc_strings *command)
{
    for (int i = 0; i < job->hosts->count; i++)
        job->hosts->items[i]->facts = gc_host_facts_of(job->hosts->items[i]->local ? here : elsewhere);
    if (gc_layout_fill(job->options) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    announce(job);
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

    if (job->launcher.pmi_library)
        gc_strings_add(variables, GC_INTEL_PMI_VARIABLE "=%s", job->launcher.pmi_library);
    if (job->launcher.family == GC_FAMILY_NONE || (chosen && strcmp(chosen, "none") == 0)) {
        gc_strings_add(variables, GC_MPI_LIBRARY_VARIABLE "=none");
        gc_strings_add(variables, "GPURUN_JOB=%s", job->id);
    } else if (!(chosen && *chosen) && library &&
               !gc_is_same_file(library, gc_mpi_builds[gc_mpi_default_family()].library)) {
        gc_strings_add(variables, GC_MPI_LIBRARY_VARIABLE "=%s", library);
    }
}

/* A scheduler's hosts were not asked for on this command line, so the job can do without the others. */
static gpucoll_status_t keep_to_this_host(const struct gc_job *job)
{
    struct gc_hosts *hosts = job->hosts;

    if (!hosts->origin || hosts->from_slurm)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "ranks on other hosts need an MPI or Slurm to start them, and this job has neither.\n"
                       "Install an MPI and build gpucoll with it, run under Slurm, or use this host alone.");
    if (job->settings.log >= GC_LOG_WARN)
        fprintf(stderr,
                "gpurun: only an MPI can start ranks on the other hosts from %s, so all ranks run on this host.\n"
                "gpurun: Name an mpirun with --launcher. To run here without this warning, give --standalone.\n",
                hosts->origin);
    gc_hosts_keep_local(hosts);
    return GPUCOLL_OK;
}

/* Tasks that Slurm would each give several GPUs keep them, unless the user gives --ppn or asks for more ranks. */
static void ask_slurm(struct gc_job *job)
{
    const struct gc_slurm_gpus gpus = job->launcher.slurm_gpus = gc_slurm_find_gpus(job->hosts);
    struct gc_options *options = job->options;

    if (gpus.per_task > 1 && !gpus.is_bound && !options->gpus && !options->gpus_per_rank && !options->ranks_per_node &&
        options->ranks <= gc_hosts_slots(job->hosts))
        options->gpus_per_rank = gpus.per_task;
    if (job->hosts->from_slurm && !options->standalone && gc_slurm_is_second_task() && job->settings.log >= GC_LOG_WARN)
        gc_print_error("srun has started a gpurun for each task, and each of those starts the whole job.\n"
                       "Leave srun out. For a separate job on each node, give --standalone.");
    gc_srun_save_variables(&job->options->variables);
}

/* Each depends on the other: the default host file is the launcher's, and other hosts may have another's library. */
static gpucoll_status_t find_hosts_and_launcher(struct gc_job *job)
{
    const struct gc_options *options = job->options;
    struct gc_hosts *hosts = job->hosts;
    gpucoll_status_t status =
        hosts->count ? GPUCOLL_OK
                     : gc_allocation_add_hosts(hosts, job->settings.log >= GC_LOG_WARN && !options->standalone);

    if (!status && options->standalone)
        gc_hosts_keep_local(hosts);
    if (!status)
        status = gc_launcher_select(&job->launcher, options, !hosts->count || gc_job_is_local(job));
    if (!status && !hosts->count && job->launcher.kind == GC_OPEN_MPI)
        status = gc_allocation_add_installed(hosts, job->launcher.path);
    if (status)
        return status;
    if (!hosts->count)
        gc_hosts_add_local(hosts);
    if (gc_slurm_in_allocation())
        ask_slurm(job);
    if (job->launcher.kind != GC_SPAWNER) {
        job->launcher.is_mpmd = options->program_count > 1 && job->launcher.kind != GC_SRUN;
        return gc_launcher_check_hosts(&job->launcher, hosts);
    }
    job->launcher.path = gc_format("%s", job->self);
    return gc_job_is_local(job) ? GPUCOLL_OK : keep_to_this_host(job);
}

gpucoll_status_t gc_job_init(struct gc_job *job, struct gc_options *options)
{
    size_t size = sizeof job->self;
    uint64_t id = 0;
    gpucoll_status_t status;
    int error;

    *job = (struct gc_job){.options = options, .hosts = &options->hosts, .started_ms = gc_now_ms()};
    error = uv_exepath(job->self, &size);
    if (error)
        return gc_fail_errno(-error, "find gpurun's own file in /proc");
    if (!job->options->dry_run && (error = uv_random(NULL, NULL, &id, sizeof id, 0, NULL)))
        return gc_fail_errno(-error, "get a random number");
    snprintf(job->id, sizeof job->id, "%016" PRIx64, id);
    load_settings(&job->settings, &options->variables);
    status = find_hosts_and_launcher(job);
    if (!status)
        status = gc_layout_prepare(options);
    if (status)
        return status;
    gc_allocation_prepare_launcher(job->launcher.intel && !gc_job_is_local(job));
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
