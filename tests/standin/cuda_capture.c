/* The stand-in driver: stream capture and graphs. A graph replays its operations in the order of their capture. */
#include <stdlib.h>

#include "tests/standin/cuda_stream.h"

enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum { STATUS_ACTIVE = 1, STATUS_INVALIDATED = 2 };

struct graph {
    struct operation *first, **end;
    int gpu;
    bool executable;
    struct mark last_launch;
};

/* Never freed, since events go on naming it. */
struct capture {
    struct capture *next;
    struct graph *graph; /* NULL once the capture has ended */
    uint64_t id;
    pthread_t thread;
    int mode;
    bool spoilt;
    gc_CUstream branches[BRANCHES_MAX]; /* the first began it */
    int branch_count;
};

static struct capture *captures;
static _Thread_local int thread_mode = MODE_GLOBAL;

static int unlock(int error)
{
    pthread_mutex_unlock(&streams_lock);
    return error;
}

int spoil(struct capture *capture, int error, const char *function, const char *why)
{
    capture->spoilt = true;
    return misuse(error, "%s: %s", function, why);
}

static bool forbids_this_thread(const struct capture *capture)
{
    if (!capture->graph || capture->mode == MODE_RELAXED || thread_mode == MODE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (capture->mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL);
}

int check_no_capture(const char *function)
{
    pthread_mutex_lock(&streams_lock);
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (forbids_this_thread(capture))
            return unlock(spoil(capture, STREAM_CAPTURE_UNSUPPORTED, function, "not allowed during a capture"));
    return unlock(0);
}

static struct capture *blocking_capture(int gpu)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (int i = 0; capture->graph && i < capture->branch_count; i++)
            if (capture->branches[i]->blocking && capture->branches[i]->gpu == gpu)
                return capture;
    return NULL;
}

int check_implicit_wait(const char *function, int gpu)
{
    struct capture *capture = blocking_capture(gpu);

    return capture ? spoil(capture, STREAM_CAPTURE_IMPLICIT, function, "the legacy stream would join a capture") : 0;
}

static struct graph *new_graph(void)
{
    struct graph *graph = zeroed(sizeof *graph);

    graph->end = &graph->first;
    graph->gpu = current_gpu();
    return graph;
}

static void extend(struct graph *graph, struct work work)
{
    *graph->end = operation_of(work);
    graph->end = &(*graph->end)->next;
}

static void free_graph(struct graph *graph)
{
    while (graph->first) {
        struct operation *operation = graph->first;

        graph->first = operation->next;
        free(operation);
    }
    free(graph);
}

int capture_work(const char *function, gc_CUstream stream, struct work work)
{
    struct capture *capture = stream->frontier.capture;

    if (capture->spoilt)
        return misuse(STREAM_CAPTURE_INVALIDATED, "%s in a capture that an earlier error spoilt", function);
    extend(capture->graph, work);
    stream->frontier.seen[stream->branch]++;
    return 0;
}

static void join(struct capture *capture, gc_CUstream stream)
{
    if (capture->branch_count == BRANCHES_MAX)
        crash("more than %d streams in one capture", BRANCHES_MAX);
    stream->frontier = (struct frontier){.capture = capture};
    stream->branch = capture->branch_count;
    capture->branches[capture->branch_count++] = stream;
}

int capture_wait(gc_CUstream stream, gc_CUevent event)
{
    const char *function = "cuStreamWaitEvent";
    struct capture *ours = stream->frontier.capture;
    struct capture *theirs = event->frontier.capture;

    if (!theirs)
        return event->mark.stream ? spoil(ours, STREAM_CAPTURE_ISOLATION, function, "the event is from outside") : 0;
    if (!theirs->graph)
        return spoil(ours ? ours : theirs, CAPTURED_EVENT, function, "the event is from a capture that has ended");
    if (ours && ours != theirs)
        return spoil(ours, STREAM_CAPTURE_MERGE, function, "the event is from another capture");
    if (is_legacy(stream))
        return spoil(theirs, STREAM_CAPTURE_IMPLICIT, function, "the legacy stream would join a capture");
    if (!ours)
        join(theirs, stream);
    for (int i = 0; i < theirs->branch_count; i++)
        if (stream->frontier.seen[i] < event->frontier.seen[i])
            stream->frontier.seen[i] = event->frontier.seen[i];
    return 0;
}

/* On return the lock is held, even after an error. */
static int enter_stream(const char *function, gc_CUstream handle, gc_CUstream *stream)
{
    int error = enter_context(function);

    pthread_mutex_lock(&streams_lock);
    return error ? error : resolve(function, handle, stream);
}

int cuStreamBeginCapture(gc_CUstream handle, int mode)
{
    gc_CUstream stream = NULL;
    int error = enter_stream(__func__, handle, &stream);

    if (error)
        return unlock(error);
    if (is_legacy(stream))
        return unlock(misuse(STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured"));
    if (stream->frontier.capture)
        return unlock(misuse(ILLEGAL_STATE, "cuStreamBeginCapture on a stream that is in a capture"));

    struct capture *capture = zeroed(sizeof *capture);

    *capture = (struct capture){.next = captures,
                                .graph = new_graph(),
                                .id = captures ? captures->id + 1 : 1,
                                .thread = pthread_self(),
                                .mode = mode};
    captures = capture;
    join(capture, stream);
    return unlock(0);
}

int cuStreamEndCapture(gc_CUstream handle, struct graph **graph)
{
    gc_CUstream stream = NULL;
    int error = enter_stream(__func__, handle, &stream);

    *graph = NULL;
    if (error)
        return unlock(error);

    struct capture *capture = stream->frontier.capture;

    if (!capture || stream->branch != 0)
        return unlock(misuse(STREAM_CAPTURE_UNMATCHED, "cuStreamEndCapture on a stream that began no capture"));
    error = capture->spoilt ? STREAM_CAPTURE_INVALIDATED : 0;
    for (int i = 0; i < capture->branch_count; i++) {
        if (!error && stream->frontier.seen[i] != capture->branches[i]->frontier.seen[i])
            error = misuse(STREAM_CAPTURE_UNJOINED, "a capture ended with work in a stream that was not joined");
        capture->branches[i]->frontier.capture = NULL;
    }
    if (error)
        free_graph(capture->graph);
    else
        *graph = capture->graph;
    capture->graph = NULL;
    return unlock(error);
}

static int describe_capture(const char *function, gc_CUstream handle, int *status, uint64_t *id)
{
    gc_CUstream stream = NULL;
    int error = enter_stream(function, handle, &stream);

    if (error)
        return unlock(error);
    if (is_legacy(stream) && blocking_capture(stream->gpu))
        return unlock(STREAM_CAPTURE_IMPLICIT);

    const struct capture *capture = stream->frontier.capture;

    *status = GC_CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture)
        *status = capture->spoilt ? STATUS_INVALIDATED : STATUS_ACTIVE;
    if (capture && id)
        *id = capture->id;
    return unlock(0);
}

int cuStreamGetCaptureInfo(gc_CUstream stream, int *status, uint64_t *id)
{
    return describe_capture(__func__, stream, status, id);
}

int cuStreamIsCapturing(gc_CUstream stream, int *status)
{
    return describe_capture(__func__, stream, status, NULL);
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int before = thread_mode;

    thread_mode = *mode;
    *mode = before;
    return enter(__func__);
}

int cuGraphInstantiateWithFlags(struct graph **executable, struct graph *graph, unsigned long long flags)
{
    int error = enter_context(__func__);

    if (error)
        return error;
    if (!graph || graph->executable || flags)
        return misuse(INVALID_VALUE, "cuGraphInstantiateWithFlags of no graph, or with flags");
    *executable = new_graph();
    (*executable)->executable = true;
    for (struct operation *operation = graph->first; operation; operation = operation->next)
        extend(*executable, (struct work){operation->run, operation->payload, operation->bytes});
    return 0;
}

static void run_graph(const void *payload)
{
    const struct operation *operation = *(struct operation *const *)payload;

    for (; operation; operation = operation->next)
        operation->run(operation->payload);
}

int cuGraphLaunch(struct graph *graph, gc_CUstream stream)
{
    int error = enter_context(__func__);

    if (error)
        return error;
    if (!graph || !graph->executable || graph->gpu != current_gpu())
        return misuse(INVALID_VALUE, "cuGraphLaunch of a graph that was not instantiated in this context");
    return launch(__func__, stream, (struct work){run_graph, (void *)&graph->first, sizeof(void *)},
                  &graph->last_launch);
}

static int destroy(const char *function, struct graph *graph, bool executable)
{
    if (!graph || graph->executable != executable)
        return misuse(INVALID_VALUE, "%s of something else", function);
    pthread_mutex_lock(&streams_lock);
    wait_until(graph->last_launch);
    pthread_mutex_unlock(&streams_lock);
    free_graph(graph);
    return enter(function);
}

int cuGraphExecDestroy(struct graph *graph)
{
    return destroy(__func__, graph, true);
}

int cuGraphDestroy(struct graph *graph)
{
    return destroy(__func__, graph, false);
}
