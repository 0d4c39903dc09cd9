/* Calls in CUDA graphs. */
#include "tests/nccl/cases.h"

enum { REPLAYS = 3 };

static void capture_and_replay(struct comm *comm, const struct spec *specs, size_t count, bool grouped)
{
    struct graph graph;

    graph_capture(&graph, comm, specs, count, grouped);
    for (int i = 0; i < REPLAYS; i++) {
        graph_replay(&graph);
        exercise(comm);
    }
    graph_destroy(&graph);
}

/* Whatever NCCL sets up at a communicator's first collective or message must not disturb a capture. */
void graphs_first(void)
{
    static const struct spec specs[] = {{ALL_REDUCE, 1000, ncclFloat32, .op = ncclAvg},
                                        {SHIFT, 1000, ncclInt32, .root = 1}};

    if (!graph_is_possible())
        return;
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct comm comm = comm_open();

        capture_and_replay(&comm, &specs[i], 1, false);
        comm_destroy(&comm);
    }
}

void graphs_replay(void)
{
    struct spec specs[KINDS];
    struct comm comm;

    if (!graph_is_possible())
        return;
    comm = comm_open();
    for (enum kind kind = ALL_REDUCE; kind < KINDS; kind++)
        specs[kind] = (struct spec){kind, 2000 + kind, ncclFloat32, .root = 1, .in_place = kind % 2};
    exercise(&comm);
    capture_and_replay(&comm, specs, KINDS, false);
    capture_and_replay(&comm, specs, KINDS, true);
    comm_destroy(&comm);
}

/* A graph keeps the host's scalar, and reads the device's again in each replay. */
void graphs_premul(void)
{
    static const struct spec specs[] = {
        {ALL_REDUCE, 1000, ncclFloat32, .op = PREMUL_HOST},
        {ALL_REDUCE, 1000, ncclBfloat16, PREMUL_DEVICE, .in_place = true},
        {REDUCE_SCATTER, 1000, ncclFloat32, .op = PREMUL_DEVICE},
    };
    struct graph graph;
    struct comm comm;

    if (!graph_is_possible())
        return;
    comm = comm_open();
    graph_capture(&graph, &comm, specs, COUNT_OF(specs), false);
    for (int i = 0; i < REPLAYS; i++)
        graph_replay(&graph);
    graph_destroy(&graph);
    comm_destroy(&comm);
}
