#include "bindings/mpi/cuda.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bindings/mpi/report.h"
#include "runtime/cuda/api.h"

/* X(name, the suffix of its symbol) */
/* clang-format off */
#define FUNCTIONS(X) \
    X(cuCtxGetCurrent, "") \
    X(cuCtxGetDevice, "") \
    X(cuCtxPopCurrent, "_v2") \
    X(cuCtxPushCurrent, "_v2") \
    X(cuDevicePrimaryCtxGetState, "") \
    X(cuDevicePrimaryCtxRetain, "") \
    X(cuEventCreate, "") \
    X(cuEventDestroy, "_v2") \
    X(cuEventRecord, "") \
    X(cuEventSynchronize, "") \
    X(cuGetErrorString, "") \
    X(cuMemHostRegister, "_v2") \
    X(cuMemHostUnregister, "") \
    X(cuMemcpy2DAsync, "_v2") \
    X(cuMemcpyAsync, "") \
    X(cuPointerGetAttributes, "") \
    X(cuStreamCreate, "") \
    X(cuStreamDestroy, "_v2") \
    X(cuStreamSynchronize, "") \
    X(cuThreadExchangeStreamCaptureMode, "")
/* clang-format on */

static struct driver {
#define X(name, suffix) gc_##name##_fn *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(X)
#undef X
} driver;

static atomic_bool found;
static uintptr_t heap_start;

/* The calls of gm_cuda_enter() that this thread has not yet left. */
static _Thread_local struct {
    unsigned depth;
    uint64_t pushes;  /* a bit for each, set if it pushed a context */
    int capture_mode; /* the program's */
} entered;

/* It follows the legacy stream. But unlike that, it neither waits for the program's other streams nor holds them up. */
#define STREAM GC_CU_STREAM_PER_THREAD

#define CU(name, ...) succeeded(driver.name(__VA_ARGS__), #name)

static bool succeeded(int result, const char *name)
{
    const char *text = NULL;

    if (result == 0)
        return true;
    driver.cuGetErrorString(result, &text);
    gm_log(GM_LOG_ERROR, "%s failed on an MPI call's device buffer: %s.", name, text ? text : "unknown error");
    return false;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

static void look_for_driver(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    struct driver symbols;
    bool whole = library != NULL;

#define X(name, suffix) whole = whole && (*(void **)&symbols.name = dlsym(library, #name suffix)) != NULL;
    FUNCTIONS(X)
#undef X
    pthread_mutex_lock(&lock);
    if (whole && !found) {
        driver = symbols;
        found = true;
    }
    pthread_mutex_unlock(&lock);
}

/* The program may load it at any time. Looking is slow, so that waits until some library has been loaded. */
bool gm_cuda_is_loaded(void)
{
    static _Atomic unsigned long long searched;
    unsigned long long loads = 0;

    if (found)
        return true;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != searched) {
        look_for_driver();
        searched = loads;
    }
    return found;
}

int64_t gm_cuda_stamp(void)
{
    struct timespec tick;

    if (found || clock_gettime(CLOCK_MONOTONIC_COARSE, &tick) != 0)
        return 0;
    return (int64_t)tick.tv_sec << 32 | tick.tv_nsec;
}

/* Asking the loader takes its lock. Once in a tick is enough, since starting CUDA takes many. */
bool gm_cuda_may_be_loaded(void)
{
    static _Atomic int64_t absent_at;
    const int64_t stamp = gm_cuda_stamp();

    if (stamp && stamp == atomic_load_explicit(&absent_at, memory_order_relaxed))
        return false;
    if (gm_cuda_is_loaded())
        return true;
    atomic_store_explicit(&absent_at, stamp, memory_order_relaxed);
    return false;
}

__attribute__((constructor)) static void note_heap(void)
{
    heap_start = (uintptr_t)syscall(SYS_brk, 0);
}

/* UCX replaces sbrk() by one that sets the break even for an increment of 0, and so undoes another thread's malloc().
 */
static bool is_on_heap(uintptr_t address)
{
    extern void *__curbrk; /* NOLINT(bugprone-reserved-identifier): the C library's */

    return heap_start <= address && address < (uintptr_t)__atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
}

static bool is_on_stack(uintptr_t address)
{
    static _Thread_local uintptr_t bottom, top;
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    pthread_attr_t attributes;

    if (!top) {
        void *lowest = NULL;
        size_t bytes = 0;

        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &lowest, &bytes);
            pthread_attr_destroy(&attributes);
        }
        bottom = (uintptr_t)lowest;
        top = bytes ? bottom + bytes : 1;
    }
    /* A coroutine's frames lie elsewhere, and what lies below the frames may not be stack yet. */
    return bottom <= frame && frame <= address && address < top;
}

/* Asking the driver costs as much as a small call, and an address that was freed may come back as another kind. */
int gm_cuda_locate(const void *address)
{
    const uintptr_t at = (uintptr_t)address;
    int attributes[] = {GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, GC_CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        GC_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, managed = 0, device = GM_HOST;
    void *values[] = {&type, &managed, &device};

    if (is_on_stack(at) || is_on_heap(at) || !gm_cuda_is_loaded())
        return GM_HOST;
    /* It fails until the program has started CUDA. */
    if (driver.cuPointerGetAttributes(3, attributes, values, at) != 0)
        return GM_HOST;
    return type == GC_CU_MEMORYTYPE_DEVICE && !managed ? device : GM_HOST;
}

bool gm_cuda_is_pinned(const void *address)
{
    int attribute = GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, type = 0;

    return gm_cuda_is_loaded() &&
           driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, (uintptr_t)address) == 0 &&
           type == GC_CU_MEMORYTYPE_HOST;
}

/* A primary context that holds the program's buffer is in use already, so retaining it again costs nothing. */
bool gm_cuda_enter(int device)
{
    gc_CUcontext context = NULL;
    int current = GM_HOST;
    const bool must_push = driver.cuCtxGetDevice(&current) != 0 || current != device;

    if (must_push && !(CU(cuDevicePrimaryCtxRetain, &context, device) && CU(cuCtxPushCurrent, context)))
        return false;
    entered.pushes = entered.pushes << 1 | must_push;
    if (entered.depth++ == 0) {
        entered.capture_mode = GC_CU_STREAM_CAPTURE_MODE_RELAXED;
        driver.cuThreadExchangeStreamCaptureMode(&entered.capture_mode);
    }
    return true;
}

void gm_cuda_leave(void)
{
    gc_CUcontext context;

    if (--entered.depth == 0)
        driver.cuThreadExchangeStreamCaptureMode(&entered.capture_mode);
    if (entered.pushes & 1)
        driver.cuCtxPopCurrent(&context);
    entered.pushes >>= 1;
}

/* A context that was reset stays current, but is of no use until it is retained again. */
bool gm_cuda_revive(int device)
{
    gc_CUcontext primary = NULL;
    unsigned flags;
    int is_active = 0;

    driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    return is_active || CU(cuDevicePrimaryCtxRetain, &primary, device);
}

bool gm_cuda_copy(void *to, const void *from, size_t bytes)
{
    return CU(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, STREAM) && gm_cuda_wait();
}

bool gm_cuda_copy_rows(struct gm_rows to, struct gm_rows from, size_t width, size_t count)
{
    const gc_CUDA_MEMCPY2D copy = {
        .srcMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .srcDevice = (uintptr_t)from.first,
        .srcPitch = (size_t)from.pitch,
        .dstMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .dstDevice = (uintptr_t)to.first,
        .dstPitch = (size_t)to.pitch,
        .WidthInBytes = width,
        .Height = count,
    };

    /* The driver may refuse a pitch that it did not choose, or rows that lie in different allocations. */
    if (count > 1 && gm_is_2d_pitch(to.pitch, width) && gm_is_2d_pitch(from.pitch, width) &&
        driver.cuMemcpy2DAsync(&copy, STREAM) == 0)
        return true;
    for (size_t i = 0; i < count; i++)
        if (!CU(cuMemcpyAsync, copy.dstDevice + i * copy.dstPitch, copy.srcDevice + i * copy.srcPitch, width, STREAM))
            return false;
    return true;
}

static int64_t microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* An odd length takes two copies, which overlap. */
static bool upload_as_rows(const char *to, const char *from, size_t bytes)
{
    const int64_t half = (int64_t)bytes / 2;
    bool started = true;

    for (size_t skip = 0; started && skip <= bytes % 2; skip++)
        started =
            gm_cuda_copy_rows((struct gm_rows){to + skip, half}, (struct gm_rows){from + skip, half}, bytes / 2, 2);
    return gm_cuda_wait() && started;
}

/*
 * The driver writes a short upload from within the context. Where processes take turns on the GPU, that waits about
 * 150 us for a turn. A copy of two rows goes to a copy engine, which serves all at once but starts 2 us later. The
 * driver does not say who else uses the GPU, so now and then we time the plain way.
 */
bool gm_cuda_upload_short(char *to, const char *from, size_t bytes)
{
    enum { UPLOADS_PER_TRIAL = 256, TURN_MICROSECONDS = 80 };
    static _Thread_local unsigned uploads;
    static _Thread_local bool waits_for_turn;
    int64_t start;
    bool copied;

    if (uploads++ % UPLOADS_PER_TRIAL != 0)
        return waits_for_turn && bytes > 1 ? upload_as_rows(to, from, bytes) : gm_cuda_copy(to, from, bytes);
    copied = gm_cuda_wait_for_program();
    start = microseconds();
    copied = copied && gm_cuda_copy(to, from, bytes);
    waits_for_turn = microseconds() - start > TURN_MICROSECONDS;
    return copied;
}

gc_CUcontext gm_cuda_pin(void *memory, size_t bytes)
{
    const unsigned flags = GC_CU_MEMHOSTREGISTER_PORTABLE | GC_CU_MEMHOSTREGISTER_DEVICEMAP;
    gc_CUcontext context = NULL;

    if (!gm_cuda_is_loaded() || driver.cuCtxGetCurrent(&context) != 0 || !context)
        return NULL;
    return driver.cuMemHostRegister(memory, bytes, flags) == 0 ? context : NULL;
}

/* While the memory is pinned, the context that pinned it exists. */
bool gm_cuda_unpin(void *memory, gc_CUcontext context)
{
    bool unpinned;

    if (!gm_cuda_is_pinned(memory))
        return true;
    if (driver.cuCtxPushCurrent(context) != 0)
        return false;
    unpinned = driver.cuMemHostUnregister(memory) == 0;
    driver.cuCtxPopCurrent(&context);
    return unpinned;
}

bool gm_cuda_wait(void)
{
    return CU(cuStreamSynchronize, STREAM);
}

/* The event follows the legacy stream. A wait for our stream does not, even after that has recorded the event. */
bool gm_cuda_wait_for_program(void)
{
    gc_CUevent event;
    bool waited;

    if (!CU(cuEventCreate, &event, GC_CU_EVENT_DISABLE_TIMING))
        return false;
    waited = CU(cuEventRecord, event, STREAM) && CU(cuEventSynchronize, event);
    driver.cuEventDestroy(event);
    return waited;
}

bool gm_stream_create(struct gm_stream *stream)
{
    const size_t bytes = (size_t)sysconf(_SC_PAGESIZE);

    stream->page = aligned_alloc(bytes, bytes);
    stream->context = stream->page ? gm_cuda_pin(stream->page, bytes) : NULL;
    return stream->context && CU(cuStreamCreate, &stream->handle, GC_CU_STREAM_NON_BLOCKING);
}

bool gm_stream_is_lost(const struct gm_stream *stream)
{
    return stream->handle && !gm_cuda_is_pinned(stream->page);
}

void gm_stream_destroy(struct gm_stream *stream)
{
    if (stream->handle && !gm_stream_is_lost(stream))
        driver.cuStreamDestroy(stream->handle);
    if (stream->page && gm_cuda_unpin(stream->page, stream->context))
        free(stream->page);
    *stream = (struct gm_stream){0};
}
