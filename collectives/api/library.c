/* gpucoll_library(): which files the loaders took. */
#include <string.h>

#include "runtime/base/error.h"
#include "runtime/cuda/loader.h"
#include "runtime/mpi/loader.h"
#include "runtime/nccl/loader.h"

static void give(const char **to, const char *text)
{
    if (to)
        *to = text;
}

gpucoll_status_t gpucoll_library(const char *library, const char **path, const char **version)
{
    give(path, NULL);
    give(version, NULL);
    if (library && strcmp(library, "cuda") == 0) {
        if (!gc_cuda_driver_version())
            return gc_cuda_load(); /* for the reason */
        give(path, gc_cuda.path);
        give(version, gc_cuda.version_text);
    } else if (library && strcmp(library, "nccl") == 0) {
        if (gc_nccl_load() != GPUCOLL_OK)
            return GPUCOLL_ERR_UNAVAILABLE;
        give(path, gc_nccl.path);
        give(version, gc_nccl.version_text);
    } else if (library && strcmp(library, "mpi") == 0) {
        if (gc_mpi_require() != GPUCOLL_OK)
            return GPUCOLL_ERR_UNAVAILABLE;
        give(path, gc_mpi_library.path);
        give(version, gc_mpi_library.version);
    } else {
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "library cannot be \"%.200s\".\nUse \"cuda\", \"nccl\" or \"mpi\".",
                       library ? library : "(null)");
    }
    return GPUCOLL_OK;
}
