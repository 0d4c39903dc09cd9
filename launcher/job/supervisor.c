#include "launcher/job/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/common/process.h"
#include "launcher/common/tmpdir.h"
#include "launcher/job/failure_cause.h"
#include "launcher/job/init_tracker.h"
#include "launcher/job/output.h"
#include "launcher/job/rank_command.h"
#include "launcher/job/reaper.h"
#include "launcher/job/stdin.h"
#include "runtime/base/rank_exits.h"

/* Ranks often fail together, and the one that explains why may not be the first. */
enum { DRAIN_MS = 200, ABANDON_MS = GC_REAPER_GRACE_MS + 1200 };

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

enum { SIGNAL_COUNT = sizeof watched_signals / sizeof *watched_signals };

/* The output thread writes the exit status once, and then sets `is_known`. */
struct failure {
    struct gc_exit_status exit_status;
    atomic_bool is_known;
};

struct supervisor {
    const struct gc_run *run;
    uv_loop_t loop;
    uv_process_t reaper;
    uv_signal_t signals[SIGNAL_COUNT];
    uv_timer_t limit, fault_grace, drain, abandon, tick;
    uv_async_t wakeup;
    struct gc_output output;
    struct gc_init_tracker init_tracker;
    struct gc_failure_cause cause; /* the output thread's, until that has ended */
    bool advised_mps;              /* likewise */
    int exits;                     /* likewise; the descriptor that says that a rank has exited, or -1 */
    bool running;
    int launcher_code;
    struct gc_exit_status exit_status; /* the first cause stays */
    struct failure first;
    struct failure killing; /* SIGKILL follows from no other rank's failure, but word of it may be overtaken */
    atomic_int survivors;   /* ranks that may yet act on a fault that was returned to them */
};

static void signal_reaper(struct supervisor *self, int signal)
{
    if (self->running)
        uv_process_kill(&self->reaper, signal);
}

/* Unless that would block. */
static void print_error_unless_blocked(const char *message)
{
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        gc_print_error(message);
}

static void on_abandon(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

/* End the job now, and do not wait for ever on whoever reads its output. */
static void stop_job(struct supervisor *self)
{
    signal_reaper(self, SIGTERM);
    if (!uv_is_active((uv_handle_t *)&self->abandon))
        uv_timer_start(&self->abandon, on_abandon, ABANDON_MS, 0);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct supervisor *self = handle->loop->data;

    if (!gc_signal_ends(signal)) {
        signal_reaper(self, signal);
        if (signal == SIGTSTP)
            raise(SIGSTOP);
        return;
    }
    if (self->exit_status.code == 0)
        gc_exit_status_set(&self->exit_status, GC_EXIT_SIGNAL + signal, "ended the job on signal %d (%s).", signal,
                           strsignal(signal));
    stop_job(self);
}

static void on_limit(uv_timer_t *timer)
{
    struct supervisor *self = timer->loop->data;

    if (self->exit_status.code == 0)
        gc_exit_status_set(&self->exit_status, GC_EXIT_TIMEOUT, "ended the job at its --timeout of %g s.",
                           self->run->timeout);
    stop_job(self);
}

static void on_drained(uv_timer_t *timer)
{
    signal_reaper(timer->loop->data, SIGTERM);
}

static void on_tick(uv_timer_t *timer)
{
    struct supervisor *self = timer->loop->data;
    const enum gc_init_state state = self->running && self->exit_status.code == 0
                                         ? gc_init_tracker_check(&self->init_tracker, (int64_t)uv_hrtime())
                                         : GC_INIT_IDLE;

    if (state == GC_INIT_TIMEOUT) {
        gc_exit_status_set(&self->exit_status, GC_EXIT_TIMEOUT, "%s", gpucoll_last_error());
        stop_job(self);
    }
    if (state == GC_INIT_WARNING && self->run->settings->log >= GC_LOG_WARN)
        print_error_unless_blocked(gpucoll_last_error());
    if (state != GC_INIT_IDLE)
        uv_timer_start(timer, on_tick, GC_INIT_TICK_MS, 0);
}

static void on_wakeup(uv_async_t *handle)
{
    struct supervisor *self = handle->loop->data;
    const bool over = !self->running && self->output.open_streams == 0; /* first: then no news can follow */
    const int error = self->output.write_error;

    if (self->exit_status.code == 0 && self->first.is_known) {
        self->exit_status = self->first.exit_status;
        uv_timer_start(&self->fault_grace, on_drained, GC_FAULT_GRACE_MS, 0);
    } else if (self->exit_status.code == 0 && error) {
        if (error == EPIPE)
            self->exit_status.code = GC_EXIT_SIGNAL + SIGPIPE; /* in silence, like any filter */
        else
            gc_exit_status_set(&self->exit_status, GC_EXIT_BROKEN, "cannot write the job's output: %s.",
                               strerror(error));
        stop_job(self);
    }
    if (self->killing.is_known &&
        (uv_is_active((uv_handle_t *)&self->fault_grace) || uv_is_active((uv_handle_t *)&self->drain)))
        self->exit_status = self->killing.exit_status;
    if (self->survivors <= 0 && uv_is_active((uv_handle_t *)&self->fault_grace)) {
        uv_timer_stop(&self->fault_grace);
        uv_timer_start(&self->drain, on_drained, DRAIN_MS, 0);
    }
    on_tick(&self->tick);
    if (over)
        uv_stop(&self->loop);
}

static void on_reaper_exit(uv_process_t *reaper, int64_t code, int signal)
{
    struct supervisor *self = reaper->loop->data;

    self->running = false;
    self->launcher_code = signal ? GC_EXIT_SIGNAL + signal : (int)code;
    uv_timer_stop(&self->limit);
    gc_output_finish(&self->output);
    on_wakeup(&self->wakeup);
}

static void on_change(void *owner)
{
    uv_async_send(&((struct supervisor *)owner)->wakeup);
}

static void record(struct failure *failure, const struct gc_run *run, int rank, int code, const char *words)
{
    if (failure->is_known)
        return;
    if (run->is_survey)
        gc_exit_status_set(&failure->exit_status, code, "the ranks on%s", words);
    else
        gc_exit_status_set(&failure->exit_status, code, "rank %d on%s", rank, words);
    failure->is_known = true;
}

static struct gc_host_facts read_facts(const char *text)
{
    struct gc_host_facts facts;
    char *rest;

    facts.slots = (int)strtol(text, &rest, 10);
    facts.gpus = (int)strtol(rest, &rest, 10);
    facts.port = (int)strtol(rest, &rest, 10);
    return facts;
}

static void advise_mps(struct supervisor *self)
{
    if (!self->advised_mps)
        gc_print_error("ranks that share a GPU take turns on it, which is slow. With --mps they run at the same time.");
    self->advised_mps = true;
}

static void on_event(void *owner, const struct gc_rank_event *event)
{
    struct supervisor *self = owner;
    char *rest = NULL;
    const int number = event->kind == GC_EVENT_NONE ? 0 : (int)strtol(event->text, &rest, 10);

    gc_failure_cause_record(&self->cause, event, gc_now_ms());
    if (event->kind == GC_EVENT_STDIN_ACK)
        gc_stdin_credit(number);
    if (event->kind == GC_EVENT_FACTS && self->run->is_survey)
        gc_hosts_host_of(self->run->hosts, event->rank)->facts = read_facts(event->text);
    if (event->kind == GC_EVENT_MPS_ADVICE)
        advise_mps(self);
    if (event->kind == GC_EVENT_ENDED && self->exits < 0)
        self->exits = gc_rank_exits_post(self->run->job);
    if (event->kind == GC_EVENT_ENDED && --self->survivors == 0)
        on_change(self);
    if (event->kind == GC_EVENT_IN_INIT || event->kind == GC_EVENT_INIT_OVER) {
        gc_init_tracker_record(&self->init_tracker, event);
        on_change(self);
    }
    if (event->kind != GC_EVENT_FAILED)
        return;
    record(&self->first, self->run, event->rank, number, rest);
    if (number == GC_EXIT_SIGNAL + SIGKILL)
        record(&self->killing, self->run, event->rank, number, rest);
    on_change(self);
}

static void watch(struct supervisor *self)
{
    const long left = (long)(self->run->timeout * 1000) - (gc_now_ms() - self->run->started_ms);

    self->loop.data = self;
    uv_async_init(&self->loop, &self->wakeup, on_wakeup);
    uv_timer_init(&self->loop, &self->limit);
    uv_timer_init(&self->loop, &self->fault_grace);
    uv_timer_init(&self->loop, &self->drain);
    uv_timer_init(&self->loop, &self->abandon);
    uv_timer_init(&self->loop, &self->tick);
    if (self->run->timeout > 0)
        uv_timer_start(&self->limit, on_limit, left > 0 ? (uint64_t)left : 0, 0);
    for (int i = 0; i < SIGNAL_COUNT; i++) {
        struct sigaction action;

        sigaction(watched_signals[i], NULL, &action);
        if (watched_signals[i] == SIGHUP && action.sa_handler == SIG_IGN) /* nohup */
            continue;
        uv_signal_init(&self->loop, &self->signals[i]);
        uv_signal_start(&self->signals[i], on_signal, watched_signals[i]);
    }
}

/* Returns 0 or a libuv error. */
static int start(struct supervisor *self)
{
    uv_stdio_container_t containers[3];
    const uv_process_options_t options = {
        .file = self->run->command[0],
        .args = self->run->command,
        .exit_cb = on_reaper_exit,
        .flags = UV_PROCESS_DETACHED,
        .stdio = containers,
        .stdio_count = 3,
    };
    int streams[3] = {-1, -1, -1};
    int error = uv_loop_init(&self->loop);

    if (error)
        return error;
    watch(self);
    streams[0] =
        self->run->is_survey ? open("/dev/null", O_RDONLY | O_CLOEXEC) : gc_stdin_open(self->run->kind == GC_HYDRA);
    error = streams[0] < 0 ? errno : gc_output_start(&self->output, streams + 1);
    if (error)
        return uv_translate_sys_error(error);
    for (int fd = 0; fd < 3; fd++)
        containers[fd] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = streams[fd]};
    error = uv_spawn(&self->loop, &self->reaper, &options);
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    self->running = !error;
    return error;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_close(handle, NULL);
}

/* Leave while the output threads still run, and without blocking as they have. */
static _Noreturn void abandon(const struct supervisor *self)
{
    print_error_unless_blocked(self->exit_status.cause);
    _exit(self->exit_status.code);
}

int gc_supervise(const struct gc_run *run)
{
    const int ranks = gc_hosts_ranks(run->hosts);
    struct supervisor self = {
        .run = run,
        .output = {.job = run->job,
                   .ranks = ranks,
                   .as_terminal = run->kind == GC_SPAWNER,
                   .owner = &self,
                   .on_event = on_event,
                   .on_change = on_change},
        .exits = -1,
        .survivors = run->settings->on_fault == GC_ON_FAULT_RETURN ? ranks : 0,
    };
    int error;

    signal(SIGPIPE, SIG_IGN);
    gc_init_tracker_init(&self.init_tracker, run->hosts, run->settings);
    gc_failure_cause_init(&self.cause, run->hosts, run->kind == GC_HYDRA);
    error = start(&self);
    if (error) {
        gc_exit_status_set(&self.exit_status, GC_EXIT_BROKEN, "cannot start %s: %s.%s", run->launcher,
                           uv_strerror(error),
                           error == UV_E2BIG ? "\nPut long arguments and variables in a file, or in a script." : "");
        gc_tmpdir_remove(run->tmpdir);
        abandon(&self);
    }
    uv_run(&self.loop, UV_RUN_DEFAULT);
    if (self.running || self.output.open_streams > 0)
        abandon(&self);
    gc_output_free(&self.output);
    if (self.exits >= 0)
        close(self.exits);
    gc_init_tracker_free(&self.init_tracker);
    uv_walk(&self.loop, close_handle, NULL);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    if (self.exit_status.code == 0)
        gc_failure_cause_find(&self.cause, run->launcher, self.launcher_code, gc_now_ms(), &self.exit_status);
    gc_failure_cause_free(&self.cause);
    if (self.exit_status.cause[0] && self.output.mid_line)
        fputc('\n', stderr);
    gc_print_error(self.exit_status.cause);
    return self.exit_status.code;
}
