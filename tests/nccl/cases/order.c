/* The order of the terms of a sum, and that of calls on different streams. */
#include "tests/nccl/cases.h"

enum { COUNT = 4096 };

/* Terms of such different sizes that another order gives other bits. */
static float term(int rank, int index)
{
    const int scale = (rank * 5 + index) % 12;

    return (float)((index * 31 + rank * 17) % 101 - 50) / 7 * (float)(1 << scale);
}

static void check_sums(const float *sums)
{
    for (int i = 0; i < COUNT; i++) {
        float sum = term(0, i);

        for (int rank = 1; rank < options.ranks; rank++)
            sum += term(rank, i);
        if (sums[i] != sum)
            FAIL("sum %d is %a, and not %a", i, sums[i], sum);
    }
}

/* It needs GPUCOLL_REPRODUCIBLE=1. */
void order_ranks(void)
{
    CHECK(options.per_process == 1);

    struct comm comm = comm_open();
    cudaStream_t stream = self.gpus->streams[FIRST_STREAM];
    float terms[COUNT];
    char *buffer = gpu_borrow(self.gpus, sizeof terms);

    for (int i = 0; i < COUNT; i++)
        terms[i] = term(self.first, i);
    CU(cuMemcpyAsync, buffer, terms, sizeof terms, stream);
    NCCL(ncclAllReduce(buffer, buffer, COUNT, ncclFloat32, ncclSum, comm.members->handle, stream));
    CU(cuMemcpyAsync, terms, buffer, sizeof terms, stream);
    CU(cuStreamSynchronize, stream);
    check_sums(terms);
    gpu_return(self.gpus);
    comm_destroy(&comm);
}

/* The first result is read through the second call's stream. A tuning file may give each call to another engine. */
void order_streams(void)
{
    struct comm comm = comm_open();

    for (size_t turn = 0; turn < 2; turn++) {
        struct call first = call_make(&comm, (struct spec){ALL_REDUCE, 999 + turn, ncclFloat32, .late = true});
        struct call second =
            call_make(&comm, (struct spec){ALL_REDUCE, 1000 - turn, ncclFloat32, .stream = SECOND_STREAM});

        call_fill(&second);
        call_fill(&first);
        call_issue(&first);
        call_issue(&second);
        first.spec.stream = SECOND_STREAM;
        call_check(&first);
        call_check(&second);
        call_free(&first);
        call_free(&second);
    }
    comm_destroy(&comm);
}
