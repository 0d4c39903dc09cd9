/* What a rank says of itself when it is polled. */
#include <string.h>

#include "runtime/watchdog/monitor.h"

static enum gc_loss loss_on(const struct gc_monitor *monitor, int side)
{
    const struct gc_neighbour *neighbour = gc_monitor_neighbour(monitor, side);

    if (!neighbour || !neighbour->lost_at)
        return GC_NOT_LOST;
    return neighbour->refuses ? GC_CLOSED_AND_REFUSED : GC_CLOSED;
}

/* Write what a binding calls `call`, or "", and return its site. */
static gc_site label_call(const struct gc_monitor *monitor, struct gc_stall call, char *text, size_t size)
{
    const gc_site labelled = gc_fault_label(monitor->fault, text, size);
    struct gc_call_origin origin;

    if (*text || !call.call)
        return labelled;
    if (call.awaited > 0 || call.awaited == GC_AWAITS_MESSAGES)
        return atomic_load(&monitor->journal->calls[call.sequence].message_site);
    origin = gc_journal_find_origin(monitor->journal, call.sequence, call.call);
    if (monitor->formatter->label && origin.first)
        monitor->formatter->label(origin.label, text, size);
    else if (monitor->formatter->label)
        snprintf(text, size, "a call that is no longer on record");
    return origin.site;
}

gc_site gc_monitor_describe_wait(const struct gc_monitor *monitor, char text[static GC_NOTE_SIZE])
{
    const gc_site site = label_call(monitor, monitor->stall, text, GC_NOTE_SIZE);

    if (!*text)
        gc_describe_call(monitor->formatter, &monitor->fault->roster, monitor->stall, text);
    return site;
}

static struct gc_stall closing_call(const struct gc_answer *answer)
{
    return (struct gc_stall){answer->started[GC_SETUPS], .sequence = GC_SETUPS};
}

/* The call that a report will name for this rank. */
static struct gc_stall choose_call(const struct gc_monitor *monitor, const struct gc_question *question,
                                   const struct gc_answer *answer)
{
    const bool has_device_message = atomic_load(&monitor->journal->calls[GC_DEVICE_CALLS].message_site) != NULL;

    if (answer->disputed)
        return (struct gc_stall){question->divergence.call, .sequence = question->divergence.sequence};
    if (question->about_message)
        return (struct gc_stall){1, .sequence = has_device_message ? GC_DEVICE_CALLS : GC_HOST_CALLS,
                                 .awaited = GC_AWAITS_MESSAGES};
    if (answer->stall.call && answer->stall.sequence == GC_DEVICE_CALLS && !answer->stall.awaited)
        return gc_answer_last_call(answer, GC_DEVICE_CALLS);
    if (answer->stall.call)
        return answer->stall;
    if (monitor->kind == GC_WATCHED_CALLS && gc_answer_is_closing(answer) && !answer->started[GC_HOST_CALLS])
        return closing_call(answer);
    return gc_answer_last_call(answer, question->sequence);
}

static void add_counts(const struct gc_monitor *monitor, struct gc_answer *answer)
{
    if (monitor->stall.call && monitor->stall.awaited <= 0)
        answer->joined = gc_journal_joined(monitor->journal, monitor->stall.sequence);
    /* Set-ups come next: once they show a destroy, the other counts are final. */
    for (int sequence = GC_SEQUENCE_COUNT; sequence-- > 0;) {
        answer->started[sequence] = atomic_load(&monitor->journal->calls[sequence].started);
        answer->last[sequence] = gc_journal_find(monitor->journal, sequence, answer->started[sequence]).signature;
    }
    answer->is_unchecked = atomic_load(&monitor->journal->is_unchecked);
    gc_p2p_counters_summarize(&monitor->journal->p2p_counters[GC_DEVICE_CALLS], monitor->rank, monitor->ranks,
                              &answer->messages);
}

/* Its fault, or else the reason why a call was refused, if no more than `since` have followed that. */
static void add_note(struct gc_monitor *monitor, uint64_t since, struct gc_answer *answer)
{
    char refusal[GC_NOTE_SIZE];

    gc_journal_refusal(monitor->journal, since, refusal);
    answer->refused = refusal[0] && !answer->failure;
    if (answer->failure) {
        const char *text = monitor->decided_at ? monitor->report.text : monitor->fault->message;

        snprintf(answer->note, sizeof answer->note, "%.*s", (int)strcspn(text, "\n"), text);
    } else if (answer->refused) {
        snprintf(answer->note, sizeof answer->note, "this was refused: %.175s", refusal);
    } else if (monitor->kind == GC_WATCHED_CALLS && gc_answer_is_closing(answer) && !answer->stall.call &&
               answer->started[GC_HOST_CALLS]) {
        label_call(monitor, closing_call(answer), refusal, sizeof refusal);
        snprintf(answer->note, sizeof answer->note, "then %.175s", refusal);
    }
}

static void add_place(const struct gc_monitor *monitor, const struct gc_question *question, struct gc_answer *answer)
{
    const struct gc_stall call = choose_call(monitor, question, answer);
    const gc_site here = label_call(monitor, call, answer->label, sizeof answer->label);
    const gc_site elsewhere = monitor->actions->describe_process(monitor, answer);
    const bool is_elsewhere =
        answer->notes_wait && !answer->stall.call && !answer->disputed && !question->about_message;

    answer->place_sequence = (uint16_t)call.sequence;
    gc_site_locate(is_elsewhere ? elsewhere : here, &answer->place);
}

void gc_monitor_answer(struct gc_monitor *monitor, const struct gc_question *question, struct gc_answer *answer)
{
    const struct gc_divergence disputed = question->divergence;
    const struct gc_fault *fault = monitor->fault;
    uint64_t since = 0;

    gc_ring_tend(monitor);
    *answer = (struct gc_answer){
        .presence = GC_PRESENT,
        .role = monitor->role,
        .lost = {loss_on(monitor, 0), loss_on(monitor, 1)},
        .differs = {monitor->sides[0].differs, monitor->sides[1].differs},
        .failure = (uint16_t)(monitor->decided_at ? monitor->report.status : (uint32_t)atomic_load(&fault->status)),
        .ends_job = monitor->decided_at && gc_monitor_ends_job(monitor, &monitor->report),
        .is_in_graph = atomic_load(&monitor->journal->calls[GC_DEVICE_CALLS].is_in_graph),
        .logged = gc_agreement_begun(&monitor->journal->agreement),
        .stall = monitor->stall,
        .warned = monitor->warned,
        .divergence = monitor->divergence,
    };
    memcpy(answer->gpu, monitor->gpu, sizeof answer->gpu);
    add_counts(monitor, answer);
    if (disputed.call && disputed.call <= answer->started[disputed.sequence]) {
        answer->disputed = gc_journal_find(monitor->journal, disputed.sequence, disputed.call).signature;
        since = answer->started[disputed.sequence] - disputed.call + 1;
    }
    add_note(monitor, since, answer);
    add_place(monitor, question, answer);
}
