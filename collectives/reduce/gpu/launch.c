#include "collectives/reduce/gpu/launch.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "collectives/call/call.h"
#include "collectives/reduce/gpu/image.h"

enum { GRID_Y_MAX = 1024, BLOCKS_MAX = 1 << 20, VOLTA = 70 };
enum { FOR_BYTES = GC_COMMON_TYPE_COUNT, FOR_EXTENDED, TYPED_COUNT };

struct gc_kernels {
    struct gc_kernels *next;
    int references;
    struct gc_gpu gpu;
    gc_CUmodule module;
    unsigned blocks; /* of the leader, that fill the GPU */
    gc_CUfunction rows, list, pack, chunks, convert, log, stamp, leader[TYPED_COUNT], packets, steps, few_messages,
        messages, exact[GC_EXACT_FORM_COUNT], round;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gc_kernels *loaded;

gpucoll_status_t gc_kernels_probe(const struct gc_gpu *gpu)
{
    if (!gc_kernel_images[0])
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "this gpucoll was built without its GPU kernels.\n"
                                                "Build it with clang or nvcc on PATH, or from a release tarball.");
    if (gpu->capability < VOLTA)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "GPU %s has compute capability %d.%d, and gpucoll's kernels need 7.0.\n"
                       "Use NCCL, with one rank on each GPU, or a newer GPU.",
                       gpu->bus_id, gpu->capability / 10, gpu->capability % 10);
    return GPUCOLL_OK;
}

/* Asking for a function loads it. Left to its first launch, that would wait for every stream in the context. */
static gpucoll_status_t find_functions(struct gc_kernels *kernels)
{
    const struct {
        gc_CUfunction *function;
        const char *name;
    } wanted[] = {
#define TYPED(type, name) {&kernels->leader[type], "gc_leader_" #name},
#define X(ID, name, bytes, family) TYPED(GPUCOLL_##ID, name)
        {&kernels->rows, "gc_copy_rows"},
        {&kernels->convert, "gc_convert_elements"},
        {&kernels->list, "gc_copy_list"},
        {&kernels->pack, "gc_pack_pattern"},
        {&kernels->chunks, "gc_move_chunks"},
        {&kernels->log, "gc_write_log"},
        {&kernels->stamp, "gc_write_stamp"},
        {&kernels->round, "gc_round_sums"},
        {&kernels->packets, "gc_peer_packets"},
        {&kernels->steps, "gc_peer_steps"},
        {&kernels->few_messages, "gc_peer_few_messages"},
        {&kernels->messages, "gc_peer_messages"},
        TYPED(FOR_BYTES, bytes) TYPED(FOR_EXTENDED, extended) GC_COMMON_TYPES(X)
#undef X
#define X(ID, name) {&kernels->exact[GC_##ID], "gc_exact_" #name},
            GC_EXACT_FORMS(X)
#undef X
#undef TYPED
    };
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t i = 0; !status && i < sizeof wanted / sizeof *wanted; i++)
        status = GC_CU(cuModuleGetFunction, wanted[i].function, kernels->module, wanted[i].name);
    return status;
}

static gpucoll_status_t load(const struct gc_gpu *gpu, struct gc_kernels *kernels)
{
    gpucoll_status_t status = gc_kernels_probe(gpu);

    if (status)
        return status;
    kernels->gpu = *gpu;
    kernels->blocks = GC_LEADER_BLOCKS * (unsigned)gpu->multiprocessors;
    for (const void *const *image = gc_kernel_images; *image; image++) {
        status = GC_CU(cuModuleLoadData, &kernels->module, *image);
        if (!status && (status = find_functions(kernels)) != GPUCOLL_OK)
            gc_cuda.cuModuleUnload(kernels->module);
        if (!status)
            break;
        gc_log(GC_LOG_DEBUG, "passing over an image of the kernels: %s", gpucoll_last_error());
    }
    if (!status || status == GPUCOLL_ERR_MEMORY)
        return status;
    return gc_fail(status,
                   "the driver, for CUDA %s, does not take gpucoll's kernels: %s\n"
                   "Update it, or build gpucoll with clang on PATH or from a release tarball, to suit every driver.",
                   gc_cuda.version_text, gpucoll_last_error());
}

gpucoll_status_t gc_kernels_acquire(const struct gc_gpu *gpu, struct gc_kernels **kernels)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_kernels *found;

    pthread_mutex_lock(&lock);
    for (found = loaded; found && (found->gpu.context != gpu->context || found->gpu.anchor != gpu->anchor);)
        found = found->next;
    if (!found) {
        found = calloc(1, sizeof *found);
        status = found ? load(gpu, found) : gc_fail_errno(ENOMEM, "load the GPU kernels");
    }
    if (status || !found) {
        free(found);
        found = NULL;
    } else if (found->references++ == 0) {
        found->next = loaded;
        loaded = found;
    }
    pthread_mutex_unlock(&lock);
    *kernels = found;
    return status;
}

void gc_kernels_release(struct gc_kernels *kernels)
{
    struct gc_kernels **link = &loaded;
    bool last;

    if (!kernels)
        return;
    pthread_mutex_lock(&lock);
    last = --kernels->references == 0;
    while (*link != kernels)
        link = &(*link)->next;
    if (last)
        *link = kernels->next;
    pthread_mutex_unlock(&lock);
    if (last) {
        GC_CU_RELEASE(&kernels->gpu, cuModuleUnload, kernels->module);
        free(kernels);
    }
}

gpucoll_status_t gc_kernels_acquire_all(const struct gc_team *team, struct gc_kernels **kernels)
{
    const gpucoll_status_t status = gc_team_agree(team, gc_kernels_acquire(team->gpu, kernels));

    if (status) {
        gc_log(GC_LOG_INFO, "cannot load gpucoll's GPU kernels: %s", gpucoll_last_error());
        gc_kernels_release(*kernels);
        *kernels = NULL;
    }
    return status;
}

static gpucoll_status_t launch(gc_CUfunction function, size_t grid_x, size_t rows, void *job, gc_CUstream stream)
{
    return GC_CU(cuLaunchKernel, function, (unsigned)grid_x, (unsigned)rows, 1, GC_KERNEL_THREADS, 1, 1, 0, stream,
                 &job, NULL);
}

/* A block for each tile, up to `blocks` in all. */
static gpucoll_status_t launch_over(size_t blocks, gc_CUfunction function, size_t bytes, size_t rows, void *job,
                                    gc_CUstream stream)
{
    size_t grid_x;

    rows = bytes ? gc_min(rows, GRID_Y_MAX) : 1;
    grid_x = gc_min((bytes + GC_KERNEL_TILE - 1) / GC_KERNEL_TILE, blocks / rows);
    return launch(function, grid_x ? grid_x : 1, rows, job, stream);
}

gpucoll_status_t gc_launch_rows(const struct gc_kernels *kernels, struct gc_rows_job *job, gc_CUstream stream)
{
    if (job->bytes == 0 || job->rows == 0)
        return GPUCOLL_OK;
    return launch_over(BLOCKS_MAX, kernels->rows, job->bytes, (size_t)job->rows, job, stream);
}

gpucoll_status_t gc_launch_list(const struct gc_kernels *kernels, struct gc_list_job *job, gc_CUstream stream)
{
    size_t longest = 1;

    if (job->count == 0)
        return GPUCOLL_OK;
    for (int i = 0; i < job->count; i++)
        longest = job->items[i].bytes > longest ? job->items[i].bytes : longest;
    return launch_over(BLOCKS_MAX, kernels->list, longest, (size_t)job->count, job, stream);
}

/* A thread for each word, since each waits long for a line of its own. */
gpucoll_status_t gc_launch_pack(const struct gc_kernels *kernels, struct gc_pack_job *job, gc_CUstream stream)
{
    const size_t block_bytes = (size_t)job->word * GC_KERNEL_THREADS;

    return launch(kernels->pack, gc_min((job->bytes + block_bytes - 1) / block_bytes, BLOCKS_MAX), 1, job, stream);
}

gpucoll_status_t gc_launch_chunks(const struct gc_kernels *kernels, struct gc_chunks_job *job, gc_CUstream stream)
{
    size_t longest = 1;

    if (job->is_last)
        return launch(kernels->chunks, 1, 1, job, stream);
    for (int i = 0; i < job->count; i++) {
        const size_t bytes = gc_min(job->messages[i].bytes, job->chunk_bytes[job->messages[i].grown]);

        longest = bytes > longest ? bytes : longest;
    }
    return launch_over(kernels->blocks, kernels->chunks, longest, (size_t)job->count, job, stream);
}

gpucoll_status_t gc_launch_convert(const struct gc_kernels *kernels, struct gc_convert_job *job, gc_CUstream stream)
{
    return launch_over(BLOCKS_MAX, kernels->convert, job->rows.bytes, (size_t)job->rows.rows, job, stream);
}

/*
 * One field fills the GPU once, evenly. Several seldom do, so they get up to eight times as many blocks, as long as
 * each has enough tiles to pay for its table.
 */
static size_t blocks_for_field(const struct gc_kernels *kernels, const struct gc_exact_job *job)
{
    const size_t tiles = (job->count + GC_EXACT_TILE(job->form) - 1) / GC_EXACT_TILE(job->form);
    const size_t once = kernels->blocks / job->fields;
    const size_t often = job->fields > 1 ? gc_min(8 * (size_t)kernels->blocks / job->fields, tiles / 8) : 0;

    return gc_max(gc_min(gc_max(once, often), tiles), 1);
}

gpucoll_status_t gc_launch_exact(const struct gc_kernels *kernels, struct gc_exact_job *job, gc_CUstream stream)
{
    const size_t rows = gc_min(job->fields, 8 * (size_t)kernels->blocks);
    gpucoll_status_t status = GPUCOLL_OK;
    size_t grid_x;

    if (rows == 0)
        return GPUCOLL_OK;
    grid_x = blocks_for_field(kernels, job);
    job->is_zeroed = grid_x > 1;
    if (job->is_zeroed)
        status = GC_CU(cuMemsetD8Async, job->sums, 0,
                       job->fields * (size_t)job->parts * GC_EXACT_WORDS(job->form) * sizeof(int64_t), stream);
    return status ? status : launch(kernels->exact[job->form], grid_x, rows, job, stream);
}

gpucoll_status_t gc_launch_exact_round(const struct gc_kernels *kernels, struct gc_exact_job *job, gc_CUstream stream)
{
    const size_t blocks = (job->fields * (size_t)job->parts + GC_KERNEL_THREADS - 1) / GC_KERNEL_THREADS;

    return blocks ? launch(kernels->round, gc_min(blocks, BLOCKS_MAX), 1, job, stream) : GPUCOLL_OK;
}

gpucoll_status_t gc_launch_stamp(const struct gc_kernels *kernels, struct gc_stamp_job *job, gc_CUstream stream)
{
    return GC_CU(cuLaunchKernel, kernels->stamp, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){job}, NULL);
}

gpucoll_status_t gc_launch_log(const struct gc_kernels *kernels, struct gc_log_job *job, gc_CUstream stream)
{
    return GC_CU(cuLaunchKernel, kernels->log, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){job}, NULL);
}

gc_CUDA_KERNEL_NODE_PARAMS_v1 gc_log_node(const struct gc_kernels *kernels, void **job)
{
    return (gc_CUDA_KERNEL_NODE_PARAMS_v1){kernels->log, 1, 1, 1, 1, 1, 1, .kernelParams = job};
}

/* Which arithmetic serves `type`. The one for extended types is told the type in `call`. */
static int choose(int type, struct gc_ipc_call *call)
{
    const gpucoll_op_t op = call->op & 0xff;

    if (type == GC_JUST_BYTES)
        return FOR_BYTES;
    if (gc_is_common(type, op) || op == GPUCOLL_MIN_NAN || op == GPUCOLL_MAX_NAN)
        return type;
    call->op = type << 8 | (int)op;
    return FOR_EXTENDED;
}

gpucoll_status_t gc_launch_leader(const struct gc_kernels *kernels, int type, struct gc_leader_job *job, int blocks,
                                  gc_CUstream stream)
{
    return launch_over(kernels->blocks, kernels->leader[choose(type, &job->call)], job->bytes, (size_t)blocks, job,
                       stream);
}

static gpucoll_status_t launch_lanes(gc_CUfunction function, int lanes, void *job, gc_CUstream stream)
{
    return GC_CU(cuLaunchKernel, function, (unsigned)lanes, 1, 1, GC_PEER_THREADS, 1, 1, 0, stream, &job, NULL);
}

gpucoll_status_t gc_launch_peer(const struct gc_kernels *kernels, int type, struct gc_peer_job *job, gc_CUstream stream)
{
    job->type = choose(type, &job->call);
    return launch_lanes(job->protocol == GC_PACKETS ? kernels->packets : kernels->steps, job->lanes, job, stream);
}

gpucoll_status_t gc_launch_messages(const struct gc_kernels *kernels, struct gc_messages_job *job, gc_CUstream stream)
{
    return launch_lanes(job->batch.count <= GC_PEER_FEW_MESSAGES ? kernels->few_messages : kernels->messages,
                        job->batch.lanes, job, stream);
}
