#include "runtime/cuda/pointer_cache.h"

#include <errno.h>
#include <unistd.h>

/*
 * What cudaMallocAsync gives during a capture is only an address until the graph runs, and the driver does not know it.
 * Unlike the host's memory, the kernel cannot read it.
 */
static bool belongs_to_graph(const void *buffer, gpucoll_stream_t stream, const char *call)
{
    bool captured;

    return !gc_gpu_capture(stream, call, &captured, NULL) && captured && access(buffer, F_OK) != 0 && errno == EFAULT;
}

gpucoll_status_t gc_pointer_cache_ask(struct gc_pointer_cache *known, const struct gc_gpu *gpu, gpucoll_stream_t stream,
                                      const void *buffer, const char *call, const char *argument)
{
    const enum gc_space space = gc_space_of_stream(stream);
    const void **set = gc_pointer_cache_set(known, space, buffer);
    struct gc_residence residence;
    const gpucoll_status_t status = gc_gpu_locate(buffer, &residence);
    bool suits_all;

    if (status || (space == GC_DEVICE && !residence.known && belongs_to_graph(buffer, stream, call)))
        return status;
    suits_all = residence.managed || (known->takes_any_mapped && residence.known && space == GC_DEVICE);
    if (!suits_all && residence.space != space)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s (%p) is %s.", call, argument, buffer,
                       space == GC_HOST
                           ? "device memory, and the stream is GPUCOLL_HOST.\n"
                             "Pass a CUDA stream with device buffers"
                           : "host memory, and the stream is a CUDA stream.\n"
                             "Pass device memory, or GPUCOLL_HOST as the stream of a call of gpucoll's own");
    if (!suits_all && space == GC_DEVICE && residence.ordinal != gpu->ordinal)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: %s (%p) is on GPU %d, and the communicator is on GPU %d.\n"
                       "Allocate it on gpucoll_device(comm).",
                       call, argument, buffer, residence.ordinal, gpu->ordinal);
    set[1] = set[0];
    set[0] = buffer;
    return GPUCOLL_OK;
}
