#include "bindings/nccl/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/nccl/error.h"

enum { SERVED_VERSION = 22809 };

/* By this, libgpucoll's search for NCCL knows to pass us over. */
GN_EXPORT extern const int gpucoll_nccl_drop_in;
const int gpucoll_nccl_drop_in = 1;

struct gn_core gn_core;
struct gn_real gn_real;
struct gn_cuda gn_cuda;

static char own_path[PATH_MAX];
static char core_failure[GN_MESSAGE_MAX], cuda_failure[GN_MESSAGE_MAX];
static const char *real_version;

/* LD_PRELOAD may hold a relative path, and the program may change its folder. */
__attribute__((constructor)) static void find_own_path(void)
{
    Dl_info self;

    if (!dladdr(own_path, &self) || !realpath(self.dli_fname, own_path))
        *own_path = '\0';
}

/* `slot` is a pointer to a function. */
static bool bind_symbol(void *library, const char *name, void *slot)
{
    const void *address = dlsym(library, name);

    memcpy(slot, (const void *)&address, sizeof address);
    return address != NULL;
}

static void load_core(void)
{
    char path[PATH_MAX + sizeof "/../libgpucoll.so.0"];
    void *library;
    bool whole;

    /* Another library's constructor may call us before ours has run. */
    if (!*own_path)
        find_own_path();
    snprintf(path, sizeof path, "%.*s/../libgpucoll.so.0", *own_path ? (int)(strrchr(own_path, '/') - own_path) : 0,
             own_path);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    whole = library != NULL;
#define X(name) whole = whole && bind_symbol(library, "gpucoll_" #name, (void *)&gn_core.name);
    GN_CORE_FUNCTIONS(X)
#undef X
    if (!whole)
        snprintf(core_failure, sizeof core_failure,
                 "gpucoll's libnccl.so.2 cannot load libgpucoll: %.800s.\nPreload it from where it was installed.",
                 dlerror());
}

static bool has_core(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_core);
    return !*core_failure;
}

ncclResult_t gn_load_core(void)
{
    return has_core() ? ncclSuccess : gn_fail(ncclSystemError, "%s", core_failure);
}

static void bind_real(void *library)
{
#define X(result, name, parameters) bind_symbol(library, #name, (void *)&gn_real.name);
#define Y(name, parameters, arguments) bind_symbol(library, #name, (void *)&gn_real.name);
    GN_OWN_FUNCTIONS(X)
    GN_FORWARDED_WITH_COMM(Y)
    GN_FORWARDED(Y)
#undef Y
#undef X
}

/* A failure is not kept, since the program may yet open its own NCCL. */
bool gn_load_real(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool is_loaded;
    const char *path = NULL, *version = NULL;
    void *library;

    if (is_loaded || !has_core() || gn_core.library("nccl", &path, &version) != GPUCOLL_OK)
        return is_loaded;
    library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    pthread_mutex_lock(&lock);
    if (library && !is_loaded) {
        bind_real(library);
        real_version = version;
        is_loaded = true;
    }
    pthread_mutex_unlock(&lock);
    return is_loaded;
}

int gn_version(void)
{
    int version = SERVED_VERSION;

    if (gn_load_real())
        gn_real.ncclGetVersion(&version);
    return version;
}

bool gn_is_in_real(const void *address)
{
    Dl_info theirs, real;

    return gn_load_real() && dladdr(address, &theirs) && dladdr((const void *)gn_real.ncclGetVersion, &real) &&
           theirs.dli_fbase == real.dli_fbase;
}

ncclResult_t gn_lacks(const char *function)
{
    if (!gn_load_real())
        return gn_fail(ncclInvalidUsage, "%s needs the real NCCL: %s", function,
                       has_core() ? gn_core.last_error() : core_failure);
    return gn_fail(ncclInvalidUsage, "NCCL %s has no %s.\nInstall a later release.", real_version, function);
}

static void load_cuda(void)
{
    int (*find)(const char *name, void *function, int version, uint64_t flags) = NULL;
    const char *path = NULL;
    void *library;
    bool whole;

    if (gn_core.library("cuda", &path, NULL) != GPUCOLL_OK) {
        snprintf(cuda_failure, sizeof cuda_failure, "%s", gn_core.last_error());
        return;
    }
    library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    whole = library && bind_symbol(library, "cuGetProcAddress", (void *)&find);
#define X(name) whole = whole && find(#name, (void *)&gn_cuda.name, GC_##name##_VERSION, 0) == 0 && gn_cuda.name;
    GN_CUDA_FUNCTIONS(X)
#undef X
    if (!whole)
        snprintf(cuda_failure, sizeof cuda_failure, "the CUDA driver is too old.\nInstall one for CUDA 11.8 or later.");
}

ncclResult_t gn_load_cuda(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const ncclResult_t result = gn_load_core();

    if (result)
        return result;
    pthread_once(&once, load_cuda);
    return *cuda_failure ? gn_fail(ncclUnhandledCudaError, "%s", cuda_failure) : GN_CU(cuInit, 0);
}
