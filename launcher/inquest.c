/*
 * The ranks' notes say which hosts were reached and who left first. They cannot say which host held up the others, or
 * which went down, so for those we look for the usual phrases of ssh and Open MPI. Without them, less is said.
 */
#include "launcher/inquest.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/words.h"

/* A launcher that minds a rank's exit acts well within this time. */
enum { REACTION_MS = 30000, HOSTS_SHOWN = 8 };

void gc_inquest_init(struct gc_inquest *inquest, const struct gc_hosts *hosts, bool hydra)
{
    *inquest = (struct gc_inquest){
        .hosts = hosts, .started = gc_must(calloc((size_t)gc_hosts_ranks(hosts), sizeof(bool))), .hydra = hydra};
}

void gc_inquest_free(struct gc_inquest *inquest)
{
    free(inquest->started);
}

static void keep_words(struct gc_inquest *inquest, const char *bytes, size_t size)
{
    const size_t added = size < GC_INQUEST_WORDS ? size : GC_INQUEST_WORDS;
    const size_t kept = inquest->size < GC_INQUEST_WORDS - added ? inquest->size : GC_INQUEST_WORDS - added;

    memmove(inquest->words, inquest->words + inquest->size - kept, kept);
    memcpy(inquest->words + kept, bytes + size - added, added);
    inquest->size = kept + added;
    inquest->words[inquest->size] = '\0';
}

void gc_inquest_hear(struct gc_inquest *inquest, const struct gc_note *note, long now_ms)
{
    if (note->kind == GC_NOTE_NONE)
        keep_words(inquest, note->text, note->size);
    else
        inquest->started[note->rank] = true;
    if (note->kind == GC_NOTE_ENDED && inquest->ended++ == 0) {
        inquest->leaver = note->rank;
        inquest->left_ms = now_ms;
    }
}

/* What follows `phrase` in the words, from `start` on, or NULL. They may hold a NUL. */
static const char *after(const struct gc_inquest *inquest, const char *start, const char *phrase)
{
    const char *found = memmem(start, inquest->size - (size_t)(start - inquest->words), phrase, strlen(phrase));

    return found ? found + strlen(phrase) : NULL;
}

/* Launchers may leave out the domain. */
static bool begins_with_host(const char *text, const char *name)
{
    const size_t length = strspn(text, GC_HOST_LETTERS);

    return length > 0 && strncasecmp(text, name, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool is_blamed(const struct gc_inquest *inquest, const char *name)
{
    static const char *const leads[] = {"resolve hostname ", "connect to host ", "@", "on node "};

    for (size_t i = 0; i < sizeof leads / sizeof *leads; i++)
        for (const char *next = inquest->words; (next = after(inquest, next, leads[i]));)
            if (begins_with_host(next, name))
                return true;
    return false;
}

/* Add the other hosts on which no rank started: all, or those that the words blame. Returns how many there are. */
static int list_silent(const struct gc_inquest *inquest, bool blamed_only, struct gc_words *names)
{
    const struct gc_hosts *hosts = inquest->hosts;
    int count = 0;

    for (int i = 0, rank = 0; i < hosts->count; rank += hosts->items[i++]->ranks) {
        const struct gc_host *host = hosts->items[i];

        if (host->local || memchr(inquest->started + rank, true, (size_t)host->ranks) ||
            (blamed_only && !is_blamed(inquest, host->name)))
            continue;
        if (count++ < HOSTS_SHOWN)
            gc_words_add(names, "%s%.64s", count > 1 ? " " : "", host->name);
    }
    if (count > HOSTS_SHOWN)
        gc_words_add(names, " and %d more", count - HOSTS_SHOWN);
    return count;
}

static bool find_silent_hosts(const struct gc_inquest *inquest, const char *launcher, int code,
                              struct gc_outcome *outcome)
{
    struct gc_words names = {0};
    char *list;

    if (list_silent(inquest, true, &names) == 0 && list_silent(inquest, false, &names) == 0)
        return false;
    list = gc_words_join(&names, ',');
    gc_outcome_set(outcome, GC_EXIT_BROKEN,
                   "%s started no rank on %s, and gave up with code %d: check the name, and that ssh gets there with "
                   "no prompt and finds gpurun and MPI at the same paths.",
                   launcher, list, code);
    free(list);
    gc_words_free(&names);
    return true;
}

static bool find_lost_host(const struct gc_inquest *inquest, const char *launcher, struct gc_outcome *outcome)
{
    const char *text = after(inquest, inquest->words, "Remote daemon: ");
    char host[64];

    if (!text || sscanf(text, "%*s on node %63s", host) != 1)
        return false;
    gc_outcome_set(outcome, GC_EXIT_BROKEN, "%s lost its daemon on %s: check that host and its network.", launcher,
                   host);
    return true;
}

/* A signal that cannot be caught, sent to a rank's process group, leaves nobody to send a note. */
static bool find_killed_rank(const struct gc_inquest *inquest, int code, struct gc_outcome *outcome)
{
    const char *text = after(inquest, inquest->words, "noticed that process rank ");
    const long rank = text && isdigit((unsigned char)*text) ? strtol(text, NULL, 10) : -1;

    if (code <= GC_EXIT_SIGNAL || rank < 0 || rank >= gc_hosts_ranks(inquest->hosts))
        return false;
    gc_outcome_set(outcome, code, "rank %ld on %s was killed by signal %d (%s).", rank,
                   gc_hosts_name_of(inquest->hosts, (int)rank), code - GC_EXIT_SIGNAL,
                   strsignal(code - GC_EXIT_SIGNAL));
    return true;
}

static void blame_leaver(const struct gc_inquest *inquest, const char *launcher, int code, struct gc_outcome *outcome)
{
    gc_outcome_set(outcome, code,
                   "rank %d on %s exited with code 0, and %s then ended the job: if one rank calls MPI_Init, all must "
                   "call it and MPI_Finalize.",
                   inquest->leaver, gc_hosts_name_of(inquest->hosts, inquest->leaver), launcher);
}

void gc_inquest_conclude(const struct gc_inquest *inquest, const char *launcher, int code, long now_ms,
                         struct gc_outcome *outcome)
{
    const bool all_ended = inquest->ended >= gc_hosts_ranks(inquest->hosts);
    const bool just_left = inquest->ended > 0 && now_ms - inquest->left_ms < REACTION_MS;

    /* Open MPI 5 may exit with 0 after it has lost a host, and Hydra after it has killed the ranks that stayed. */
    if (!all_ended && find_lost_host(inquest, launcher, outcome))
        return;
    if (code == 0 && inquest->hydra && inquest->ended > 0 && !all_ended)
        blame_leaver(inquest, launcher, EXIT_FAILURE, outcome);
    if (code == 0 || find_killed_rank(inquest, code, outcome) || find_silent_hosts(inquest, launcher, code, outcome))
        return;
    if (just_left && code < GC_EXIT_SIGNAL)
        blame_leaver(inquest, launcher, code, outcome);
    else
        gc_outcome_set(outcome, code, "%s ended the job with code %d.", launcher, code);
}
