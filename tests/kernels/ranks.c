/*
 * A kernel that waits must never hold up the launch that it waits for. So each rank keeps a stream, with a hardware
 * queue of its own, and all kernels are loaded and all memory is allocated before any runs.
 */
#include "tests/kernels/ranks.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE = 4096, NAP_US = 100, IMAGE_BYTES = 8 << 20, FIRST_STREAMS = 8 };
enum { PROGRESS = offsetof(struct gc_ipc_control_block, peer.lanes[0].progress) };

static struct gc_gpu gpu;
static struct gc_kernels *kernels;
static gc_CUstream streams[GC_IPC_RANKS], side_stream;

static struct {
    char text[IMAGE_BYTES];
    gc_CUmodule module;
    int (*get_function)(gc_CUfunction *, gc_CUmodule, const char *);
} other_image;

void must(gpucoll_status_t status)
{
    if (status)
        errx(CANNOT_RUN, "%s", gpucoll_last_error());
}

static void *or_exit(void *memory)
{
    if (!memory)
        err(CANNOT_RUN, "cannot allocate memory");
    return memory;
}

static int prefer_other_image(gc_CUfunction *function, gc_CUmodule module, const char *name)
{
    char entry[64];

    snprintf(entry, sizeof entry, ".entry %s(", name);
    if (!strstr(other_image.text, entry))
        return other_image.get_function(function, module, name);
    printf("%s comes from the image\n", name);
    return other_image.get_function(function, other_image.module, name);
}

static void load_other_image(const char *path)
{
    FILE *file = fopen(path, "r");

    if (!file)
        err(CANNOT_RUN, "cannot open %s", path);
    if (fread(other_image.text, 1, IMAGE_BYTES - 1, file) == 0 || !feof(file))
        errx(CANNOT_RUN, "%s is empty, unreadable or too large", path);
    fclose(file);
    must(GC_CU(cuModuleLoadData, &other_image.module, other_image.text));
    other_image.get_function = gc_cuda.cuModuleGetFunction;
    gc_cuda.cuModuleGetFunction = prefer_other_image;
}

static gc_CUstream keep_stream(gc_CUstream *stream)
{
    if (!*stream)
        must(GC_CU(cuStreamCreateWithPriority, stream, GC_CU_STREAM_NON_BLOCKING, 0));
    return *stream;
}

void start_gpu(const char *image)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    unsetenv("CUDA_LAUNCH_BLOCKING");
    must(gc_gpu_choose(&gpu, 0, 0));
    must(gc_gpu_anchor(&gpu));
    keep_stream(&side_stream);
    for (int rank = 0; rank < FIRST_STREAMS; rank++)
        keep_stream(&streams[rank]);
    if (image)
        load_other_image(image);
    must(gc_kernels_acquire(&gpu, &kernels));
}

void copy_while_idle(gc_CUdeviceptr to, gc_CUdeviceptr from, size_t bytes)
{
    must(GC_CU(cuMemcpyAsync, to, from, bytes, side_stream));
    must(GC_CU(cuStreamSynchronize, side_stream));
}

static void write_to(struct memory memory, size_t offset, const void *from, size_t bytes)
{
    if (memory.host)
        memcpy(memory.host + offset, from, bytes);
    else
        copy_while_idle(memory.device + offset, gc_address(from), bytes);
}

static struct memory allocate(bool on_host, size_t bytes, size_t zeroed)
{
    struct memory memory = {0};

    if (!on_host) {
        must(gc_gpu_alloc(&memory.device, bytes, 0));
        if (zeroed)
            must(GC_CU(cuMemsetD8Async, memory.device, 0, zeroed, side_stream));
        must(GC_CU(cuStreamSynchronize, side_stream));
        return memory;
    }
    bytes = gc_round_up(bytes, PAGE);
    memory.host = memset(or_exit(aligned_alloc(PAGE, bytes)), 0, zeroed);
    must(gc_gpu_pin(memory.host, bytes, &memory.device));
    return memory;
}

static void release(struct memory memory)
{
    must(memory.host ? GC_CU(cuMemHostUnregister, memory.host) : GC_CU(cuMemFree, memory.device));
    free(memory.host);
}

static void open_rank(struct ranks *ranks, int number)
{
    const struct job *job = ranks->job;
    const size_t start = GC_PACKET_AREA + 2 * GC_PACKET_HALF, chunks = job->scratch_bytes / GC_IPC_SCRATCH_PER_P2P;
    struct rank *rank = &ranks->each[number];

    rank->ipc.team = (struct gc_team){.rank = number, .size = job->ranks, .gpu = &gpu};
    rank->ipc.kernels = kernels;
    rank->ipc.scratch_start = start;
    rank->ipc.scratch_bytes = job->scratch_bytes;
    rank->ipc.lanes = job->lanes;
    rank->ipc.shares_gpu = job->shares_gpu;
    rank->ipc.flags = ranks->flags.device;
    rank->stream = keep_stream(&streams[number]);
    rank->shared = allocate(ranks->on_host, start + job->scratch_bytes + chunks, start);
    rank->buffers = allocate(false, ranks->buffer_bytes, 0);
    rank->bases = allocate(false, sizeof(gc_CUdeviceptr) * GC_IPC_RANKS, 0).device;
    /* The attachment that ipc/register.c makes starts with the table's address. */
    rank->region = (struct gc_registered_buffer){
        .base = gc_pointer(rank->buffers.device), .bytes = ranks->buffer_bytes, .attachment = &rank->bases};
}

static void connect_rank(const struct ranks *ranks, struct rank *rank)
{
    const size_t table = offsetof(struct gc_ipc_control_block, control_blocks);
    gc_CUdeviceptr bases[GC_IPC_RANKS] = {0};

    for (int other = 0; other < ranks->job->ranks; other++) {
        rank->ipc.control_blocks[other] = ranks->each[other].shared.device;
        bases[other] = rank->buffers.device;
    }
    copy_while_idle(rank->bases, gc_address(bases), sizeof bases);
    write_to(rank->shared, table, rank->ipc.control_blocks, sizeof rank->ipc.control_blocks);
}

struct ranks *open_ranks(const struct job *job, bool on_host, size_t buffer_bytes)
{
    const size_t flag_bytes = GC_IPC_MAILBOXES + sizeof(struct gc_ipc_mailbox) * GC_IPC_RANKS * GC_IPC_RANKS;
    struct ranks *ranks = or_exit(calloc(1, sizeof *ranks));

    ranks->job = job;
    ranks->on_host = on_host;
    ranks->buffer_bytes = buffer_bytes;
    ranks->flags = allocate(true, flag_bytes, flag_bytes);
    ranks->progress = allocate(true, PAGE, 0);
    for (int rank = 0; rank < job->ranks; rank++)
        open_rank(ranks, rank);
    for (int rank = 0; rank < job->ranks; rank++)
        connect_rank(ranks, &ranks->each[rank]);
    return ranks;
}

void close_ranks(struct ranks *ranks)
{
    for (int rank = 0; rank < ranks->job->ranks; rank++) {
        release(ranks->each[rank].shared);
        release(ranks->each[rank].buffers);
        release((struct memory){.device = ranks->each[rank].bases});
    }
    release(ranks->flags);
    release(ranks->progress);
    free(ranks);
}

static bool await_stream(gc_CUstream stream, int64_t deadline)
{
    int result;

    while ((result = gc_cuda.cuStreamQuery(stream)) == GC_CUDA_ERROR_NOT_READY) {
        if (gc_now() > deadline)
            return false;
        usleep(NAP_US);
    }
    must(gc_cuda_check(result, "a kernel"));
    return true;
}

void forget_parking(const struct ranks *ranks, int rank)
{
    write_to(ranks->each[rank].shared, PROGRESS, &(uint64_t){0}, sizeof(uint64_t));
}

bool await_parking(const struct ranks *ranks, int rank, int64_t deadline)
{
    const struct memory *shared = &ranks->each[rank].shared;
    const volatile uint64_t *progress = (uint64_t *)(shared->host ? shared->host + PROGRESS : ranks->progress.host);

    for (; gc_now() < deadline; usleep(NAP_US)) {
        if (!shared->host)
            must(
                GC_CU(cuMemcpyAsync, ranks->progress.device, shared->device + PROGRESS, sizeof *progress, side_stream));
        if (await_stream(side_stream, deadline) && *progress == LANE_PARKED)
            return true;
    }
    return false;
}

bool await_ranks(const struct ranks *ranks, int64_t deadline)
{
    for (int rank = 0; rank < ranks->job->ranks; rank++)
        if (!await_stream(ranks->each[rank].stream, deadline))
            return false;
    return true;
}

bool is_aborted(const struct ranks *ranks)
{
    return ((volatile struct gc_ipc_flag *)ranks->flags.host)->aborted;
}

void abort_all(const struct ranks *ranks)
{
    for (int rank = 0; rank < ranks->job->ranks; rank++)
        ((volatile struct gc_ipc_flag *)ranks->flags.host)[rank].aborted = 1;
}
