#include "bench/implementations/nccl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"

enum { FIRST_TO_SHARE_GPU = 23003 };

struct bench_nccl bench_nccl;

static char reason[512];

static bool load(void)
{
    const char *path = NULL;
    if (gpucoll_library("nccl", &path, NULL) != GPUCOLL_OK) {
        const char *error = bench_last_error();
        snprintf(reason, sizeof reason, "%.*s", (int)strcspn(error, "\n"), error);
        return false;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool complete = library != NULL;
#define X(result, name, parameters) complete = complete && (*(void **)&bench_nccl.name = dlsym(library, "nccl" #name));
    BENCH_NCCL_FUNCTIONS(X)
#undef X
    if (!complete)
        snprintf(reason, sizeof reason, "%s", dlerror());
    return complete;
}

/* Whether NCCL would see another rank on this one's GPU. Ranks with different NCCL_HOSTIDs pass for separate hosts. */
static bool shares_gpu(void)
{
    struct {
        char host[256], bus_id[32];
    } own = {0}, *all = NULL;
    char name[128];
    const char *host = getenv("NCCL_HOSTID");
    snprintf(own.host, sizeof own.host, "%s", host ? host : "");
    bench_gpu_describe(gpucoll_device(bench_job.comm), name, sizeof name, own.bus_id, sizeof own.bus_id);

    int users = 0;
    all = bench_calloc((size_t)bench_job.node_ranks, sizeof own);
    bench_world.node_allgather(&own, all, sizeof own);
    for (int i = 0; i < bench_job.node_ranks; i++)
        users += strcmp(all[i].host, own.host) == 0 && strcmp(all[i].bus_id, own.bus_id) == 0;
    free(all);
    return users > 1;
}

static bool accepts_shared_gpu(void)
{
    const char *enable = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
    int version = 0;
    bench_nccl.GetVersion(&version);
    return version >= FIRST_TO_SHARE_GPU && enable && strcmp(enable, "1") == 0;
}

static bool succeeded(int result)
{
    if (result != 0)
        snprintf(reason, sizeof reason, "NCCL did not start: %s", bench_nccl.GetErrorString(result));
    return bench_all(result == 0);
}

const char *bench_nccl_open(void)
{
    struct bench_nccl_id id = {{0}};
    snprintf(reason, sizeof reason, "NCCL did not start on another rank.");
    if (!bench_all(load()))
        return reason;
    /* Left to NCCL, only the ranks that share would fail, and the others would wait for them. */
    if (!bench_all(!shares_gpu() || accepts_shared_gpu()))
        return "NCCL refuses ranks that share a GPU, unless it is 2.30.3 or later and NCCL_MULTI_RANK_GPU_ENABLE=1.";
    if (!succeeded(bench_job.rank == 0 ? bench_nccl.GetUniqueId(&id) : 0))
        return reason;
    bench_world.broadcast(&id, sizeof id);

    struct ncclComm *comm = NULL;
    int result = bench_nccl.CommInitRankConfig(&comm, bench_job.ranks, id, bench_job.rank, NULL);
    if (!succeeded(result)) {
        if (result == 0)
            bench_nccl.CommAbort(comm);
        return reason;
    }
    bench_nccl.comm = comm;
    return NULL;
}

void bench_nccl_close(void)
{
    if (bench_nccl.comm)
        bench_nccl.CommDestroy(bench_nccl.comm);
    bench_nccl.comm = NULL;
}
