/*
 * The calling thread fills the slot of submission n, and then the stream order counts n in `submitted` (release). The
 * reader, of which `lock` admits one, raises `read` (release) once it is done with a slot. A submission whose slot is
 * still in use goes untimed.
 */
#include "collectives/core/device_timer.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/core/gpu_clock.h"
#include "collectives/core/stream_order.h"
#include "collectives/core/timed_call.h"
#include "runtime/base/host_info.h"
#include "runtime/memory/shm_segment.h"

enum {
    SLOTS = GC_LOGGED_CALLS,
    STAMPS = 1 << 15,
    CAPTURED_MAX = 1 << 14,
    END_OF_CAPTURE = 0, /* in place of a captured call, in a stamp */
};

struct slot {
    gc_CUevent start, end;
    bool is_by_kernel;
    _Atomic uint64_t number; /* of the submission */
    struct gc_timed_call call;
};

struct stamps {
    uint64_t count, reading_count;
    struct gc_stamp reading, ring[STAMPS];
    struct gc_kernel_times times[SLOTS];
};

struct gc_device_timer {
    struct gc_stream_order *order;
    struct gc_timer *timer;
    gc_CUstream stream; /* for the clocks' readings */
    struct gc_gpu_clock event_clock, kernel_clock;
    pthread_mutex_t lock;
    bool shares_ends; /* with the submissions */

    struct gc_timed_sequence plain;
    gc_CUevent reference, next_reference;
    int64_t reference_at;
    int64_t caller_read_at;
    uint32_t skipped; /* collectives that have gone untimed since the last that was timed */
    _Atomic uint64_t read;
    struct slot slots[SLOTS];

    struct gc_timed_sequence graphs;
    struct stamps *stamps;
    gc_CUdeviceptr stamps_address;
    uint64_t stamps_read, readings;
    void *captured; /* a tree of the different struct gc_timed_call that stamps point to */
    int captured_count;
};

static bool ask_for_event(void *context)
{
    const struct gc_device_timer *self = context;

    return gc_cuda.cuEventRecord(self->next_reference, self->stream) == 0;
}

/* False if `event` has not been reached. */
static bool read_event(const struct gc_device_timer *self, gc_CUevent event, int64_t *reading)
{
    float milliseconds = 0;

    if (gc_cuda.cuEventElapsedTime(&milliseconds, self->reference, event) != 0)
        return false;
    *reading = self->reference_at + (int64_t)((double)milliseconds * 1e6);
    return true;
}

/* Events give only differences, as a float. So each reading becomes the point that the next ones are measured from. */
static bool has_event_come(void *context, int64_t *reading)
{
    struct gc_device_timer *self = context;
    gc_CUevent reached = self->next_reference;

    *reading = 0;
    if (self->event_clock.is_set ? !read_event(self, reached, reading) : gc_cuda.cuEventQuery(reached) != 0)
        return false;
    self->next_reference = self->reference;
    self->reference = reached;
    self->reference_at = *reading;
    return true;
}

static gpucoll_status_t stamp(const struct gc_device_timer *self, size_t count, size_t ring, uint64_t capacity,
                              const struct gc_timed_call *call, gc_CUstream stream)
{
    struct gc_stamp_job job = {self->stamps_address + count, self->stamps_address + ring, capacity, (uintptr_t)call};

    return gc_launch_stamp(self->order->log.kernels, &job, stream);
}

static bool ask_for_stamp(void *context)
{
    const struct gc_device_timer *self = context;

    return !stamp(self, offsetof(struct stamps, reading_count), offsetof(struct stamps, reading), 1, NULL,
                  self->stream);
}

static bool has_stamp_come(void *context, int64_t *reading)
{
    struct gc_device_timer *self = context;

    if (__atomic_load_n(&self->stamps->reading_count, __ATOMIC_ACQUIRE) == self->readings)
        return false;
    self->readings++;
    *reading = (int64_t)self->stamps->reading.time;
    return true;
}

static void open_sequence(struct gc_device_timer *self, struct gc_timed_sequence *sequence, uint64_t id)
{
    sequence->timer = (struct gc_timer){.roster = self->timer->roster, .id = id};
    sequence->track = gc_track_take();
}

static gpucoll_status_t acquire(struct gc_device_timer *self)
{
    const size_t bytes = gc_round_up(sizeof *self->stamps, gc_page_size());
    gpucoll_status_t status = gc_gpu_stream(&self->stream);

    if (!status)
        status = GC_CU(cuEventCreate, &self->reference, 0);
    if (!status)
        status = GC_CU(cuEventCreate, &self->next_reference, 0);
    for (int i = 0; !status && i < SLOTS; i++)
        if ((status = GC_CU(cuEventCreate, &self->slots[i].start, 0)) == GPUCOLL_OK)
            status = GC_CU(cuEventCreate, &self->slots[i].end, 0);
    if (status)
        return status;
    self->stamps = aligned_alloc(gc_page_size(), bytes);
    if (!self->stamps)
        return gc_fail_errno(ENOMEM, "time a route's calls");
    return gc_gpu_pin(memset(self->stamps, 0, bytes), bytes, &self->stamps_address);
}

gpucoll_status_t gc_device_timer_open(struct gc_stream_order *order, struct gc_timer *timer,
                                      struct gc_device_timer **result)
{
    struct gc_device_timer *self = *result = calloc(1, sizeof *self);

    if (!self)
        return gc_fail_errno(ENOMEM, "time a route's calls");
    pthread_mutex_init(&self->lock, NULL);
    self->order = order;
    self->timer = timer;
    self->event_clock = (struct gc_gpu_clock){ask_for_event, has_event_come, .context = self};
    self->kernel_clock = (struct gc_gpu_clock){ask_for_stamp, has_stamp_come, .context = self};
    open_sequence(self, &self->plain, timer->id);
    open_sequence(self, &self->graphs, ~timer->id);
    return acquire(self);
}

/* Where every call needs an event that times its end, the submission has no need of another. */
void gc_device_timer_start(struct gc_device_timer *self)
{
    const int mode = gc_gpu_ignore_captures();

    pthread_mutex_lock(&self->lock);
    self->shares_ends = !self->order->route->engine->time_next || !self->order->log.kernels;
    for (int i = 0; self->shares_ends && i < SLOTS; i++) {
        gc_CUevent untimed = self->order->submissions[i].end;

        self->order->submissions[i].end = self->slots[i].end;
        self->slots[i].end = untimed;
    }
    gc_gpu_clock_set(&self->event_clock);
    if (self->order->log.kernels)
        gc_gpu_clock_set(&self->kernel_clock);
    pthread_mutex_unlock(&self->lock);
    gc_gpu_heed_captures(mode);
}

void gc_device_timer_close(struct gc_device_timer *self)
{
    const struct gc_gpu *gpu = self ? self->order->gpu : NULL;

    if (!self)
        return;
    gc_track_give_back(self->plain.track);
    gc_track_give_back(self->graphs.track);
    for (int i = 0; i < SLOTS; i++) {
        GC_CU_RELEASE(gpu, cuEventDestroy, self->slots[i].start);
        GC_CU_RELEASE(gpu, cuEventDestroy, self->slots[i].end);
    }
    GC_CU_RELEASE(gpu, cuEventDestroy, self->reference);
    GC_CU_RELEASE(gpu, cuEventDestroy, self->next_reference);
    /* A reading that is still to come would write to them. */
    gc_gpu_clock_await(&self->kernel_clock);
    if (self->stamps_address && !self->kernel_clock.is_asking)
        GC_CU_RELEASE(gpu, cuMemHostUnregister, self->stamps);
    if (!self->kernel_clock.is_asking)
        free(self->stamps);
    GC_CU_RELEASE(gpu, cuStreamDestroy, self->stream);
    tdestroy(self->captured, free);
    free(self);
}

static bool leave_to_kernel(struct gc_device_timer *self, const struct gc_call *whole, uint64_t number)
{
    struct gc_engine *engine = self->order->route->engine;
    const size_t offset = offsetof(struct stamps, times) + number % SLOTS * sizeof(struct gc_kernel_times);

    if (self->shares_ends || whole->kind == GC_GROUP)
        return false;
    self->stamps->times[number % SLOTS] = (struct gc_kernel_times){0};
    return engine->time_next(engine, whole, self->stamps_address + offset);
}

/* `call` is `whole`, or one of its members. */
static gpucoll_status_t begin_plain(struct gc_device_timer *self, struct gc_timed_call *call,
                                    const struct gc_call *whole)
{
    const uint64_t number = atomic_load_explicit(&self->order->submitted, memory_order_relaxed) + 1;
    struct slot *slot = &self->slots[number % SLOTS];
    const bool is_first = atomic_load_explicit(&slot->number, memory_order_relaxed) != number;
    const int64_t now = gc_now();

    gc_tally_count(call->span.tally, call->span.bytes);
    if (!is_first) {
        gc_timed_call_join(&slot->call, call);
        return GPUCOLL_OK;
    }
    if (number % (SLOTS / 8) == 0 || now - self->caller_read_at >= GC_DEVICE_TIMER_TICK_NS) {
        const int mode = gc_gpu_ignore_captures();

        gc_device_timer_read(self, true);
        gc_gpu_heed_captures(mode);
        self->caller_read_at = now;
    }
    if (number - atomic_load_explicit(&self->read, memory_order_acquire) >= SLOTS) {
        self->skipped += call->collectives;
        return GPUCOLL_OK;
    }
    slot->call = *call;
    slot->call.span.call = self->skipped;
    self->skipped = 0;
    slot->is_by_kernel = leave_to_kernel(self, whole, number);
    atomic_store_explicit(&slot->number, number, memory_order_relaxed);
    return slot->is_by_kernel ? GPUCOLL_OK : GC_CU(cuEventRecord, slot->start, whole->stream);
}

gpucoll_status_t gc_device_timer_end(struct gc_device_timer *self, uint64_t number, gc_CUstream stream)
{
    const struct slot *slot = &self->slots[number % SLOTS];

    if (self->shares_ends || slot->is_by_kernel || atomic_load_explicit(&slot->number, memory_order_relaxed) != number)
        return GPUCOLL_OK;
    return GC_CU(cuEventRecord, slot->end, stream);
}

static int compare_calls(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct gc_timed_call));
}

/* One like `call` that lasts as long as any graph can; or NULL. */
static const struct gc_timed_call *keep(struct gc_device_timer *self, const struct gc_timed_call *call)
{
    struct gc_timed_call **found = tfind(call, &self->captured, compare_calls), *copy;

    if (found || self->captured_count == CAPTURED_MAX || (copy = malloc(sizeof *copy)) == NULL)
        return found ? *found : NULL;
    if (tsearch(memcpy(copy, call, sizeof *copy), &self->captured, compare_calls)) {
        self->captured_count++;
        return copy;
    }
    free(copy);
    return NULL;
}

static gpucoll_status_t stamp_call(const struct gc_device_timer *self, const struct gc_timed_call *call,
                                   gc_CUstream stream)
{
    return stamp(self, offsetof(struct stamps, count), offsetof(struct stamps, ring), STAMPS, call, stream);
}

static gpucoll_status_t begin_one(struct gc_device_timer *self, const struct gc_call *call, const struct gc_call *whole,
                                  gc_site site)
{
    const struct gc_timed_call *kept;
    struct gc_timed_call timed;

    gc_timed_call_describe(self->timer, call, site, &timed);
    if (!timed.span.tally)
        return GPUCOLL_OK;
    if (!call->captured)
        return begin_plain(self, &timed, whole);
    if (self->order->log.kernels && (kept = keep(self, &timed)) != NULL)
        return stamp_call(self, kept, call->stream);
    gc_recorder_note_lost(1);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_device_timer_begin(struct gc_device_timer *self, const struct gc_call *call, gc_site site)
{
    gpucoll_status_t status = call->kind == GC_GROUP ? GPUCOLL_OK : begin_one(self, call, call, site);

    for (size_t i = 0; !status && i < gc_call_member_count(call); i++) {
        const struct gc_call member = gc_call_member(call, i);

        status = begin_one(self, &member, call, site);
    }
    return status;
}

gpucoll_status_t gc_device_timer_end_capture(struct gc_device_timer *self, gc_CUstream stream)
{
    return self->order->log.kernels ? stamp_call(self, (struct gc_timed_call *)END_OF_CAPTURE, stream) : GPUCOLL_OK;
}

/* By the host's clock. False if submission `number` has not come so far. */
static bool read_time(struct gc_device_timer *self, uint64_t number, bool is_end, int64_t *time)
{
    const struct slot *slot = &self->slots[number % SLOTS];
    const struct gc_kernel_times *times = &self->stamps->times[number % SLOTS];
    struct gc_gpu_clock *clock = slot->is_by_kernel ? &self->kernel_clock : &self->event_clock;
    gc_CUevent end = self->shares_ends ? gc_submission(self->order, number)->end : slot->end;

    if (!clock->is_set)
        return false;
    if (slot->is_by_kernel)
        *time = (int64_t)__atomic_load_n(is_end ? &times->end : &times->start, __ATOMIC_RELAXED);
    if (slot->is_by_kernel ? !*time : !read_event(self, is_end ? end : slot->start, time))
        return false;
    *time += clock->offset;
    return true;
}

/* Returns whether the reader is done with it. */
static bool read_slot(struct gc_device_timer *self, uint64_t number)
{
    const struct slot *slot = &self->slots[number % SLOTS];
    int64_t start, end;
    bool has_ended;

    if (atomic_load_explicit(&slot->number, memory_order_relaxed) != number) {
        gc_recorder_note_lost(1);
        return true;
    }
    if (!self->plain.open.span.tally) {
        if (!read_time(self, number, false, &start))
            return false;
        gc_timed_sequence_begin(&self->plain, &slot->call, start);
    }
    has_ended = read_time(self, number, true, &end);
    /* The submission's event may have been used again. */
    if (self->shares_ends && atomic_load(&self->order->submitted) - number >= SLOTS - 1) {
        gc_recorder_note_lost(1);
        gc_timed_sequence_end(&self->plain, self->plain.open.span.start);
        return true;
    }
    if (has_ended)
        gc_timed_sequence_end(&self->plain, end);
    return has_ended;
}

static void read_stamp(struct gc_device_timer *self, struct gc_stamp stamp)
{
    const struct gc_timed_call *call =
        (const struct gc_timed_call *)(uintptr_t)stamp.token; /* NOLINT(*-no-int-to-ptr) */
    const int64_t time = (int64_t)stamp.time + self->kernel_clock.offset;
    struct gc_timed_sequence *graphs = &self->graphs;

    if (!call) {
        gc_timed_sequence_end(graphs, time);
        return;
    }
    gc_tally_count(call->span.tally, call->span.bytes);
    if (!graphs->open.span.tally) {
        gc_timed_sequence_begin(graphs, call, time);
        return;
    }
    gc_timed_sequence_post(graphs, call, &graphs->open.span);
    gc_timed_call_join(&graphs->open, call);
}

static void read_stamps(struct gc_device_timer *self, uint64_t count)
{
    if (count - self->stamps_read > STAMPS) {
        gc_recorder_note_lost((count - STAMPS / 2 - self->stamps_read) / 2);
        self->stamps_read = count - STAMPS / 2;
    }
    for (; self->stamps_read < count; self->stamps_read++) {
        const struct gc_stamp *stamp = &self->stamps->ring[self->stamps_read % STAMPS];

        read_stamp(self, (struct gc_stamp){__atomic_load_n(&stamp->time, __ATOMIC_RELAXED),
                                           __atomic_load_n(&stamp->token, __ATOMIC_RELAXED)});
    }
}

static bool needs_cuda(const struct gc_device_timer *self, uint64_t number)
{
    const struct slot *slot = &self->slots[number % SLOTS];

    return atomic_load_explicit(&slot->number, memory_order_relaxed) == number &&
           !(slot->is_by_kernel && self->kernel_clock.is_set);
}

/* Returns whether it has seen all that the GPU has done. */
static bool read_slots(struct gc_device_timer *self, uint64_t submitted, bool may_call_cuda)
{
    for (uint64_t number = self->read + 1; number <= submitted; number++) {
        if (!may_call_cuda && needs_cuda(self, number))
            return false;
        if (!read_slot(self, number))
            break;
        atomic_store_explicit(&self->read, number, memory_order_release);
    }
    return true;
}

void gc_device_timer_read(struct gc_device_timer *self, bool may_call_cuda)
{
    int64_t now;
    uint64_t submitted, stamped;

    pthread_mutex_lock(&self->lock);
    now = gc_now();
    submitted = atomic_load(&self->order->submitted);
    stamped = __atomic_load_n(&self->stamps->count, __ATOMIC_ACQUIRE);
    if (may_call_cuda && submitted)
        gc_gpu_clock_update(&self->event_clock);
    if (may_call_cuda && (stamped || (submitted && !self->shares_ends)))
        gc_gpu_clock_update(&self->kernel_clock);
    if (read_slots(self, submitted, may_call_cuda))
        gc_track_advance(self->plain.track, now);
    if (self->kernel_clock.is_set)
        read_stamps(self, stamped);
    pthread_mutex_unlock(&self->lock);
}

bool gc_device_timer_wants_reading(struct gc_device_timer *self)
{
    const uint64_t stamped = __atomic_load_n(&self->stamps->count, __ATOMIC_ACQUIRE);
    bool is_due;

    pthread_mutex_lock(&self->lock);
    is_due = gc_gpu_clock_is_due(&self->kernel_clock);
    pthread_mutex_unlock(&self->lock);
    return is_due && stamped &&
           __atomic_load_n(&self->stamps->ring[(stamped - 1) % STAMPS].token, __ATOMIC_RELAXED) != END_OF_CAPTURE;
}

void gc_device_timer_stop(struct gc_device_timer *self)
{
    gc_track_advance(self->plain.track, 0);
}
