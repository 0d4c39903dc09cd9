#include "bench/measure/buffers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/measure/pattern.h"

enum {
    PAGE = 4096,
    PERIOD_BYTES = BENCH_MAX_PERIOD * sizeof(uint64_t),
    WINDOW_BYTES = 4 << 20, /* device memory is checked in pieces that stay in the processor's cache */
};

static _Thread_local size_t capacity;
static _Thread_local size_t host_bytes;
static _Thread_local char *pairs[BENCH_MEMORY_KINDS][2];
static _Thread_local char *const *registered;
static _Thread_local char *products;
static _Thread_local char *window; /* pinned */

static _Thread_local struct bench_pattern pattern;
static _Thread_local char input[PERIOD_BYTES];

/* Linux grants more than it has, and would end some process only when the pages are touched. */
static void require_host_memory(size_t bytes)
{
    host_bytes += bytes;
    double needed = (double)host_bytes * bench_job.node_ranks;
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    bench_require(needed < installed, "the buffers need %.1f GiB on this host, which has %.1f GiB. Use a smaller -e.",
                  needed / (1 << 30), installed / (1 << 30));
}

static char *allocate(enum bench_memory memory, size_t bytes)
{
    void *buffer = NULL;
    if (memory == BENCH_ALLOCATED) {
        gpucoll_memory_t where = bench_job.on_gpu ? GPUCOLL_MEMORY_DEVICE : GPUCOLL_MEMORY_HOST;
        gpucoll_status_t status = gpucoll_alloc(bench_job.comm, bytes, where, &buffer);
        bench_require(status == GPUCOLL_OK, "%s\nOr use a smaller -e.", bench_last_error());
    } else if (memory == BENCH_PINNED) {
        buffer = bench_gpu_alloc_pinned(bytes);
    } else {
        buffer = bench_job.on_gpu ? bench_gpu_alloc(bytes) : aligned_alloc(PAGE, bytes);
    }
    bench_require(buffer != NULL, "there is no memory for a buffer of %zu bytes. Use a smaller -e.", bytes);
    return buffer;
}

static void release(enum bench_memory memory, char *buffer)
{
    if (!buffer)
        return;
    if (memory == BENCH_ALLOCATED)
        bench_check(gpucoll_free(bench_job.comm, buffer));
    else if (memory == BENCH_PINNED)
        bench_gpu_free_pinned(buffer);
    else if (bench_job.on_gpu)
        bench_gpu_free(buffer);
    else
        free(buffer);
}

void bench_buffers_open(size_t bytes)
{
    capacity = roundup(MAX(bytes, 1), PAGE);
    if (bench_job.on_gpu)
        window = allocate(BENCH_PINNED, WINDOW_BYTES);
}

void bench_buffers_close(void)
{
    for (int i = 0; registered && i < 2; i++)
        bench_check(gpucoll_deregister(bench_job.comm, registered[i]));
    release(BENCH_ORDINARY, products);
    for (int memory = 0; memory < BENCH_MEMORY_KINDS; memory++)
        for (int i = 0; i < 2; i++)
            release(memory, pairs[memory][i]);
    release(BENCH_PINNED, window);
}

static void make(enum bench_memory memory, char **buffers, int count)
{
    bool on_host = memory == BENCH_PINNED || !bench_job.on_gpu;
    if (on_host)
        require_host_memory((size_t)count * capacity);
    for (int i = 0; i < count; i++) {
        buffers[i] = allocate(memory, capacity);
        if (on_host)
            memset(buffers[i], 1, capacity); /* no timed call should meet a page fault */
    }
}

char *const *bench_buffers(enum bench_memory memory)
{
    if (!pairs[memory][0])
        make(memory, pairs[memory], 2);
    return pairs[memory];
}

void bench_buffers_register(enum bench_memory memory)
{
    registered = bench_buffers(memory);
    for (int i = 0; i < 2; i++)
        bench_check(gpucoll_register(bench_job.comm, registered[i], capacity));
}

char *bench_products(void)
{
    if (!products)
        make(BENCH_ORDINARY, &products, 1);
    return products;
}

void bench_repeat(char *to, size_t bytes, const char *period, size_t stride)
{
    if (!bench_job.on_gpu) {
        for (size_t at = 0; at < bytes; at += stride)
            memcpy(to + at, period, MIN(stride, bytes - at));
        return;
    }
    memcpy(window, period, stride);
    bench_gpu_copy(to, window, MIN(stride, bytes));
    for (size_t done = stride; done < bytes; done *= 2)
        bench_gpu_copy(to + done, to, MIN(done, bytes - done));
    bench_gpu_wait();
}

static void repeat(char *to, size_t bytes, const char *period)
{
    bench_repeat(to, bytes, period, pattern.period * pattern.type->size);
}

void bench_inputs_select(const struct bench_call *call, uint64_t seed)
{
    pattern = (struct bench_pattern){call->type, call->op, bench_job.ranks, seed,
                                     .period = bench_pattern_period(call->count)};
    if (call->collective->source > BENCH_FROM_ALL)
        pattern.left_out = bench_job.ranks - bench_job.rank - (call->collective->source == BENCH_FROM_THIS_AND_EARLIER);
    size_t count = bench_send_bytes(call, bench_job.rank) / call->type->size;
    bench_pattern_input(&pattern, bench_job.rank, 0, MIN(count, pattern.period), input);
}

void bench_inputs_change(const struct bench_call *call)
{
    bench_inputs_select(call, pattern.seed + 1);
}

void bench_inputs_write(const struct bench_call *call)
{
    repeat(call->send, bench_send_bytes(call, bench_job.rank), input);
}

static int output_blocks(const struct bench_call *call)
{
    return !bench_has_output(call, bench_job.rank) ? 0 : call->collective->receives_blocks ? bench_job.ranks : 1;
}

static int source_of(const struct bench_call *call, int block)
{
    if (call->collective->source == BENCH_FROM_NEIGHBOUR)
        return bench_neighbour(-1);
    return call->collective->source == BENCH_FROM_ROOT ? call->root : block;
}

/* Write the first period of what one block of the output should be, and return the elements of the block. */
static size_t expect(const struct bench_call *call, int block, char *period)
{
    int source = source_of(call, block);
    size_t first = bench_send_offset(call, source, bench_job.rank);
    size_t count = bench_block(call, source, bench_job.rank);
    if (bench_reduces(call->collective))
        bench_pattern_result(&pattern, first, MIN(count, pattern.period), period);
    else
        bench_pattern_input(&pattern, source, first, MIN(count, pattern.period), period);
    return count;
}

void bench_outputs_poison(const struct bench_call *call)
{
    char period[PERIOD_BYTES] = {0};
    char *output = call->recv;
    for (int block = 0; block < output_blocks(call); block++) {
        size_t bytes = expect(call, block, period) * call->type->size;
        for (size_t i = 0; i < MIN(bytes, pattern.period * call->type->size); i++)
            period[i] = (char)~period[i];
        repeat(output, bytes, period);
        output += bytes;
    }
}

static uint64_t wrong_on_gpu(const char *output, const char *period, size_t count)
{
    size_t size = pattern.type->size;
    size_t step = WINDOW_BYTES / size / pattern.period * pattern.period;
    uint64_t wrong = 0;
    for (size_t at = 0; at < count; at += step) {
        size_t part = MIN(step, count - at);
        bench_gpu_copy(window, output + at * size, part * size);
        bench_gpu_wait();
        wrong += bench_pattern_wrong(&pattern, window, period, part);
    }
    return wrong;
}

uint64_t bench_outputs_wrong(const struct bench_call *call)
{
    char period[PERIOD_BYTES];
    uint64_t wrong = 0;
    const char *output = call->recv;
    for (int block = 0; block < output_blocks(call); block++) {
        size_t count = expect(call, block, period);
        wrong += bench_job.on_gpu ? wrong_on_gpu(output, period, count)
                                  : bench_pattern_wrong(&pattern, output, period, count);
        output += count * call->type->size;
    }
    bench_world.allreduce(&wrong, 1, GPUCOLL_UINT64, GPUCOLL_SUM);
    return wrong;
}
