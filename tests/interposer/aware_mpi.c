/* Loaded after the interposer, this makes the MPI a CUDA-aware one for a few calls on ints, and says when it is used.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/cuda/api.h"

#define EXPORT __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define DRIVER(function) ((gc_##function##_fn *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), #function))

#ifdef OPEN_MPI
EXPORT int MPIX_Query_cuda_support(void);

int MPIX_Query_cuda_support(void)
{
    return 1;
}
#else
EXPORT int PMPIX_GPU_query_support(int gpu_type, int *is_supported)
{
    *is_supported = gpu_type == MPIX_GPU_SUPPORT_CUDA;
    return MPI_SUCCESS;
}
#endif

static void copy(void *to, const void *from, MPI_Count count)
{
    if (DRIVER(cuMemcpy)((uintptr_t)to, (uintptr_t)from, (size_t)count * sizeof(int)) != 0)
        abort();
}

static void *fetch(const char *call, const void *data, MPI_Count count)
{
    int attribute = GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, type = 0;
    void *host;

    DRIVER(cuPointerGetAttributes)(1, &attribute, (void *[]){&type}, (uintptr_t)data);
    if (type != GC_CU_MEMORYTYPE_DEVICE)
        return (void *)data;
    printf("MPI has a device buffer in %s\n", call);
    host = malloc((size_t)count * sizeof(int));
    copy(host, data, count);
    return host;
}

static int store(int code, const void *data, void *host, MPI_Count count)
{
    if (host != data) {
        copy((void *)data, host, count);
        free(host);
    }
    return code;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define STAGE(name, parameters, arguments)                            \
    EXPORT int PMPI_##name parameters                                 \
    {                                                                 \
        void *host = fetch(#name, data, count);                       \
                                                                      \
        return store(NEXT(PMPI_##name) arguments, data, host, count); \
    }                                                                 \
    EXPORT int MPI_##name parameters __attribute__((alias("PMPI_" #name)));

/* clang-format off */
STAGE(Send, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      (host, count, type, to, tag, comm))
STAGE(Recv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status),
      (host, count, type, from, tag, comm, status))
#if MPI_VERSION >= 4
STAGE(Bcast_c, (void *data, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm),
      (host, count, type, root, comm))
#else
STAGE(Bcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm), (host, count, type, root, comm))
#endif
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
