#include "runtime/cuda/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/error.h"

#define SONAME "libcuda.so.1"
#define NO_DRIVER_REMEDY                                                                                               \
    "Host buffers need none. For GPUs, use a node with NVIDIA's driver; give a container --gpus all (Docker) or --nv " \
    "(Apptainer)."

struct gc_cuda gc_cuda;

static void *library;
static char path[PATH_MAX];
static char failure[GC_MESSAGE_MAX]; /* empty while all is well */

#define give_up(is_broken, ...) (gc_cuda.broken = (is_broken), (void)snprintf(failure, sizeof failure, __VA_ARGS__))

static const char *describe(int result)
{
    const char *text = NULL;

    if (!gc_cuda.cuGetErrorString || gc_cuda.cuGetErrorString(result, &text) != GC_CUDA_SUCCESS || !text)
        return "an unknown error";
    return text;
}

static void open_driver(void)
{
    int (*get_version)(int *) = NULL;
    struct link_map *map = NULL;
    int version = 0;
    int result = 0;

    library = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *why = dlerror();

        /* The loader's words are in the program's language, but it names the bare soname only if it found no file. */
        if (strncmp(why, SONAME ":", strlen(SONAME ":")) == 0)
            give_up(false, "there is no CUDA driver (" SONAME ").\n" NO_DRIVER_REMEDY);
        else
            give_up(true, "the CUDA driver does not load: %.600s.\nReinstall NVIDIA's driver.", why);
        return;
    }
    snprintf(path, sizeof path, "%s", dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : SONAME);
    *(void **)&get_version = dlsym(library, "cuDriverGetVersion");
    result = get_version ? get_version(&version) : -1;
    if (result == GC_CUDA_ERROR_STUB_LIBRARY) {
        give_up(false,
                "there is no CUDA driver: %.600s is the toolkit's stub.\n"
                "Host buffers need none. On a node with GPUs, take the stub's folder off the library path.",
                path);
    } else if (result != GC_CUDA_SUCCESS || version <= 0) {
        give_up(true, "%.600s does not work as a CUDA driver.\nTake it off the library path, or reinstall the driver.",
                path);
    } else {
        gc_cuda.path = path;
        gc_cuda.version = version;
        snprintf(gc_cuda.version_text, sizeof gc_cuda.version_text, "%d.%d", version / 1000, version % 1000 / 10);
    }
}

int gc_cuda_driver_version(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, open_driver);
    return gc_cuda.version;
}

/* Fill gc_cuda's functions. Returns the name of a required one that the driver lacks, or NULL. */
static const char *bind_functions(void)
{
    static const struct {
        const char *name;
        int version;
        bool required;
        void *slot;
    } functions[] = {
#define REQUIRED(name, version, parameters) {#name, version, true, (void *)&gc_cuda.name},
#define OPTIONAL(name, version, parameters) {#name, version, false, (void *)&gc_cuda.name},
        GC_CUDA_FUNCTIONS(REQUIRED) GC_CUDA_OPTIONAL_FUNCTIONS(OPTIONAL)
#undef REQUIRED
#undef OPTIONAL
    };
    /* The symbol with no suffix has had these four parameters in every driver. */
    int (*get_address)(const char *, void **, int, uint64_t) = NULL;

    *(void **)&get_address = dlsym(library, "cuGetProcAddress");
    if (!get_address)
        return "cuGetProcAddress";
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = NULL;

        if (functions[i].version > gc_cuda.version ||
            get_address(functions[i].name, &address, functions[i].version, 0) != GC_CUDA_SUCCESS)
            address = NULL;
        if (!address && functions[i].required)
            return functions[i].name;
        memcpy(functions[i].slot, (const void *)&address, sizeof address);
    }
    return NULL;
}

static const char *remedy_for(int result)
{
    switch (result) {
    case GC_CUDA_ERROR_NOT_INITIALIZED:
        return "CUDA does not survive fork(): start this process before its parent uses CUDA, or with exec.";
    case GC_CUDA_ERROR_SYSTEM_NOT_READY:
        return "On a machine with NVSwitch, start nvidia-fabricmanager, in the driver's own version.";
    case GC_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "libcuda and the kernel module have different versions. Reboot after a driver update, or take another "
               "libcuda off the library path.";
    case GC_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return "This GPU cannot use the cuda-compat package: take its folder off the library path.";
    default:
        return "See whether nvidia-smi works here. GPUCOLL_DEVICE=none runs on the CPU.";
    }
}

static void report_no_device(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    if (visible)
        give_up(false, "CUDA sees no GPU, with CUDA_VISIBLE_DEVICES=\"%.400s\".\nUnset it, or name a GPU of this node.",
                visible);
    else
        give_up(false, "CUDA sees no GPU.\nHost buffers need none. For GPUs, ask the scheduler for some.");
}

static void start_driver(void)
{
    const char *missing = NULL;
    int count = 0;
    int result = 0;

    if (!gc_cuda_driver_version())
        return;
    if (gc_cuda.version < GC_CUDA_OLDEST) {
        give_up(true, "the driver supports CUDA %s, and gpucoll needs 11.8.\nUpdate NVIDIA's driver to 520 or later.",
                gc_cuda.version_text);
        return;
    }
    missing = bind_functions();
    if (missing) {
        give_up(true, "the CUDA driver %.600s lacks %s.\nReinstall NVIDIA's driver.", path, missing);
        return;
    }
    result = gc_cuda.cuInit(0);
    if (result == GC_CUDA_SUCCESS)
        result = gc_cuda.cuDeviceGetCount(&count);
    if (result == GC_CUDA_ERROR_NO_DEVICE || (result == GC_CUDA_SUCCESS && count == 0))
        report_no_device();
    else if (result != GC_CUDA_SUCCESS)
        give_up(result != GC_CUDA_ERROR_STUB_LIBRARY, "the CUDA driver does not start: %s (%d).\n%s", describe(result),
                result, remedy_for(result));
    else
        gc_cuda.device_count = count;
}

gpucoll_status_t gc_cuda_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_driver);
    return *failure ? gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s", failure) : GPUCOLL_OK;
}

gpucoll_status_t gc_cuda_fail(int result, const char *what)
{
    if (result == GC_CUDA_ERROR_OUT_OF_MEMORY)
        return gc_fail(GPUCOLL_ERR_MEMORY, "%s failed: %s.\nFree some memory, or put fewer ranks on each GPU.", what,
                       describe(result));
    return gc_fail(GPUCOLL_ERR_SYSTEM, "%s failed: %s (CUDA error %d).", what, describe(result), result);
}
