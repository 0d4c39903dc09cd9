#include "runtime/watchdog/diagnosis.h"

#include <inttypes.h>
#include <string.h>

enum { HEADLINE_SIZE = 1024, IN_FLIGHT_MS = 2500 };

static const char *tabulate(const struct gc_snapshot *snapshot, gc_say_fn *say, const void *context,
                            char text[static GC_MESSAGE_MAX])
{
    return gc_snapshot_tabulate(snapshot, say, context, text, GC_MESSAGE_MAX);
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

void gc_diagnose_stall(const struct gc_snapshot *snapshot, int waiter, const struct gc_holdup *holdup,
                       const char *remedy, struct gc_report *report)
{
    const struct gc_stall *stall = &snapshot->answers[waiter].stall;
    const bool tells_chain = holdup->steps > 1;
    char headline[HEADLINE_SIZE], table[GC_MESSAGE_MAX], ending[sizeof holdup->text + GC_NOTE_SIZE];

    snprintf(headline, sizeof headline,
             "communicator %s has waited %.*f s for %s%s:", gc_roster_title(snapshot->roster).text,
             stall->milliseconds < 10000, stall->milliseconds / 1000.0,
             *holdup->culprits ? holdup->culprits : "a call that no rank is behind with",
             holdup->end == GC_CYCLE ? ", in a cycle of waits" : "");
    snprintf(ending, sizeof ending, "%s%s%s", tells_chain ? "From rank to rank,\n" : "",
             tells_chain ? holdup->text : "", remedy);
    conclude(report, GPUCOLL_ERR_TIMEOUT, headline, tabulate(snapshot, gc_say_state, &stall->sequence, table), ending);
}

/* When the call itself is forgotten, the places in the ring where neighbours differ still show who strayed. */
static void say_differing_neighbours(const struct gc_snapshot *snapshot, int rank, const void *context,
                                     struct gc_line *line)
{
    const uint32_t *differs = snapshot->answers[rank].differs;
    const int before = (rank + snapshot->ranks - 1) % snapshot->ranks, after = (rank + 1) % snapshot->ranks;

    if (differs[0] && differs[1] && before != after)
        gc_line_add(line, "differs from both its neighbours");
    else if (differs[0] || differs[1])
        gc_line_add(line, "differs from rank %d", gc_roster_job_rank(snapshot->roster, differs[0] ? before : after));
    else
        gc_say_state(snapshot, rank, context, line);
}

static void say_disputed(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line)
{
    const struct gc_answer *answer = &snapshot->answers[rank];
    char text[GC_NOTE_SIZE];

    if (answer->presence != GC_PRESENT || !answer->disputed) {
        say_differing_neighbours(snapshot, rank, context, line);
        return;
    }
    if (!*answer->label)
        snapshot->formatter->describe(answer->disputed, text, sizeof text);
    gc_line_add(line, "%s", *answer->label ? answer->label : text);
    gc_line_add_place(line, answer);
    if (answer->refused)
        gc_line_add(line, "; %s", answer->note);
}

static void say_label(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line)
{
    const struct gc_answer *answer = &snapshot->answers[rank];

    if (answer->presence != GC_PRESENT || !*answer->label || (answer->notes_wait && !answer->stall.call)) {
        gc_say_state(snapshot, rank, context, line);
        return;
    }
    gc_line_add(line, "%s", answer->label);
    gc_line_add_place(line, answer);
}

/* The first rank outside the majority; and where there is no majority, the first rank that differs from it too. */
static void suspect_minority(const struct gc_snapshot *snapshot, struct gc_report *report)
{
    const struct gc_answer *answers = snapshot->answers;
    int leader = 0, lead = 0, margin = 0;

    for (int rank = 0; rank < snapshot->ranks; rank++) {
        if (answers[rank].disputed && lead == 0)
            leader = rank;
        if (answers[rank].disputed)
            lead += answers[rank].disputed == answers[leader].disputed ? 1 : -1;
    }
    for (int rank = snapshot->ranks; rank-- > 0;) {
        const bool agrees = answers[rank].disputed == answers[leader].disputed;

        if (answers[rank].disputed) {
            report->suspects[agrees] = 1 + rank;
            margin += agrees ? 1 : -1;
        }
    }
    if (margin > 0)
        report->suspects[1] = 0;
}

/* One of the program's calls may make several of ours, so our numbers would mislead. */
bool gc_diagnose_labelled_mismatch(const struct gc_snapshot *snapshot, struct gc_report *report)
{
    char headline[HEADLINE_SIZE], table[GC_MESSAGE_MAX];
    bool is_labelled = false;

    for (int rank = 0; rank < snapshot->ranks; rank++)
        is_labelled |= snapshot->answers[rank].label[0] != '\0';
    if (!is_labelled)
        return false;
    snprintf(headline, sizeof headline,
             "ranks disagree in a call on communicator %s:", gc_roster_title(snapshot->roster).text);
    conclude(report, GPUCOLL_ERR_MISMATCH, headline, tabulate(snapshot, say_label, &(uint32_t){GC_HOST_CALLS}, table),
             "Make the same calls in the same order on every rank.");
    suspect_minority(snapshot, report);
    return true;
}

static void name_difference(const struct gc_snapshot *snapshot, char text[static GC_NOTE_SIZE])
{
    uint64_t first = 0;

    for (int rank = 0; !text[0] && rank < snapshot->ranks; rank++) {
        const uint64_t signature = snapshot->answers[rank].disputed;

        if (!first)
            first = signature;
        else if (signature && signature != first)
            snprintf(text, GC_NOTE_SIZE, "They differ in the %s. ", snapshot->formatter->difference(first, signature));
    }
}

void gc_diagnose_mismatch(const struct gc_snapshot *snapshot, struct gc_divergence divergence, struct gc_report *report)
{
    const bool is_watched = snapshot->formatter->label != NULL;
    char headline[HEADLINE_SIZE], table[GC_MESSAGE_MAX], call[64], remedy[GC_NOTE_SIZE] = "";

    if (!is_watched && gc_diagnose_labelled_mismatch(snapshot, report))
        return;
    if (!divergence.forgotten && !is_watched)
        name_difference(snapshot, remedy);
    if (is_watched)
        snprintf(call, sizeof call, "%s", divergence.forgotten ? "an earlier call" : "a call");
    else
        snprintf(call, sizeof call, "call %" PRIu64 "%s", divergence.call,
                 divergence.forgotten ? " or an earlier one" : "");
    snprintf(headline, sizeof headline, "ranks disagree in %s on communicator %s:", call,
             gc_roster_title(snapshot->roster).text);
    snprintf(remedy + strlen(remedy), sizeof remedy - strlen(remedy),
             "Make the same %scalls in the same order on every rank.",
             is_watched                             ? ""
             : divergence.sequence == GC_HOST_CALLS ? "host "
                                                    : "device ");
    conclude(
        report, GPUCOLL_ERR_MISMATCH, headline,
        tabulate(snapshot, divergence.forgotten ? say_differing_neighbours : say_disputed, &divergence.sequence, table),
        remedy);
    if (!divergence.forgotten)
        suspect_minority(snapshot, report);
}

static void say_message(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line)
{
    const int *ends = context;

    if ((rank != ends[0] && rank != ends[1]) || !*snapshot->answers[rank].place.path)
        return;
    gc_line_add(line, "made its latest message");
    gc_line_add_place(line, &snapshot->answers[rank]);
}

void gc_diagnose_found_mismatch(const struct gc_snapshot *snapshot, const char *text, const int ends[static 2],
                                struct gc_report *report)
{
    const char *remedy = strrchr(text, '\n');
    char finding[HEADLINE_SIZE * 2], table[GC_MESSAGE_MAX];

    snprintf(finding, sizeof finding, "%.*s", (int)(remedy ? (size_t)(remedy - text) : strlen(text)), text);
    conclude(report, GPUCOLL_ERR_MISMATCH, finding, tabulate(snapshot, say_message, ends, table),
             remedy ? remedy + 1 : "");
    report->suspects[0] = 1 + ends[0];
    report->suspects[1] = 1 + ends[1];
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
    char headline[HEADLINE_SIZE], table[GC_MESSAGE_MAX];

    if (!has_crossing(snapshot, GC_HOST_CALLS) && !has_crossing(snapshot, GC_DEVICE_CALLS))
        return false;
    snprintf(headline, sizeof headline,
             "ranks disagree in a set-up on communicator %s:", gc_roster_title(snapshot->roster).text);
    conclude(report, GPUCOLL_ERR_MISMATCH, headline, tabulate(snapshot, gc_say_state, &(uint32_t){GC_SETUPS}, table),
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
        late_peer = gc_snapshot_find_late_peer(snapshot, rank, true);
    return late_peer;
}

static bool has_left(const struct gc_snapshot *snapshot, int rank, const struct suspicion *suspicion)
{
    const struct gc_answer *answer = &snapshot->answers[rank], *furthest = &suspicion->furthest;

    return gc_answer_is_closing(answer) && !furthest->is_unchecked &&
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
        const bool joins = gc_answer_is_closing(answer) || answer->last[GC_SETUPS] == GC_SETUP_FOR_MESSAGE;

        furthest.is_unchecked |= answer->is_unchecked;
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

static bool is_named(const struct gc_snapshot *snapshot, int rank, const void *context)
{
    const struct suspicion *suspicion = context;

    return suspicion->loss == DIED ? snapshot->answers[rank].presence == GC_UNREACHABLE
                                   : is_lost(snapshot, rank, context);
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
    char headline[HEADLINE_SIZE], names[HEADLINE_SIZE / 2], table[GC_MESSAGE_MAX];

    if (waiter < 0 || !with_deaths)
        suspicion.loss++;
    for (; suspicion.loss < LOSS_COUNT; suspicion.loss++) {
        for (int rank = 0; rank < snapshot->ranks; rank++) {
            if (!is_lost(snapshot, rank, &suspicion))
                continue;
            snprintf(headline, sizeof headline,
                     "%s %s communicator %s:", gc_snapshot_name(snapshot, is_named, &suspicion, names, sizeof names),
                     words[suspicion.loss][0], gc_roster_title(snapshot->roster).text);
            conclude(report, GPUCOLL_ERR_PEER, headline,
                     tabulate(snapshot, gc_say_state, &waiting->stall.sequence, table), words[suspicion.loss][1]);
            report->suspects[0] = suspicion.loss == DESTROYED ? 1 + rank : 0;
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
