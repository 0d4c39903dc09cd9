/*
 * The ranks' events say which hosts were reached and who left first. They cannot say which host held up the others, or
 * which went down, so for those we look for the usual phrases of ssh and Open MPI. Without them, less is said.
 */
#include "launcher/job/failure_cause.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/strings.h"

/* A launcher that minds a rank's exit acts well within this time. */
enum { REACTION_MS = 30000, HOSTS_SHOWN = 8, INTEL_HYDRA_FAILURE = 255 };

void gc_failure_cause_init(struct gc_failure_cause *cause, const struct gc_hosts *hosts, bool hydra)
{
    *cause = (struct gc_failure_cause){
        .hosts = hosts, .started = gc_check_alloc(calloc((size_t)gc_hosts_ranks(hosts), sizeof(bool))), .hydra = hydra};
}

void gc_failure_cause_free(struct gc_failure_cause *cause)
{
    free(cause->started);
}

static void keep_tail(struct gc_failure_cause *cause, const char *bytes, size_t size)
{
    const size_t added = size < GC_STDERR_TAIL ? size : GC_STDERR_TAIL;
    const size_t kept = cause->size < GC_STDERR_TAIL - added ? cause->size : GC_STDERR_TAIL - added;

    memmove(cause->tail, cause->tail + cause->size - kept, kept);
    memcpy(cause->tail + kept, bytes + size - added, added);
    cause->size = kept + added;
    cause->tail[cause->size] = '\0';
}

void gc_failure_cause_record(struct gc_failure_cause *cause, const struct gc_rank_event *event, long now_ms)
{
    if (event->kind == GC_EVENT_NONE)
        keep_tail(cause, event->text, event->size);
    else
        cause->started[event->rank] = true;
    if (event->kind == GC_EVENT_ENDED && cause->ended++ == 0) {
        cause->first_exited = event->rank;
        cause->exited_ms = now_ms;
    }
}

/* What follows `phrase` in the tail of standard error, from `start` on, or NULL. It may hold a NUL. */
static const char *after(const struct gc_failure_cause *cause, const char *start, const char *phrase)
{
    const char *found = memmem(start, cause->size - (size_t)(start - cause->tail), phrase, strlen(phrase));

    return found ? found + strlen(phrase) : NULL;
}

/* Launchers may leave out the domain. */
static bool begins_with_host(const char *text, const char *name)
{
    const size_t length = strspn(text, GC_HOST_LETTERS);

    return length > 0 && strncasecmp(text, name, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool is_blamed(const struct gc_failure_cause *cause, const char *name)
{
    static const char *const leads[] = {"resolve hostname ", "connect to host ", "@", "on node "};

    for (size_t i = 0; i < sizeof leads / sizeof *leads; i++)
        for (const char *next = cause->tail; (next = after(cause, next, leads[i]));)
            if (begins_with_host(next, name))
                return true;
    return false;
}

/* Add the other hosts on which no rank started: all, or those that standard error blames. Returns how many there are.
 */
static int list_silent(const struct gc_failure_cause *cause, bool blamed_only, struct gc_strings *names)
{
    const struct gc_hosts *hosts = cause->hosts;
    int count = 0;

    for (int i = 0, rank = 0; i < hosts->count; rank += hosts->items[i++]->ranks) {
        const struct gc_host *host = hosts->items[i];

        if (host->local || memchr(cause->started + rank, true, (size_t)host->ranks) ||
            (blamed_only && !is_blamed(cause, host->name)))
            continue;
        if (count++ < HOSTS_SHOWN)
            gc_strings_add(names, "%s%.64s", count > 1 ? " " : "", host->name);
    }
    if (count > HOSTS_SHOWN)
        gc_strings_add(names, " and %d more", count - HOSTS_SHOWN);
    return count;
}

static bool find_silent_hosts(const struct gc_failure_cause *cause, const char *launcher, int code,
                              struct gc_exit_status *exit_status)
{
    struct gc_strings names = {0};
    char *list;

    if (list_silent(cause, true, &names) == 0 && list_silent(cause, false, &names) == 0)
        return false;
    list = gc_strings_join(&names, ',');
    gc_exit_status_set(
        exit_status, GC_EXIT_BROKEN,
        "%s started no rank on %s, and gave up with code %d: check the name, and that ssh gets there with "
        "no prompt and finds gpurun and MPI at the same paths.",
        launcher, list, code);
    free(list);
    gc_strings_free(&names);
    return true;
}

static bool find_lost_host(const struct gc_failure_cause *cause, const char *launcher,
                           struct gc_exit_status *exit_status)
{
    const char *text = after(cause, cause->tail, "Remote daemon: ");
    char host[64];

    if (!text || sscanf(text, "%*s on node %63s", host) != 1)
        return false;
    gc_exit_status_set(exit_status, GC_EXIT_BROKEN, "%s lost its daemon on %s: check that host and its network.",
                       launcher, host);
    return true;
}

/* A signal that cannot be caught, sent to a rank's process group, leaves nobody to send an event. */
static bool find_killed_rank(const struct gc_failure_cause *cause, int code, struct gc_exit_status *exit_status)
{
    const char *text = after(cause, cause->tail, "noticed that process rank ");
    const long rank = text && isdigit((unsigned char)*text) ? strtol(text, NULL, 10) : -1;

    if (code <= GC_EXIT_SIGNAL || rank < 0 || rank >= gc_hosts_ranks(cause->hosts))
        return false;
    gc_exit_status_set(exit_status, code, "rank %ld on %s was killed by signal %d (%s).", rank,
                       gc_hosts_host_of(cause->hosts, (int)rank)->name, code - GC_EXIT_SIGNAL,
                       strsignal(code - GC_EXIT_SIGNAL));
    return true;
}

static void blame_early_exit(const struct gc_failure_cause *cause, const char *launcher, int code,
                             struct gc_exit_status *exit_status)
{
    gc_exit_status_set(
        exit_status, code,
        "rank %d on %s exited with code 0, and %s then ended the job: if one rank calls MPI_Init, all must "
        "call it and MPI_Finalize.",
        cause->first_exited, gc_hosts_host_of(cause->hosts, cause->first_exited)->name, launcher);
}

void gc_failure_cause_find(const struct gc_failure_cause *cause, const char *launcher, int code, long now_ms,
                           struct gc_exit_status *exit_status)
{
    const bool all_ended = cause->ended >= gc_hosts_ranks(cause->hosts);
    const bool just_exited = cause->ended > 0 && now_ms - cause->exited_ms < REACTION_MS;

    /* Open MPI 5 may exit with 0 after it has lost a host, and Hydra after it has killed the ranks that stayed. */
    if (!all_ended && find_lost_host(cause, launcher, exit_status))
        return;
    if (code == 0 && cause->hydra && cause->ended > 0 && !all_ended)
        blame_early_exit(cause, launcher, EXIT_FAILURE, exit_status);
    if (code == 0 || find_killed_rank(cause, code, exit_status) ||
        find_silent_hosts(cause, launcher, code, exit_status))
        return;
    if (just_exited && (code < GC_EXIT_SIGNAL || code == INTEL_HYDRA_FAILURE))
        blame_early_exit(cause, launcher, code, exit_status);
    else
        gc_exit_status_set(exit_status, code, "%s ended the job with code %d.", launcher, code);
}
