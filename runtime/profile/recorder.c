/*
 * Tallies and communicators are added under the lock, published with release, and never changed or removed, so a call
 * finds its own with no lock. A track's open call has one writer, and its `start` is 0 while the rest changes.
 */
#include "runtime/profile/recorder.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"
#include "runtime/debug/text.h"
#include "runtime/profile/records.h"

enum {
    EVENTS = 1 << 15,
    COARSE_NS = 100000, /* the resolution while the ring is half full */
    SLOTS = 2 * GC_WIRE_TALLIES,
    SPARE_COMMS = 64, /* and tallies: for the calls that come once the rest are used up */
    SPARE_TALLIES = 512,
    RECENT_POSTS = 64,
};

struct gc_recorded_comm {
    struct gc_comm_declaration declaration;
    uint64_t key;
};

struct gc_tally {
    const struct gc_recorded_comm *comm;
    const char *call;
    gc_site site;
    _Atomic uint64_t count, bytes, nanoseconds, adjacent;
    _Atomic uint32_t traits;
    uint16_t index;
    bool is_ours;
    char route[48];
    struct gc_totals sent;
};

struct gc_track {
    _Atomic int64_t start; /* of the open call, or 0 */
    _Atomic uint64_t communicator, bytes;
    _Atomic uint64_t identity;   /* its number or its peer, its tally and its flags */
    _Atomic int64_t complete_to; /* 0 unless its calls are recorded late */
    atomic_bool is_taken;
    struct {
        _Atomic int64_t at;
        _Atomic uint64_t key;
    } posts[RECENT_POSTS];
};

static struct records {
    pthread_mutex_t lock;
    _Atomic int64_t resolution;
    _Atomic uint64_t lost;
    uint64_t spans, recorded, taken; /* events */
    _Atomic uint32_t comm_count, tally_count, track_count;
    uint32_t comms_sent, tallies_sent;
    struct gc_tally *_Atomic slots[SLOTS];
    struct gc_recorded_comm comms[GC_WIRE_COMMS];
    struct gc_tally tallies[GC_WIRE_TALLIES];
    struct gc_track tracks[GC_WIRE_TRACKS]; /* the first is shared by those that find no other */
    struct gc_event events[EVENTS];
} * records;

atomic_bool gc_profiling;

static _Thread_local struct gc_track *own_track;
static pthread_key_t at_thread_exit;

static void end_thread(void *track)
{
    if (own_track == track)
        gc_track_give_back(track);
    own_track = NULL;
}

bool gc_records_open(void)
{
    records = calloc(1, sizeof *records);
    if (!records)
        return false;
    pthread_mutex_init(&records->lock, NULL);
    records->track_count = 1;
    return pthread_key_create(&at_thread_exit, end_thread) == 0;
}

void gc_records_forget(void)
{
    gc_profiling = false;
    own_track = NULL;
}

static const struct gc_recorded_comm *find_comm(struct gc_comm_declaration declaration, uint32_t limit)
{
    const uint64_t key = gc_hash(0, &declaration, sizeof declaration);
    const uint32_t count = records->comm_count;

    for (uint32_t i = count; i-- > 0;)
        if (records->comms[i].key == key)
            return &records->comms[i];
    if (count >= limit)
        return NULL;
    declaration.index = count;
    records->comms[count] = (struct gc_recorded_comm){declaration, key};
    records->comm_count = count + 1;
    return &records->comms[count];
}

static const struct gc_recorded_comm *find_spare_comm(int rank)
{
    return find_comm((struct gc_comm_declaration){.rank = rank, .number = 1, .name = "(others)"}, GC_WIRE_COMMS);
}

void gc_timer_bind(struct gc_timer *timer, const struct gc_roster *roster, int rank)
{
    struct gc_comm_declaration declaration = {.rank = gc_roster_job_rank(roster, rank),
                                              .size = roster->size,
                                              .number = roster->number,
                                              .membership = roster->membership};
    const struct gc_recorded_comm *comm;

    snprintf(declaration.name, sizeof declaration.name, "%s", roster->name);
    snprintf(declaration.members, sizeof declaration.members, "%.63s", gc_roster_members(roster).text);
    pthread_mutex_lock(&records->lock);
    comm = find_comm(declaration, GC_WIRE_COMMS - SPARE_COMMS);
    if (!timer->roster)
        timer->roster = roster;
    timer->comm = comm ? comm : find_spare_comm(declaration.rank);
    pthread_mutex_unlock(&records->lock);
}

struct gc_track *gc_track_take(void)
{
    struct gc_track *track = records->tracks + 1;

    pthread_mutex_lock(&records->lock);
    while (track < records->tracks + GC_WIRE_TRACKS && atomic_exchange(&track->is_taken, true))
        track++;
    if (track == records->tracks + GC_WIRE_TRACKS)
        track = records->tracks;
    else if (track == records->tracks + records->track_count)
        records->track_count++;
    pthread_mutex_unlock(&records->lock);
    return track;
}

void gc_track_advance(struct gc_track *track, int64_t complete_to)
{
    track->complete_to = complete_to;
}

void gc_track_give_back(struct gc_track *track)
{
    track->start = 0;
    track->complete_to = 0;
    track->is_taken = false;
}

struct gc_track *gc_track_of_thread(void)
{
    if (!own_track) {
        own_track = gc_track_take();
        pthread_setspecific(at_thread_exit, own_track);
    }
    return own_track;
}

/* The slot that has this tally, or the empty one where it belongs. */
static inline struct gc_tally *_Atomic *find_slot(const struct gc_recorded_comm *comm, const char *call, gc_site site)
{
    const uint64_t hash = ((uintptr_t)comm + 3 * (uintptr_t)call + 5 * (uintptr_t)site) * UINT64_C(0x9e3779b97f4a7c15);

    for (uint64_t slot = hash >> 40;; slot++) {
        const struct gc_tally *tally = atomic_load_explicit(&records->slots[slot % SLOTS], memory_order_acquire);

        if (!tally || (tally->site == site && tally->comm == comm && tally->call == call))
            return &records->slots[slot % SLOTS];
    }
}

/* The interposer sees the MPI calls that it and the library make. */
static bool lies_in_gpucoll(gc_site site)
{
    struct gc_place place;
    const char *name;

    gc_site_locate(site, &place);
    name = gc_text_file_name(place.path);
    return gc_text_starts(name, "libgpucoll_mpi") || strcmp(name, "mpi-openmpi.so") == 0 ||
           strcmp(name, "mpi-mpich.so") == 0;
}

static struct gc_tally *add_tally(const struct gc_timer *timer, const struct gc_recorded_comm *comm, const char *call,
                                  gc_site site, uint32_t limit)
{
    struct gc_tally *_Atomic *slot = find_slot(comm, call, site);
    const uint32_t index = records->tally_count;
    struct gc_tally *tally = &records->tallies[index];

    if (*slot || !comm || index >= limit)
        return *slot;
    *tally = (struct gc_tally){comm, call, site, .index = (uint16_t)index, .is_ours = lies_in_gpucoll(site)};
    tally->traits = timer->traits | (gc_wait_is_crowded() ? GC_IS_CROWDED : 0);
    snprintf(tally->route, sizeof tally->route, "%s", timer->route ? timer->route : "");
    records->tally_count = index + 1;
    *slot = tally;
    return tally;
}

static __attribute__((noinline)) struct gc_tally *make_tally(const struct gc_timer *timer, const char *call,
                                                             gc_site site)
{
    const struct gc_recorded_comm *comm = timer->comm;
    struct gc_tally *tally;

    pthread_mutex_lock(&records->lock);
    tally = add_tally(timer, comm, call, site, GC_WIRE_TALLIES - SPARE_TALLIES);
    if (!tally)
        tally = add_tally(timer, find_spare_comm(comm->declaration.rank), call, NULL, GC_WIRE_TALLIES);
    pthread_mutex_unlock(&records->lock);
    return tally;
}

struct gc_tally *gc_tally_find(const struct gc_timer *timer, const char *call, gc_site site)
{
    const struct gc_recorded_comm *comm = atomic_load_explicit(&timer->comm, memory_order_acquire);
    struct gc_tally *tally = comm ? atomic_load_explicit(find_slot(comm, call, site), memory_order_acquire) : NULL;

    /* Another thread may have filled the empty slot meanwhile. */
    if (comm && (!tally || tally->site != site || tally->comm != comm || tally->call != call))
        tally = make_tally(timer, call, site);
    return tally && !tally->is_ours ? tally : NULL;
}

void gc_tally_count(struct gc_tally *tally, uint64_t bytes)
{
    atomic_fetch_add_explicit(&tally->count, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->bytes, bytes, memory_order_relaxed);
}

void gc_tally_add_traits(struct gc_tally *tally, unsigned traits)
{
    if (traits & ~atomic_load_explicit(&tally->traits, memory_order_relaxed))
        atomic_fetch_or(&tally->traits, traits);
}

void gc_recorder_note_lost(uint64_t count)
{
    records->lost += count;
}

static inline int32_t job_peer(const struct gc_timer *timer, const struct gc_span *span)
{
    return span->peer < 0 ? GC_ANY_PEER : gc_roster_job_rank(timer->roster, span->peer);
}

/* `length` is that of the call, or of the gap before it. */
static __attribute__((noinline)) void record(const struct gc_timer *timer, const struct gc_span *span,
                                             enum gc_event_kind kind, int64_t end, int64_t length)
{
    const struct gc_event event = {
        .start = span->start,
        .end = end,
        .communicator = timer->id,
        .bytes = span->bytes,
        .call = span->call,
        .peer = job_peer(timer, span),
        .tally = span->tally->index,
        .track = (uint16_t)(span->track - records->tracks),
        .kind = (uint16_t)kind,
        .flags = (uint16_t)span->flags,
    };
    uint64_t held;

    pthread_mutex_lock(&records->lock);
    held = records->recorded - records->taken;
    if (held == EVENTS || (held > EVENTS / 2 && length < COARSE_NS))
        records->lost++;
    else
        records->events[records->recorded++ % EVENTS] = event;
    if (kind == GC_SPAN && ++records->spans == GC_FIRST_CALLS)
        records->resolution = GC_RESOLUTION_NS;
    pthread_mutex_unlock(&records->lock);
}

static inline bool is_worth_an_event(int64_t length)
{
    return length >= atomic_load_explicit(&records->resolution, memory_order_relaxed);
}

void gc_span_begin(struct gc_timer *timer, const struct gc_span *span)
{
    struct gc_track *track = span->track;
    _Atomic uint64_t *adjacent = &span->tally->adjacent;
    const bool is_collective = span->flags & (GC_COLLECTS | GC_DETACHES);
    const uint32_t number = is_collective ? span->call : (uint32_t)job_peer(timer, span);

    atomic_store_explicit(&track->communicator, timer->id, memory_order_release);
    atomic_store_explicit(&track->bytes, span->bytes, memory_order_release);
    atomic_store_explicit(&track->identity, (uint64_t)number << 32 | (uint64_t)span->tally->index << 16 | span->flags,
                          memory_order_release);
    atomic_store_explicit(&track->start, span->start, memory_order_release);
    /* Only a remedy depends on this count, so it may lose a race. */
    if (span->flags & GC_COLLECTS && span->start - timer->left_at < GC_RESOLUTION_NS)
        atomic_store_explicit(adjacent, atomic_load_explicit(adjacent, memory_order_relaxed) + 1, memory_order_relaxed);
    if (is_collective && (is_worth_an_event(span->start - timer->left_at) || span->flags & GC_DETACHES))
        record(timer, span, GC_ARRIVAL, span->start, span->start - timer->left_at);
}

void gc_span_post(const struct gc_timer *timer, const struct gc_span *span, int peer, bool sends)
{
    const uint64_t key = timer->id + 2 * (uint64_t)peer + sends;
    __auto_type recent = &span->track->posts[key % RECENT_POSTS];
    const int64_t gap = atomic_load_explicit(&recent->key, memory_order_relaxed) == key
                            ? span->start - atomic_load_explicit(&recent->at, memory_order_relaxed)
                            : INT64_MAX;

    atomic_store_explicit(&recent->key, key, memory_order_relaxed);
    atomic_store_explicit(&recent->at, span->start, memory_order_relaxed);
    if (is_worth_an_event(gap))
        record(timer,
               &(struct gc_span){span->tally, span->track, span->start, .peer = peer,
                                 .flags = sends ? GC_SENDS : GC_RECEIVES},
               GC_POST, span->start, gap);
}

void gc_span_end(struct gc_timer *timer, const struct gc_span *span, int64_t end)
{
    atomic_store_explicit(&span->track->start, 0, memory_order_release);
    atomic_fetch_add_explicit(&span->tally->nanoseconds, (uint64_t)(end - span->start), memory_order_relaxed);
    if (span->flags & (GC_COLLECTS | GC_DETACHES))
        timer->left_at = end;
    if (is_worth_an_event(end - span->start))
        record(timer, span, GC_SPAN, end, end - span->start);
}

void gc_span_open(struct gc_timer *timer, struct gc_span *span, const char *call, gc_site site)
{
    span->tally = gc_tally_find(timer, call, site);
    if (!span->tally)
        return;
    if (span->flags & (GC_COLLECTS | GC_DETACHES))
        span->call = ++timer->calls;
    span->track = gc_track_of_thread();
    span->start = gc_now();
    gc_tally_count(span->tally, span->bytes);
    gc_span_begin(timer, span);
}

void gc_span_close(struct gc_timer *timer, const struct gc_span *span)
{
    if (span->tally)
        gc_span_end(timer, span, gc_now());
}

bool gc_records_take_comm(struct gc_wire_message *message)
{
    if (records->comms_sent == records->comm_count)
        return false;
    message->kind = GC_WIRE_COMM;
    message->count = 1;
    message->comm = records->comms[records->comms_sent++].declaration;
    return true;
}

bool gc_records_take_tally(struct gc_wire_message *message)
{
    const struct gc_tally *tally = &records->tallies[records->tallies_sent];

    if (records->tallies_sent == records->tally_count || tally->comm->declaration.index >= records->comms_sent)
        return false;
    message->kind = GC_WIRE_TALLY;
    message->count = 1;
    message->tally = (struct gc_tally_declaration){records->tallies_sent++, .comm = tally->comm->declaration.index};
    snprintf(message->tally.call, sizeof message->tally.call, "%s", tally->call);
    memcpy(message->tally.route, tally->route, sizeof tally->route);
    gc_site_locate(tally->site, &message->tally.place);
    return true;
}

bool gc_records_take_totals(struct gc_wire_message *message, uint32_t *next)
{
    message->kind = GC_WIRE_TOTALS;
    for (message->count = 0; *next < records->tallies_sent && message->count < GC_WIRE_ITEMS; ++*next) {
        struct gc_tally *tally = &records->tallies[*next];
        const struct gc_totals totals = {*next,        tally->traits,      tally->count,
                                         tally->bytes, tally->nanoseconds, tally->adjacent};

        if (memcmp(&totals, &tally->sent, sizeof totals) != 0)
            message->totals[message->count++] = tally->sent = totals;
    }
    return message->count > 0;
}

bool gc_records_take_events(struct gc_wire_message *message, uint64_t limit)
{
    message->kind = GC_WIRE_EVENTS;
    for (message->count = 0; records->taken + message->count < limit && message->count < GC_WIRE_ITEMS;
         message->count++)
        message->events[message->count] = records->events[(records->taken + message->count) % EVENTS];
    pthread_mutex_lock(&records->lock);
    records->taken += message->count;
    pthread_mutex_unlock(&records->lock);
    return message->count > 0;
}

static bool read_open_call(const struct gc_track *track, int64_t now, struct gc_event *event)
{
    const int64_t start = track->start;
    const uint64_t identity = track->identity;
    const bool is_collective = identity & (GC_COLLECTS | GC_DETACHES);

    *event = (struct gc_event){start,
                               now,
                               track->communicator,
                               track->bytes,
                               .call = is_collective ? (uint32_t)(identity >> 32) : 0,
                               .peer = is_collective ? GC_ANY_PEER : (int32_t)(identity >> 32),
                               .tally = (uint16_t)(identity >> 16),
                               .track = (uint16_t)(track - records->tracks),
                               .kind = GC_SPAN,
                               .flags = (uint16_t)identity};
    return start > 0 && start <= now && track->start == start;
}

uint64_t gc_records_mark(struct gc_wire_message *open_calls, struct gc_round_end *end)
{
    const int64_t now = gc_now();
    uint64_t recorded;

    end->complete_to = now;
    for (const struct gc_track *track = records->tracks; track < records->tracks + records->track_count; track++) {
        const int64_t complete_to = track->complete_to;

        if (complete_to && complete_to < end->complete_to)
            end->complete_to = complete_to;
    }
    /* A call that ends between these two steps is missing from this round, and is never in it twice. */
    pthread_mutex_lock(&records->lock);
    recorded = records->recorded;
    pthread_mutex_unlock(&records->lock);
    open_calls->kind = GC_WIRE_OPEN_CALLS;
    open_calls->count = 0;
    for (const struct gc_track *track = records->tracks; track < records->tracks + records->track_count; track++)
        open_calls->count += read_open_call(track, now, &open_calls->events[open_calls->count]);
    end->lost = records->lost;
    return recorded;
}
