#include "collectives/algorithms/workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/reduce/cpu/reduce.h"
#include "collectives/reduce/gpu/launch.h"

enum {
    HOST_BYTES = 1 << 20, /* stays in the cache */
    LEAST_BYTES_PER_ROW = 1024,
    ALIGNMENT = 64,
};

gpucoll_status_t gc_workspace_open(struct gc_workspace *workspace, const struct gc_gpu *gpu, enum gc_space space,
                                   size_t rows, size_t device_bytes)
{
    const size_t usual = space == GC_HOST ? HOST_BYTES : device_bytes, least = rows * LEAST_BYTES_PER_ROW;
    gc_CUdeviceptr address = 0;
    gpucoll_status_t status;

    *workspace = (struct gc_workspace){.space = space, .gpu = gpu, .bytes = usual > least ? usual : least};
    if (space == GC_HOST) {
        workspace->scratch = aligned_alloc(ALIGNMENT, workspace->bytes);
        workspace->sources = calloc(rows, sizeof *workspace->sources);
        return workspace->scratch && workspace->sources ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "set up a route");
    }
    status = gc_gpu_alloc(&address, workspace->bytes, 0);
    workspace->scratch = gc_pointer(address);
    return status;
}

gpucoll_status_t gc_workspace_load_kernels(struct gc_workspace *workspace, const struct gc_team *team)
{
    return workspace->space == GC_HOST ? GPUCOLL_OK : gc_kernels_acquire_all(team, &workspace->kernels);
}

gpucoll_status_t gc_workspace_check(const struct gc_workspace *workspace, const struct gc_call *call)
{
    if (workspace->space == GC_HOST || workspace->kernels)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "%s of %s needs gpucoll's own GPU kernels here, which could not be loaded.\n"
                   "Run with GPUCOLL_LOG=info to see why, or with GPUCOLL_BACKENDS=shm,mpi to do without them.",
                   gc_kinds[call->kind].name, gc_types[call->type].name);
}

void gc_workspace_close(struct gc_workspace *workspace)
{
    if (workspace->space == GC_HOST)
        free(workspace->scratch);
    else
        GC_CU_RELEASE(workspace->gpu, cuMemFree, gc_address(workspace->scratch));
    gc_kernels_release(workspace->kernels);
    free((void *)workspace->sources);
    *workspace = (struct gc_workspace){0};
}

size_t gc_workspace_fit(const struct gc_workspace *workspace, size_t rows, gpucoll_type_t type)
{
    const size_t bytes = workspace->bytes / rows;

    return (bytes < ALIGNMENT ? bytes : bytes / ALIGNMENT * ALIGNMENT) / gc_types[type].size;
}

gpucoll_status_t gc_workspace_move(const struct gc_workspace *workspace, struct gc_rows to, struct gc_rows from,
                                   int rows, size_t count, int divisor, gpucoll_stream_t stream)
{
    const size_t bytes = count * gc_types[from.type].size;
    const bool plain = to.type == from.type && divisor == 1;

    if (rows == 0 || count == 0)
        return GPUCOLL_OK;
    if (workspace->space == GC_DEVICE) {
        struct gc_convert_job job = {{gc_address(to.start), to.pitch, gc_address(from.start), from.pitch, bytes, rows},
                                     to.type,
                                     from.type,
                                     .divisor = divisor};

        return plain ? gc_launch_rows(workspace->kernels, &job.rows, stream)
                     : gc_launch_convert(workspace->kernels, &job, stream);
    }
    for (size_t row = 0; row < (size_t)rows; row++) {
        char *target = (char *)to.start + row * to.pitch;
        const char *source = (const char *)from.start + row * from.pitch;

        if (plain)
            memcpy(target, source, bytes);
        else
            gc_convert(target, to.type, source, from.type, count, divisor);
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_workspace_copy(const struct gc_workspace *workspace, void *to, const void *from, size_t bytes,
                                   gpucoll_stream_t stream)
{
    if (bytes == 0 || to == from)
        return GPUCOLL_OK;
    if (workspace->space == GC_DEVICE)
        return GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes, stream);
    memcpy(to, from, bytes);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_workspace_pack(const struct gc_workspace *workspace, const struct gc_transfer *list, int count,
                                   size_t pitch, gpucoll_stream_t stream)
{
    gpucoll_status_t status = GPUCOLL_OK;
    char *place = workspace->scratch;
    struct gc_list_job job;

    job.count = 0;
    for (int i = 0; !status && i < count; i += 2) {
        char *to = list[i].sends ? place : list[i].buffer;
        const char *from = list[i].sends ? list[i].buffer : place;

        place += pitch ? pitch : list[i].bytes;
        if (workspace->kernels)
            job.items[job.count++] = (struct gc_list_item){gc_address(to), gc_address(from), list[i].bytes};
        else
            status = gc_workspace_copy(workspace, to, from, list[i].bytes, stream);
        if (job.count == GC_LIST_ITEMS || (job.count && i + 2 >= count)) {
            status = gc_launch_list(workspace->kernels, &job, stream);
            job.count = 0;
        }
    }
    return status;
}

gpucoll_status_t gc_workspace_reduce(const struct gc_workspace *workspace, const struct gc_call *call, int rows)
{
    const size_t bytes = gc_call_block(call);

    if (workspace->space == GC_DEVICE) {
        struct gc_leader_job job = {
            .call = {.send = gc_address(workspace->scratch),
                     .recv = gc_address(call->recv),
                     .flow = {GC_ALL, GC_ALL},
                     .ranks = rows,
                     .op = call->op},
            .bytes = bytes,
            .pitch = bytes,
        };

        return gc_launch_leader(workspace->kernels, call->type, &job, 1, call->stream);
    }
    for (size_t row = 0; row < (size_t)rows; row++)
        workspace->sources[row] = workspace->scratch + row * bytes;
    gc_reduce_loop_for(call->type, call->op)(&(struct gc_reduction){
        .to = &call->recv, .from = workspace->sources, .count = call->count, .targets = 1, .sources = rows});
    return GPUCOLL_OK;
}
