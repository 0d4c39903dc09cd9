/* With GPUCOLL_REPRODUCIBLE=1, a sum is taken in the order of the ranks. */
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
