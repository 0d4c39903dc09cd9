#include "runtime/watchdog/snapshot.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/rank_table.h"
#include "runtime/base/wait.h"

enum { SOURCES_MAX = 8, SOURCE_PATIENCE_MS = 700 }; /* in all, since this thread answers no other rank meanwhile */

/* Reading a binary is slow, and most ranks are at the same few places. */
struct gc_sources {
    int64_t deadline;
    int count;
    struct {
        const struct gc_place *place;
        char text[GC_NOTE_SIZE];
    } known[SOURCES_MAX];
};

const char *gc_describe_call(const struct gc_call_formatter *formatter, const struct gc_roster *roster,
                             struct gc_stall call, char text[static GC_NOTE_SIZE])
{
    static const char *const setups[] = {
        [GC_SETUP_CREATE] = "making the communicator",
        [GC_SETUP_ROUTES] = "setting up a route",
        [GC_SETUP_FOR_MESSAGE] = "setting up a route for a message",
        [GC_SETUP_ALLOC] = "gpucoll_alloc",
        [GC_SETUP_FREE] = "gpucoll_free",
        [GC_SETUP_SPLIT] = "making another communicator",
        [GC_SETUP_DESTROY] = "destroying the communicator",
    };
    int used;

    if (call.sequence == GC_SETUPS) {
        snprintf(text, GC_NOTE_SIZE, "%s",
                 call.signature >= GC_SETUP_CREATE && call.signature <= GC_SETUP_DESTROY ? setups[call.signature]
                                                                                         : "set-up");
    } else if (call.awaited > 0) {
        snprintf(text, GC_NOTE_SIZE, "a message to or from rank %d",
                 gc_roster_job_rank(roster, (int)(call.awaited - 1)));
    } else if (call.awaited == GC_AWAITS_MESSAGES) {
        snprintf(text, GC_NOTE_SIZE, "a message on the device");
    } else if (!call.signature) {
        snprintf(text, GC_NOTE_SIZE, "a call on the %s", call.sequence == GC_HOST_CALLS ? "host" : "device");
    } else {
        used = snprintf(text, GC_NOTE_SIZE, "%scall %" PRIu64 ": ", call.sequence == GC_DEVICE_CALLS ? "device " : "",
                        call.call);
        formatter->describe(call.signature, text + used, GC_NOTE_SIZE - (size_t)used);
    }
    return text;
}

/* One that is only ending its communicators comes last, as its wait is no cause for a report. */
static int64_t weigh_wait(const struct gc_answer *answer)
{
    if (!gc_answer_is_waiting(answer))
        return -1;
    return answer->stall.milliseconds + (gc_answer_has_finished(answer) ? 0 : (int64_t)UINT32_MAX);
}

int gc_snapshot_longest_waiting(const struct gc_snapshot *snapshot)
{
    int longest = 0;

    for (int rank = 1; rank < snapshot->ranks; rank++)
        if (weigh_wait(&snapshot->answers[rank]) > weigh_wait(&snapshot->answers[longest]))
            longest = rank;
    return gc_answer_is_waiting(&snapshot->answers[longest]) ? longest : -1;
}

/* Whether `rank` is behind `peer` in their messages on the device. */
static enum gc_standing standing(const struct gc_snapshot *snapshot, int rank, int peer)
{
    return gc_p2p_summary_compare(&snapshot->answers[rank].messages, rank, &snapshot->answers[peer].messages, peer);
}

int gc_snapshot_find_late_peer(const struct gc_snapshot *snapshot, int rank, bool closing)
{
    const struct gc_p2p_summary *messages = &snapshot->answers[rank].messages;

    for (uint32_t i = 0; i < messages->count; i++) {
        const int peer = messages->rows[i].peer;

        if (peer >= 0 && peer < snapshot->ranks && (!closing || gc_answer_is_closing(&snapshot->answers[peer])) &&
            standing(snapshot, peer, rank) == GC_BEHIND)
            return peer;
    }
    return -1;
}

bool gc_snapshot_is_absent(const struct gc_snapshot *snapshot, int rank, int waiter)
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    const struct gc_stall *stall = &snapshot->answers[waiter].stall;

    if (rank == waiter)
        return false;
    if (stall->awaited > 0)
        return rank == stall->awaited - 1;
    if (stall->awaited == GC_AWAITS_MESSAGES && standing(snapshot, rank, waiter) != GC_STANDING_UNKNOWN)
        return standing(snapshot, rank, waiter) == GC_BEHIND ||
               answer->started[stall->sequence] < snapshot->answers[waiter].started[stall->sequence];
    /* With no counts to go by, any rank that does not wait likewise may be the one. */
    if (stall->awaited == GC_AWAITS_MESSAGES)
        return answer->presence != GC_PRESENT || answer->stall.awaited != GC_AWAITS_MESSAGES;
    return answer->presence != GC_PRESENT || answer->started[stall->sequence] < stall->call ||
           (stall->sequence == GC_DEVICE_CALLS && answer->logged < snapshot->answers[waiter].logged);
}

bool gc_snapshot_has_absent(const struct gc_snapshot *snapshot, int waiter, bool refused)
{
    for (int rank = 0; rank < snapshot->ranks; rank++)
        if (gc_snapshot_is_absent(snapshot, rank, waiter) && (!refused || snapshot->answers[rank].refused))
            return true;
    return false;
}

bool gc_snapshot_has_laggard(const struct gc_snapshot *snapshot, struct gc_divergence divergence)
{
    for (int rank = 0; rank < snapshot->ranks; rank++)
        if (snapshot->answers[rank].presence == GC_PRESENT &&
            snapshot->answers[rank].started[divergence.sequence] < divergence.call)
            return true;
    return false;
}

static const char *find_source(struct gc_sources *sources, const struct gc_place *place)
{
    const int64_t left = (sources->deadline - gc_now()) / 1000000;
    const int index = sources->count % SOURCES_MAX;
    struct gc_source source;

    for (int i = 0; i < SOURCES_MAX && i < sources->count; i++)
        if (memcmp(sources->known[i].place, place, sizeof *place) == 0)
            return sources->known[i].text;
    sources->count++;
    sources->known[index].place = place;
    gc_place_resolve(place, left > 0 ? (int)left : 0, &source);
    return gc_source_format(&source, sources->known[index].text, GC_NOTE_SIZE);
}

void gc_line_add(struct gc_line *line, const char *format, ...)
{
    const size_t used = strlen(line->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line->text + used, GC_LINE_SIZE - used, format, arguments);
    va_end(arguments);
}

void gc_line_add_place(struct gc_line *line, const struct gc_answer *answer)
{
    const char *source = *answer->place.path ? find_source(line->sources, &answer->place) : "";

    if (*source)
        gc_line_add(line, " at %s", source);
}

/* The call that a rank is in, or else its last. Returns whether it is in it. */
static bool find_call(const struct gc_snapshot *snapshot, int rank, uint32_t of_interest, struct gc_stall *call)
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    const uint32_t sequence = answer->stall.call ? answer->stall.sequence : of_interest;
    /* Of its device calls, a rank knows only that the last has not ended. It may have made none. */
    const bool guesses = sequence == GC_DEVICE_CALLS && !answer->stall.awaited;
    const bool is_in =
        answer->stall.call && (!guesses || answer->started[sequence] || answer->logged || answer->messages.count);
    const int late_peer =
        answer->stall.awaited == GC_AWAITS_MESSAGES ? gc_snapshot_find_late_peer(snapshot, rank, false) : -1;

    *call = is_in && (!guesses || !answer->started[sequence]) ? answer->stall : gc_answer_last_call(answer, sequence);
    if (late_peer >= 0)
        call->awaited = 1 + late_peer;
    return is_in;
}

static void say_call(const struct gc_snapshot *snapshot, const struct gc_answer *answer, struct gc_stall call,
                     bool is_in, struct gc_line *line)
{
    char text[GC_NOTE_SIZE];

    if (is_in && answer->stall.sequence == GC_DEVICE_CALLS && answer->is_in_graph && call.awaited <= 0 &&
        !*answer->label) {
        gc_line_add(line, "in a call of a CUDA graph");
    } else if (*answer->label || call.call) {
        gc_line_add(line, "%s %s", is_in ? "in" : "last made",
                    *answer->label ? answer->label
                                   : gc_describe_call(snapshot->formatter, snapshot->roster, call, text));
        if (*answer->label || answer->place_sequence == call.sequence)
            gc_line_add_place(line, answer);
    } else {
        gc_line_add(line, "no call yet");
    }
}

void gc_say_state(const struct gc_snapshot *snapshot, int rank, const void *sequence, struct gc_line *line)
{
    static const char *const missing[] = {[GC_SILENT] = "no answer: stopped, or cut off",
                                          [GC_UNREACHABLE] = "cannot be reached",
                                          [GC_LEFT] = "no longer has the communicator"};
    const struct gc_answer *answer = &snapshot->answers[rank];
    struct gc_stall call;
    const bool is_in = find_call(snapshot, rank, *(const uint32_t *)sequence, &call);

    if (answer->presence != GC_PRESENT) {
        gc_line_add(line, "%s", missing[answer->presence]);
    } else if (answer->notes_wait && !answer->stall.call) {
        gc_line_add(line, "%s", answer->note);
        gc_line_add_place(line, answer);
    } else if (snapshot->is_of_messages && !is_in) {
        gc_line_add(line, "in no MPI call that waits");
    } else {
        say_call(snapshot, answer, call, is_in, line);
        gc_line_add(line, "%s%s", *answer->note ? "; " : "", answer->note);
    }
}

/* NULL if memory has run out. */
static char *say_of_all(const struct gc_snapshot *snapshot, gc_say_fn *say, const void *context)
{
    struct gc_sources sources = {.deadline = gc_now() + SOURCE_PATIENCE_MS * INT64_C(1000000)};
    char *lines = calloc((size_t)snapshot->ranks, GC_LINE_SIZE);

    for (int rank = 0; lines && rank < snapshot->ranks; rank++)
        say(snapshot, rank, context, &(struct gc_line){lines + (size_t)rank * GC_LINE_SIZE, &sources});
    return lines;
}

const char *gc_snapshot_tabulate(const struct gc_snapshot *snapshot, gc_say_fn *say, const void *context, char *text,
                                 size_t size)
{
    char *lines = say_of_all(snapshot, say, context);

    text[0] = '\0';
    if (lines)
        gc_rank_table_format(&(struct gc_rank_table){lines, GC_LINE_SIZE, snapshot->ranks, .roster = snapshot->roster},
                             text, size);
    free(lines);
    return text;
}

const char *gc_snapshot_name(const struct gc_snapshot *snapshot, gc_choose_fn *is_chosen, const void *context,
                             char *text, size_t size)
{
    bool *chosen = malloc((size_t)snapshot->ranks * sizeof *chosen);
    int first = -1;

    for (int rank = snapshot->ranks; chosen && rank-- > 0;)
        if ((chosen[rank] = is_chosen(snapshot, rank, context)))
            first = rank;
    if (first >= 0)
        gc_rank_table_name(&(struct gc_rank_table){chosen, sizeof *chosen, snapshot->ranks, .roster = snapshot->roster},
                           first, text, size);
    else
        snprintf(text, size, "other ranks");
    free(chosen);
    return text;
}

void gc_snapshot_print(const struct gc_snapshot *snapshot, FILE *out)
{
    const int waiter = gc_snapshot_longest_waiting(snapshot);
    const uint32_t sequence = waiter < 0 ? GC_SETUPS : snapshot->answers[waiter].stall.sequence;
    char *lines = say_of_all(snapshot, gc_say_state, &sequence);

    fprintf(out, "communicator %s\n%5s  %-16s %8s  %-12s %9s  %s\n", gc_roster_title(snapshot->roster).text, "rank",
            "host", "pid", "gpu", "waiting", "state");
    for (int rank = 0; lines && rank < snapshot->ranks; rank++) {
        const struct gc_process *process = gc_roster_process(snapshot->roster, rank);
        const struct gc_answer *answer = &snapshot->answers[rank];
        char waited[16] = "-";

        if (gc_answer_is_waiting(answer) || answer->elsewhere_count)
            snprintf(waited, sizeof waited, "%.1f s",
                     (answer->stall.call ? answer->stall.milliseconds : answer->elsewhere_ms) / 1000.0);
        fprintf(out, "%5d  %-16s %8d  %-12s %9s  %s\n", process->rank, process->host, process->pid,
                *answer->gpu ? answer->gpu : "-", waited, lines + (size_t)rank * GC_LINE_SIZE);
    }
    free(lines);
}
