#include "runtime/watch/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/census.h"

enum { LINE_SIZE = 2 * GC_NOTE_SIZE + 32, IN_FLIGHT_MS = 2500 };

/* Writes what to say of `rank`, or nothing to leave it out. Ranks of which the same is said share a line. */
typedef void line_fn(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE]);

/* Write a line for each thing that is said; or with `names_only`, just which ranks anything is said of. */
static const char *tabulate(const struct gc_case *facts, line_fn *say, const void *context, bool names_only,
                            char text[static GC_MESSAGE_MAX])
{
    char(*lines)[LINE_SIZE] = calloc((size_t)facts->ranks, LINE_SIZE);
    const struct gc_census census = {lines, LINE_SIZE, facts->ranks, .hosts = facts->addresses->host,
                                     .host_pitch = sizeof *facts->addresses};

    snprintf(text, GC_MESSAGE_MAX, "%s", names_only ? "other ranks" : "");
    for (int rank = 0; lines && rank < facts->ranks; rank++)
        say(facts, rank, context, lines[rank]);
    for (int rank = 0; lines && names_only && rank < facts->ranks; rank++) {
        if (lines[rank][0]) {
            gc_census_name(&census, rank, text, GC_MESSAGE_MAX);
            break;
        }
    }
    if (lines && !names_only)
        gc_census_format(&census, text, GC_MESSAGE_MAX);
    free(lines);
    return text;
}

/* The remedy is never the part that is cut off. */
static void conclude(struct gc_verdict *verdict, gpucoll_status_t status, const char *headline, const char *table,
                     const char *remedy)
{
    const int room = (int)(sizeof verdict->text - strlen(headline) - strlen(remedy)) - 3;

    *verdict = (struct gc_verdict){.status = status};
    if (snprintf(verdict->text, sizeof verdict->text, "%s%s%.*s\n%s", headline, *table ? "\n" : "", room > 0 ? room : 0,
                 table, remedy) < 0)
        verdict->text[0] = '\0';
}

const char *gc_describe_call(const struct gc_vocabulary *vocabulary, struct gc_stall call,
                             char text[static GC_NOTE_SIZE])
{
    static const char *const setups[] = {
        [GC_SETUP_CREATE] = "making the communicator",
        [GC_SETUP_ROUTES] = "setting up a route",
        [GC_SETUP_SUMMONS] = "setting up a route for a message",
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
        vocabulary->describe(call.signature, text + used, GC_NOTE_SIZE - (size_t)used);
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

int gc_case_longest_waiting(const struct gc_case *facts)
{
    int longest = -1;

    for (int rank = 0; rank < facts->ranks; rank++)
        if (is_waiting(&facts->answers[rank]) &&
            (longest < 0 || facts->answers[rank].stall.milliseconds > facts->answers[longest].stall.milliseconds))
            longest = rank;
    return longest;
}

/* That of `rank` in its messages with `peer` on the device. */
static enum gc_standing standing(const struct gc_case *facts, int rank, int peer)
{
    return gc_statement_compare(&facts->answers[rank].messages, rank, &facts->answers[peer].messages, peer);
}

/* A rank that has yet to begin its end of a device message of `rank`'s, or -1. With `closing`, in its destroy. */
static int find_debtor(const struct gc_case *facts, int rank, bool closing)
{
    const struct gc_statement *messages = &facts->answers[rank].messages;

    for (uint32_t i = 0; i < messages->count; i++) {
        const int peer = messages->accounts[i].peer;

        if (peer >= 0 && peer < facts->ranks && (!closing || is_closing(&facts->answers[peer])) &&
            standing(facts, peer, rank) == GC_BEHIND)
            return peer;
    }
    return -1;
}

static bool is_absent(const struct gc_case *facts, int rank, int waiter)
{
    const struct gc_answer *answer = &facts->answers[rank];
    const struct gc_stall *stall = &facts->answers[waiter].stall;

    if (stall->awaited > 0)
        return rank == stall->awaited - 1;
    if (stall->awaited == GC_AWAITS_MESSAGES && standing(facts, rank, waiter) != GC_STANDING_UNKNOWN)
        return standing(facts, rank, waiter) == GC_BEHIND ||
               answer->started[stall->sequence] < facts->answers[waiter].started[stall->sequence];
    /* With no counts to go by, any rank that does not wait likewise may be the one. */
    if (stall->awaited == GC_AWAITS_MESSAGES)
        return answer->presence != GC_PRESENT || answer->stall.awaited != GC_AWAITS_MESSAGES;
    return answer->presence != GC_PRESENT || answer->started[stall->sequence] < stall->call;
}

bool gc_case_has_absent(const struct gc_case *facts, int waiter, bool refused)
{
    for (int rank = 0; rank < facts->ranks; rank++)
        if (rank != waiter && is_absent(facts, rank, waiter) && (!refused || facts->answers[rank].refused))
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
static void say_state(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE])
{
    static const char *const missing[] = {[GC_SILENT] = "no answer: stopped, or cut off",
                                          [GC_UNREACHABLE] = "cannot be reached",
                                          [GC_LEFT] = "no longer has the communicator"};
    const struct gc_answer *answer = &facts->answers[rank];
    const uint32_t sequence = answer->stall.call ? answer->stall.sequence : *(const uint32_t *)context;
    /* Of its device calls, a rank knows only that the last has not ended. */
    const bool knows =
        answer->stall.call && (sequence != GC_DEVICE_CALLS || answer->stall.awaited || !answer->started[sequence]);
    const int debtor = answer->stall.awaited == GC_AWAITS_MESSAGES ? find_debtor(facts, rank, false) : -1;
    struct gc_stall call = knows ? answer->stall : last_call(answer, sequence);
    char text[GC_NOTE_SIZE];

    if (debtor >= 0)
        call.awaited = 1 + debtor;
    if (answer->presence != GC_PRESENT)
        snprintf(line, LINE_SIZE, "%s", missing[answer->presence]);
    else
        snprintf(line, LINE_SIZE, "%s%s%s%s",
                 answer->stall.call ? "in "
                 : call.call        ? "last made "
                                    : "no call yet",
                 call.call ? gc_describe_call(facts->vocabulary, call, text) : "", *answer->note ? "; " : "",
                 answer->note);
}

struct blame {
    int waiter;
    bool spares_messages;
};

static bool is_to_blame(const struct gc_case *facts, int rank, const struct blame *blame)
{
    const int64_t awaited = facts->answers[rank].stall.awaited;

    return rank != blame->waiter && is_absent(facts, rank, blame->waiter) &&
           !(blame->spares_messages && (awaited > 0 || awaited == GC_AWAITS_MESSAGES));
}

static void say_absent(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE])
{
    line[0] = is_to_blame(facts, rank, context);
}

/* A rank that itself waits for a message is named only if no other is absent. */
static const char *name_absent(const struct gc_case *facts, int waiter, char text[static GC_MESSAGE_MAX])
{
    struct blame blame = {waiter, false};

    for (int rank = 0; rank < facts->ranks; rank++)
        blame.spares_messages |= is_to_blame(facts, rank, &(struct blame){waiter, true});
    return tabulate(facts, say_absent, &blame, true, text);
}

void gc_diagnose_stall(const struct gc_case *facts, int waiter, const char *remedy, struct gc_verdict *verdict)
{
    const struct gc_stall *stall = &facts->answers[waiter].stall;
    char headline[GC_MESSAGE_MAX / 2], table[GC_MESSAGE_MAX];

    snprintf(headline, sizeof headline, "communicator \"%s\" has waited %.*f s for %.200s:", facts->communicator,
             stall->milliseconds < 10000, stall->milliseconds / 1000.0,
             gc_case_has_absent(facts, waiter, false) ? name_absent(facts, waiter, table)
                                                      : "a call that no rank is behind with");
    conclude(verdict, GPUCOLL_ERR_TIMEOUT, headline, tabulate(facts, say_state, &stall->sequence, false, table),
             remedy);
}

bool gc_case_has_laggard(const struct gc_case *facts, struct gc_divergence divergence)
{
    for (int rank = 0; rank < facts->ranks; rank++)
        if (facts->answers[rank].presence == GC_PRESENT &&
            facts->answers[rank].started[divergence.sequence] < divergence.call)
            return true;
    return false;
}

/* When the call itself is forgotten, the seams in the ring still show who strayed. */
static void say_seams(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE])
{
    const uint32_t *differs = facts->answers[rank].differs;
    const int before = (rank + facts->ranks - 1) % facts->ranks, after = (rank + 1) % facts->ranks;

    if (differs[0] && differs[1] && before != after)
        snprintf(line, LINE_SIZE, "differs from both its neighbours");
    else if (differs[0] || differs[1])
        snprintf(line, LINE_SIZE, "differs from rank %d", differs[0] ? before : after);
    else
        say_state(facts, rank, context, line);
}

static void say_disputed(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE])
{
    const struct gc_answer *answer = &facts->answers[rank];
    char text[GC_NOTE_SIZE];

    if (answer->presence != GC_PRESENT || !answer->disputed) {
        say_seams(facts, rank, context, line);
        return;
    }
    facts->vocabulary->describe(answer->disputed, text, sizeof text);
    snprintf(line, LINE_SIZE, "%s%s%s", text, answer->refused ? "; " : "", answer->refused ? answer->note : "");
}

void gc_diagnose_mismatch(const struct gc_case *facts, struct gc_divergence divergence, struct gc_verdict *verdict)
{
    char headline[GC_MESSAGE_MAX / 4], table[GC_MESSAGE_MAX], remedy[GC_MESSAGE_MAX / 4] = "";
    uint64_t first = 0;

    for (int rank = 0; !divergence.forgotten && !remedy[0] && rank < facts->ranks; rank++) {
        const uint64_t signature = facts->answers[rank].disputed;

        if (!first)
            first = signature;
        else if (signature && signature != first)
            snprintf(remedy, sizeof remedy, "They differ in the %s. ", facts->vocabulary->difference(first, signature));
    }
    snprintf(headline, sizeof headline, "ranks disagree in call %" PRIu64 "%s on communicator \"%s\":", divergence.call,
             divergence.forgotten ? " or an earlier one" : "", facts->communicator);
    snprintf(remedy + strlen(remedy), sizeof remedy - strlen(remedy),
             "Make the same %s calls in the same order on every rank.",
             divergence.sequence == GC_HOST_CALLS ? "host" : "device");
    conclude(verdict, GPUCOLL_ERR_MISMATCH, headline,
             tabulate(facts, divergence.forgotten ? say_seams : say_disputed, &divergence.sequence, false, table),
             remedy);
}

/* A route's set-up has no place in the order of calls, and a destroy that comes too soon is a loss. */
static bool is_ordered_setup(uint64_t setup)
{
    return setup == GC_SETUP_ALLOC || setup == GC_SETUP_FREE || setup == GC_SETUP_SPLIT;
}

/* Whether a rank waits for a call, before it joins a set-up that another has begun without making that call. */
static bool has_crossing(const struct gc_case *facts, enum gc_sequence sequence)
{
    const struct gc_answer *const end = facts->answers + facts->ranks;
    uint64_t setup = 0, fewest = 0;

    for (const struct gc_answer *answer = facts->answers; answer < end; answer++) {
        if (!is_ordered_setup(answer->last[GC_SETUPS]) || answer->started[GC_SETUPS] < setup)
            continue;
        if (answer->started[GC_SETUPS] > setup || answer->started[sequence] < fewest)
            fewest = answer->started[sequence];
        setup = answer->started[GC_SETUPS];
    }
    for (const struct gc_answer *answer = facts->answers; answer < end; answer++)
        if (answer->stall.sequence == sequence && answer->started[GC_SETUPS] < setup && answer->joined > fewest)
            return true;
    return false;
}

bool gc_diagnose_deadlock(const struct gc_case *facts, struct gc_verdict *verdict)
{
    char headline[GC_MESSAGE_MAX / 4], table[GC_MESSAGE_MAX];

    if (!has_crossing(facts, GC_HOST_CALLS) && !has_crossing(facts, GC_DEVICE_CALLS))
        return false;
    snprintf(headline, sizeof headline, "ranks disagree in a set-up on communicator \"%s\":", facts->communicator);
    conclude(verdict, GPUCOLL_ERR_MISMATCH, headline, tabulate(facts, say_state, &(uint32_t){GC_SETUPS}, false, table),
             "Allocate, register, free and split on every rank, between the same calls.");
    return true;
}

enum loss { DIED, DESTROYED, FAILED, LOSS_COUNT };

struct suspicion {
    enum loss loss;
    struct gc_answer furthest;
    int defaulter;
};

/* A firewall can refuse a connection too, so only one that was up and then broke shows a death. */
static bool has_died(const struct gc_case *facts, int rank)
{
    const int ranks = facts->ranks;

    return facts->answers[rank].presence == GC_UNREACHABLE &&
           (facts->answers[(rank + 1) % ranks].lost[0] || facts->answers[(rank + ranks - 1) % ranks].lost[1]);
}

/* Its last message may still be on its way, but not for this long. */
static bool owes_message(const struct gc_case *facts, int rank)
{
    const struct gc_stall *own = &facts->answers[rank].stall;

    for (int other = 0; own->sequence == GC_SETUPS && own->milliseconds >= IN_FLIGHT_MS && other < facts->ranks;
         other++)
        if (facts->answers[other].stall.awaited == rank + 1 && facts->answers[other].stall.milliseconds >= IN_FLIGHT_MS)
            return true;
    return false;
}

/* A rank that has not begun its end of a device message, and whose counts are final; or -1. */
static int find_defaulter(const struct gc_case *facts)
{
    int defaulter = -1;

    for (int rank = 0; defaulter < 0 && rank < facts->ranks; rank++)
        defaulter = find_debtor(facts, rank, true);
    return defaulter;
}

static bool has_left(const struct gc_case *facts, int rank, const struct suspicion *suspicion)
{
    const struct gc_answer *answer = &facts->answers[rank], *furthest = &suspicion->furthest;

    return is_closing(answer) &&
           ((furthest->stall.awaited && owes_message(facts, rank)) || rank == suspicion->defaulter ||
            answer->started[GC_HOST_CALLS] < furthest->started[GC_HOST_CALLS] ||
            answer->started[GC_DEVICE_CALLS] < furthest->started[GC_DEVICE_CALLS] ||
            answer->started[GC_SETUPS] <= furthest->started[GC_SETUPS]);
}

/* The most calls that any rank has made, the most set-ups that a destroy cannot join, and any wait for a message. */
static struct gc_answer find_furthest(const struct gc_case *facts)
{
    struct gc_answer furthest = {0};

    for (int rank = 0; rank < facts->ranks; rank++) {
        const struct gc_answer *answer = &facts->answers[rank];
        const bool joins = is_closing(answer) || answer->last[GC_SETUPS] == GC_SETUP_SUMMONS;

        if (answer->stall.awaited > 0)
            furthest.stall = answer->stall;
        for (int sequence = 0; sequence < (joins ? GC_COMPARED : GC_SEQUENCE_COUNT); sequence++)
            if (answer->started[sequence] > furthest.started[sequence])
                furthest.started[sequence] = answer->started[sequence];
    }
    return furthest;
}

static bool is_lost(const struct gc_case *facts, int rank, const struct suspicion *suspicion)
{
    return suspicion->loss == DIED        ? has_died(facts, rank)
           : suspicion->loss == DESTROYED ? has_left(facts, rank, suspicion)
                                          : facts->answers[rank].fault != GPUCOLL_OK;
}

static void say_lost(const struct gc_case *facts, int rank, const void *context, char line[static LINE_SIZE])
{
    const struct suspicion *suspicion = context;

    line[0] = suspicion->loss == DIED ? facts->answers[rank].presence == GC_UNREACHABLE : is_lost(facts, rank, context);
}

bool gc_diagnose_loss(const struct gc_case *facts, bool with_deaths, struct gc_verdict *verdict)
{
    static const char *const words[LOSS_COUNT][2] = {
        [DIED] = {"died or exited while others still call on", "Look above for its own last words, or for a signal."},
        [DESTROYED] = {"stopped short of the calls that others make on",
                       "Make the same calls on every rank before destroying a communicator or leaving."},
        [FAILED] = {"had a fault on", "Destroy the communicator."},
    };
    const int waiter = gc_case_longest_waiting(facts);
    const struct gc_answer *waiting = &facts->answers[waiter < 0 ? 0 : waiter];
    struct suspicion suspicion = {DIED, find_furthest(facts), find_defaulter(facts)};
    char headline[GC_MESSAGE_MAX / 2], table[GC_MESSAGE_MAX];

    if (waiter < 0 || !with_deaths)
        suspicion.loss++;
    for (; suspicion.loss < LOSS_COUNT; suspicion.loss++) {
        for (int rank = 0; rank < facts->ranks; rank++) {
            if (!is_lost(facts, rank, &suspicion))
                continue;
            snprintf(headline, sizeof headline,
                     "%.200s %s communicator \"%s\":", tabulate(facts, say_lost, &suspicion, true, table),
                     words[suspicion.loss][0], facts->communicator);
            conclude(verdict, GPUCOLL_ERR_PEER, headline,
                     tabulate(facts, say_state, &waiting->stall.sequence, false, table), words[suspicion.loss][1]);
            /* That rank's fault is this one's too, and if it ends the job it has been reported. */
            if (suspicion.loss == FAILED) {
                const uint32_t fault = facts->answers[rank].fault;

                verdict->status =
                    fault == GPUCOLL_ERR_MISMATCH || fault == GPUCOLL_ERR_TIMEOUT ? fault : GPUCOLL_ERR_PEER;
                verdict->printed = true;
            }
            return true;
        }
    }
    return false;
}

void gc_case_print(const struct gc_case *facts, FILE *out)
{
    const int waiter = gc_case_longest_waiting(facts);
    const uint32_t sequence = waiter < 0 ? GC_SETUPS : facts->answers[waiter].stall.sequence;
    char line[LINE_SIZE], names[GC_MESSAGE_MAX];

    fprintf(out, "communicator \"%s\"\n%5s  %-16s %8s  %-12s %9s  %s\n", facts->communicator, "rank", "host", "pid",
            "gpu", "waiting", "state");
    for (int rank = 0; rank < facts->ranks; rank++) {
        const struct gc_answer *answer = &facts->answers[rank];
        char waited[16] = "-";

        if (is_waiting(answer))
            snprintf(waited, sizeof waited, "%.1f s", answer->stall.milliseconds / 1000.0);
        say_state(facts, rank, &sequence, line);
        fprintf(out, "%5d  %-16s %8d  %-12s %9s  %s\n", rank, facts->addresses[rank].host, facts->addresses[rank].pid,
                *answer->gpu ? answer->gpu : "-", waited, line);
    }
    if (waiter >= 0 && gc_case_has_absent(facts, waiter, false))
        fprintf(out, "Held up by %s.\n", name_absent(facts, waiter, names));
    else
        fprintf(out, "No rank holds up the rest.\n");
}
