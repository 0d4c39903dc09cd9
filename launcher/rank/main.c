#include "launcher/rank/main.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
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
#include "launcher/job/stdin.h"
#include "launcher/rank/bind.h"
#include "launcher/rank/frameworks.h"
#include "launcher/rank/init_probe.h"
#include "launcher/rank/mps.h"
#include "launcher/rank/preload.h"
#include "launcher/rank/sweeper.h"
#include "runtime/base/host_info.h"

enum { GRACE_MS = 1500, LINGER_MS = 1000, NEIGHBOURS_MS = 300 };

/* One of the program's streams, under --tag-output. */
struct capture {
    const struct rank *rank;
    enum gc_rank_event_kind kind;
    int fd;
    uv_thread_t thread;
};

struct rank {
    const char *job;
    enum gc_launcher_kind launcher;
    const struct gc_options *options;
    char **argv;
    struct gc_identity identity;
    struct gc_settings settings;
    int mps_lease;
    struct gc_child program;
    struct capture captures[2];
    int capture_count;
    struct gc_exit_status exit_status;
};

static void send_text(const struct rank *rank, enum gc_rank_event_kind kind, const char *text, size_t size)
{
    gc_rank_event_send(rank->job, (struct gc_rank_event){kind, rank->identity.rank, text, size});
}

static void forward_capture(void *argument)
{
    const struct capture *capture = argument;
    char bytes[16384];

    for (ssize_t size; (size = read(capture->fd, bytes, sizeof bytes)) > 0 || (size < 0 && errno == EINTR);)
        if (size > 0)
            send_text(capture->rank, capture->kind, bytes, (size_t)size);
}

/* The descriptor for the program to write to in place of `fd`, or -1 to leave that as it is. */
static int open_capture(struct rank *rank, int fd, enum gc_rank_event_kind kind)
{
    int ends[2];

    if (!rank->options->tag_output || (!(isatty(fd) && gc_open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0))
        return -1;
    rank->captures[rank->capture_count++] = (struct capture){.rank = rank, .kind = kind, .fd = ends[0]};
    return ends[1];
}

static bool pass_on(const struct gc_child *program, const siginfo_t *info)
{
    const bool from_launcher = info->si_pid == program->parent && !program->orphaned;

    /* Launchers make each rank a process group and signal that, so then the program has had the signal too. */
    if (!(from_launcher && getpgrp() == getpid()) && getpgid(info->si_pid) != getpgrp())
        kill(program->pid, info->si_signo);
    /* Only the launcher's side ends the job. What comes from elsewhere, as `kill 0` does, is this rank's own fate. */
    return gc_signal_ends(info->si_signo) &&
           (program->orphaned || info->si_pid == 0 || gc_descends_from(getpid(), info->si_pid));
}

static int open_input(const struct rank *rank)
{
    /* Hydra gives the other ranks an input that never ends. */
    if (rank->identity.rank != 0)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    return rank->launcher == GC_HYDRA ? gc_stdin_receive(rank->job) : -1;
}

static int start_program(struct rank *rank, const int streams[3])
{
    char **argv = rank->argv;
    char *name = argv[0];
    int error = gc_child_start(&rank->program, argv, streams);

    /* As with mpirun, the working folder comes after PATH. */
    if (error == ENOENT && *name && !strchr(name, '/')) {
        argv[0] = gc_format("./%s", name);
        error = gc_child_start(&rank->program, argv, streams);
        free(argv[0]);
        argv[0] = name;
    }
    return error;
}

static const char *explain(int error, const char *name)
{
    if ((error == ENOEXEC || error == EACCES) && fnmatch("*.py", name, 0) == 0)
        return "It is no executable. Unlike torchrun, gpurun needs python before a script's name";
    if (error == ENOEXEC)
        return "Exec format error: it is damaged, or built for another processor than this host's";
    return error == ENOENT && access(name, F_OK) == 0 ? "Its interpreter is missing" : strerror(error);
}

static void run_program(struct rank *rank)
{
    const int streams[3] = {open_input(rank), open_capture(rank, STDOUT_FILENO, GC_EVENT_OUTPUT),
                            open_capture(rank, STDERR_FILENO, GC_EVENT_ERROR)};
    const char *name = rank->argv[0];
    int error;

    gc_init_probe_start(rank->job, rank->identity.rank, &rank->settings);
    error = start_program(rank, streams);
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    if (error) {
        gc_exit_status_set(&rank->exit_status, error == ENOENT ? GC_EXIT_NOT_FOUND : GC_EXIT_NOT_EXECUTABLE,
                           "cannot run %s: %s.", name, explain(error, name));
        return;
    }
    for (int i = 0; i < rank->capture_count; i++)
        if (uv_thread_create(&rank->captures[i].thread, forward_capture, &rank->captures[i]) != 0)
            gc_check_alloc(NULL);
    gc_child_wait(&rank->program, GRACE_MS, pass_on);
    gc_init_probe_stop();
    gc_exit_status_from_wait(&rank->exit_status, rank->program.status);
    /* A wrapper script may have died of the request that the real program is still acting on. */
    if (rank->exit_status.code != 0 || rank->program.stopped)
        gc_kill_descendants(rank->program.stopped ? GRACE_MS / 3 : 0, false);
    for (int i = 0; i < rank->capture_count; i++)
        uv_thread_join(&rank->captures[i].thread);
}

/* Once for each host: what would otherwise make the job run somewhere else than was meant, in silence. */
static void warn(const struct rank *rank, const struct gc_node *node)
{
    const char *folder = getenv(GC_FOLDER_VARIABLE);
    char here[PATH_MAX];

    if (rank->identity.local_rank != 0 || rank->settings.log < GC_LOG_WARN)
        return;
    if (*node->devices.warning)
        fprintf(stderr, "gpurun: on %s, %s\n", gc_host_name(), node->devices.warning);
    if (folder && access(folder, X_OK) != 0 && getcwd(here, sizeof here))
        fprintf(stderr, "gpurun: %s has no folder %s, so its ranks run in %s. Start from one that every host has.\n",
                gc_host_name(), folder, here);
}

static void send_facts(const struct rank *rank, const struct gc_node *node)
{
    const struct gc_host_facts facts = gc_host_facts_of(node);
    char *text = gc_format("%d %d %d", facts.slots, facts.gpus, gc_ports_claim_any(rank->job));

    send_text(rank, GC_EVENT_FACTS, text, strlen(text));
    free(text);
}

static gpucoll_status_t join_mps(struct rank *rank, const struct gc_node *node)
{
    char *visible = gc_list_devices(&node->all);
    const gpucoll_status_t status = gc_mps_join(&rank->mps_lease, rank->job, visible);

    free(visible);
    return status;
}

static void place(const struct rank *rank, const struct gc_rank_role *role, const struct gc_node *node)
{
    const struct gc_options *options = rank->options;
    const struct gc_rank_gpus gpus = {node->visible, gc_bind_rank(node, options, &rank->identity, rank->job)};

    gc_frameworks_set_variables(role, &rank->identity, gpus, options->accelerate_nccl);
    if (gpus.sharers > 1 && !options->mps && rank->settings.device != GPUCOLL_DEVICE_NONE &&
        rank->settings.log >= GC_LOG_WARN && gc_mps_is_unused())
        send_text(rank, GC_EVENT_MPS_ADVICE, "", 0);
}

static gpucoll_status_t prepare_program(struct rank *rank, const struct gc_rank_role *role, const struct gc_node *node)
{
    gpucoll_status_t status = GPUCOLL_OK;

    warn(rank, node);
    unsetenv(GC_FOLDER_VARIABLE);
    unsetenv(GC_MPIRUN_FOLDER_VARIABLE);
    if (role->claims_ports && rank->identity.rank == 0 && !gc_ports_claim(role->port))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "another process took port %d while the job was starting. Run it again.", role->port);
    /* Before the binding and the preloading, which the daemon would inherit. */
    if (rank->options->mps)
        status = join_mps(rank, node);
    if (status == GPUCOLL_OK && rank->options->accelerate_mpi)
        status = gc_preload_interposer(role->family);
    if (status == GPUCOLL_OK && rank->options->accelerate_nccl)
        status = gc_preload_nccl();
    if (status == GPUCOLL_OK)
        place(rank, role, node);
    return status;
}

static gpucoll_status_t prepare(struct rank *rank, const struct gc_rank_role *role)
{
    struct gc_node node;
    gpucoll_status_t status = gc_node_load_for(&node, rank->options, false);

    if (status != GPUCOLL_OK)
        return status;
    if (!role->is_survey)
        status = prepare_program(rank, role, &node);
    else if (rank->identity.local_rank == 0)
        send_facts(rank, &node);
    gc_node_free(&node);
    return status;
}

static char **choose_program(const struct gc_options *options, int rank)
{
    int index = 0;
    char text[16];

    while (index + 1 < options->program_count && (rank -= options->programs[index].ranks) >= 0)
        index++;
    snprintf(text, sizeof text, "%d", index);
    if (options->mpmd)
        setenv("GPURUN_PROGRAM", text, 1);
    return options->programs[index].words;
}

int gc_rank_main(const struct gc_rank_role *role, const struct gc_options *options)
{
    struct rank rank = {
        .job = role->job,
        .launcher = role->launcher,
        .options = options,
        .mps_lease = -1,
        .program.usr2_as = role->launcher == GC_HYDRA ? GC_HYDRA_SIGUSR2 : 0,
    };
    const time_t started = time(NULL);
    gpucoll_status_t status;
    bool failed, returns;
    int sweeper = -1;

    if (gc_launcher_identify(&rank.identity, rank.launcher) != GPUCOLL_OK) {
        gc_print_error(gpucoll_last_error());
        return GC_EXIT_BROKEN;
    }
    if (rank.launcher == GC_SPAWNER)
        gc_rank_events_skip_waits();
    if (rank.identity.local_rank == 0)
        send_text(&rank, GC_EVENT_STARTED, "", 0);
    if (rank.launcher == GC_HYDRA && rank.identity.local_rank == 0 && gc_environment_is_remote())
        sweeper = gc_sweeper_start(started);
    gc_environment_unpack();
    rank.argv = choose_program(options, rank.identity.rank);
    gc_settings_load(&rank.settings, NULL); /* a bad value is for the library to refuse */
    returns = rank.settings.on_fault == GC_ON_FAULT_RETURN;
    status = prepare(&rank, role);
    gc_become_subreaper();
    if (status != GPUCOLL_OK)
        gc_exit_status_set(&rank.exit_status, status == GPUCOLL_ERR_ARGUMENT ? GC_EXIT_USAGE : GC_EXIT_BROKEN,
                           "cannot start: %s", gpucoll_last_error());
    else if (!role->is_survey)
        run_program(&rank);
    failed = rank.exit_status.code != 0 && !rank.program.stopped;
    if (failed)
        gc_rank_event_send_failure(rank.job, rank.identity.rank, &rank.exit_status);
    if (!role->is_survey && !rank.program.stopped)
        send_text(&rank, GC_EVENT_ENDED, "", 0);
    gc_mps_leave(rank.mps_lease);
    /* gpurun now ends the job. If the launcher saw us fail first, it would add an account that blames gpurun. */
    if (failed)
        gc_sleep_unless_stopped(LINGER_MS + (returns ? GC_FAULT_GRACE_MS : 0));
    /* Open MPI cuts the other ranks' time for SIGTERM short as soon as one rank has gone. */
    if (rank.program.stopped && rank.launcher == GC_OPEN_MPI && rank.identity.local_size > 1)
        gc_sleep_unless_stopped(NEIGHBOURS_MS);
    if (failed || rank.program.stopped)
        gc_remove_mpi_segments(started);
    gc_sweeper_dismiss(sweeper);
    return rank.exit_status.code;
}
