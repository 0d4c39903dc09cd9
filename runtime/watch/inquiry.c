/* When a rank holds an inquiry, and what it makes of one. watch.h has the protocol. */
#include <stdio.h>
#include <string.h>

#include "runtime/watch/watch.h"

enum {
    FIRST_INQUIRY_MS = 1000, /* into a wait */
    REPEAT_MS = 2000,
    IDLE_AFTER_MS = 2000,
    DEFERENCE_MS = REPEAT_MS + 500, /* to a rank that has asked us, and will again while the wait lasts */
    ALARMED_DEFERENCE_MS = 400,
    ALARMED_REPEAT_MS = 50,
    DIVERGENCE_PATIENCE_MS = 1500, /* for the ring to find a mismatch that a back end has seen */
    LAGGARD_PATIENCE_MS = 1000,    /* for every rank to make the call in which some differ */
    FAILURE_PATIENCE_MS = 500,     /* the same, since a back end may fail because of one */
    PARTING_PATIENCE_MS = 2500,    /* for this rank to end a destroy that another has ended, and exited after */
    RETURN_PATIENCE_MS = 3000,     /* for a blocked call to return after a fault */
    REFUSAL_PATIENCE_MS = 2000,    /* for a rank to make a refused call again */
    EARLY_TURNS = 8,
    EARLY_TURN_MS = 15,
    LATER_TURNS_PER_MS = 8,
};

static const int64_t never = INT64_MAX / 2;

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t limit_ms(double seconds)
{
    return seconds > 0 && seconds < (double)UINT32_MAX / 1000 ? (int64_t)(seconds * 1000) : never / 2;
}

static int64_t lost_at(const struct gc_watch *watch, int side)
{
    /* Of two ranks, each is on both sides of the other. */
    const struct gc_neighbour *neighbour = watch->sides[watch->ranks == 2 ? 1 : side].neighbour;

    return neighbour ? neighbour->lost_at : 0;
}

void gc_watch_answer(struct gc_watch *watch, struct gc_divergence disputed, struct gc_answer *answer)
{
    const struct gc_health *health = watch->health;
    char refusal[GC_NOTE_SIZE];
    uint64_t since = 0;

    gc_ring_tend(watch);
    *answer = (struct gc_answer){
        .presence = GC_PRESENT,
        .role = watch->role,
        .lost = {lost_at(watch, 0) != 0, lost_at(watch, 1) != 0},
        .differs = {watch->sides[0].differs, watch->sides[1].differs},
        .fault = watch->decided_at ? watch->verdict.status : (uint32_t)atomic_load(&health->status),
        .stall = watch->stall,
        .warned = watch->warned,
        .divergence = watch->divergence,
    };
    memcpy(answer->gpu, watch->gpu, sizeof answer->gpu);
    if (watch->stall.call && watch->stall.awaited <= 0)
        answer->joined = gc_journal_joined(watch->journal, watch->stall.sequence);
    /* Set-ups come next: once they show a destroy, the other counts are final. */
    for (int sequence = GC_SEQUENCE_COUNT; sequence-- > 0;) {
        answer->started[sequence] = atomic_load(&watch->journal->calls[sequence].started);
        answer->last[sequence] = gc_journal_find(watch->journal, sequence, answer->started[sequence]).signature;
    }
    gc_ledger_state(&watch->journal->ledgers[GC_DEVICE_CALLS], watch->rank, watch->ranks, &answer->messages);
    if (disputed.call && disputed.call <= answer->started[disputed.sequence]) {
        answer->disputed = gc_journal_find(watch->journal, disputed.sequence, disputed.call).signature;
        since = answer->started[disputed.sequence] - disputed.call + 1;
    }
    gc_journal_refusal(watch->journal, since, refusal);
    answer->refused = refusal[0] && !answer->fault;
    if (answer->fault) {
        const char *text = watch->decided_at ? watch->verdict.text : health->message;

        snprintf(answer->note, sizeof answer->note, "%.*s", (int)strcspn(text, "\n"), text);
    } else if (answer->refused) {
        snprintf(answer->note, sizeof answer->note, "this was refused: %.175s", refusal);
    } else {
        watch->actions->look_elsewhere(watch, answer->note);
    }
}

struct gc_case gc_watch_case(const struct gc_watch *watch, const struct gc_canvass *canvass)
{
    return (struct gc_case){watch->health->settings->name, watch->ranks, watch->addresses, canvass->answers,
                            watch->vocabulary};
}

void gc_watch_end(struct gc_watch *watch)
{
    gc_canvass_free(watch->canvass);
    watch->canvass = NULL;
    watch->role = GC_BYSTANDER;
}

static void rule(struct gc_watch *watch, struct gc_verdict verdict)
{
    struct gc_canvass *canvass = watch->canvass;

    verdict.printed = verdict.printed || watch->actions->announce(watch, &verdict);
    watch->verdict = verdict;
    watch->decided_at = gc_link_clock();
    watch->role = GC_TELLING;
    gc_message_begin(&canvass->message, GC_VERDICT, watch->id, watch->rank);
    canvass->message.verdict = verdict;
    if (verdict.status < GPUCOLL_ERR_MISMATCH || verdict.status > GPUCOLL_ERR_TIMEOUT)
        canvass->message.verdict.status = GPUCOLL_ERR_PEER;
    gc_canvass_repeat(canvass);
}

static void rule_on_own_fault(struct gc_watch *watch, gpucoll_status_t claim)
{
    struct gc_verdict verdict = {.status = claim};

    if (claim == GPUCOLL_ERR_MISMATCH)
        memcpy(verdict.text, watch->health->claim_text, sizeof verdict.text);
    else
        snprintf(verdict.text, sizeof verdict.text, "rank %d (%s) failed on communicator \"%s\": %.850s", watch->rank,
                 watch->addresses[watch->rank].host, watch->health->settings->name, watch->health->claim_text);
    rule(watch, verdict);
}

/* A rank that cannot return would hang in silence, so the job ends after all. */
static void rule_on_stuck_call(struct gc_watch *watch)
{
    struct gc_verdict verdict = {.status = watch->verdict.status, .fatal = true};

    snprintf(verdict.text, sizeof verdict.text,
             "%.850s\nGPUCOLL_ON_FAULT=return cannot be kept: rank %d (%s) is in a call that MPI cannot cancel.",
             watch->verdict.text, watch->rank, watch->addresses[watch->rank].host);
    rule(watch, verdict);
}

static bool is_stuck(const struct gc_watch *watch)
{
    const struct gc_calls *setups = &watch->journal->calls[GC_SETUPS];
    const uint64_t finished = atomic_load(&setups->finished), started = atomic_load(&setups->started);

    return atomic_load(&watch->health->in_mpi) > 0 ||
           (finished < started && gc_journal_find(watch->journal, GC_SETUPS, started).signature != GC_SETUP_DESTROY);
}

/* No rank ends a communicator before this one has begun to. From then on, one that is gone may have done just that. */
static bool finds_loss(struct gc_watch *watch, const struct gc_case *facts, struct gc_verdict *verdict)
{
    const struct gc_answer *own = &facts->answers[watch->rank];
    const bool may_part =
        own->last[GC_SETUPS] == GC_SETUP_DESTROY ||
        (own->stall.call && own->stall.sequence == GC_SETUPS && own->last[GC_SETUPS] == GC_SETUP_CREATE);
    const int64_t now = gc_link_clock();

    if (may_part && gc_diagnose_loss(facts, false, verdict))
        return true;
    if (!gc_diagnose_loss(facts, true, verdict))
        return false;
    if (!watch->suspected_at)
        watch->suspected_at = now;
    return !may_part || now >= watch->suspected_at + PARTING_PATIENCE_MS;
}

static bool is_same_stall(const struct gc_stall *a, const struct gc_stall *b)
{
    return a->call == b->call && a->sequence == b->sequence && a->awaited == b->awaited;
}

/* Warn or rule if it is time to, and return in how many milliseconds it next will be. */
static int64_t judge_stall(struct gc_watch *watch, const struct gc_case *facts, int waiter)
{
    const struct gc_settings *settings = watch->health->settings;
    const struct gc_stall stall = facts->answers[waiter].stall;
    /* A set-up that all ranks are busy with may take what it needs. */
    const bool counts = stall.sequence != GC_SETUPS || gc_case_has_absent(facts, waiter, false);
    const int64_t waited = stall.milliseconds, timeout = limit_ms(counts ? settings->timeout : 0);
    int64_t warning = limit_ms(settings->warn_after), warned_after = 0;
    struct gc_verdict verdict;

    /* Another rank may have held the inquiry before. */
    for (int rank = 0; rank < watch->ranks; rank++) {
        const struct gc_stall *warned = &facts->answers[rank].warned;

        if (is_same_stall(&stall, warned) && warned->milliseconds > warned_after)
            warned_after = warned->milliseconds;
    }
    if (warned_after)
        warning = later(warning, 4 * warned_after);
    else if (settings->warn_after > 0 && gc_case_has_absent(facts, waiter, true))
        warning = earlier(warning, REFUSAL_PATIENCE_MS);
    if (waited >= timeout) {
        gc_diagnose_stall(facts, waiter, "Check that every rank makes the same calls, or raise GPUCOLL_TIMEOUT.",
                          &verdict);
        rule(watch, verdict);
        return -1;
    }
    if (waited >= warning) {
        gc_diagnose_stall(facts, waiter, "The job goes on. Set GPUCOLL_TIMEOUT to end a wait like this.", &verdict);
        watch->actions->warn(watch, verdict.text);
        watch->warned = stall;
        warning = never;
    }
    return earlier(earlier(warning, timeout) - waited, REPEAT_MS);
}

static void deliberate(struct gc_watch *watch)
{
    struct gc_canvass *canvass = watch->canvass;
    const struct gc_divergence disputed = canvass->message.question.divergence;
    const struct gc_case facts = gc_watch_case(watch, canvass);
    const gpucoll_status_t claim = atomic_load(&watch->health->claim);
    const int64_t now = gc_link_clock();
    const int64_t patience = claim == GPUCOLL_ERR_MISMATCH ? DIVERGENCE_PATIENCE_MS : FAILURE_PATIENCE_MS;
    int64_t pause = ALARMED_REPEAT_MS;
    struct gc_verdict verdict;
    int waiter;

    gc_watch_answer(watch, disputed, &canvass->answers[watch->rank]);
    for (int rank = 0; !watch->divergence.call && rank < watch->ranks; rank++)
        watch->divergence = canvass->answers[rank].divergence;
    waiter = gc_case_longest_waiting(&facts);
    if (disputed.call && (now >= watch->alarmed_at + LAGGARD_PATIENCE_MS || !gc_case_has_laggard(&facts, disputed))) {
        gc_diagnose_mismatch(&facts, disputed, &verdict);
        rule(watch, verdict);
        return;
    }
    if (!watch->divergence.call && (finds_loss(watch, &facts, &verdict) || gc_diagnose_deadlock(&facts, &verdict))) {
        rule(watch, verdict);
        return;
    }
    if (!watch->divergence.call && claim && watch->alarmed_at && now >= watch->alarmed_at + patience) {
        rule_on_own_fault(watch, claim);
        return;
    }
    if (!watch->divergence.call && !claim)
        pause = waiter < 0 ? REPEAT_MS : judge_stall(watch, &facts, waiter);
    if (watch->suspected_at && now < watch->suspected_at + PARTING_PATIENCE_MS)
        pause = earlier(pause, watch->suspected_at + PARTING_PATIENCE_MS - now);
    if (pause >= 0) {
        watch->next_inquiry_at = now + pause;
        gc_watch_end(watch);
    }
}

static void on_end(void *context)
{
    struct gc_watch *watch = context;

    if (watch->role == GC_ASKING) {
        (watch->decided_at ? rule_on_stuck_call : deliberate)(watch);
        return;
    }
    gc_watch_end(watch);
    watch->actions->enforce(watch, &watch->verdict);
}

static bool keeps_going(void *context, int rank)
{
    struct gc_watch *watch = context;
    const enum gc_role theirs = watch->canvass->answers[rank].role;

    if (watch->role == GC_TELLING || theirs == GC_BYSTANDER || (theirs == GC_ASKING && rank > watch->rank))
        return true;
    watch->asked_at = gc_link_clock();
    gc_watch_end(watch);
    return false;
}

static void inquire(struct gc_watch *watch)
{
    struct gc_canvass *canvass = gc_canvass_new(watch->addresses, watch->rank, watch->ranks);

    watch->next_inquiry_at = gc_link_clock() + ALARMED_REPEAT_MS;
    if (!canvass)
        return;
    gc_message_begin(&canvass->message, GC_QUESTION, watch->id, watch->rank);
    canvass->message.question.divergence = watch->divergence;
    canvass->keeps_going = keeps_going;
    canvass->on_end = on_end;
    canvass->context = watch;
    watch->canvass = canvass;
    watch->role = GC_ASKING;
    gc_canvass_tend(canvass);
}

static int64_t inquiry_due_at(const struct gc_watch *watch)
{
    const struct gc_settings *settings = watch->health->settings;
    const int64_t turn = earlier(watch->rank, EARLY_TURNS) * EARLY_TURN_MS + watch->rank / LATER_TURNS_PER_MS;
    const int64_t loss = later(lost_at(watch, 0), lost_at(watch, 1));
    int64_t cause = watch->alarmed_at, deference = ALARMED_DEFERENCE_MS;

    if (watch->decided_at)
        cause = watch->decided_at + RETURN_PATIENCE_MS;
    if (!cause && !watch->stall.call)
        return never;
    if (!cause && loss > watch->asked_at) {
        cause = later(loss, watch->stalled_at);
    } else if (!cause) {
        const int64_t limit = earlier(limit_ms(settings->warn_after), limit_ms(settings->timeout));

        cause = watch->stalled_at + earlier(FIRST_INQUIRY_MS, limit);
        deference = DEFERENCE_MS;
    }
    if (watch->asked_at)
        cause = later(cause, watch->asked_at + deference);
    return later(cause + turn, watch->next_inquiry_at);
}

static bool has_business(const struct gc_watch *watch)
{
    return !watch->decided_at || (!watch->verdict.fatal && is_stuck(watch));
}

int gc_watch_tend(struct gc_watch *watch)
{
    const int64_t now = gc_link_clock();

    gc_ring_tend(watch);
    if (!watch->alarmed_at && (watch->divergence.call || atomic_load(&watch->health->claim))) {
        watch->alarmed_at = now;
        watch->next_inquiry_at = 0;
    }
    if (watch->canvass)
        gc_canvass_tend(watch->canvass);
    else if (has_business(watch) && now >= inquiry_due_at(watch))
        inquire(watch);
    if (!watch->stall.call && !watch->alarmed_at && !watch->canvass && now >= watch->told_at + IDLE_AFTER_MS)
        return GC_WATCH_IDLE_TICK_MS;
    if (!has_business(watch) || (watch->canvass && !watch->alarmed_at))
        return GC_WATCH_TICK_MS;
    return (int)earlier(watch->canvass ? ALARMED_REPEAT_MS : later(inquiry_due_at(watch) - now, 1), GC_WATCH_TICK_MS);
}

static void reply(struct gc_watch *watch, struct gc_link *link, struct gc_divergence disputed)
{
    struct gc_message message;

    gc_message_begin(&message, GC_ANSWER, watch->id, watch->rank);
    gc_watch_answer(watch, disputed, &message.answer);
    gc_link_send(link, &message);
}

static void accept_verdict(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    if (watch->decided_at && (watch->verdict.fatal || !verdict->fatal))
        return;
    gc_watch_end(watch);
    watch->verdict = *verdict;
    watch->decided_at = gc_link_clock();
    watch->actions->enforce(watch, verdict);
}

void gc_watch_hear(struct gc_watch *watch, struct gc_link *link, const struct gc_message *message)
{
    switch (message->kind) {
    case GC_DIGEST:
    case GC_DIGEST_REPLY:
    case GC_HISTORY:
        gc_ring_hear(watch, link, message);
        break;
    case GC_QUESTION:
        if (!message->question.curious && (watch->role != GC_ASKING || message->rank < watch->rank)) {
            watch->asked_at = gc_link_clock();
            if (watch->role == GC_ASKING)
                gc_watch_end(watch);
        }
        reply(watch, link, message->question.divergence);
        break;
    case GC_VERDICT:
        reply(watch, link, (struct gc_divergence){0});
        accept_verdict(watch, &message->verdict);
        break;
    default:
        break;
    }
}

void gc_watch_disclaim(struct gc_link *link, const struct gc_message *message, gpucoll_status_t fault)
{
    struct gc_message answer;

    if (message->kind != GC_QUESTION && message->kind != GC_VERDICT)
        return;
    gc_message_begin(&answer, GC_ANSWER, message->communicator, -1);
    answer.answer.presence = GC_LEFT;
    answer.answer.fault = fault;
    gc_link_send(link, &answer);
}
