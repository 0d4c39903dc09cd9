/* The mock NCCL: its allocator, and registration, which changes no call. */
#include <stdlib.h>

#include "tests/mock/nccl_comm.h"

struct registration {
    gc_ncclComm_t comm;
};

int ncclMemAlloc(void **memory, size_t bytes)
{
    gc_CUdeviceptr address = 0;
    const int error = bytes > 0 && (!find_driver() || driver->allocate(&address, bytes)) ? CUDA_ERROR : 0;

    *memory = (void *)(uintptr_t)address;
    return error;
}

int ncclMemFree(void *memory)
{
    return memory && (!find_driver() || driver->free((uintptr_t)memory)) ? CUDA_ERROR : 0;
}

int ncclCommRegister(gc_ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    const int error = check_ready(__func__, comm);

    if (error)
        return error;

    struct registration *registration = zeroed(sizeof *registration);

    reach_or_crash(comm, buffer, bytes);
    trace("registers %zu bytes", bytes);
    registration->comm = comm;
    *handle = registration;
    return 0;
}

int ncclCommDeregister(gc_ncclComm_t comm, void *handle)
{
    const struct registration *registration = handle;

    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    if (registration && registration->comm != comm)
        return misuse(INVALID_USAGE, "ncclCommDeregister of what the communicator did not register");
    free(handle);
    return 0;
}

/* Here a window is only a registration. The real one makes that through the PLT too. */
int ncclCommWindowRegister(gc_ncclComm_t comm, void *buffer, size_t bytes, gc_ncclWindow_t *window, int flags)
{
    trace("makes a window with flags %d", flags);
    return THROUGH_PLT(ncclCommRegister)(comm, buffer, bytes, (void **)window);
}

int ncclCommWindowDeregister(gc_ncclComm_t comm, gc_ncclWindow_t window)
{
    return THROUGH_PLT(ncclCommDeregister)(comm, window);
}
