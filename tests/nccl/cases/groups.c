/* What may lie between ncclGroupStart and ncclGroupEnd. */
#include "tests/nccl/cases.h"

static void empty_group(void)
{
    NCCL(ncclGroupStart());
    NCCL(ncclGroupEnd());
}

/* An empty group is no call, so the ranks need not agree on it. */
void groups_empty(void)
{
    empty_group();

    struct comm comm = comm_open();

    NCCL(ncclGroupStart());
    empty_group();
    NCCL(ncclGroupEnd());
    if (self.first == 0)
        empty_group();
    exercise(&comm);
    comm_destroy(&comm);
}

static void finish(struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        call_check(&calls[i]);
        call_free(&calls[i]);
    }
}

/* Every rank's send ends in an inner group before its receive is made, which works only if the outermost acts. */
void groups_nested(void)
{
    struct comm comm = comm_open();
    struct call calls[RANKS_MAX + 1];
    const int count = options.ranks + 1;

    for (int i = 0; i < count; i++) {
        calls[i] =
            call_make(&comm, (struct spec){i < options.ranks ? MESSAGE : ALL_REDUCE, 300000, ncclInt32, .root = i});
        call_fill(&calls[i]);
    }
    NCCL(ncclGroupStart());
    for (int i = 0; i < count; i++) {
        NCCL(ncclGroupStart());
        call_issue(&calls[(self.first + i) % count]);
        empty_group();
        NCCL(ncclGroupEnd());
    }
    NCCL(ncclGroupEnd());
    finish(calls, (size_t)count);
    comm_destroy(&comm);
}

void groups_mixed(void)
{
    struct spec specs[KINDS + 4] = {
        {ALL_REDUCE, 10, ncclFloat32, .op = ncclSum},
        {ALL_REDUCE, 5000, ncclBfloat16, .op = ncclAvg},
        {ALL_REDUCE, 20, ncclFloat32, .op = PREMUL_HOST},
        {REDUCE_SCATTER, 30, ncclFloat16, .op = PREMUL_DEVICE},
    };
    struct comm comm = comm_open();

    for (enum kind kind = ALL_REDUCE; kind < KINDS; kind++)
        specs[4 + kind] = (struct spec){kind, 100 + kind, ncclFloat32, .root = 1};
    run_calls(&comm, specs, COUNT_OF(specs), true);
    comm_destroy(&comm);
}

/* The group must wait for the inputs in each of its streams, and each stream must wait for the group. */
void groups_span(void)
{
    struct comm comms[] = {comm_open(), comm_open()};
    struct call calls[8];

    for (int late_stream = FIRST_STREAM; late_stream <= SECOND_STREAM; late_stream++) {
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            const int stream = i / 2 % 2 ? SECOND_STREAM : FIRST_STREAM;

            calls[i] =
                call_make(&comms[i % 2], (struct spec){i < 4 ? ALL_REDUCE : SHIFT, 2000 + i, ncclInt32, .root = 1,
                                                       .stream = stream, .late = stream == late_stream});
            call_fill(&calls[i]);
        }
        NCCL(ncclGroupStart());
        for (size_t i = 0; i < COUNT_OF(calls); i++)
            call_issue(&calls[i]);
        NCCL(ncclGroupEnd());
        finish(calls, COUNT_OF(calls));
    }
    comm_destroy(&comms[0]);
    comm_destroy(&comms[1]);
}

/* The inits of a group advance together, so ranks may name them in opposite orders. */
void groups_inits(void)
{
    struct comm comms[] = {comm_of_first(options.ranks), comm_of_first(options.ranks)};
    ncclUniqueId ids[COUNT_OF(comms)];

    for (size_t i = 0; i < COUNT_OF(comms); i++)
        ids[i] = shared_id();
    NCCL(ncclGroupStart());
    for (int i = self.first; i < self.first + 2; i++)
        comm_join(&comms[i % 2], ids[i % 2], NULL);
    NCCL(ncclGroupEnd());
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        comm_check(&comms[i]);
        exercise(&comms[i]);
        comm_destroy(&comms[i]);
    }
}
