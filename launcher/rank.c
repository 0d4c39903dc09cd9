#include "launcher/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/arrival.h"
#include "launcher/environment.h"
#include "launcher/input.h"
#include "launcher/mps.h"
#include "launcher/notes.h"
#include "launcher/outcome.h"
#include "launcher/preload.h"
#include "launcher/process.h"
#include "launcher/scratch.h"
#include "launcher/seating.h"

enum { GRACE_MS = 1500, LINGER_MS = 1000, NEIGHBOURS_MS = 300 };

/* One of the program's streams, under --tag-output. */
struct tap {
    const struct rank *rank;
    enum gc_note_kind kind;
    int fd;
    uv_thread_t thread;
};

struct rank {
    const char *job;
    enum gc_starter_kind starter;
    struct gc_options options;
    struct gc_identity identity;
    struct gc_settings settings;
    int mps_lease;
    struct gc_child program;
    struct tap taps[2];
    int tap_count;
    struct gc_outcome outcome;
};

static void add_armoured(struct gc_words *command, const char *text)
{
    char *word = gc_armour(text);

    gc_words_add(command, "%s", word);
    free(word);
}

void gc_rank_command(struct gc_words *command, const struct gc_options *options, enum gc_starter_kind kind,
                     const char *job, bool count_slots)
{
    gc_words_add(command, GC_RANK_FLAG);
    gc_words_add(command, "%s", job);
    gc_words_add(command, "%d", kind);
    gc_words_add(command, "%s", count_slots ? "count" : "run");
    if (options->gpus) {
        add_armoured(command, "--gpus");
        add_armoured(command, options->gpus);
    }
    if (options->isolate)
        add_armoured(command, "--isolate");
    if (options->unbound)
        add_armoured(command, "--bind=none");
    if (options->mps)
        add_armoured(command, "--mps");
    if (options->accelerate_mpi)
        add_armoured(command, "--accelerate-mpi");
    if (options->tag_output)
        add_armoured(command, "--tag-output");
    if (*options->program && **options->program == '-')
        add_armoured(command, "--");
    for (char **word = options->program; *word; word++)
        add_armoured(command, *word);
}

static void send_text(const struct rank *rank, enum gc_note_kind kind, const char *text, size_t size)
{
    gc_note_send(rank->job, (struct gc_note){kind, rank->identity.rank, text, size});
}

static void run_tap(void *argument)
{
    const struct tap *tap = argument;
    char bytes[16384];

    for (ssize_t size; (size = read(tap->fd, bytes, sizeof bytes)) > 0 || (size < 0 && errno == EINTR);)
        if (size > 0)
            send_text(tap->rank, tap->kind, bytes, (size_t)size);
}

/* Like pipe(). The C library writes whole lines at once to a terminal, so a crash loses none. */
static bool open_terminal(int ends[2])
{
    struct termios mode;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0 ? open(ptsname(ends[0]), O_WRONLY | O_NOCTTY | O_CLOEXEC) : -1;
    if (ends[1] < 0 || tcgetattr(ends[1], &mode) != 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&mode);
    tcsetattr(ends[1], TCSANOW, &mode);
    return true;
}

/* The descriptor for the program to write to in place of `fd`, or -1 to leave that as it is. */
static int open_tap(struct rank *rank, int fd, enum gc_note_kind kind)
{
    int ends[2];

    if (!rank->options.tag_output || (!(isatty(fd) && open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0))
        return -1;
    rank->taps[rank->tap_count++] = (struct tap){.rank = rank, .kind = kind, .fd = ends[0]};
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
    return rank->starter == GC_HYDRA ? gc_input_receive(rank->job) : -1;
}

static int start_program(struct rank *rank, const int streams[3])
{
    char **argv = rank->options.program;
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
    if (error == ENOEXEC)
        return "Exec format error: it is damaged, or built for another processor than this host's";
    return error == ENOENT && access(name, F_OK) == 0 ? "Its interpreter is missing" : strerror(error);
}

static void run_program(struct rank *rank)
{
    const int streams[3] = {open_input(rank), open_tap(rank, STDOUT_FILENO, GC_NOTE_OUTPUT),
                            open_tap(rank, STDERR_FILENO, GC_NOTE_ERROR)};
    const char *name = rank->options.program[0];
    int error;

    gc_arrival_watch(rank->job, rank->identity.rank, &rank->settings);
    error = start_program(rank, streams);
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    if (error) {
        gc_outcome_set(&rank->outcome, error == ENOENT ? GC_EXIT_NOT_FOUND : GC_EXIT_NOT_EXECUTABLE,
                       "cannot run %s: %s.", name, explain(error, name));
        return;
    }
    for (int i = 0; i < rank->tap_count; i++)
        if (uv_thread_create(&rank->taps[i].thread, run_tap, &rank->taps[i]) != 0)
            gc_must(NULL);
    gc_child_wait(&rank->program, GRACE_MS, pass_on);
    gc_arrival_end();
    gc_outcome_from_status(&rank->outcome, rank->program.status);
    /* A wrapper script may have died of the request that the real program is still acting on. */
    if (rank->outcome.code != 0 || rank->program.stopped)
        gc_sweep(rank->program.stopped ? GRACE_MS / 3 : 0, false);
    for (int i = 0; i < rank->tap_count; i++)
        uv_thread_join(&rank->taps[i].thread);
}

/* Once for each host: what would otherwise make the job run somewhere else than was meant, in silence. */
static void warn(const struct rank *rank, const struct gc_node *node)
{
    const char *folder = getenv(GC_FOLDER_VARIABLE);
    char here[PATH_MAX];

    if (rank->identity.local_rank != 0 || rank->settings.log < GC_LOG_WARN)
        return;
    if (*node->devices.warning)
        fprintf(stderr, "gpurun: on %s, %s\n", gc_hosts_own_name(&(struct gc_hosts){0}), node->devices.warning);
    if (folder && access(folder, X_OK) != 0 && getcwd(here, sizeof here))
        fprintf(stderr, "gpurun: %s has no folder %s, so its ranks run in %s. Start from one that every host has.\n",
                gc_hosts_own_name(&(struct gc_hosts){0}), folder, here);
}

static gpucoll_status_t prepare(struct rank *rank, bool count_slots)
{
    struct gc_node node;
    gpucoll_status_t status = gc_node_load(&node, &rank->options, false);
    char *text;

    if (status != GPUCOLL_OK)
        return status;
    text = count_slots ? gc_format("%d", gc_node_slots(&node)) : gc_list_devices(&node.devices);
    if (count_slots)
        send_text(rank, GC_NOTE_SLOTS, text, strlen(text));
    else
        warn(rank, &node);
    unsetenv(GC_FOLDER_VARIABLE);
    /* Before the binding, which the daemon would inherit. */
    if (!count_slots && rank->options.mps)
        status = gc_mps_join(&rank->mps_lease, rank->job, text);
    if (!count_slots && status == GPUCOLL_OK && rank->options.accelerate_mpi)
        status = gc_preload_interposer();
    if (!count_slots && status == GPUCOLL_OK)
        gc_take_seat(&node, &rank->options, &rank->identity, rank->job);
    free(text);
    gc_node_free(&node);
    return status;
}

static void report_failure(const struct rank *rank)
{
    char text[GC_NOTE_MAX * 3 / 4];

    snprintf(text, sizeof text, "%d %s %.600s", rank->outcome.code, gc_hosts_own_name(&(struct gc_hosts){0}),
             rank->outcome.cause);
    send_text(rank, GC_NOTE_FAILED, text, strlen(text));
}

static gpucoll_status_t read_words(struct rank *rank, char **words)
{
    int kind = 0;

    if (!words[0] || strlen(words[0]) != GC_JOB_ID_LENGTH || !gc_parse_count(words[1], &kind) || kind > GC_SRUN ||
        !words[2])
        return gc_fail(GPUCOLL_ERR_ARGUMENT, GC_RANK_FLAG " is for gpurun's own use.");
    rank->job = words[0];
    rank->starter = (enum gc_starter_kind)kind;
    rank->program.usr2_as = kind == GC_HYDRA ? GC_HYDRA_SIGUSR2 : 0;
    for (char **word = words + 3; *word; word++)
        *word = gc_unarmour(*word);
    if (gc_options_parse(&rank->options, words + 3) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    return gc_starter_identify(&rank->identity, rank->starter);
}

int gc_rank_main(char **words)
{
    struct rank rank = {.mps_lease = -1};
    const time_t started = time(NULL);
    gpucoll_status_t status;
    bool count_slots;
    bool failed, returns;

    if (read_words(&rank, words) != GPUCOLL_OK) {
        gc_complain(gpucoll_last_error());
        gc_options_free(&rank.options);
        return GC_EXIT_BROKEN;
    }
    count_slots = strcmp(words[2], "count") == 0;
    if (rank.identity.local_rank == 0)
        send_text(&rank, GC_NOTE_STARTED, "", 0);
    gc_environment_unpack();
    gc_settings_load(&rank.settings, NULL); /* a bad value is for the library to refuse */
    returns = rank.settings.on_fault == GC_ON_FAULT_RETURN;
    status = prepare(&rank, count_slots);
    gc_become_keeper();
    if (status != GPUCOLL_OK)
        gc_outcome_set(&rank.outcome, status == GPUCOLL_ERR_ARGUMENT ? GC_EXIT_USAGE : GC_EXIT_BROKEN,
                       "cannot start: %s", gpucoll_last_error());
    else if (!count_slots)
        run_program(&rank);
    failed = rank.outcome.code != 0 && !rank.program.stopped;
    if (failed)
        report_failure(&rank);
    if (!count_slots && !rank.program.stopped)
        send_text(&rank, GC_NOTE_ENDED, "", 0);
    gc_mps_leave(rank.mps_lease);
    /* gpurun now ends the job. If the launcher saw us fail first, it would add an account that blames gpurun. */
    if (failed)
        gc_linger(LINGER_MS + (returns ? GC_SURVIVAL_MS : 0));
    /* Open MPI cuts the other ranks' time for SIGTERM short as soon as one rank has gone. */
    if (rank.program.stopped && rank.starter == GC_OPEN_MPI && rank.identity.local_size > 1)
        gc_linger(NEIGHBOURS_MS);
    if (failed || rank.program.stopped)
        gc_scratch_remove_segments(started);
    gc_options_free(&rank.options);
    return rank.outcome.code;
}
