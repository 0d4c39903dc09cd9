/*
 * Whether MPI takes device buffers itself, and the yes that a program gets when it asks.
 *
 * Some MPIs answer for how they were built, although their support is switched off. Believing them would crash the
 * program, while a wrong no only sends its buffers through us. So any sign against a yes makes it a no.
 */
#include "bindings/mpi/aware.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/wrap.h"

static bool is_aware;

#ifdef OPEN_MPI
/* An Open MPI that was built without its extensions lacks it. */
GPUCOLL_API int MPIX_Query_cuda_support(void);

static bool says_yes(void)
{
    int (*query)(void) = GM_NEXT(MPIX_Query_cuda_support);

    return query && query();
}

/* The parameters opal_cuda_support and mpi_cuda_support set this variable, which the query ignores. */
static bool is_switched_off(void)
{
    const bool *is_built = dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support");
    const bool *is_on = dlsym(RTLD_DEFAULT, "opal_cuda_support");

    return is_built && is_on && *is_built && !*is_on;
}

#else
/* Before MPICH 4, MPIX_Query_cuda_support aborts in a build without GPUs. This query heeds MPIR_CVAR_ENABLE_GPU. */
static bool says_yes(void)
{
    __typeof__(PMPIX_GPU_query_support) *query = GM_NEXT(PMPIX_GPU_query_support);
    int answer = 0;

    return query && query(MPIX_GPU_SUPPORT_CUDA, &answer) == MPI_SUCCESS && answer;
}

static bool is_positive(const char *variable)
{
    const char *value = getenv(variable);

    return value && strtol(value, NULL, 10) > 0;
}

static bool is_switched_off(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;

    PMPI_Get_library_version(version, &length);
    if (strstr(version, "CRAY MPICH"))
        return !is_positive("MPICH_GPU_SUPPORT_ENABLED");
    if (strstr(version, "Intel(R) MPI"))
        return !is_positive("I_MPI_OFFLOAD");
    return false;
}

GPUCOLL_API int PMPIX_GPU_query_support(int gpu_type, int *is_supported)
{
    __typeof__(PMPIX_GPU_query_support) *query = GM_NEXT(PMPIX_GPU_query_support);

    if (query && (gpu_type != MPIX_GPU_SUPPORT_CUDA || !is_supported))
        return query(gpu_type, is_supported);
    if (!is_supported)
        return MPI_ERR_ARG;
    *is_supported = gpu_type == MPIX_GPU_SUPPORT_CUDA;
    return MPI_SUCCESS;
}

GPUCOLL_API int MPIX_GPU_query_support(int gpu_type, int *is_supported)
{
    return PMPIX_GPU_query_support(gpu_type, is_supported);
}

GPUCOLL_API int PMPIX_Query_cuda_support(void)
{
    return 1;
}
#endif

GPUCOLL_API int MPIX_Query_cuda_support(void)
{
    return 1;
}

static int is_named(struct dl_phdr_info *object, size_t size, void *prefix)
{
    (void)size;
    return strncmp(basename(object->dlpi_name), prefix, strlen(prefix)) == 0;
}

static bool is_loaded(const char *prefix)
{
    return dl_iterate_phdr(is_named, (void *)prefix);
}

/* UCX_TLS lists the transports to use, or after a ^ those to leave out. */
static bool ucx_may_use_cuda(void)
{
    const char *transports = getenv("UCX_TLS");

    if (!transports || strcmp(transports, "all") == 0)
        return true;
    return (*transports == '^') == !strstr(transports, "cuda");
}

/* An MPI that sends by UCX hands it device buffers, without asking whether it has its CUDA module. */
static bool has_ucx_without_cuda(void)
{
    return is_loaded("libucp.so") && !(is_loaded("libuct_cuda.so") && ucx_may_use_cuda());
}

static void work_out(void)
{
    is_aware = says_yes() && !is_switched_off() && !has_ucx_without_cuda();
}

bool gm_mpi_is_cuda_aware(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, work_out);
    return is_aware;
}
