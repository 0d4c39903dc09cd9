#include "tests/nccl/cases.h"

bool graph_is_possible(void)
{
    if (options.per_process == 1 || device_of(0) != device_of(1))
        return true;
    skip("ranks that share a process and a GPU cannot be captured");
    return false;
}

static int stream_count(const struct graph *graph)
{
    return options.one_stream ? 1 : graph->comm->count;
}

static cudaStream_t use_stream(const struct graph *graph, int i)
{
    gpu_use(graph->comm->members[i].gpu);
    return graph->comm->members[i].gpu->streams[FIRST_STREAM];
}

/* The strictest mode that the other ranks' threads allow. */
static int capture_mode(void)
{
    return options.per_process > self.count ? CAPTURE_THREAD_LOCAL : CAPTURE_GLOBAL;
}

static void instantiate(struct graph *graph)
{
    void *captured[RANKS_MAX];
    const int count = stream_count(graph);

    for (int i = 0; i < count; i++)
        CU(cuStreamEndCapture, use_stream(graph, i), &captured[i]);
    for (int i = 0; i < count; i++) {
        use_stream(graph, i);
        CU(cuGraphInstantiateWithFlags, &graph->instances[i], captured[i], 0);
        CU(cuGraphDestroy, captured[i]);
    }
}

void graph_capture(struct graph *graph, struct comm *comm, const struct spec *specs, size_t count, bool grouped)
{
    CHECK(count <= GRAPH_CALLS);
    graph->comm = comm;
    graph->count = count;
    for (size_t i = 0; i < count; i++)
        graph->calls[i] = call_make(comm, specs[i]);
    for (int i = 0; i < stream_count(graph); i++)
        CU(cuStreamBeginCapture, use_stream(graph, i), capture_mode());
    if (grouped)
        NCCL(ncclGroupStart());
    for (size_t i = 0; i < count; i++)
        call_issue(&graph->calls[i]);
    if (grouped)
        NCCL(ncclGroupEnd());
    instantiate(graph);
}

void graph_launch(struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        call_fill(&graph->calls[i]);
    for (int i = 0; i < stream_count(graph); i++)
        CU(cuGraphLaunch, graph->instances[i], use_stream(graph, i));
}

void graph_check(struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        call_check(&graph->calls[i]);
}

void graph_replay(struct graph *graph)
{
    graph_launch(graph);
    graph_check(graph);
}

void graph_destroy(struct graph *graph)
{
    for (int i = 0; i < stream_count(graph); i++) {
        use_stream(graph, i);
        CU(cuGraphExecDestroy, graph->instances[i]);
    }
    for (size_t i = 0; i < graph->count; i++)
        call_free(&graph->calls[i]);
}
