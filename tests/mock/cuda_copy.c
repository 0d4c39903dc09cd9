/* The mock driver: copies, fills and stream memory operations. Each is checked when called and again when run. */
#include <stdlib.h>
#include <string.h>

#include "tests/mock/cuda_driver.h"

enum { EAGER_MAX = 64 << 10, BATCH_MAX = 255, WAIT_EQ = 1, WAIT_NOR = 3 };
enum side { EITHER, ON_HOST, ON_DEVICE };

struct copy {
    uint64_t to, to_pitch;
    uint64_t from, from_pitch; /* from is 0 when the source follows this struct */
    size_t width, rows;
};

struct fill {
    uint64_t to;
    size_t count, width;
    uint32_t value;
};

struct batch {
    unsigned count;
    gc_CUstreamBatchMemOpParams steps[BATCH_MAX];
};

static size_t extent(const struct copy *copy, uint64_t pitch)
{
    return (copy->rows - 1) * pitch + copy->width;
}

static void run_copy(const void *payload)
{
    const struct copy *copy = payload;
    enum memory_kind to_kind, kind = PAGEABLE;
    char *to = reach_for_copy(copy->to, extent(copy, copy->to_pitch), &to_kind);
    const char *from =
        copy->from ? reach_for_copy(copy->from, extent(copy, copy->from_pitch), &kind) : (void *)(copy + 1);

    if (!to || !from)
        crash("a copy's memory was freed before it ran");
    for (size_t row = 0; row < copy->rows; row++)
        memmove(to + row * copy->to_pitch, from + row * copy->from_pitch, copy->width);
    if (kind == DEVICE && to_kind != DEVICE && is_result_corrupt())
        to[copy->width - 1] ^= 0x40;
}

static int check_side(const char *function, uint64_t address, size_t bytes, enum side side, enum memory_kind *kind)
{
    if (!reach_for_copy(address, bytes, kind))
        return misuse(INVALID_VALUE, "%s: %zu bytes at %#llx are out of bounds", function, bytes,
                      (unsigned long long)address);
    if ((side == ON_HOST && *kind == DEVICE) || (side == ON_DEVICE && *kind == PAGEABLE))
        return misuse(INVALID_VALUE, "%s: %#llx is the wrong kind of memory", function, (unsigned long long)address);
    return 0;
}

/* A small pageable source is read at once, and its copy arrives later. */
static int enqueue_eagerly(const char *function, const struct copy *copy, gc_CUstream stream)
{
    size_t bytes = extent(copy, copy->from_pitch);
    struct copy *whole = zeroed(sizeof *whole + bytes);

    *whole = *copy;
    whole->from = 0;
    memcpy(whole + 1, (void *)(uintptr_t)copy->from, bytes);

    int error = enqueue(function, stream, (struct work){run_copy, whole, sizeof *whole + bytes}, NULL);

    free(whole);
    return error;
}

struct manner {
    enum side to, from;
    bool async;
};

static int start_copy(const char *function, struct copy copy, struct manner manner, gc_CUstream stream)
{
    enum memory_kind to = PAGEABLE;
    enum memory_kind from = PAGEABLE;
    int error = enter_context(function);

    if (error || copy.width == 0 || copy.rows == 0)
        return error;
    if ((error = check_side(function, copy.to, extent(&copy, copy.to_pitch), manner.to, &to)) ||
        (error = check_side(function, copy.from, extent(&copy, copy.from_pitch), manner.from, &from)))
        return error;
    if (copy.rows == 1 && copy.to != copy.from && copy.to < copy.from + copy.width && copy.from < copy.to + copy.width)
        return misuse(INVALID_VALUE, "%s between ranges that overlap", function);
    if (from == PAGEABLE && to == DEVICE && extent(&copy, copy.from_pitch) <= EAGER_MAX)
        return enqueue_eagerly(function, &copy, stream);
    error = enqueue(function, stream, (struct work){run_copy, &copy, sizeof copy}, NULL);

    bool host_waits = manner.async ? to == PAGEABLE || from == PAGEABLE : to != DEVICE || from != DEVICE;

    return !error && host_waits ? synchronize(function, stream) : error;
}

static struct copy row(uint64_t to, uint64_t from, size_t bytes)
{
    return (struct copy){to, bytes, from, bytes, bytes, 1};
}

int cuMemcpy(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes)
{
    return start_copy(__func__, row(to, from, bytes), (struct manner){EITHER, EITHER, false}, NULL);
}

int cuMemcpyHtoD(gc_CUdeviceptr to, const void *from, size_t bytes)
{
    return start_copy(__func__, row(to, (uintptr_t)from, bytes), (struct manner){ON_DEVICE, ON_HOST, false}, NULL);
}

int cuMemcpyDtoH(void *to, gc_CUdeviceptr from, size_t bytes)
{
    return start_copy(__func__, row((uintptr_t)to, from, bytes), (struct manner){ON_HOST, ON_DEVICE, false}, NULL);
}

int cuMemcpyDtoD(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes)
{
    return start_copy(__func__, row(to, from, bytes), (struct manner){ON_DEVICE, ON_DEVICE, false}, NULL);
}

int cuMemcpyAsync(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes, gc_CUstream stream)
{
    return start_copy(__func__, row(to, from, bytes), (struct manner){EITHER, EITHER, true}, stream);
}

int cuMemcpyHtoDAsync(gc_CUdeviceptr to, const void *from, size_t bytes, gc_CUstream stream)
{
    return start_copy(__func__, row(to, (uintptr_t)from, bytes), (struct manner){ON_DEVICE, ON_HOST, true}, stream);
}

int cuMemcpyDtoHAsync(void *to, gc_CUdeviceptr from, size_t bytes, gc_CUstream stream)
{
    return start_copy(__func__, row((uintptr_t)to, from, bytes), (struct manner){ON_HOST, ON_DEVICE, true}, stream);
}

int cuMemcpyDtoDAsync(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes, gc_CUstream stream)
{
    return start_copy(__func__, row(to, from, bytes), (struct manner){ON_DEVICE, ON_DEVICE, true}, stream);
}

static enum side side_of(unsigned memory_type)
{
    if (memory_type == GC_CU_MEMORYTYPE_UNIFIED)
        return EITHER;
    return memory_type == GC_CU_MEMORYTYPE_HOST ? ON_HOST : ON_DEVICE;
}

int cuMemcpy2DAsync(const gc_CUDA_MEMCPY2D *plan, gc_CUstream stream)
{
    struct manner manner = {side_of(plan->dstMemoryType), side_of(plan->srcMemoryType), true};
    uint64_t to = manner.to == ON_HOST ? (uintptr_t)plan->dstHost : plan->dstDevice;
    uint64_t from = manner.from == ON_HOST ? (uintptr_t)plan->srcHost : plan->srcDevice;
    struct copy copy = {
        .to = to + plan->dstY * plan->dstPitch + plan->dstXInBytes,
        .to_pitch = plan->dstPitch,
        .from = from + plan->srcY * plan->srcPitch + plan->srcXInBytes,
        .from_pitch = plan->srcPitch,
        .width = plan->WidthInBytes,
        .rows = plan->Height,
    };

    if (copy.to_pitch < copy.width || copy.from_pitch < copy.width || copy.to_pitch > INT32_MAX ||
        copy.from_pitch > INT32_MAX)
        return misuse(INVALID_VALUE, "cuMemcpy2DAsync with a pitch below the width, or of 2 GiB or more");
    return start_copy(__func__, copy, manner, stream);
}

static void run_fill(const void *payload)
{
    const struct fill *fill = payload;
    uint32_t *to = reach_or_crash("a fill", fill->to, fill->count * fill->width);

    if (fill->width == 1)
        memset((void *)to, (int)fill->value, fill->count);
    for (size_t i = 0; fill->width == 4 && i < fill->count; i++)
        to[i] = fill->value;
}

static int start_fill(const char *function, struct fill fill, gc_CUstream stream)
{
    int error = enter_context(function);

    if (error || fill.count == 0)
        return error;
    if (fill.to % fill.width || !reach(current_gpu(), fill.to, fill.count * fill.width))
        return misuse(INVALID_VALUE, "%s: %#llx is misaligned or out of bounds", function, (unsigned long long)fill.to);
    return enqueue(function, stream, (struct work){run_fill, &fill, sizeof fill}, NULL);
}

int cuMemsetD8(gc_CUdeviceptr to, unsigned char value, size_t count)
{
    return start_fill(__func__, (struct fill){to, count, 1, value}, NULL);
}

int cuMemsetD32(gc_CUdeviceptr to, unsigned value, size_t count)
{
    return start_fill(__func__, (struct fill){to, count, 4, value}, NULL);
}

int cuMemsetD8Async(gc_CUdeviceptr to, unsigned char value, size_t count, gc_CUstream stream)
{
    return start_fill(__func__, (struct fill){to, count, 1, value}, stream);
}

int cuMemsetD32Async(gc_CUdeviceptr to, unsigned value, size_t count, gc_CUstream stream)
{
    return start_fill(__func__, (struct fill){to, count, 4, value}, stream);
}

static size_t width_of(const gc_CUstreamBatchMemOpParams *step)
{
    bool wide =
        step->operation == GC_CU_STREAM_MEM_OP_WAIT_VALUE_64 || step->operation == GC_CU_STREAM_MEM_OP_WRITE_VALUE_64;

    return wide ? 8 : 4;
}

static bool is_wait(const gc_CUstreamBatchMemOpParams *step)
{
    return step->operation == GC_CU_STREAM_MEM_OP_WAIT_VALUE_32 || step->operation == GC_CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

static bool is_met(const gc_CUstreamBatchMemOpParams *step, uint64_t seen)
{
    bool wide = width_of(step) == 8;
    uint64_t value = wide ? step->value64 : step->value;

    switch (step->flags) {
    case GC_CU_STREAM_WAIT_VALUE_GEQ:
        return wide ? (int64_t)(seen - value) >= 0 : (int32_t)(seen - value) >= 0;
    case WAIT_EQ:
        return seen == value;
    case GC_CU_STREAM_WAIT_VALUE_AND:
        return (seen & value) != 0;
    default:
        return (~(seen | value) & (wide ? UINT64_MAX : UINT32_MAX)) != 0;
    }
}

/* A stream's write wakes the sleeper. A store from the host or from a kernel is seen at the next look. */
static void wait_for_value(const gc_CUstreamBatchMemOpParams *step, void *word)
{
    for (uint64_t nap = 20000;; nap = nap < 1000000 ? nap + nap / 2 : nap) {
        uint64_t seen = width_of(step) == 8 ? __atomic_load_n((uint64_t *)word, __ATOMIC_ACQUIRE)
                                            : __atomic_load_n((uint32_t *)word, __ATOMIC_ACQUIRE);

        if (is_met(step, seen))
            return;
        word_sleep(word, (uint32_t)seen, nap);
    }
}

static void run_batch(const void *payload)
{
    const unsigned *count = payload;
    const gc_CUstreamBatchMemOpParams *step = (const void *)((const char *)payload + offsetof(struct batch, steps));

    for (unsigned i = 0; i < *count; i++, step++) {
        void *word = reach_or_crash("a stream memory operation", step->address, width_of(step));

        if (is_wait(step)) {
            wait_for_value(step, word);
            continue;
        }
        if (width_of(step) == 8)
            __atomic_store_n((uint64_t *)word, step->value64, __ATOMIC_RELEASE);
        else
            __atomic_store_n((uint32_t *)word, step->value, __ATOMIC_RELEASE);
        word_wake(word);
    }
}

static bool is_valid(const gc_CUstreamBatchMemOpParams *step)
{
    enum memory_kind kind = PAGEABLE;
    bool is_write =
        step->operation == GC_CU_STREAM_MEM_OP_WRITE_VALUE_32 || step->operation == GC_CU_STREAM_MEM_OP_WRITE_VALUE_64;

    reach_for_copy(step->address, 1, &kind);
    return (is_wait(step) ? step->flags <= WAIT_NOR : is_write && step->flags == 0) && kind != MANAGED &&
           step->address % width_of(step) == 0 && reach(current_gpu(), step->address, width_of(step));
}

static int start_batch(const char *function, gc_CUstream stream, unsigned count,
                       const gc_CUstreamBatchMemOpParams *steps)
{
    struct batch batch;
    int error = enter_context(function);

    if (error)
        return error;
    if (count == 0 || count > BATCH_MAX)
        return misuse(INVALID_VALUE, "%s of %u operations", function, count);
    batch.count = count;
    for (unsigned i = 0; i < count; i++) {
        if (!is_valid(&steps[i]))
            return misuse(INVALID_VALUE, "%s: operation %u has a bad kind, flag or address", function, i);
        batch.steps[i] = steps[i];
    }
    return enqueue(function, stream,
                   (struct work){run_batch, &batch, offsetof(struct batch, steps) + count * sizeof *steps}, NULL);
}

int cuStreamBatchMemOp(gc_CUstream stream, unsigned count, gc_CUstreamBatchMemOpParams *steps, unsigned flags)
{
    return flags ? misuse(INVALID_VALUE, "cuStreamBatchMemOp with flags") : start_batch(__func__, stream, count, steps);
}

int cuStreamWaitValue32(gc_CUstream stream, gc_CUdeviceptr address, uint32_t value, unsigned flags)
{
    gc_CUstreamBatchMemOpParams step = {
        .operation = GC_CU_STREAM_MEM_OP_WAIT_VALUE_32, .address = address, .value = value, .flags = flags};

    return start_batch(__func__, stream, 1, &step);
}

int cuStreamWriteValue32(gc_CUstream stream, gc_CUdeviceptr address, uint32_t value, unsigned flags)
{
    gc_CUstreamBatchMemOpParams step = {
        .operation = GC_CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = address, .value = value, .flags = flags};

    return start_batch(__func__, stream, 1, &step);
}
