/* Calls take their place in a stream, with no help from the host. */
#include "tests/nccl/cases.h"

/* PyTorch uses one communicator on the current stream and on one of its own. */
void streams_alternate(void)
{
    static const struct spec specs[] = {
        {ALL_REDUCE, 3000, ncclFloat32, .stream = FIRST_STREAM, .late = true},
        {ALL_REDUCE, 3000, ncclFloat32, .stream = SECOND_STREAM},
        {SHIFT, 3000, ncclInt32, .root = 1, .stream = FIRST_STREAM},
        {REDUCE_SCATTER, 500, ncclFloat32, PREMUL_DEVICE, .stream = SECOND_STREAM, .late = true},
        {ALL_GATHER, 500, ncclUint8, .stream = FIRST_STREAM},
    };
    struct comm comm = comm_open();

    run_calls(&comm, specs, COUNT_OF(specs), false);
    run_calls(&comm, specs, COUNT_OF(specs), false);
    comm_destroy(&comm);
}

void streams_legacy(void)
{
    struct comm comm = comm_open();

    run_call(&comm, (struct spec){ALL_REDUCE, 3000, ncclFloat32, .stream = LEGACY_STREAM, .late = true});
    run_call(&comm, (struct spec){SHIFT, 3000, ncclInt32, .root = 1, .stream = LEGACY_STREAM, .late = true});
    comm_destroy(&comm);
}

/* NCCL sets the communicator's device itself, and puts the caller's back. */
void streams_elsewhere(void)
{
    static const struct spec specs[] = {
        {ALL_REDUCE, 3000, ncclFloat32, .op = ncclAvg},
        {ALL_REDUCE, 3000, ncclFloat32, .op = PREMUL_HOST},
        {SHIFT, 3000, ncclInt32, .root = 1},
        {ALL_GATHER, 3000, ncclInt32, .stream = LEGACY_STREAM},
    };

    if (options.gpus == 1) {
        skip("there is no other GPU");
        return;
    }

    void *elsewhere = context_of((self.gpus->device + 1) % options.gpus);
    struct comm comm = comm_open();

    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct call call = call_make(&comm, specs[i]);

        call_fill(&call);
        CU(cuCtxSetCurrent, elsewhere);
        call_issue(&call);
        call_check(&call);
        call_free(&call);
    }
    CU(cuCtxSetCurrent, elsewhere);
    comm_check(&comm);
    comm_destroy(&comm);
}
