/* Allocating and registering memory. Our own kernels can use any, so they need none to be registered. */
#include "bindings/nccl/group.h"

/* As the CUDA runtime does on a thread that has chosen no device. */
static ncclResult_t need_context(void)
{
    gc_CUcontext context = NULL;
    ncclResult_t result = gn_load_cuda();

    if (!result)
        result = GN_CU(cuCtxGetCurrent, &context);
    if (result || context)
        return result;
    result = GN_CU(cuDevicePrimaryCtxRetain, &context, 0);
    return result ? result : GN_CU(cuCtxSetCurrent, context);
}

static bool is_real_allocator;

static void choose_allocator(void)
{
    is_real_allocator = gn_load_real() && gn_real.ncclMemAlloc;
}

/* An NCCL that is loaded later could not free what the driver has given. */
static bool real_allocates(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, choose_allocator);
    return is_real_allocator;
}

ncclResult_t ncclMemAlloc(void **buffer, size_t bytes)
{
    gc_CUdeviceptr address = 0;
    ncclResult_t result;

    if (real_allocates())
        return GN_REAL(ncclMemAlloc, buffer, bytes);
    if (!buffer)
        return gn_fail(ncclInvalidArgument, "%s: ptr is NULL.\nPass the address of a pointer.", __func__);
    result = need_context();
    if (!result && bytes)
        result = GN_CU(cuMemAlloc, &address, bytes);
    *buffer = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    return result;
}
GN_TWIN(ncclMemAlloc);

ncclResult_t ncclMemFree(void *buffer)
{
    ncclResult_t result;

    if (real_allocates())
        return GN_REAL(ncclMemFree, buffer);
    result = buffer ? need_context() : ncclSuccess;
    return result || !buffer ? result : GN_CU(cuMemFree, (uintptr_t)buffer);
}
GN_TWIN(ncclMemFree);

static ncclResult_t give(const char *function, void **handle, void *value)
{
    if (!handle)
        return gn_fail(ncclInvalidArgument, "%s: the handle is NULL.\nPass the address of a pointer.", function);
    *handle = value;
    return ncclSuccess;
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    return gn_is_served(comm) ? give(__func__, handle, buffer)
                              : GN_FORWARD(ncclCommRegister, comm, buffer, bytes, handle);
}
GN_TWIN(ncclCommRegister);

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    return gn_is_served(comm) ? ncclSuccess : GN_FORWARD(ncclCommDeregister, comm, handle);
}
GN_TWIN(ncclCommDeregister);

/* NCCL, too, gives no window where it cannot make one, and its collectives work all the same. */
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes, void **window, int flags)
{
    return gn_is_served(comm) ? give(__func__, window, NULL)
                              : GN_FORWARD(ncclCommWindowRegister, comm, buffer, bytes, window, flags);
}
GN_TWIN(ncclCommWindowRegister);

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, void *window)
{
    return gn_is_served(comm) && !window ? ncclSuccess : GN_FORWARD(ncclCommWindowDeregister, comm, window);
}
GN_TWIN(ncclCommWindowDeregister);
