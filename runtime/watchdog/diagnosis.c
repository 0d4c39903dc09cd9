#include "runtime/watchdog/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/rank_table.h"

enum { LINE_SIZE = 2 * GC_NOTE_SIZE + 32, IN_FLIGHT_MS = 2500 };

/* Writes what to say of `rank`, or nothing to leave it out. Ranks of which the same is said share a line. */
typedef void line_fn(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE]);

/* Write a line for each thing that is said; or with `names_only`, just which ranks anything is said of. */
static const char *tabulate(const struct gc_snapshot *snapshot, line_fn *say, const void *context, bool names_only,
                            char text[static GC_MESSAGE_MAX])
{
    char(*lines)[LINE_SIZE] = calloc((size_t)snapshot->ranks, LINE_SIZE);
    const struct gc_rank_table rank_table = {lines, LINE_SIZE, snapshot->ranks, .hosts = snapshot->addresses->host,
                                             .host_pitch = sizeof *snapshot->addresses};

    snprintf(text, GC_MESSAGE_MAX, "%s", names_only ? "other ranks" : "");
    for (int rank = 0; lines && rank < snapshot->ranks; rank++)
        say(snapshot, rank, context, lines[rank]);
    for (int rank = 0; lines && names_only && rank < snapshot->ranks; rank++) {
        if (lines[rank][0]) {
            gc_rank_table_name(&rank_table, rank, text, GC_MESSAGE_MAX);
            break;
        }
    }
    if (lines && !names_only)
        gc_rank_table_format(&rank_table, text, GC_MESSAGE_MAX);
    free(lines);
    return text;
}

/* The remedy is never the part that is cut off. */
static void conclude(struct gc_report *report, gpucoll_status_t status, const char *headline, const char *table,
                     const char *remedy)
{
    const int room = (int)(sizeof report->text - strlen(headline) - strlen(remedy)) - 3;

    *report = (struct gc_report){.status = status};
    if (snprintf(report->text, sizeof report->text, "%s%s%.*s\n%s", headline, *table ? "\n" : "", room > 0 ? room : 0,
                 table, remedy) < 0)
        report->text[0] = '\0';
}

const char *gc_describe_call(const struct gc_call_formatter *formatter, struct gc_stall call,
                             char text[static GC_NOTE_SIZE])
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
        snprintf(text, GC_NOTE_SIZE, "a message to or from rank %" PRId64, call.awaited - 1);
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

static bool is_waiting(const struct gc_answer *answer)
{
    return answer->presence == GC_PRESENT && answer->stall.call;
}

static bool is_closing(const struct gc_answer *answer)
{
    return answer->presence == GC_PRESENT && answer->last[GC_SETUPS] == GC_SETUP_DESTROY;
}

int gc_snapshot_longest_waiting(const struct gc_snapshot *snapshot)
{
    int longest = -1;

    for (int rank = 0; rank < snapshot->ranks; rank++)
        if (is_waiting(&snapshot->answers[rank]) &&
            (longest < 0 || snapshot->answers[rank].stall.milliseconds > snapshot->answers[longest].stall.milliseconds))
            longest = rank;
    return longest;
}

/* Whether `rank` is behind `peer` in their messages on the device. */
static enum gc_standing standing(const struct gc_snapshot *snapshot, int rank, int peer)
{
    return gc_p2p_summary_compare(&snapshot->answers[rank].messages, rank, &snapshot->answers[peer].messages, peer);
}

/* A rank that has yet to begin its end of a device message of `rank`'s, or -1. With `closing`, in its destroy. */
static int find_late_peer(const struct gc_snapshot *snapshot, int rank, bool closing)
{
    const struct gc_p2p_summary *messages = &snapshot->answers[rank].messages;

    for (uint32_t i = 0; i < messages->count; i++) {
        const int peer = messages->rows[i].peer;

        if (peer >= 0 && peer < snapshot->ranks && (!closing || is_closing(&snapshot->answers[peer])) &&
            standing(snapshot, peer, rank) == GC_BEHIND)
            return peer;
    }
    return -1;
}

static bool is_absent(const struct gc_snapshot *snapshot, int rank, int waiter)
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    const struct gc_stall *stall = &snapshot->answers[waiter].stall;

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
        if (rank != waiter && is_absent(snapshot, rank, waiter) && (!refused || snapshot->answers[rank].refused))
            return true;
    return false;
}

/* Its last call in `sequence`, or in the other one if it has made none there. */
static struct gc_stall last_call(const struct gc_answer *answer, uint32_t sequence)
{
    if (sequence == GC_SETUPS || !answer->started[sequence])
        sequence = answer->started[GC_DEVICE_CALLS] ? GC_DEVICE_CALLS : GC_HOST_CALLS;
    return (struct gc_stall){answer->started[sequence], answer->last[sequence], .sequence = sequence};
}

/* The context is the sequence of interest. */
static void say_state(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE])
{
    static const char *const missing[] = {[GC_SILENT] = "no answer: stopped, or cut off",
                                          [GC_UNREACHABLE] = "cannot be reached",
                                          [GC_LEFT] = "no longer has the communicator"};
    const struct gc_answer *answer = &snapshot->answers[rank];
    const uint32_t sequence = answer->stall.call ? answer->stall.sequence : *(const uint32_t *)context;
    /* Of its device calls, a rank knows only that the last has not ended. It may have made none. */
    const bool guesses = sequence == GC_DEVICE_CALLS && !answer->stall.awaited;
    const bool is_in =
        answer->stall.call && (!guesses || answer->started[sequence] || answer->logged || answer->messages.count);
    const bool knows = is_in && (!guesses || !answer->started[sequence]);
    const int late_peer = answer->stall.awaited == GC_AWAITS_MESSAGES ? find_late_peer(snapshot, rank, false) : -1;
    struct gc_stall call = knows ? answer->stall : last_call(answer, sequence);
    char text[GC_NOTE_SIZE] = "";

    if (late_peer >= 0)
        call.awaited = 1 + late_peer;
    if (*answer->label)
        snprintf(text, sizeof text, "%s", answer->label);
    else if (is_in && sequence == GC_DEVICE_CALLS && answer->is_in_graph && late_peer < 0)
        snprintf(text, sizeof text, "a call of a CUDA graph");
    else if (call.call)
        gc_describe_call(snapshot->formatter, call, text);
    if (answer->presence != GC_PRESENT)
        snprintf(line, LINE_SIZE, "%s", missing[answer->presence]);
    else
        snprintf(line, LINE_SIZE, "%s%s%s%s",
                 is_in   ? "in "
                 : *text ? "last made "
                         : "no call yet",
                 text, *answer->note ? "; " : "", answer->note);
}

struct blame {
    int waiter;
    bool spares_messages;
};

static bool is_to_blame(const struct gc_snapshot *snapshot, int rank, const struct blame *blame)
{
    const int64_t awaited = snapshot->answers[rank].stall.awaited;

    return rank != blame->waiter && is_absent(snapshot, rank, blame->waiter) &&
           !(blame->spares_messages && (awaited > 0 || awaited == GC_AWAITS_MESSAGES));
}

static void say_absent(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE])
{
    line[0] = is_to_blame(snapshot, rank, context);
}

/* A rank that itself waits for a message is named only if no other is absent. */
static const char *name_absent(const struct gc_snapshot *snapshot, int waiter, char text[static GC_MESSAGE_MAX])
{
    struct blame blame = {waiter, false};

    for (int rank = 0; rank < snapshot->ranks; rank++)
        blame.spares_messages |= is_to_blame(snapshot, rank, &(struct blame){waiter, true});
    return tabulate(snapshot, say_absent, &blame, true, text);
}

void gc_diagnose_stall(const struct gc_snapshot *snapshot, int waiter, const char *remedy, struct gc_report *report)
{
    const struct gc_stall *stall = &snapshot->answers[waiter].stall;
    char headline[GC_MESSAGE_MAX / 2], table[GC_MESSAGE_MAX];

    snprintf(headline, sizeof headline, "communicator \"%s\" has waited %.*f s for %.200s:", snapshot->communicator,
             stall->milliseconds < 10000, stall->milliseconds / 1000.0,
             gc_snapshot_has_absent(snapshot, waiter, false) ? name_absent(snapshot, waiter, table)
                                                             : "a call that no rank is behind with");
    conclude(report, GPUCOLL_ERR_TIMEOUT, headline, tabulate(snapshot, say_state, &stall->sequence, false, table),
             remedy);
}

bool gc_snapshot_has_laggard(const struct gc_snapshot *snapshot, struct gc_divergence divergence)
{
    for (int rank = 0; rank < snapshot->ranks; rank++)
        if (snapshot->answers[rank].presence == GC_PRESENT &&
            snapshot->answers[rank].started[divergence.sequence] < divergence.call)
            return true;
    return false;
}

/* When the call itself is forgotten, the places in the ring where neighbours differ still show who strayed. */
static void say_differing_neighbours(const struct gc_snapshot *snapshot, int rank, const void *context,
                                     char line[static LINE_SIZE])
{
    const uint32_t *differs = snapshot->answers[rank].differs;
    const int before = (rank + snapshot->ranks - 1) % snapshot->ranks, after = (rank + 1) % snapshot->ranks;

    if (differs[0] && differs[1] && before != after)
        snprintf(line, LINE_SIZE, "differs from both its neighbours");
    else if (differs[0] || differs[1])
        snprintf(line, LINE_SIZE, "differs from rank %d", differs[0] ? before : after);
    else
        say_state(snapshot, rank, context, line);
}

static void say_disputed(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE])
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    char text[GC_NOTE_SIZE];

    if (answer->presence != GC_PRESENT || !answer->disputed) {
        say_differing_neighbours(snapshot, rank, context, line);
        return;
    }
    snapshot->formatter->describe(answer->disputed, text, sizeof text);
    snprintf(line, LINE_SIZE, "%s%s%s", text, answer->refused ? "; " : "", answer->refused ? answer->note : "");
}

static void say_label(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE])
{
    const struct gc_answer *answer = &snapshot->answers[rank];

    if (answer->presence == GC_PRESENT && *answer->label)
        snprintf(line, LINE_SIZE, "%s", answer->label);
    else
        say_state(snapshot, rank, context, line);
}

/* One of the program's calls may make several of ours, so our numbers would mislead. */
bool gc_diagnose_labelled_mismatch(const struct gc_snapshot *snapshot, struct gc_report *report)
{
    char headline[GC_MESSAGE_MAX / 4], table[GC_MESSAGE_MAX];
    bool is_labelled = false;

    for (int rank = 0; rank < snapshot->ranks; rank++)
        is_labelled |= snapshot->answers[rank].label[0] != '\0';
    if (!is_labelled)
        return false;
    snprintf(headline, sizeof headline, "ranks disagree in a call on communicator \"%s\":", snapshot->communicator);
    conclude(report, GPUCOLL_ERR_MISMATCH, headline,
             tabulate(snapshot, say_label, &(uint32_t){GC_HOST_CALLS}, false, table),
             "Make the same calls in the same order on every rank.");
    return true;
}

void gc_diagnose_mismatch(const struct gc_snapshot *snapshot, struct gc_divergence divergence, struct gc_report *report)
{
    char headline[GC_MESSAGE_MAX / 4], table[GC_MESSAGE_MAX], remedy[GC_MESSAGE_MAX / 4] = "";
    uint64_t first = 0;

    if (gc_diagnose_labelled_mismatch(snapshot, report))
        return;
    for (int rank = 0; !divergence.forgotten && !remedy[0] && rank < snapshot->ranks; rank++) {
        const uint64_t signature = snapshot->answers[rank].disputed;

        if (!first)
            first = signature;
        else if (signature && signature != first)
            snprintf(remedy, sizeof remedy, "They differ in the %s. ",
                     snapshot->formatter->difference(first, signature));
    }
    snprintf(headline, sizeof headline, "ranks disagree in call %" PRIu64 "%s on communicator \"%s\":", divergence.call,
             divergence.forgotten ? " or an earlier one" : "", snapshot->communicator);
    snprintf(remedy + strlen(remedy), sizeof remedy - strlen(remedy),
             "Make the same %s calls in the same order on every rank.",
             divergence.sequence == GC_HOST_CALLS ? "host" : "device");
    conclude(report, GPUCOLL_ERR_MISMATCH, headline,
             tabulate(snapshot, divergence.forgotten ? say_differing_neighbours : say_disputed, &divergence.sequence,
                      false, table),
             remedy);
}

/* A route's set-up has no place in the order of calls, and a destroy that comes too soon is a loss. */
static bool is_ordered_setup(uint64_t setup)
{
    return setup == GC_SETUP_ALLOC || setup == GC_SETUP_FREE || setup == GC_SETUP_SPLIT;
}

/* Whether a rank waits for a call, before it joins a set-up that another has begun without making that call. */
static bool has_crossing(const struct gc_snapshot *snapshot, enum gc_sequence sequence)
{
    const struct gc_answer *const end = snapshot->answers + snapshot->ranks;
    uint64_t setup = 0, fewest = 0;

    for (const struct gc_answer *answer = snapshot->answers; answer < end; answer++) {
        if (!is_ordered_setup(answer->last[GC_SETUPS]) || answer->started[GC_SETUPS] < setup)
            continue;
        if (answer->started[GC_SETUPS] > setup || answer->started[sequence] < fewest)
            fewest = answer->started[sequence];
        setup = answer->started[GC_SETUPS];
    }
    for (const struct gc_answer *answer = snapshot->answers; answer < end; answer++)
        if (answer->stall.sequence == sequence && answer->started[GC_SETUPS] < setup && answer->joined > fewest)
            return true;
    return false;
}

bool gc_diagnose_deadlock(const struct gc_snapshot *snapshot, struct gc_report *report)
{
    char headline[GC_MESSAGE_MAX / 4], table[GC_MESSAGE_MAX];

    if (!has_crossing(snapshot, GC_HOST_CALLS) && !has_crossing(snapshot, GC_DEVICE_CALLS))
        return false;
    snprintf(headline, sizeof headline, "ranks disagree in a set-up on communicator \"%s\":", snapshot->communicator);
    conclude(report, GPUCOLL_ERR_MISMATCH, headline,
             tabulate(snapshot, say_state, &(uint32_t){GC_SETUPS}, false, table),
             "Allocate, register, free and split on every rank, between the same calls.");
    return true;
}

enum loss { DIED, DESTROYED, FAILED, LOSS_COUNT };

struct suspicion {
    enum loss loss;
    struct gc_answer furthest;
    int late_peer;
};

/*
 * A firewall can refuse a connection too, so only one that was up and then broke shows a death. A refusal must confirm
 * it. The poll may get none, from a host with an address that it cannot reach, but the neighbours know where to ask.
 */
static bool has_died(const struct gc_snapshot *snapshot, int rank)
{
    const int ranks = snapshot->ranks;
    const uint32_t presence = snapshot->answers[rank].presence;
    const uint32_t needed = presence == GC_UNREACHABLE ? GC_CLOSED : GC_CLOSED_AND_REFUSED;

    return presence <= GC_UNREACHABLE && (snapshot->answers[(rank + 1) % ranks].lost[0] >= needed ||
                                          snapshot->answers[(rank + ranks - 1) % ranks].lost[1] >= needed);
}

/* Its last message may still be on its way, but not for this long. */
static bool owes_message(const struct gc_snapshot *snapshot, int rank)
{
    const struct gc_stall *own = &snapshot->answers[rank].stall;

    for (int other = 0; own->sequence == GC_SETUPS && own->milliseconds >= IN_FLIGHT_MS && other < snapshot->ranks;
         other++)
        if (snapshot->answers[other].stall.awaited == rank + 1 &&
            snapshot->answers[other].stall.milliseconds >= IN_FLIGHT_MS)
            return true;
    return false;
}

/* A rank that has not begun its end of a device message, and whose counts are final; or -1. */
static int find_missing_peer(const struct gc_snapshot *snapshot)
{
    int late_peer = -1;

    for (int rank = 0; late_peer < 0 && rank < snapshot->ranks; rank++)
        late_peer = find_late_peer(snapshot, rank, true);
    return late_peer;
}

static bool has_left(const struct gc_snapshot *snapshot, int rank, const struct suspicion *suspicion)
{
    const struct gc_answer *answer = &snapshot->answers[rank], *furthest = &suspicion->furthest;

    return is_closing(answer) &&
           ((furthest->stall.awaited && owes_message(snapshot, rank)) || rank == suspicion->late_peer ||
            answer->started[GC_HOST_CALLS] < furthest->started[GC_HOST_CALLS] ||
            answer->started[GC_DEVICE_CALLS] < furthest->started[GC_DEVICE_CALLS] ||
            answer->started[GC_SETUPS] <= furthest->started[GC_SETUPS]);
}

/* The most calls that any rank has made, the most set-ups that a destroy cannot join, and any wait for a message. */
static struct gc_answer find_furthest(const struct gc_snapshot *snapshot)
{
    struct gc_answer furthest = {0};

    for (int rank = 0; rank < snapshot->ranks; rank++) {
        const struct gc_answer *answer = &snapshot->answers[rank];
        const bool joins = is_closing(answer) || answer->last[GC_SETUPS] == GC_SETUP_FOR_MESSAGE;

        if (answer->stall.awaited > 0)
            furthest.stall = answer->stall;
        for (int sequence = 0; sequence < (joins ? GC_COMPARED : GC_SEQUENCE_COUNT); sequence++)
            if (answer->started[sequence] > furthest.started[sequence])
                furthest.started[sequence] = answer->started[sequence];
    }
    return furthest;
}

static bool is_lost(const struct gc_snapshot *snapshot, int rank, const struct suspicion *suspicion)
{
    return suspicion->loss == DIED        ? has_died(snapshot, rank)
           : suspicion->loss == DESTROYED ? has_left(snapshot, rank, suspicion)
                                          : snapshot->answers[rank].failure != GPUCOLL_OK;
}

static void say_lost(const struct gc_snapshot *snapshot, int rank, const void *context, char line[static LINE_SIZE])
{
    const struct suspicion *suspicion = context;

    line[0] =
        suspicion->loss == DIED ? snapshot->answers[rank].presence == GC_UNREACHABLE : is_lost(snapshot, rank, context);
}

bool gc_diagnose_loss(const struct gc_snapshot *snapshot, bool with_deaths, struct gc_report *report)
{
    static const char *const words[LOSS_COUNT][2] = {
        [DIED] = {"died or exited while others still call on", "Look above for its own last words, or for a signal."},
        [DESTROYED] = {"stopped short of the calls that others make on",
                       "Make the same calls on every rank, and give each send a receive, before destroying a "
                       "communicator or leaving."},
        [FAILED] = {"aborted or had a fault on", "Destroy the communicator."},
    };
    const int waiter = gc_snapshot_longest_waiting(snapshot);
    const struct gc_answer *waiting = &snapshot->answers[waiter < 0 ? 0 : waiter];
    struct suspicion suspicion = {DIED, find_furthest(snapshot), find_missing_peer(snapshot)};
    char headline[GC_MESSAGE_MAX / 2], table[GC_MESSAGE_MAX];

    if (waiter < 0 || !with_deaths)
        suspicion.loss++;
    for (; suspicion.loss < LOSS_COUNT; suspicion.loss++) {
        for (int rank = 0; rank < snapshot->ranks; rank++) {
            if (!is_lost(snapshot, rank, &suspicion))
                continue;
            snprintf(headline, sizeof headline,
                     "%.200s %s communicator \"%s\":", tabulate(snapshot, say_lost, &suspicion, true, table),
                     words[suspicion.loss][0], snapshot->communicator);
            conclude(report, GPUCOLL_ERR_PEER, headline,
                     tabulate(snapshot, say_state, &waiting->stall.sequence, false, table), words[suspicion.loss][1]);
            /* That rank's fault is this one's too. */
            if (suspicion.loss == FAILED) {
                const uint32_t failure = snapshot->answers[rank].failure;

                report->status =
                    failure == GPUCOLL_ERR_MISMATCH || failure == GPUCOLL_ERR_TIMEOUT ? failure : GPUCOLL_ERR_PEER;
                report->printed = snapshot->answers[rank].ends_job;
            }
            return true;
        }
    }
    return false;
}

void gc_snapshot_print(const struct gc_snapshot *snapshot, FILE *out)
{
    const int waiter = gc_snapshot_longest_waiting(snapshot);
    const uint32_t sequence = waiter < 0 ? GC_SETUPS : snapshot->answers[waiter].stall.sequence;
    char line[LINE_SIZE], names[GC_MESSAGE_MAX];

    fprintf(out, "communicator \"%s\"\n%5s  %-16s %8s  %-12s %9s  %s\n", snapshot->communicator, "rank", "host", "pid",
            "gpu", "waiting", "state");
    for (int rank = 0; rank < snapshot->ranks; rank++) {
        const struct gc_answer *answer = &snapshot->answers[rank];
        char waited[16] = "-";

        if (is_waiting(answer))
            snprintf(waited, sizeof waited, "%.1f s", answer->stall.milliseconds / 1000.0);
        say_state(snapshot, rank, &sequence, line);
        fprintf(out, "%5d  %-16s %8d  %-12s %9s  %s\n", rank, snapshot->addresses[rank].host,
                snapshot->addresses[rank].pid, *answer->gpu ? answer->gpu : "-", waited, line);
    }
    if (waiter >= 0 && gc_snapshot_has_absent(snapshot, waiter, false))
        fprintf(out, "Held up by %s.\n", name_absent(snapshot, waiter, names));
    else
        fprintf(out, "No rank holds up the rest.\n");
}
