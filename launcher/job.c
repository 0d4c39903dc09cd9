#include "launcher/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/dry_run.h"
#include "launcher/environment.h"
#include "launcher/guard.h"
#include "launcher/notes.h"
#include "launcher/process.h"
#include "launcher/rank.h"
#include "launcher/scratch.h"
#include "launcher/slurm.h"
#include "launcher/supervisor.h"

struct job {
    struct gc_options *options;
    struct gc_hosts *hosts;
    struct gc_starter starter;
    struct gc_words exports;
    struct gc_settings settings;
    char id[GC_JOB_ID_LENGTH + 1];
    char self[PATH_MAX];
    long started_ms;
};

static int fail(int code)
{
    gc_complain(gpucoll_last_error());
    return code;
}

static void add_command(struct gc_words *command, const struct job *job, const char *hostfile, bool count_slots)
{
    gc_starter_command(command, &job->starter, job->hosts, hostfile, &job->exports);
    for (int i = 0; i < job->options->launcher_args.count; i++)
        gc_words_add(command, "%s", job->options->launcher_args.items[i]);
    gc_words_add(command, "%s", job->self);
    gc_rank_command(command, job->options, job->starter.kind, job->id, count_slots);
}

static gpucoll_status_t write_hostfile(const struct job *job, const char *path)
{
    FILE *file = fopen(path, "we");

    if (file)
        gc_starter_write_hosts(&job->starter, job->hosts, file);
    if (!file || (ferror(file) | fclose(file)))
        return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot write %s: %s.\nSet TMPDIR to another folder.", path,
                       strerror(errno));
    return GPUCOLL_OK;
}

static bool is_all_here(const struct job *job)
{
    return job->hosts->count == 1 && job->hosts->local;
}

static void tune_open_mpi(const struct job *job, const char *scratch)
{
    /* From 32 ranks on, Open MPI 4 forks them from threads, and may then wait for ever if one ends quickly. */
    setenv("OMPI_MCA_odls_base_cutoff", "2000000", 0);
    if (job->hosts->has_twins) {
        setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", 0);
        setenv("PRTE_MCA_prte_keep_fqdn_hostnames", "1", 0);
    }
    if (!is_all_here(job))
        return;
    /* Its files go with ours. In its usual folder, a job that ends can pull that from under one that starts. */
    setenv("OMPI_MCA_orte_tmpdir_base", scratch, 0);
    setenv("PRTE_MCA_prte_tmpdir_base", scratch, 0);
    /* It places nothing for us, so it need not spend time on looking for displays and accelerators. */
    if (!getenv("HWLOC_XMLFILE"))
        gc_environment_lend("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_xml_libxml");
}

/* Run the launcher once: for the program, or to fill `slots` with each host's. */
static int launch(const struct job *job, int *slots)
{
    char *scratch = gc_scratch_make(PATH_MAX / 2);
    char *hostfile = NULL;
    struct gc_words command = {0};
    int code;

    if (!scratch)
        return fail(GC_EXIT_BROKEN);
    if (job->starter.kind == GC_OPEN_MPI)
        tune_open_mpi(job, scratch);
    if (gc_starter_needs_hostfile(&job->starter, job->hosts))
        hostfile = gc_format("%s/hosts", scratch);
    gc_words_add(&command, "%s", job->self);
    gc_words_add(&command, GC_GUARD_FLAG);
    gc_words_add(&command, "%d", getpid());
    gc_words_add(&command, "%s", scratch);
    gc_words_add(&command, "%d", job->starter.kind);
    add_command(&command, job, hostfile, slots != NULL);
    if (hostfile && write_hostfile(job, hostfile) != GPUCOLL_OK) {
        gc_scratch_remove(scratch);
        code = fail(GC_EXIT_BROKEN);
    } else {
        code = gc_supervise(&(struct gc_run){
            .command = command.items,
            .launcher = basename(job->starter.path),
            .scratch = scratch,
            .job = job->id,
            .hydra = job->starter.kind == GC_HYDRA,
            .hosts = job->hosts,
            .settings = &job->settings,
            .timeout = job->options->timeout,
            .started_ms = job->started_ms,
            .slots = slots,
        });
    }
    gc_words_free(&command);
    free(hostfile);
    free(scratch);
    return code;
}

static void assume_slots(struct gc_hosts *hosts, const struct gc_node *here, const struct gc_node *elsewhere)
{
    const int own = gc_node_slots(here), others = gc_node_slots(elsewhere);

    for (int i = 0; i < hosts->count; i++)
        if (!hosts->items[i]->counted)
            hosts->items[i]->slots = hosts->items[i]->local ? own : others;
}

/* Hosts differ, and this one may be a login node, so each is asked through a job of one rank on each. */
static int ask_for_slots(const struct job *job)
{
    struct gc_hosts *hosts = job->hosts;
    int *slots = gc_must(calloc((size_t)hosts->count, sizeof *slots));
    int code;

    for (int i = 0; i < hosts->count; i++)
        hosts->items[i]->ranks = 1;
    code = launch(job, slots);
    for (int i = 0; i < hosts->count && code == 0; i++) {
        struct gc_host *host = hosts->items[i];

        host->ranks = 0;
        if (!host->counted)
            host->slots = slots[i];
        if (host->slots < 1) {
            gc_set_error("%s did not say how many GPUs it has.\nGive it a count, as in %s:4.", host->name, host->name);
            code = fail(GC_EXIT_BROKEN);
        }
    }
    free(slots);
    return code;
}

/* Whether the layout depends on a host that has no count. Any host has a slot for the last rank. */
static bool needs_slots(const struct job *job)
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

static int count_slots(const struct job *job)
{
    struct gc_node node;

    if (!needs_slots(job))
        return 0;
    if (!is_all_here(job) || job->starter.kind == GC_SRUN)
        return ask_for_slots(job);
    if (gc_node_load(&node, job->options, false) != GPUCOLL_OK)
        return fail(GC_EXIT_USAGE);
    assume_slots(job->hosts, &node, &node);
    gc_node_free(&node);
    return 0;
}

/* Open MPI hands a rank all of its words in one variable too, and Linux takes none of over 32 pages. */
static gpucoll_status_t check_length(const struct job *job)
{
    const size_t limit = 32 * (size_t)sysconf(_SC_PAGESIZE) - sizeof "OMPI_ARGV=";
    struct gc_words words = {0};
    size_t length = 0;

    if (job->starter.kind == GC_OPEN_MPI)
        gc_rank_command(&words, job->options, job->starter.kind, job->id, true);
    for (int i = 0; i < words.count; i++)
        length += strlen(words.items[i]) + 1;
    gc_words_free(&words);
    if (length <= limit)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "the program's arguments take %zu bytes once quoted for the launcher, which allows %zu.\n"
                   "Put long arguments in a file, or in a script.",
                   length, limit);
}

static int run(const struct job *job)
{
    int code;

    if (check_length(job) != GPUCOLL_OK)
        return fail(GC_EXIT_BROKEN);
    if (job->starter.kind == GC_HYDRA && !is_all_here(job))
        gc_environment_keep_home();
    code = count_slots(job);
    if (code != 0)
        return code;
    if (gc_hosts_fill(job->hosts, job->options->ranks) != GPUCOLL_OK)
        return fail(GC_EXIT_USAGE);
    return launch(job, NULL);
}

static gpucoll_status_t show_plan(const struct job *job, const struct gc_node *here, const struct gc_node *elsewhere)
{
    struct gc_words command = {0};

    assume_slots(job->hosts, here, elsewhere);
    if (gc_hosts_fill(job->hosts, job->options->ranks) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    gc_complain(*here->devices.warning ? here->devices.warning : elsewhere->devices.warning);
    add_command(&command, job, gc_starter_needs_hostfile(&job->starter, job->hosts) ? "HOSTFILE" : NULL, false);
    gc_print_dry_run(job->options, here, elsewhere, &command);
    gc_words_free(&command);
    return GPUCOLL_OK;
}

static int dry_run(const struct job *job)
{
    /* Slurm shows each node its own share of GPUs, which is likely to be like ours. */
    const bool apart = job->starter.kind != GC_SRUN && !is_all_here(job);
    const bool both = apart && job->hosts->local;
    struct gc_node here, elsewhere;
    gpucoll_status_t status;

    if (gc_node_load(&elsewhere, job->options, apart) != GPUCOLL_OK)
        return fail(GC_EXIT_USAGE);
    status = both ? gc_node_load(&here, job->options, false) : GPUCOLL_OK;
    if (status == GPUCOLL_OK) {
        status = show_plan(job, both ? &here : &elsewhere, &elsewhere);
        if (both)
            gc_node_free(&here);
    }
    gc_node_free(&elsewhere);
    return status == GPUCOLL_OK ? 0 : fail(GC_EXIT_USAGE);
}

/* A bad value is for the library to refuse. */
static void load_settings(struct gc_settings *settings, const struct gc_words *variables)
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
static void send_folder(const struct job *job)
{
    char *folder = job->starter.kind == GC_OPEN_MPI && !is_all_here(job) ? get_current_dir_name() : NULL;

    if (folder)
        gc_words_add(&job->options->variables, GC_FOLDER_VARIABLE "=%s", folder);
    free(folder);
}

static gpucoll_status_t prepare(struct job *job)
{
    size_t size = sizeof job->self;
    uint64_t id = 0;
    int error = uv_exepath(job->self, &size);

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
    if (gc_starter_find(&job->starter, job->options->launcher) != GPUCOLL_OK)
        return GPUCOLL_ERR_UNAVAILABLE;
    send_folder(job);
    gc_environment_pack(&job->exports, &job->options->variables);
    return GPUCOLL_OK;
}

int gc_job_main(struct gc_options *options)
{
    struct job job = {.options = options, .hosts = &options->hosts, .started_ms = gc_now_ms()};
    int code;

    if (prepare(&job) != GPUCOLL_OK)
        code = fail(GC_EXIT_BROKEN);
    else
        code = options->dry_run ? dry_run(&job) : run(&job);
    gc_words_free(&job.exports);
    free(job.starter.path);
    return code;
}
