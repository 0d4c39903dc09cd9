/* The mock driver: stream capture. */
#include "tests/mock/cuda_graph.h"

enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum { STATUS_ACTIVE = 1, STATUS_INVALIDATED = 2 };

/* Never freed, since events go on naming it. */
struct capture {
    struct capture *next;
    gc_CUgraph graph; /* NULL once the capture has ended */
    uint64_t id;
    pthread_t thread;
    int mode;
    bool spoilt;
    gc_CUstream branches[BRANCHES_MAX]; /* the first began it */
    int branch_count;
    struct operation *last[BRANCHES_MAX]; /* of each, since several threads may add to one graph */
    gc_CUgraphNode latest[BRANCHES_MAX];  /* MARKERs */
};

static struct capture *captures;
static _Thread_local int thread_mode = MODE_GLOBAL;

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

int capture_work(const char *function, gc_CUstream stream, struct work work)
{
    struct capture *capture = stream->frontier.capture;

    if (capture->spoilt)
        return misuse(STREAM_CAPTURE_INVALIDATED, "%s in a capture that an earlier error spoilt", function);
    extend(capture->graph, work);
    capture->last[stream->branch] = capture->graph->last;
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

int capture_external_wait(gc_CUstream stream, gc_CUevent event)
{
    const struct capture *capture = stream->frontier.capture;

    if (!capture)
        return misuse(ILLEGAL_STATE, "an external wait for an event, outside a capture");
    add_node(capture->graph, WAIT, capture->graph->count, event);
    return 0;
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
                                .graph = new_graph(NULL),
                                .id = captures ? captures->id + 1 : 1,
                                .thread = pthread_self(),
                                .mode = mode};
    captures = capture;
    join(capture, stream);
    return unlock(0);
}

int cuStreamEndCapture(gc_CUstream handle, gc_CUgraph *graph)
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

static int describe_capture(const char *function, gc_CUstream handle, int *status, struct capture **capture)
{
    gc_CUstream stream = NULL;
    int error = enter_stream(function, handle, &stream);

    if (error)
        return unlock(error);
    if (is_legacy(stream) && blocking_capture(stream->gpu))
        return unlock(STREAM_CAPTURE_IMPLICIT);
    *capture = stream->frontier.capture;
    *status = !*capture ? GC_CU_STREAM_CAPTURE_STATUS_NONE : (*capture)->spoilt ? STATUS_INVALIDATED : STATUS_ACTIVE;
    return unlock(0);
}

static const gc_CUgraphNode *mark_end(struct capture *capture, gc_CUstream handle)
{
    gc_CUstream stream = NULL;

    pthread_mutex_lock(&streams_lock);
    resolve("cuStreamGetCaptureInfo", handle, &stream);

    gc_CUgraphNode *marker = &capture->latest[stream->branch];

    *marker = add_node(capture->graph, MARKER, capture->graph->count, NULL);
    (*marker)->operation = capture->last[stream->branch];
    pthread_mutex_unlock(&streams_lock);
    return marker;
}

int cuStreamGetCaptureInfo(gc_CUstream stream, int *status, uint64_t *id, gc_CUgraph *graph,
                           const gc_CUgraphNode **last, size_t *count)
{
    struct capture *capture = NULL;
    const int error = describe_capture(__func__, stream, status, &capture);

    if (error || !capture)
        return error;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (last)
        *last = mark_end(capture, stream);
    if (count)
        *count = 1;
    return 0;
}

int cuStreamIsCapturing(gc_CUstream stream, int *status)
{
    return describe_capture(__func__, stream, status, &(struct capture *){NULL});
}

uint64_t capture_of(gc_CUstream handle)
{
    struct capture *capture = NULL;

    return describe_capture(__func__, handle, &(int){0}, &capture) || !capture ? 0 : capture->id;
}

bool when_graph_ends(gc_CUstream handle, void (*function)(void *), void *argument)
{
    struct capture *capture = NULL;
    gc_CUuserObject object = NULL;

    if (describe_capture(__func__, handle, &(int){0}, &capture) || !capture ||
        cuUserObjectCreate(&object, argument, function, 1, GC_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC))
        return false;
    return cuGraphRetainUserObject(capture->graph, object, 1, GC_CU_GRAPH_USER_OBJECT_MOVE) == 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int before = thread_mode;

    thread_mode = *mode;
    *mode = before;
    return enter(__func__);
}
