/*
 * What a rank has called on one communicator, kept for the watchdog's thread to read while the calls go on.
 *
 * Equal calls in a row form a run, and the newest runs lie in a ring. Each holds a hash of itself and all before it, so
 * two ranks have made the same calls up to number n exactly if their runs that hold n have the same hash.
 *
 * The calling thread fills a run, counts it in `made` (release), and then counts the call in `started` (release). A
 * reader loads `made` again after it has copied runs, and drops those that may have been overwritten meanwhile.
 *
 * Where the calls were made lies in a second ring, which works alike. Ranks do not compare that.
 */
#ifndef GC_TRACE_JOURNAL_H
#define GC_TRACE_JOURNAL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/waiting.h"
#include "runtime/debug/site.h"
#include "runtime/trace/agreement.h"
#include "runtime/trace/p2p_counters.h"

/* The first two are numbered as enum gc_space is, and are the ones that ranks compare. Calls count from 1 in each. */
enum gc_sequence { GC_HOST_CALLS, GC_DEVICE_CALLS, GC_SETUPS, GC_SEQUENCE_COUNT, GC_COMPARED = GC_SETUPS };

/* The signatures in GC_SETUPS. */
enum gc_setup {
    GC_SETUP_CREATE = 1,
    GC_SETUP_ROUTES,
    GC_SETUP_FOR_MESSAGE, /* of a route for a message, which the other ranks join from whatever set-up they come to */
    GC_SETUP_ALLOC,
    GC_SETUP_FREE,
    GC_SETUP_SPLIT,
    GC_SETUP_DESTROY,
};

enum { GC_RUNS = 512, GC_NOTE_SIZE = 200 };

struct gc_run {
    uint64_t first, signature, hash;
};

/* Where the calls from number `first` on were made, and what a binding needs to describe them. */
struct gc_call_origin {
    uint64_t first;
    gc_site site;
    uint64_t label[2];
};

struct gc_shared_origin {
    _Atomic uint64_t first;
    _Atomic gc_site site;
    _Atomic uint64_t label[2];
};

struct gc_calls {
    _Atomic uint64_t started;
    _Atomic uint64_t finished;       /* device calls end out of sight, and are not counted here */
    _Atomic uint64_t last;           /* signature */
    _Atomic uint64_t made;           /* runs */
    struct gc_call_origin origin;    /* the calling thread's copy of the latest */
    _Atomic uint64_t noted;          /* origins */
    _Atomic gc_site message_site;    /* of the latest message */
    struct gc_waiting host;          /* what a thread of the program's waits for */
    struct gc_waiting device;        /* what the GPU has long stood in, as the monitor of its progress finds */
    atomic_bool is_in_graph;         /* and whether that is a graph, with every plain call at an end */
    _Atomic uint64_t message_before; /* the number of the call that follows the latest message on the device */
    _Atomic uint64_t detached;       /* the latest host call with a request, noted before it is counted */
    _Atomic uint64_t joined;         /* a call whose end the program has waited for, or waits for */
};

/* Zeroed to begin with, but for the lock and the counters of messages. The rings need not be. */
struct gc_journal {
    struct gc_calls calls[GC_SEQUENCE_COUNT];
    struct gc_p2p_counters p2p_counters[GC_COMPARED];
    struct gc_agreement agreement;
    atomic_bool is_unchecked; /* the program has been told of an error, so its calls are no longer compared */

    pthread_mutex_t lock;
    uint64_t refused_after; /* how many calls had been made */
    char refusal[GC_NOTE_SIZE];

    _Atomic uint64_t runs[GC_SEQUENCE_COUNT][GC_RUNS][3];
    struct gc_shared_origin origins[GC_SEQUENCE_COUNT][GC_RUNS];
};

/* A copy of the newest runs of a sequence, the oldest first. */
struct gc_history {
    uint64_t started;
    uint64_t count;
    struct gc_run runs[GC_RUNS];
};

void gc_journal_begin_run(struct gc_journal *journal, enum gc_sequence sequence, uint64_t signature);

static inline void gc_journal_count(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1, memory_order_release);
}

static inline void gc_journal_start(struct gc_journal *journal, enum gc_sequence sequence, uint64_t signature)
{
    if (signature != atomic_load_explicit(&journal->calls[sequence].last, memory_order_relaxed))
        gc_journal_begin_run(journal, sequence, signature);
    gc_journal_count(&journal->calls[sequence].started);
}

/* Before the first call that has this site or this label is started. */
void gc_journal_note_origin(struct gc_journal *journal, enum gc_sequence sequence, gc_site site,
                            const uint64_t label[2]);

/* The same for any call that has no label. */
static inline void gc_journal_note_site(struct gc_journal *journal, enum gc_sequence sequence, gc_site site)
{
    if (site != journal->calls[sequence].origin.site)
        gc_journal_note_origin(journal, sequence, site, (uint64_t[2]){0});
}

/* From whichever thread ran the call. */
static inline void gc_journal_finish(struct gc_journal *journal, enum gc_sequence sequence)
{
    gc_journal_count(&journal->calls[sequence].finished);
}

static inline void gc_calls_note_message(struct gc_calls *calls)
{
    atomic_store_explicit(&calls->message_before, atomic_load_explicit(&calls->started, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline void gc_calls_detach_next(struct gc_calls *calls)
{
    atomic_store_explicit(&calls->detached, atomic_load_explicit(&calls->started, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline void gc_calls_join(struct gc_calls *calls, uint64_t call)
{
    atomic_store_explicit(&calls->joined, call, memory_order_release);
}

static inline void gc_calls_join_all(struct gc_calls *calls)
{
    gc_calls_join(calls, atomic_load_explicit(&calls->started, memory_order_relaxed));
}

static inline void gc_calls_await(struct gc_calls *calls, int32_t awaited)
{
    gc_waiting_set(&calls->host, awaited);
}

/* What a wait for the latest work on the device is a wait for. */
static inline int32_t gc_calls_latest(const struct gc_calls *calls)
{
    return atomic_load(&calls->message_before) > atomic_load(&calls->started) ? GC_AWAITS_MESSAGES : GC_AWAITS_CALLS;
}

/* A call that the program has begun to wait for, and so goes before any set-up that is not yet counted; or 0. */
uint64_t gc_journal_joined(const struct gc_journal *journal, enum gc_sequence sequence);

/* Keep the first line of this thread's last error, as the reason for a call that this rank did not make. */
void gc_journal_refuse(struct gc_journal *journal);

/* That reason, if no more than `since` calls have followed it; else "". */
void gc_journal_refusal(struct gc_journal *journal, uint64_t since, char text[static GC_NOTE_SIZE]);

/* The run that holds call number `call`. Its signature is 0 if the call has not been made, or is forgotten. */
struct gc_run gc_journal_find(const struct gc_journal *journal, enum gc_sequence sequence, uint64_t call);

/* Zeroed, if call number `call` has none, or it is forgotten. */
struct gc_call_origin gc_journal_find_origin(const struct gc_journal *journal, enum gc_sequence sequence,
                                             uint64_t call);

void gc_journal_copy(const struct gc_journal *journal, enum gc_sequence sequence, struct gc_history *history);

/* Where two ranks' calls first differ. */
struct gc_divergence {
    uint64_t call; /* 0 if they do not */
    uint32_t sequence;
    uint32_t forgotten; /* it was at that call or before, too long ago to say which */
};

struct gc_divergence gc_history_compare(const struct gc_history *a, const struct gc_history *b,
                                        enum gc_sequence sequence);

#endif
