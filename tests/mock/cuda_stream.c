/* The mock driver: streams and events. Each stream has a thread, which runs its operations some time later. */
#include "tests/mock/cuda_stream.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM_MAGIC = 0x5354524d, EVENT_MAGIC = 0x45564e54, QUEUE_MAX = 1000, LAG_MAX_NS = 100000 };
enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2 };

pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static gc_CUstream streams;
static gc_CUevent events;
static gc_CUstream legacy[GPUS_MAX];
static _Thread_local gc_CUstream per_thread[GPUS_MAX];
static struct mark newest[GPUS_MAX];

static bool has_passed(struct mark mark)
{
    return !mark.stream || mark.stream->finished >= mark.count;
}

static struct mark end_of(gc_CUstream stream)
{
    return (struct mark){stream, stream->issued};
}

void wait_until(struct mark mark)
{
    while (!has_passed(mark))
        pthread_cond_wait(&mark.stream->changed, &streams_lock);
}

bool passed(struct mark mark)
{
    pthread_mutex_lock(&streams_lock);
    return unlock(has_passed(mark));
}

static void run_first(gc_CUstream stream, bool was_idle)
{
    struct operation *operation = stream->first;

    for (size_t i = 0; i < operation->after_count; i++)
        wait_until(operation->after[i]);
    pthread_mutex_unlock(&streams_lock);
    if (was_idle) /* so that work which nothing orders does run in either order */
        sleep_ns(now_ns() % LAG_MAX_NS);
    if (operation->run)
        operation->run(operation->payload);
    pthread_mutex_lock(&streams_lock);
    stream->first = operation->next;
    if (!stream->first)
        stream->end = &stream->first;
    stream->finished++;
    pthread_cond_broadcast(&stream->changed);
    free(operation->after);
    free(operation);
}

static void *serve(void *argument)
{
    gc_CUstream stream = argument;
    bool was_idle = true;

    become_stream_thread(stream->gpu);
    pthread_mutex_lock(&streams_lock);
    while (stream->first || stream->magic == STREAM_MAGIC) {
        bool idle = !stream->first;

        if (idle)
            pthread_cond_wait(&stream->changed, &streams_lock);
        else
            run_first(stream, was_idle);
        was_idle = idle;
    }
    pthread_mutex_unlock(&streams_lock);
    return NULL;
}

static gc_CUstream new_stream(bool blocking)
{
    gc_CUstream stream = zeroed(sizeof *stream);
    sigset_t all;
    sigset_t before;
    pthread_t thread;

    *stream = (struct CUstream_st){
        .magic = STREAM_MAGIC,
        .next = streams,
        .id = streams ? streams->id + 1 : 1,
        .gpu = current_gpu(),
        .blocking = blocking,
        .end = &stream->first,
    };
    pthread_cond_init(&stream->changed, NULL);
    streams = stream;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, serve, stream) != 0)
        crash("cannot start a stream's thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
    return stream;
}

int resolve(const char *function, gc_CUstream handle, gc_CUstream *stream)
{
    int gpu = current_gpu();

    if ((uintptr_t)handle <= PER_THREAD_HANDLE) {
        gc_CUstream *slot = (uintptr_t)handle == PER_THREAD_HANDLE ? &per_thread[gpu] : &legacy[gpu];

        if (!*slot || (*slot)->magic != STREAM_MAGIC)
            *slot = new_stream(true);
        handle = *slot;
    }
    if ((intptr_t)handle == -1 || handle->magic != STREAM_MAGIC)
        crash("%s on a stream that does not exist", function);
    *stream = handle;
    return handle->gpu == gpu ? 0 : misuse(INVALID_HANDLE, "%s on a stream of another context", function);
}

bool is_legacy(gc_CUstream stream)
{
    return stream == legacy[stream->gpu];
}

static int resolve_for_work(const char *function, gc_CUstream handle, gc_CUstream *stream)
{
    int error = resolve(function, handle, stream);

    return !error && is_legacy(*stream) ? check_implicit_wait(function, (*stream)->gpu) : error;
}

struct operation *operation_of(struct work work)
{
    struct operation *operation = zeroed(sizeof *operation + work.bytes);

    operation->run = work.run;
    operation->bytes = work.bytes;
    if (work.bytes)
        memcpy(operation->payload, work.payload, work.bytes);
    return operation;
}

static void depend(struct operation *operation, struct mark mark)
{
    if (has_passed(mark))
        return;

    struct mark *after = realloc(operation->after, (operation->after_count + 1) * sizeof mark);

    if (!after)
        crash("no memory");
    after[operation->after_count++] = mark;
    operation->after = after;
}

static bool take_turns(gc_CUstream one, gc_CUstream other)
{
    return one->gpu == other->gpu && one->blocking && other->blocking && is_legacy(one) != is_legacy(other);
}

struct mark append(gc_CUstream stream, struct work work, struct mark after)
{
    struct operation *operation = operation_of(work);

    while (stream->issued - stream->finished >= QUEUE_MAX)
        pthread_cond_wait(&stream->changed, &streams_lock);
    depend(operation, after);
    for (gc_CUstream other = streams; other; other = other->next)
        if (take_turns(stream, other))
            depend(operation, end_of(other));
    if (number_from("CUDA_DEVICE_MAX_CONNECTIONS", 8) == 1) /* all streams share one hardware queue */
        depend(operation, newest[stream->gpu]);
    *stream->end = operation;
    stream->end = &operation->next;
    stream->issued++;
    pthread_cond_broadcast(&stream->changed);
    return newest[stream->gpu] = end_of(stream);
}

int enqueue(const char *function, gc_CUstream handle, struct work work, struct mark *order)
{
    gc_CUstream stream = NULL;
    struct mark unordered = {0};

    pthread_mutex_lock(&streams_lock);

    int error = resolve_for_work(function, handle, &stream);

    if (error)
        return unlock(error);
    if (stream->frontier.capture)
        return unlock(capture_work(function, stream, work));
    order = order ? order : &unordered;
    *order = append(stream, work, *order);
    return unlock(0);
}

static int look_at(const char *function, gc_CUstream handle, bool wait)
{
    gc_CUstream stream = NULL;

    pthread_mutex_lock(&streams_lock);

    int error = resolve_for_work(function, handle, &stream);

    if (error)
        return unlock(error);
    if (stream->frontier.capture)
        return unlock(spoil(stream->frontier.capture, STREAM_CAPTURE_UNSUPPORTED, function, "the stream is captured"));
    for (gc_CUstream other = streams; other; other = other->next) {
        const struct mark end = {other, other->issued - (other->lazy_event && other->lazy_event == other->issued)};

        if (other != stream && !(is_legacy(stream) && take_turns(stream, other)))
            continue;
        if (wait)
            wait_until(end);
        else if (!has_passed(end))
            error = NOT_READY;
    }
    return unlock(error);
}

int synchronize(const char *function, gc_CUstream handle)
{
    return look_at(function, handle, true);
}

void drain_context(void)
{
    pthread_mutex_lock(&streams_lock);
    for (gc_CUstream stream = streams; stream; stream = stream->next)
        if (stream->gpu == current_gpu())
            wait_until(end_of(stream));
    pthread_mutex_unlock(&streams_lock);
}

void destroy_streams_and_events(int gpu)
{
    pthread_mutex_lock(&streams_lock);
    for (gc_CUstream stream = streams; stream; stream = stream->next) {
        if (stream->gpu == gpu) {
            wait_until(end_of(stream));
            stream->magic = 0;
            pthread_cond_broadcast(&stream->changed);
        }
    }
    for (gc_CUevent event = events; event; event = event->next)
        if (event->gpu == gpu)
            event->magic = 0;
    legacy[gpu] = NULL;
    pthread_mutex_unlock(&streams_lock);
}

static int create_stream(const char *function, gc_CUstream *stream, unsigned flags)
{
    int error =
        flags > GC_CU_STREAM_NON_BLOCKING ? misuse(INVALID_VALUE, "%s: bad flags", function) : enter_context(function);

    pthread_mutex_lock(&streams_lock);
    mock_ledger.acquisitions++;
    if (!error)
        *stream = new_stream(flags == 0);
    return unlock(error);
}

int cuStreamCreate(gc_CUstream *stream, unsigned flags)
{
    return create_stream(__func__, stream, flags);
}

int cuStreamCreateWithPriority(gc_CUstream *stream, unsigned flags, int priority)
{
    (void)priority;
    return create_stream(__func__, stream, flags);
}

int cuStreamDestroy(gc_CUstream handle)
{
    gc_CUstream stream = NULL;
    int error = enter_context(__func__);

    if (error)
        return error;
    if ((uintptr_t)handle <= PER_THREAD_HANDLE)
        return misuse(INVALID_HANDLE, "cuStreamDestroy of a default stream");
    pthread_mutex_lock(&streams_lock);
    error = resolve(__func__, handle, &stream);
    if (!error) {
        stream->magic = 0;
        pthread_cond_broadcast(&stream->changed);
    }
    return unlock(error);
}

int cuStreamGetId(gc_CUstream handle, unsigned long long *id)
{
    gc_CUstream stream = NULL;
    int error = enter_context(__func__);

    pthread_mutex_lock(&streams_lock);
    if (!error && !(error = resolve(__func__, handle, &stream)))
        *id = stream->id;
    return unlock(error);
}

int cuStreamQuery(gc_CUstream stream)
{
    int error = enter_uncaptured(__func__);

    return error ? error : look_at(__func__, stream, false);
}

int cuStreamSynchronize(gc_CUstream stream)
{
    int error = enter_uncaptured(__func__);

    return error ? error : synchronize(__func__, stream);
}

struct host_call {
    void (*function)(void *);
    void *argument;
};

/* The real driver may run host functions one at a time, so one that waits for another is stuck here too. */
static void run_host_call(const void *payload)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    const struct host_call *call = payload;

    pthread_mutex_lock(&turn);
    in_host_function = true;
    call->function(call->argument);
    in_host_function = false;
    pthread_mutex_unlock(&turn);
}

int cuLaunchHostFunc(gc_CUstream stream, void (*function)(void *), void *argument)
{
    struct host_call call = {function, argument};
    int error = enter_context(__func__);

    return error ? error : enqueue(__func__, stream, (struct work){run_host_call, &call, sizeof call}, NULL);
}

int check_event(const char *function, gc_CUevent event, bool any_context)
{
    if (!event || event->magic != EVENT_MAGIC)
        crash("%s of an event that does not exist", function);
    if (!any_context && event->gpu != current_gpu())
        return misuse(INVALID_HANDLE, "%s of another context's event", function);
    return 0;
}

int cuEventCreate(gc_CUevent *event, unsigned flags)
{
    int error = flags > 7 ? misuse(INVALID_VALUE, "cuEventCreate: bad flags") : enter_context(__func__);

    if (error)
        return error;
    mock_ledger.acquisitions++;
    *event = zeroed(sizeof **event);
    pthread_mutex_lock(&streams_lock);
    **event = (struct CUevent_st){
        .magic = EVENT_MAGIC, .next = events, .gpu = current_gpu(), .timed = !(flags & GC_CU_EVENT_DISABLE_TIMING)};
    events = *event;
    return unlock(0);
}

int cuEventDestroy(gc_CUevent event)
{
    int error = enter_context(__func__);

    pthread_mutex_lock(&streams_lock);
    if (!error && !(error = check_event(__func__, event, false)))
        event->magic = 0;
    return unlock(error);
}

static void run_stamp(const void *payload)
{
    __atomic_store_n(*(uint64_t *const *)payload, now_ns(), __ATOMIC_RELAXED);
}

void record(gc_CUevent event, gc_CUstream stream)
{
    uint64_t *time = &event->time;

    event->frontier = stream->frontier;
    if (!stream->frontier.capture)
        event->mark = append(stream, (struct work){run_stamp, (void *)&time, sizeof time}, (struct mark){0});
}

int cuEventRecord(gc_CUevent event, gc_CUstream handle)
{
    gc_CUstream stream = NULL;
    int error = enter_context(__func__);

    pthread_mutex_lock(&streams_lock);
    if (error || (error = check_event(__func__, event, false)) || (error = resolve_for_work(__func__, handle, &stream)))
        return unlock(error);
    record(event, stream);
    /* Such an event follows the legacy stream, but a wait for its own stream does not. */
    if (!event->timed && !stream->frontier.capture && legacy[stream->gpu] && take_turns(stream, legacy[stream->gpu]) &&
        !has_passed(end_of(legacy[stream->gpu])))
        stream->lazy_event = stream->issued;
    return unlock(0);
}

int cuStreamWaitEvent(gc_CUstream handle, gc_CUevent event, unsigned flags)
{
    gc_CUstream stream = NULL;
    int error = flags > GC_CU_EVENT_WAIT_EXTERNAL ? misuse(INVALID_VALUE, "cuStreamWaitEvent: bad flags")
                                                  : enter_context(__func__);

    pthread_mutex_lock(&streams_lock);
    if (error || (error = check_event(__func__, event, true)) || (error = resolve_for_work(__func__, handle, &stream)))
        return unlock(error);
    if (flags)
        return unlock(capture_external_wait(stream, event));
    if (stream->frontier.capture || event->frontier.capture)
        return unlock(capture_wait(stream, event));
    append(stream, (struct work){0}, event->mark);
    return unlock(0);
}

int follow(gc_CUstream stream, gc_CUstream leader)
{
    gc_CUevent event = NULL;
    int error = cuEventCreate(&event, GC_CU_EVENT_DISABLE_TIMING);

    if (error || (error = cuEventRecord(event, leader)) || (error = cuStreamWaitEvent(stream, event, 0)))
        return error;
    return cuEventDestroy(event);
}

static int look_at_event(const char *function, gc_CUevent event, bool wait)
{
    int error = enter_uncaptured(function);

    pthread_mutex_lock(&streams_lock);
    if (error || (error = check_event(function, event, false)))
        return unlock(error);
    if (event->frontier.capture)
        return unlock(spoil(event->frontier.capture, CAPTURED_EVENT, function, "the event was recorded in a capture"));
    if (wait)
        wait_until(event->mark);
    return unlock(wait || has_passed(event->mark) ? 0 : NOT_READY);
}

int cuEventQuery(gc_CUevent event)
{
    return look_at_event(__func__, event, false);
}

int cuEventSynchronize(gc_CUevent event)
{
    return look_at_event(__func__, event, true);
}

int cuEventElapsedTime(float *milliseconds, gc_CUevent start, gc_CUevent end)
{
    int error = 0;

    if ((error = look_at_event(__func__, start, false)) || (error = look_at_event(__func__, end, false)))
        return error;
    if (!start->timed || !end->timed || !start->mark.stream || !end->mark.stream)
        return misuse(INVALID_HANDLE, "cuEventElapsedTime of an event with no timing, or that was never recorded");
    *milliseconds = (float)((double)(int64_t)(end->time - start->time) / 1e6);
    return 0;
}
