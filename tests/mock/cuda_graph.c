/* The mock driver: graphs. One replays its operations in the order of their capture. */
#include "tests/mock/cuda_graph.h"

#include <stdlib.h>
#include <string.h>

enum { DESTRUCTOR_LAG_NS = 2000000 };

gc_CUgraph new_graph(struct family *family)
{
    gc_CUgraph graph = zeroed(sizeof *graph);

    graph->end = &graph->first;
    graph->gpu = current_gpu();
    graph->family = family ? family : zeroed(sizeof *family);
    __atomic_add_fetch(&graph->family->members, 1, __ATOMIC_RELAXED);
    return graph;
}

void extend(gc_CUgraph graph, struct work work)
{
    *graph->end = graph->last = operation_of(work);
    graph->end = &(*graph->end)->next;
    graph->count++;
}

gc_CUgraphNode add_node(gc_CUgraph graph, enum node_kind kind, size_t place, gc_CUevent event)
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

void free_graph(gc_CUgraph graph)
{
    while (graph->first) {
        struct operation *operation = graph->first;

        graph->first = operation->next;
        free(operation);
    }
    leave_family(graph->family);
    free(graph);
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
