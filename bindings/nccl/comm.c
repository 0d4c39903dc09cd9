#include "bindings/nccl/comm.h"

#include <stdlib.h>

#include "bindings/nccl/group.h"

enum { CONFIG_BYTES_MAX = 4096, KEPT_AFTER_END = 1024 };

static void free_config(ncclConfig_t *config)
{
    if (config) {
        free((void *)config->netName);
        free((void *)config->commName);
    }
    free(config);
}

static bool copy_string(const char **to, const char *from)
{
    *to = from ? strdup(from) : NULL;
    return *to || !from;
}

/* The copy has every field that we read. Its `size` stays the program's, for the real NCCL. */
static ncclResult_t copy_config(const ncclConfig_t *config, ncclConfig_t **copy)
{
    bool whole;

    if (config->magic != NCCL_API_MAGIC || !GN_HAS(config, blocking) || config->size > CONFIG_BYTES_MAX)
        return gn_fail(ncclInvalidArgument, "the ncclConfig_t is not valid.\nStart from NCCL_CONFIG_INITIALIZER.");
    *copy = calloc(1, config->size + sizeof **copy);
    if (!*copy)
        return gn_out_of_memory();
    memcpy(*copy, config, config->size);
    whole = copy_string(&(*copy)->netName, GN_HAS(config, netName) ? config->netName : NULL);
    whole &= copy_string(&(*copy)->commName, GN_HAS(config, commName) ? config->commName : NULL);
    return whole ? ncclSuccess : gn_out_of_memory();
}

ncclResult_t gn_comm_new(const ncclConfig_t *config, ncclComm_t *comm)
{
    ncclConfig_t *copy = NULL;
    const ncclResult_t result = config ? copy_config(config, &copy) : ncclSuccess;

    *comm = result ? NULL : malloc(sizeof **comm);
    if (!*comm) {
        free_config(copy);
        return result ? result : gn_out_of_memory();
    }
    **comm = (struct ncclComm){GN_MAGIC, .holders = 1, .config = copy, .halt_lock = PTHREAD_MUTEX_INITIALIZER,
                               .launch_lock = PTHREAD_MUTEX_INITIALIZER};
    return ncclSuccess;
}

bool gn_comm_grab(ncclComm_t comm)
{
    int holders = atomic_load_explicit(&comm->holders, memory_order_relaxed);

    while (holders > 0 && !atomic_compare_exchange_weak(&comm->holders, &holders, holders + 1))
        continue;
    return holders > 0;
}

ncclResult_t gn_comm_refuse(ncclComm_t comm, const char *function)
{
    const enum gn_state state = comm->state;

    if (state == GN_BEING_MADE)
        return gn_fail(ncclInvalidArgument,
                       "%s: the communicator is still being made.\nWait until ncclCommGetAsyncError gives ncclSuccess.",
                       function);
    if (state == GN_FAILED)
        return comm->failure;
    if (state == GN_READY && !comm->is_revoked) {
        const gpucoll_status_t fault = gn_core.comm_poll(comm->core, NULL);

        if (fault)
            return gn_from_core(fault);
    }
    return gn_fail(state == GN_ENDED ? ncclInvalidArgument : ncclInvalidUsage,
                   "%s: the communicator has been %s.\nMake a new one.", function,
                   state == GN_ENDED ? "destroyed or aborted" : "revoked");
}

ncclResult_t gn_comm_hold(ncclComm_t comm, const char *function)
{
    ncclResult_t result;

    if (!gn_comm_grab(comm))
        return gn_comm_refuse(comm, function);
    if (comm->state == GN_READY)
        return ncclSuccess;
    result = gn_comm_refuse(comm, function);
    gn_comm_release(comm);
    return result ? result : ncclInvalidArgument; /* it has become ready only now */
}

static void keep_after_end(ncclComm_t comm)
{
    static _Atomic(ncclComm_t) ended[KEPT_AFTER_END];
    static atomic_uint count;

    free(atomic_exchange(&ended[count++ % KEPT_AFTER_END], comm));
}

/* libgpucoll alone can tell whether cudaDeviceReset() has taken the stream already. */
static void free_stream(ncclComm_t comm)
{
    if (!comm->stream || gn_core.comm_poll(comm->core, &(int){0}) == GPUCOLL_ERR_UNAVAILABLE ||
        gn_cuda.cuCtxPushCurrent(comm->context) != GC_CUDA_SUCCESS)
        return;
    gn_cuda.cuStreamDestroy(comm->stream);
    if (comm->fork)
        gn_cuda.cuEventDestroy(comm->fork);
    gn_cuda.cuCtxPopCurrent(&(gc_CUcontext){0});
}

static ncclResult_t end(ncclComm_t comm)
{
    const bool gives_up = comm->is_aborted || comm->is_revoked || comm->failure;
    ncclResult_t result = ncclSuccess;

    if (comm->core && gives_up)
        gn_core.comm_interrupt(comm->core);
    free_stream(comm);
    if (comm->core)
        gn_core.comm_leave(comm->core, gives_up);
    if (comm->real && !comm->is_real_aborted)
        result = comm->is_aborted || comm->failure ? GN_REAL(ncclCommAbort, comm->real)
                                                   : GN_REAL(ncclCommDestroy, comm->real);
    gn_operators_free(&comm->operators);
    free_config(comm->config);
    keep_after_end(comm);
    return result;
}

ncclResult_t gn_comm_release(ncclComm_t comm)
{
    return atomic_fetch_sub(&comm->holders, 1) == 1 ? end(comm) : ncclSuccess;
}

ncclResult_t gn_comm_find_real(ncclComm_t *comm, const char *function)
{
    ncclComm_t ours = *comm;
    ncclResult_t result = gn_is_foreign(ours) ? ncclSuccess : gn_comm_hold(ours, function);

    if (result)
        return result;
    gn_group_open_real();
    if (gn_is_foreign(ours))
        return ncclSuccess;
    if (!ours->is_watched)
        result = gn_fail(ncclInvalidUsage,
                         "%s needs the real NCCL, which does not serve this communicator.\n"
                         "Give each rank a GPU of its own, and leave GPUCOLL_REPRODUCIBLE unset.",
                         function);
    else if (ours->is_halted)
        result = gn_comm_refuse(ours, function);
    if (result)
        gn_comm_release(ours);
    else
        *comm = ours->real;
    return result;
}
