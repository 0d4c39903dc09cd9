#include "runtime/memory/device_scratch.h"

#include <errno.h>
#include <stdlib.h>

enum { LEAST_BYTES = 2 << 20 };

gpucoll_status_t gc_device_scratch_grow(struct gc_device_scratch *scratch, size_t bytes)
{
    const size_t least = scratch->bytes ? 2 * scratch->bytes : LEAST_BYTES;
    struct gc_device_scratch grown = {.bytes = bytes > least ? bytes : least, .outgrown = malloc(sizeof grown)};
    gpucoll_status_t status;
    int mode;

    if (!grown.outgrown)
        return gc_fail_errno(ENOMEM, "allocate device memory");
    mode = gc_gpu_ignore_captures();
    status = gc_gpu_alloc(&grown.address, grown.bytes, 0);
    gc_gpu_heed_captures(mode);
    if (status) {
        free(grown.outgrown);
        return status;
    }
    *grown.outgrown = *scratch;
    *scratch = grown;
    return GPUCOLL_OK;
}

void gc_device_scratch_close(struct gc_device_scratch *scratch, const struct gc_gpu *gpu)
{
    GC_CU_RELEASE(gpu, cuMemFree, scratch->address);
    for (struct gc_device_scratch *older; (older = scratch->outgrown) != NULL; free(older)) {
        scratch->outgrown = older->outgrown;
        GC_CU_RELEASE(gpu, cuMemFree, older->address);
    }
}
