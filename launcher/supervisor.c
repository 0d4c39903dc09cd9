#include "launcher/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/guard.h"
#include "launcher/input.h"
#include "launcher/inquest.h"
#include "launcher/muster.h"
#include "launcher/process.h"
#include "launcher/rank.h"
#include "launcher/relay.h"
#include "launcher/scratch.h"

/* Ranks often fail together, and the one that explains why may not be the first. */
enum { LAST_WORDS_MS = 200, ABANDON_MS = GC_GUARD_GRACE_MS + 1200 };

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

enum { SIGNAL_COUNT = sizeof watched_signals / sizeof *watched_signals };

/* The relay writes the outcome once, and then sets `is_known`. */
struct failure {
    struct gc_outcome outcome;
    atomic_bool is_known;
};

struct supervisor {
    const struct gc_run *run;
    uv_loop_t loop;
    uv_process_t guard;
    uv_signal_t signals[SIGNAL_COUNT];
    uv_timer_t limit, survival, last_words, abandon, tick;
    uv_async_t news;
    struct gc_relay relay;
    struct gc_muster muster;
    struct gc_inquest inquest; /* the relay's, until that has ended */
    bool running;
    int launcher_code;
    struct gc_outcome outcome; /* the first cause stays */
    struct failure first;
    struct failure killing; /* SIGKILL follows from no other rank's failure, but word of it may be overtaken */
    atomic_int survivors;   /* ranks that may yet act on a fault that was returned to them */
};

static void tell_guard(struct supervisor *self, int signal)
{
    if (self->running)
        uv_process_kill(&self->guard, signal);
}

/* Unless that would block. */
static void complain(const char *message)
{
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        gc_complain(message);
}

static void on_abandon(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

/* End the job now, and do not wait for ever on whoever reads its output. */
static void cut_short(struct supervisor *self)
{
    tell_guard(self, SIGTERM);
    if (!uv_is_active((uv_handle_t *)&self->abandon))
        uv_timer_start(&self->abandon, on_abandon, ABANDON_MS, 0);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct supervisor *self = handle->loop->data;

    if (!gc_signal_ends(signal)) {
        tell_guard(self, signal);
        if (signal == SIGTSTP)
            raise(SIGSTOP);
        return;
    }
    if (self->outcome.code == 0)
        gc_outcome_set(&self->outcome, GC_EXIT_SIGNAL + signal, "ended the job on signal %d (%s).", signal,
                       strsignal(signal));
    cut_short(self);
}

static void on_limit(uv_timer_t *timer)
{
    struct supervisor *self = timer->loop->data;

    if (self->outcome.code == 0)
        gc_outcome_set(&self->outcome, GC_EXIT_TIMEOUT, "ended the job at its --timeout of %g s.", self->run->timeout);
    cut_short(self);
}

static void on_last_words(uv_timer_t *timer)
{
    tell_guard(timer->loop->data, SIGTERM);
}

static void on_tick(uv_timer_t *timer)
{
    struct supervisor *self = timer->loop->data;
    const enum gc_muster_finding finding = self->running && self->outcome.code == 0
                                               ? gc_muster_check(&self->muster, (int64_t)uv_hrtime())
                                               : GC_MUSTER_IDLE;

    if (finding == GC_MUSTER_TIMEOUT) {
        gc_outcome_set(&self->outcome, GC_EXIT_TIMEOUT, "%s", gpucoll_last_error());
        cut_short(self);
    }
    if (finding == GC_MUSTER_WARNING && self->run->settings->log >= GC_LOG_WARN)
        complain(gpucoll_last_error());
    if (finding != GC_MUSTER_IDLE)
        uv_timer_start(timer, on_tick, GC_MUSTER_TICK_MS, 0);
}

static void on_news(uv_async_t *handle)
{
    struct supervisor *self = handle->loop->data;
    const bool over = !self->running && self->relay.open_streams == 0; /* first: then no news can follow */
    const int error = self->relay.write_error;

    if (self->outcome.code == 0 && self->first.is_known) {
        self->outcome = self->first.outcome;
        uv_timer_start(&self->survival, on_last_words, GC_SURVIVAL_MS, 0);
    } else if (self->outcome.code == 0 && error) {
        if (error == EPIPE)
            self->outcome.code = GC_EXIT_SIGNAL + SIGPIPE; /* in silence, like any filter */
        else
            gc_outcome_set(&self->outcome, GC_EXIT_BROKEN, "cannot write the job's output: %s.", strerror(error));
        cut_short(self);
    }
    if (self->killing.is_known &&
        (uv_is_active((uv_handle_t *)&self->survival) || uv_is_active((uv_handle_t *)&self->last_words)))
        self->outcome = self->killing.outcome;
    if (self->survivors <= 0 && uv_is_active((uv_handle_t *)&self->survival)) {
        uv_timer_stop(&self->survival);
        uv_timer_start(&self->last_words, on_last_words, LAST_WORDS_MS, 0);
    }
    on_tick(&self->tick);
    if (over)
        uv_stop(&self->loop);
}

static void on_guard_exit(uv_process_t *guard, int64_t code, int signal)
{
    struct supervisor *self = guard->loop->data;

    self->running = false;
    self->launcher_code = signal ? GC_EXIT_SIGNAL + signal : (int)code;
    uv_timer_stop(&self->limit);
    gc_relay_finish(&self->relay);
    on_news(&self->news);
}

static void on_change(void *owner)
{
    uv_async_send(&((struct supervisor *)owner)->news);
}

static void record(struct failure *failure, const struct gc_run *run, int rank, int code, const char *words)
{
    if (failure->is_known)
        return;
    if (run->slots)
        gc_outcome_set(&failure->outcome, code, "the ranks on%s", words);
    else
        gc_outcome_set(&failure->outcome, code, "rank %d on%s", rank, words);
    failure->is_known = true;
}

static void on_note(void *owner, const struct gc_note *note)
{
    struct supervisor *self = owner;
    char *rest = NULL;
    const int number = note->kind == GC_NOTE_NONE ? 0 : (int)strtol(note->text, &rest, 10);

    gc_inquest_hear(&self->inquest, note, gc_now_ms());
    if (note->kind == GC_NOTE_RECEIPT)
        gc_input_credit(number);
    if (note->kind == GC_NOTE_SLOTS && self->run->slots)
        self->run->slots[note->rank] = number;
    if (note->kind == GC_NOTE_ENDED && --self->survivors == 0)
        on_change(self);
    if (note->kind == GC_NOTE_ARRIVED || note->kind == GC_NOTE_DISMISSED) {
        gc_muster_hear(&self->muster, note);
        on_change(self);
    }
    if (note->kind != GC_NOTE_FAILED)
        return;
    record(&self->first, self->run, note->rank, number, rest);
    if (number == GC_EXIT_SIGNAL + SIGKILL)
        record(&self->killing, self->run, note->rank, number, rest);
    on_change(self);
}

static void watch(struct supervisor *self)
{
    const long left = (long)(self->run->timeout * 1000) - (gc_now_ms() - self->run->started_ms);

    self->loop.data = self;
    uv_async_init(&self->loop, &self->news, on_news);
    uv_timer_init(&self->loop, &self->limit);
    uv_timer_init(&self->loop, &self->survival);
    uv_timer_init(&self->loop, &self->last_words);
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
        .exit_cb = on_guard_exit,
        .flags = UV_PROCESS_DETACHED,
        .stdio = containers,
        .stdio_count = 3,
    };
    int streams[3] = {-1, -1, -1};
    int error = uv_loop_init(&self->loop);

    if (error)
        return error;
    watch(self);
    streams[0] = self->run->slots ? open("/dev/null", O_RDONLY | O_CLOEXEC) : gc_input_open(self->run->hydra);
    error = streams[0] < 0 ? errno : gc_relay_start(&self->relay, streams + 1);
    if (error)
        return uv_translate_sys_error(error);
    for (int fd = 0; fd < 3; fd++)
        containers[fd] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = streams[fd]};
    error = uv_spawn(&self->loop, &self->guard, &options);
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

/* Leave while the relay's threads still run, and without blocking as they have. */
static _Noreturn void abandon(const struct supervisor *self)
{
    complain(self->outcome.cause);
    _exit(self->outcome.code);
}

int gc_supervise(const struct gc_run *run)
{
    const int ranks = gc_hosts_ranks(run->hosts);
    struct supervisor self = {
        .run = run,
        .relay = {.job = run->job, .ranks = ranks, .owner = &self, .on_note = on_note, .on_change = on_change},
        .survivors = run->settings->on_fault == GC_ON_FAULT_RETURN ? ranks : 0,
    };
    int error;

    signal(SIGPIPE, SIG_IGN);
    gc_muster_init(&self.muster, run->hosts, run->settings);
    gc_inquest_init(&self.inquest, run->hosts, run->hydra);
    error = start(&self);
    if (error) {
        gc_outcome_set(&self.outcome, GC_EXIT_BROKEN, "cannot start %s: %s.%s", run->launcher, uv_strerror(error),
                       error == UV_E2BIG ? "\nPut long arguments and variables in a file, or in a script." : "");
        gc_scratch_remove(run->scratch);
        abandon(&self);
    }
    uv_run(&self.loop, UV_RUN_DEFAULT);
    if (self.running || self.relay.open_streams > 0)
        abandon(&self);
    gc_relay_free(&self.relay);
    gc_muster_free(&self.muster);
    uv_walk(&self.loop, close_handle, NULL);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    if (self.outcome.code == 0)
        gc_inquest_conclude(&self.inquest, run->launcher, self.launcher_code, gc_now_ms(), &self.outcome);
    gc_inquest_free(&self.inquest);
    if (self.outcome.cause[0] && self.relay.mid_line)
        fputc('\n', stderr);
    gc_complain(self.outcome.cause);
    return self.outcome.code;
}
