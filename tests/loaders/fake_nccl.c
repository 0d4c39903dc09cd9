/* An NCCL that only says which it is. Tests build it with their own FAKE_CODE and FAKE_BANNER. */
#include <stdio.h>
#include <stdlib.h>

#ifndef FAKE_CODE
#define FAKE_CODE 22809
#endif

#ifdef FAKE_BANNER
const char *const banners[] = {"NCCL version %d", "NCCL version " FAKE_BANNER};
#endif

__attribute__((constructor)) static void announce(void)
{
    if (getenv("FAKE_NCCL_TRACE"))
        fprintf(stderr, "loaded %d\n", FAKE_CODE);
}

int ncclGetVersion(int *version)
{
    *version = FAKE_CODE;
    return 0;
}

/* Like the real one, it reaches its own public functions through the global scope. This returns whose it reached. */
int ncclGroupStart(void)
{
    int version = 0;

    ncclGetVersion(&version);
    return version;
}

/* clang-format off */
#define UNUSED(name) void name(void) { abort(); }
UNUSED(ncclGetErrorString) UNUSED(ncclGetLastError) UNUSED(ncclGetUniqueId) UNUSED(ncclCommInitRankConfig)
UNUSED(ncclCommSplit) UNUSED(ncclCommGetAsyncError) UNUSED(ncclCommDestroy) UNUSED(ncclCommAbort)
UNUSED(ncclAllReduce) UNUSED(ncclReduceScatter) UNUSED(ncclAllGather) UNUSED(ncclBroadcast) UNUSED(ncclReduce)
UNUSED(ncclSend) UNUSED(ncclRecv) UNUSED(ncclGroupEnd)
#if FAKE_CODE >= 22703
UNUSED(ncclCommShrink)
#endif
    /* clang-format on */
