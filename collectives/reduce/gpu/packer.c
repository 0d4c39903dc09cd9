/* Each context has a packer. A thread holds its lock until the work is done, since tables and buffer are shared. */
#include "collectives/reduce/gpu/packer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/call/call.h"
#include "collectives/reduce/gpu/launch.h"

#define STREAM GC_CU_STREAM_PER_THREAD

enum { WIDEST_WORD = 16, TABLES = 256, BOUNCE_BYTES = 4 << 20, FIRST_ARENA_BYTES = 1 << 20, ARENA_BYTES = 64 << 20 };

/* The GPU's copy of a pattern's segments. */
struct table {
    uint64_t id;
    gc_CUdeviceptr address;
    uint64_t bits; /* of all its offsets and positions together, which tell their alignment */
};

/* What one life of a context holds. */
struct state {
    struct gc_gpu gpu;
    struct gc_kernels *kernels;
    bool has_tried; /* to load the kernels */
    gc_CUdeviceptr bounce;
    /* Tables are cut from an arena, and all dropped when it is full, since cuMemFree() waits for every stream. */
    gc_CUdeviceptr arena;
    size_t arena_bytes, arena_used;
    struct table tables[TABLES];
};

struct packer {
    struct packer *next;
    gc_CUcontext context;
    pthread_mutex_t lock;
    struct state state;
};

static struct packer *packer_for(gc_CUcontext context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct packer *packers;
    struct packer *packer;

    pthread_mutex_lock(&lock);
    for (packer = packers; packer && packer->context != context;)
        packer = packer->next;
    if (!packer && (packer = calloc(1, sizeof *packer)) != NULL) {
        pthread_mutex_init(&packer->lock, NULL);
        packer->context = context;
        packer->next = packers;
        packers = packer;
    }
    pthread_mutex_unlock(&lock);
    return packer;
}

static gpucoll_status_t load_kernels(struct state *state)
{
    gpucoll_status_t status = gc_gpu_choose(&state->gpu, GC_DEVICE_AUTO, 0);

    if (!status)
        status = gc_gpu_anchor(&state->gpu);
    if (!status)
        status = gc_kernels_acquire(&state->gpu, &state->kernels);
    state->has_tried = status != GPUCOLL_ERR_MEMORY;
    return status && state->has_tried ? gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s", gpucoll_last_error()) : status;
}

static gpucoll_status_t prepare(struct state *state)
{
    if (gc_gpu_was_reset(&state->gpu)) {
        gc_kernels_release(state->kernels);
        memset(state, 0, sizeof *state);
    }
    if (!state->has_tried)
        return load_kernels(state);
    return state->kernels ? GPUCOLL_OK : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "gpucoll has no kernels for this GPU.");
}

/* The arena doubles up to ARENA_BYTES, and goes beyond that only for a single table. */
static gpucoll_status_t clear_arena(struct state *state, size_t needed)
{
    size_t bytes = state->arena ? gc_min(2 * state->arena_bytes, ARENA_BYTES) : FIRST_ARENA_BYTES;
    gpucoll_status_t status;

    memset(state->tables, 0, sizeof state->tables);
    state->arena_used = 0;
    bytes = bytes < needed ? needed : bytes;
    if (bytes <= state->arena_bytes)
        return GPUCOLL_OK;
    GC_CU_RELEASE(&state->gpu, cuMemFree, state->arena);
    status = gc_gpu_alloc(&state->arena, bytes, 0);
    state->arena_bytes = status ? 0 : bytes;
    return status;
}

static gpucoll_status_t upload(struct state *state, const gpucoll_pattern_t *pattern, struct table *table)
{
    const size_t bytes = pattern->segment_count * sizeof *pattern->segments;
    gpucoll_status_t status = bytes > state->arena_bytes - state->arena_used ? clear_arena(state, bytes) : GPUCOLL_OK;

    if (!status)
        status = GC_CU(cuMemcpyAsync, state->arena + state->arena_used, gc_address(pattern->segments), bytes, STREAM);
    if (status)
        return status;
    *table = (struct table){.id = pattern->id, .address = state->arena + state->arena_used};
    for (size_t i = 0; i < pattern->segment_count; i++)
        table->bits |= (uint64_t)pattern->segments[i].offset | pattern->segments[i].position;
    state->arena_used += bytes;
    return GPUCOLL_OK;
}

static gpucoll_status_t find_table(struct state *state, const gpucoll_pattern_t *pattern, struct table *found)
{
    struct table *table = &state->tables[pattern->id % TABLES];
    const gpucoll_status_t status = table->id == pattern->id ? GPUCOLL_OK : upload(state, pattern, table);

    *found = *table;
    return status;
}

/* Where a kernel can use all of `packed`, or 0. This is asked each time, since a reset unpins host memory. */
static gc_CUdeviceptr reach(const struct gc_gpu *gpu, const char *packed, size_t bytes)
{
    struct gc_residence first, last;
    gc_CUdeviceptr address = 0;

    if (gc_gpu_locate(packed, &first) || !first.known || first.managed)
        return 0;
    if (first.space == GC_DEVICE)
        return first.ordinal == gpu->ordinal ? gc_address(packed) : 0;
    if (gc_gpu_locate(packed + bytes - 1, &last) || !last.known)
        return 0;
    return gc_cuda.cuMemHostGetDevicePointer(&address, (void *)packed, 0) == GC_CUDA_SUCCESS ? address : 0;
}

static struct gc_pack_job job_for(const struct gc_pack_call *call, const struct table *table, gc_CUdeviceptr packed)
{
    const gpucoll_pattern_t *pattern = call->pattern;
    struct gc_pack_job job = {
        .packed = packed,
        .bytes = call->bytes,
        .first_unit = gc_address(call->array) + (uint64_t)pattern->origin,
        .unit_bytes = pattern->unit_bytes,
        .segments = table->address,
        .segment_count = pattern->segment_count,
        .extent = pattern->extent,
        .unpacks = call->unpacks,
        .dimension_count = pattern->dimension_count,
    };
    uint64_t bits = WIDEST_WORD | table->bits | job.packed | job.first_unit | job.unit_bytes;
    uint64_t element_bytes = job.unit_bytes;

    for (int i = 0; i < job.dimension_count; i++) {
        job.dimensions[i] = pattern->dimensions[i];
        bits |= (uint64_t)job.dimensions[i].stride;
        element_bytes *= job.dimensions[i].count;
    }
    if (job.bytes > element_bytes)
        bits |= (uint64_t)job.extent;
    job.word = (int32_t)(bits & -bits);
    return job;
}

static gpucoll_status_t launch_bounced(const struct state *state, const struct gc_pack_call *call,
                                       struct gc_pack_job *job)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (; !status && job->position < call->bytes; job->position += BOUNCE_BYTES) {
        const gc_CUdeviceptr piece = gc_address(call->packed) + job->position;

        job->bytes = gc_min(call->bytes - job->position, BOUNCE_BYTES);
        if (call->unpacks)
            status = GC_CU(cuMemcpyAsync, state->bounce, piece, job->bytes, STREAM);
        if (!status)
            status = gc_launch_pack(state->kernels, job, STREAM);
        if (!status && !call->unpacks)
            status = GC_CU(cuMemcpyAsync, piece, state->bounce, job->bytes, STREAM);
    }
    return status;
}

static gpucoll_status_t enqueue(struct state *state, const struct gc_pack_call *call)
{
    gpucoll_status_t status = prepare(state);
    const gc_CUdeviceptr direct = status ? 0 : reach(&state->gpu, call->packed, call->bytes);
    struct table table = {0};
    struct gc_pack_job job;

    if (!status && call->pattern->segment_count > 0)
        status = find_table(state, call->pattern, &table);
    if (!status && !direct && !state->bounce)
        status = gc_gpu_alloc(&state->bounce, BOUNCE_BYTES, 0);
    if (status)
        return status;
    job = job_for(call, &table, direct ? direct : state->bounce);
    return direct ? gc_launch_pack(state->kernels, &job, STREAM) : launch_bounced(state, call, &job);
}

gpucoll_status_t gc_pack(const struct gc_pack_call *call)
{
    gpucoll_status_t status = gc_cuda_load();
    gc_CUcontext context = NULL;
    struct packer *packer;

    if (status)
        return status;
    if (gc_cuda.cuCtxGetCurrent(&context) != GC_CUDA_SUCCESS || !context)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "cannot pack: this thread has no current CUDA context.");
    packer = packer_for(context);
    if (!packer)
        return gc_fail_errno(ENOMEM, "pack an array");
    pthread_mutex_lock(&packer->lock);
    status = enqueue(&packer->state, call);
    if (status)
        gc_cuda.cuStreamSynchronize(STREAM);
    else
        status = GC_CU(cuStreamSynchronize, STREAM);
    pthread_mutex_unlock(&packer->lock);
    return status;
}
