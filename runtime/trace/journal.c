#include "runtime/trace/journal.h"

#include <stdio.h>
#include <string.h>

#include "gpucoll.h"

enum { FIRST, SIGNATURE, HASH };

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static struct gc_run load_run(const struct gc_journal *journal, enum gc_sequence sequence, uint64_t index)
{
    const _Atomic uint64_t *run = journal->runs[sequence][index % GC_RUNS];

    return (struct gc_run){atomic_load(&run[FIRST]), atomic_load(&run[SIGNATURE]), atomic_load(&run[HASH])};
}

void gc_journal_begin_run(struct gc_journal *journal, enum gc_sequence sequence, uint64_t signature)
{
    struct gc_calls *calls = &journal->calls[sequence];
    const uint64_t made = atomic_load(&calls->made), first = atomic_load(&calls->started) + 1;
    const uint64_t hash = mix(mix(made ? load_run(journal, sequence, made - 1).hash : 0, first), signature);
    _Atomic uint64_t *run = journal->runs[sequence][made % GC_RUNS];

    atomic_store_explicit(&calls->last, signature, memory_order_release);
    atomic_store_explicit(&run[FIRST], first, memory_order_release);
    atomic_store_explicit(&run[SIGNATURE], signature, memory_order_release);
    atomic_store_explicit(&run[HASH], hash, memory_order_release);
    gc_journal_count(&calls->made);
}

void gc_journal_note_origin(struct gc_journal *journal, enum gc_sequence sequence, gc_site site,
                            const uint64_t label[2])
{
    struct gc_calls *calls = &journal->calls[sequence];
    struct gc_shared_origin *shared = &journal->origins[sequence][atomic_load(&calls->noted) % GC_RUNS];

    calls->origin = (struct gc_call_origin){atomic_load(&calls->started) + 1, site, {label[0], label[1]}};
    atomic_store_explicit(&shared->first, calls->origin.first, memory_order_release);
    atomic_store_explicit(&shared->site, site, memory_order_release);
    atomic_store_explicit(&shared->label[0], label[0], memory_order_release);
    atomic_store_explicit(&shared->label[1], label[1], memory_order_release);
    gc_journal_count(&calls->noted);
}

struct gc_call_origin gc_journal_find_origin(const struct gc_journal *journal, enum gc_sequence sequence, uint64_t call)
{
    const _Atomic uint64_t *noted = &journal->calls[sequence].noted;

    for (uint64_t index = atomic_load(noted); index-- > 0;) {
        const struct gc_shared_origin *shared = &journal->origins[sequence][index % GC_RUNS];
        const struct gc_call_origin origin = {shared->first, shared->site, {shared->label[0], shared->label[1]}};

        if (atomic_load(noted) - index >= GC_RUNS)
            break;
        if (origin.first <= call)
            return origin;
    }
    return (struct gc_call_origin){0};
}

uint64_t gc_journal_joined(const struct gc_journal *journal, enum gc_sequence sequence)
{
    const struct gc_calls *calls = &journal->calls[sequence];
    const uint64_t started = atomic_load(&calls->started);

    /* A host call with no request is its own wait. */
    return sequence == GC_HOST_CALLS && started > atomic_load(&calls->detached) ? started : atomic_load(&calls->joined);
}

static uint64_t calls_so_far(const struct gc_journal *journal)
{
    return atomic_load(&journal->calls[GC_HOST_CALLS].started) + atomic_load(&journal->calls[GC_DEVICE_CALLS].started);
}

void gc_journal_refuse(struct gc_journal *journal)
{
    const char *error = gpucoll_last_error();

    pthread_mutex_lock(&journal->lock);
    journal->refused_after = calls_so_far(journal);
    snprintf(journal->refusal, sizeof journal->refusal, "%.*s", (int)strcspn(error, "\n"), error);
    pthread_mutex_unlock(&journal->lock);
}

void gc_journal_refusal(struct gc_journal *journal, uint64_t since, char text[static GC_NOTE_SIZE])
{
    pthread_mutex_lock(&journal->lock);
    snprintf(text, GC_NOTE_SIZE, "%s", calls_so_far(journal) - journal->refused_after <= since ? journal->refusal : "");
    pthread_mutex_unlock(&journal->lock);
}

/* The index of the oldest run that the writer cannot have touched. */
static uint64_t oldest_intact(const struct gc_journal *journal, enum gc_sequence sequence)
{
    const uint64_t made = atomic_load(&journal->calls[sequence].made);

    return made < GC_RUNS ? 0 : made - GC_RUNS + 1;
}

struct gc_run gc_journal_find(const struct gc_journal *journal, enum gc_sequence sequence, uint64_t call)
{
    if (call > atomic_load(&journal->calls[sequence].started))
        return (struct gc_run){0};
    for (uint64_t index = atomic_load(&journal->calls[sequence].made); index-- > 0;) {
        const struct gc_run run = load_run(journal, sequence, index);

        if (index < oldest_intact(journal, sequence))
            break;
        if (run.first <= call)
            return run;
    }
    return (struct gc_run){0};
}

void gc_journal_copy(const struct gc_journal *journal, enum gc_sequence sequence, struct gc_history *history)
{
    const uint64_t started = atomic_load(&journal->calls[sequence].started);
    const uint64_t made = atomic_load(&journal->calls[sequence].made);

    memset(history, 0, sizeof *history);
    history->started = started;
    for (uint64_t index = made < GC_RUNS ? 0 : made - GC_RUNS; index < made; index++) {
        const struct gc_run run = load_run(journal, sequence, index);

        if (index < oldest_intact(journal, sequence))
            history->count = 0;
        else if (run.first <= started)
            history->runs[history->count++] = run;
    }
}

struct gc_divergence gc_history_compare(const struct gc_history *a, const struct gc_history *b,
                                        enum gc_sequence sequence)
{
    const uint64_t end = a->started < b->started ? a->started : b->started;
    bool agreed = false;

    /* Each round looks at the calls that the two runs in hand have in common, if there are any. */
    for (uint64_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct gc_run *left = &a->runs[i], *right = &b->runs[j];
        const uint64_t call = left->first > right->first ? left->first : right->first;
        const uint64_t left_end = i + 1 < a->count ? left[1].first : UINT64_MAX;
        const uint64_t right_end = j + 1 < b->count ? right[1].first : UINT64_MAX;

        if (call > end)
            break;
        if (call < left_end && call < right_end) {
            if (left->hash != right->hash)
                return (struct gc_divergence){call, sequence, .forgotten = !agreed && call > 1};
            agreed = true;
        }
        i += left_end <= right_end;
        j += right_end <= left_end;
    }
    return (struct gc_divergence){0};
}
