/* The mock driver: stream capture and graphs. A graph replays its operations in the order of their capture. */
#include <stdlib.h>
#include <string.h>

#include "tests/mock/cuda_stream.h"

enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum { STATUS_ACTIVE = 1, STATUS_INVALIDATED = 2 };
enum { DESTRUCTOR_LAG_NS = 2000000 };

/* At one place, a graph takes these in this order. A MARKER only stands for the operations before it. */
enum node_kind { WAIT, KERNEL, RECORD, MARKER };

/* What lies between two of the operations that a graph has captured. */
struct CUgraphNode_st {
    gc_CUgraphNode next;
    enum node_kind kind;
    size_t place; /* how many operations come before it */
    gc_CUevent event;
    struct operation *operation; /* a KERNEL's own, or the last before a MARKER */
    gc_CUgraphNode follower;     /* that depends on a KERNEL */
};

struct CUuserObject_st {
    gc_CUuserObject next;
    void (*destroy)(void *);
    void *argument;
};

/* What a graph and its instances have in common. */
struct family {
    int members;
    gc_CUuserObject objects;
    gc_CUgraphNode nodes;
};

struct CUgraph_st {
    struct operation *first, *last, **end;
    size_t count;
    struct family *family;
    int gpu;
    bool executable;
    struct mark last_launch;
};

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

static gc_CUgraph new_graph(struct family *family)
{
    gc_CUgraph graph = zeroed(sizeof *graph);

    graph->end = &graph->first;
    graph->gpu = current_gpu();
    graph->family = family ? family : zeroed(sizeof *family);
    __atomic_add_fetch(&graph->family->members, 1, __ATOMIC_RELAXED);
    return graph;
}

static void extend(gc_CUgraph graph, struct work work)
{
    *graph->end = graph->last = operation_of(work);
    graph->end = &(*graph->end)->next;
    graph->count++;
}

static gc_CUgraphNode add_node(gc_CUgraph graph, enum node_kind kind, size_t place, gc_CUevent event)
{
    gc_CUgraphNode node = zeroed(sizeof *node);

    *node = (struct CUgraphNode_st){.kind = kind, .place = place, .event = event};
    node->next = __atomic_exchange_n(&graph->family->nodes, node, __ATOMIC_RELAXED);
    return node;
}

/* The real driver runs destructors on a thread of its own, some time later. */
static void *free_family(void *argument)
{
    struct family *family = argument;

    sleep_ns(family->objects ? DESTRUCTOR_LAG_NS : 0);
    for (gc_CUuserObject object; (object = family->objects) != NULL; free(object)) {
        family->objects = object->next;
        object->destroy(object->argument);
    }
    for (gc_CUgraphNode node; (node = family->nodes) != NULL; free(node)) {
        family->nodes = node->next;
        if (node->kind == KERNEL)
            free(node->operation);
    }
    free(family);
    return NULL;
}

static void leave_family(struct family *family)
{
    pthread_t thread;

    if (__atomic_sub_fetch(&family->members, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    if (!family->objects || pthread_create(&thread, NULL, free_family, family) != 0)
        free_family(family);
    else
        pthread_detach(thread);
}

static void free_graph(gc_CUgraph graph)
{
    while (graph->first) {
        struct operation *operation = graph->first;

        graph->first = operation->next;
        free(operation);
    }
    leave_family(graph->family);
    free(graph);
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

int cuGraphAddDependencies(gc_CUgraph graph, const gc_CUgraphNode *from, const gc_CUgraphNode *to, size_t count)
{
    int error = enter(__func__);

    (void)graph;
    for (size_t i = 0; !error && i < count; i++) {
        error = from[i]->place == to[i]->place ? INVALID_VALUE : 0;
        for (gc_CUgraphNode node = to[i]; node && from[i]->place > node->place; node = node->follower)
            node->place = from[i]->place;
    }
    return error;
}

int cuGraphAddEventRecordNode(gc_CUgraphNode *node, gc_CUgraph graph, const gc_CUgraphNode *after, size_t count,
                              gc_CUevent event)
{
    const int error = enter(__func__);

    if (error)
        return error;
    *node = add_node(graph, RECORD, count ? (*after)->place : 0, event);
    if (count)
        (*after)->follower = *node;
    return 0;
}

int cuGraphAddKernelNode(gc_CUgraphNode *node, gc_CUgraph graph, const gc_CUgraphNode *after, size_t count,
                         const gc_CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    const int error = enter_context(__func__);

    if (error)
        return error;
    *node = add_node(graph, KERNEL, count ? (*after)->place : 0, NULL);
    (*node)->operation = operation_of(work_of_node(kernel));
    return 0;
}

int cuGraphKernelNodeSetParams(gc_CUgraphNode node, const gc_CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    const struct work work = work_of_node(kernel);

    if (!node->operation || node->operation->run != work.run)
        return misuse(INVALID_VALUE, "the mock can change only the parameters of a node's kernel");
    memcpy(node->operation->payload, work.payload, work.bytes);
    return enter(__func__);
}

int cuUserObjectCreate(gc_CUuserObject *object, void *argument, void (*destroy)(void *), unsigned holders,
                       unsigned flags)
{
    const int error = enter(__func__);

    if (error || holders != 1 || flags != GC_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
        return error ? error : misuse(INVALID_VALUE, "cuUserObjectCreate with bad flags, or several holders");
    *object = zeroed(sizeof **object);
    **object = (struct CUuserObject_st){NULL, destroy, argument};
    return 0;
}

int cuGraphRetainUserObject(gc_CUgraph graph, gc_CUuserObject object, unsigned count, unsigned flags)
{
    if (count != 1 || flags != GC_CU_GRAPH_USER_OBJECT_MOVE)
        return misuse(INVALID_VALUE, "the mock's graphs only take over a user object");
    object->next = __atomic_exchange_n(&graph->family->objects, object, __ATOMIC_RELAXED);
    return 0;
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

int cuGraphInstantiateWithFlags(gc_CUgraphExec *result, gc_CUgraph graph, unsigned long long flags)
{
    int error = enter_context(__func__);
    gc_CUgraph executable;

    if (error)
        return error;
    if (!graph || graph->executable || flags)
        return misuse(INVALID_VALUE, "cuGraphInstantiateWithFlags of no graph, or with flags");
    executable = new_graph(graph->family);
    *result = (gc_CUgraphExec)executable;
    executable->executable = true;
    for (struct operation *operation = graph->first; operation; operation = operation->next)
        extend(executable, (struct work){operation->run, operation->payload, operation->bytes});
    return 0;
}

/* Some operations of a graph, in a row. */
struct stretch {
    const struct operation *first;
    size_t count;
};

static void run_stretch(const void *payload)
{
    struct stretch stretch = *(const struct stretch *)payload;

    for (; stretch.count > 0; stretch.count--, stretch.first = stretch.first->next)
        stretch.first->run(stretch.first->payload);
}

/* Events are waited for and recorded as the graph is launched. */
static int pass_nodes(gc_CUgraph graph, size_t place, gc_CUstream handle)
{
    gc_CUstream stream = NULL;
    int error = enter_stream("cuGraphLaunch", handle, &stream);

    for (enum node_kind kind = WAIT; kind < MARKER; kind++) {
        for (gc_CUgraphNode node = graph->family->nodes; !error && node; node = node->next) {
            const struct operation *own = node->operation;

            if (node->place != place || node->kind != kind ||
                (kind != KERNEL && (error = check_event("a graph", node->event, false))))
                continue;
            if (kind == WAIT)
                append(stream, (struct work){0}, node->event->mark);
            else if (kind == KERNEL)
                append(stream, (struct work){own->run, own->payload, own->bytes}, (struct mark){0});
            else
                record(node->event, stream);
        }
    }
    return unlock(error);
}

static size_t next_place(gc_CUgraph graph, size_t place)
{
    size_t next = graph->count;

    for (gc_CUgraphNode node = graph->family->nodes; node; node = node->next)
        if (node->kind != MARKER && node->place > place && node->place < next)
            next = node->place;
    return next;
}

int cuGraphLaunch(gc_CUgraphExec executable, gc_CUstream stream)
{
    gc_CUgraph graph = (gc_CUgraph)executable;
    int error = enter_context(__func__);
    struct stretch stretch;

    if (error)
        return error;
    if (!graph || !graph->executable || graph->gpu != current_gpu())
        return misuse(INVALID_VALUE, "cuGraphLaunch of a graph that was not instantiated in this context");
    stretch.first = graph->first;
    for (size_t place = 0; !error; place += stretch.count) {
        if ((error = pass_nodes(graph, place, stream)) || place == graph->count)
            break;
        stretch.count = next_place(graph, place) - place;
        error = launch(__func__, stream, (struct work){run_stretch, &stretch, sizeof stretch}, &graph->last_launch);
        for (size_t i = 0; i < stretch.count; i++)
            stretch.first = stretch.first->next;
    }
    return error;
}

static int destroy(const char *function, gc_CUgraph graph, bool executable)
{
    if (!graph || graph->executable != executable)
        return misuse(INVALID_VALUE, "%s of something else", function);
    pthread_mutex_lock(&streams_lock);
    wait_until(graph->last_launch);
    pthread_mutex_unlock(&streams_lock);
    free_graph(graph);
    return enter(function);
}

int cuGraphExecDestroy(gc_CUgraphExec executable)
{
    return destroy(__func__, (gc_CUgraph)executable, true);
}

int cuGraphDestroy(gc_CUgraph graph)
{
    return destroy(__func__, graph, false);
}
