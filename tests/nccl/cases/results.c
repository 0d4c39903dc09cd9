/* What the collectives give. */
#include "tests/nccl/cases.h"

/* Float8 needs NCCL 2.24, and Hopper. */
static int type_count(void)
{
    enum { CAPABILITY_MAJOR = 75 };
    int version = 0, major = 0;

    NCCL(ncclGetVersion(&version));
    CU(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, self.gpus->device);
    return version >= 22400 && major >= 9 ? ncclNumTypes : ncclFloat8e4m3;
}

void results_collectives(void)
{
    static const size_t counts[] = {1, 1000, 70001};
    struct comm comm = comm_open();

    for (enum kind kind = ALL_REDUCE; kind <= ALL_TO_ALL; kind++) {
        struct spec specs[2 * COUNT_OF(counts)];

        for (size_t i = 0; i < COUNT_OF(specs); i++)
            specs[i] = (struct spec){kind,           counts[i / 2],     ncclFloat32,
                                     .root = (int)i, .in_place = i % 2, .skewed = i % 3 == 1};
        run_calls(&comm, specs, COUNT_OF(specs), false);
    }
    comm_destroy(&comm);
}

void results_types(void)
{
    struct comm comm = comm_open();

    for (int type = 0; type < type_count(); type++) {
        struct spec specs[KINDS - ALL_GATHER];

        for (size_t i = 0; i < COUNT_OF(specs); i++)
            specs[i] = (struct spec){ALL_GATHER + i, 37, type, .root = 1, .skewed = true};
        run_calls(&comm, specs, COUNT_OF(specs), false);
    }
    comm_destroy(&comm);
}

static void reduce_every_type(int first_op, int last_op)
{
    struct comm comm = comm_open();

    for (int type = 0; type < type_count(); type++) {
        struct spec specs[3 * (ncclAvg + 1)];
        size_t count = 0;

        for (int op = first_op; op <= last_op; op++)
            for (enum kind kind = ALL_REDUCE; kind <= REDUCE_SCATTER; kind++)
                specs[count++] = (struct spec){kind, 131, type, op, .root = type, .in_place = (type + op + kind) % 2};
        run_calls(&comm, specs, count, false);
    }
    comm_destroy(&comm);
}

void results_operations(void)
{
    reduce_every_type(ncclSum, ncclAvg);
}

void results_premul(void)
{
    reduce_every_type(PREMUL_HOST, PREMUL_DEVICE);
}

void results_empty(void)
{
    struct comm comm = comm_open();

    for (enum kind kind = ALL_REDUCE; kind < KINDS; kind++)
        run_call(&comm, (struct spec){kind, 0, ncclFloat32, .root = 1});
    /* PyTorch's empty tensors have no address. */
    begin_for_all(&comm);
    EACH_RANK (member, &comm)
        NCCL(ncclAllReduce(NULL, NULL, 0, ncclFloat32, ncclSum, member->handle, member->gpu->streams[FIRST_STREAM]));
    NCCL(end_for_all(&comm, ncclSuccess));
    exercise(&comm);
    comm_destroy(&comm);
}
