/* gpucoll_pack() and gpucoll_unpack(), which work in the current context and need no communicator. */
#ifndef GC_GPU_PACKER_H
#define GC_GPU_PACKER_H

#include <stdbool.h>

#include "gpucoll_handles.h"

struct gc_pack_call {
    const gpucoll_pattern_t *pattern;
    const void *array, *packed;
    size_t bytes; /* not 0 */
    bool unpacks;
};

gpucoll_status_t gc_pack(const struct gc_pack_call *call);

#endif
