#include "runtime/cuda/pointer_cache.h"

gpucoll_status_t gc_pointer_cache_ask(struct gc_pointer_cache *known, const struct gc_gpu *gpu, enum gc_space space,
                                      const void *buffer, const char *call, const char *argument)
{
    const void **set = gc_pointer_cache_set(known, space, buffer);
    struct gc_residence residence;
    const gpucoll_status_t status = gc_gpu_locate(buffer, &residence);

    if (status)
        return status;
    if (!residence.managed && residence.space != space)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s (%p) is %s.", call, argument, buffer,
                       space == GC_HOST
                           ? "device memory, and the stream is GPUCOLL_HOST.\n"
                             "Pass a CUDA stream with device buffers"
                           : "host memory, and the stream is a CUDA stream.\n"
                             "Pass device memory, or GPUCOLL_HOST as the stream of a call of gpucoll's own");
    if (!residence.managed && space == GC_DEVICE && residence.ordinal != gpu->ordinal)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: %s (%p) is on GPU %d, and the communicator is on GPU %d.\n"
                       "Allocate it on gpucoll_device(comm).",
                       call, argument, buffer, residence.ordinal, gpu->ordinal);
    set[1] = set[0];
    set[0] = buffer;
    return GPUCOLL_OK;
}
