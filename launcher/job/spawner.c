#include "launcher/job/spawner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "launcher/common/exit_status.h"
#include "launcher/common/process.h"
#include "launcher/common/rank_events.h"
#include "launcher/job/rank_command.h"

struct spawner {
    const char *job;
    int ranks, running;
    pid_t *pids; /* by rank; 0 for one that does not run */
    bool stopping;
    int code; /* of the first failure */
};

/* As under mpirun, each rank is a process group, and the whole of it gets the signal. */
static void signal_ranks(const struct spawner *self, int signal)
{
    for (int rank = 0; rank < self->ranks; rank++)
        if (self->pids[rank])
            kill(-self->pids[rank], signal);
}

/* The supervisor acts on this, and ends the other ranks when their time is up. */
static void report(struct spawner *self, int rank, const struct gc_exit_status *failure)
{
    if (self->code == 0)
        self->code = failure->code;
    if (!self->stopping)
        gc_rank_event_send_failure(self->job, rank, failure);
}

static bool start_rank(struct spawner *self, int rank, char **command)
{
    char number[32], size[32];
    struct gc_child child = {.own_group = true, .variables = (char *[]){number, size, NULL}};
    struct gc_exit_status failure;
    int error;

    snprintf(number, sizeof number, "RANK=%d", rank);
    snprintf(size, sizeof size, "WORLD_SIZE=%d", self->ranks);
    error = gc_child_start(&child, command, (int[]){-1, -1, -1});
    if (error) {
        gc_exit_status_set(&failure, GC_EXIT_BROKEN, "cannot start: %s. Start fewer ranks, or check ulimit -u.",
                           strerror(error));
        report(self, rank, &failure);
        return false;
    }
    self->pids[rank] = child.pid;
    self->running++;
    return true;
}

static void on_exit_of(struct spawner *self, int rank, int status)
{
    struct gc_exit_status end;

    self->pids[rank] = 0;
    self->running--;
    gc_exit_status_from_wait(&end, status);
    if (end.code != 0)
        report(self, rank, &end);
    /* It was killed before it could say so itself. */
    if (WIFSIGNALED(status) && !self->stopping)
        gc_rank_event_send(self->job, (struct gc_rank_event){GC_EVENT_ENDED, rank, "", 0});
}

static void reap(struct spawner *self)
{
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (int rank = 0; rank < self->ranks; rank++)
            if (self->pids[rank] == pid)
                on_exit_of(self, rank, status);
}

static void handle_signal(struct spawner *self)
{
    const int signal = gc_next_signal(&(siginfo_t){0}, 0);

    self->stopping |= gc_signal_ends(signal);
    if (signal == SIGCHLD)
        reap(self);
    else
        signal_ranks(self, signal);
}

int gc_spawner_main(char **words)
{
    struct spawner self = {0};

    if (!gc_parse_count(words[0], &self.ranks) || self.ranks < 1 || !words[1] || !words[2] ||
        strcmp(words[2], GC_RANK_FLAG) != 0 || !words[3]) {
        gc_print_error(GC_SPAWNER_FLAG " is for gpurun's own use.");
        return GC_EXIT_USAGE;
    }
    self.job = words[3];
    self.pids = gc_check_alloc(calloc((size_t)self.ranks, sizeof *self.pids));
    gc_rank_events_skip_waits();
    gc_become_subreaper();
    for (int rank = 0; rank < self.ranks && !gc_is_asked_to_end() && start_rank(&self, rank, words + 1); rank++)
        continue;
    while (self.running > 0)
        handle_signal(&self);
    if (self.code != 0)
        gc_kill_descendants(0, false);
    free(self.pids);
    return self.code;
}
