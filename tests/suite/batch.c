#include "tests/suite/batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

enum { GUARD = 256, LITTER = 0x5a };

static size_t blocks_of(const struct group *group, int kind)
{
    return has_blocks(kind, SEND) || has_blocks(kind, RECV) ? (size_t)group->size : 1;
}

struct call call_of(const struct group *group, int kind, gpucoll_type_t type, size_t bytes)
{
    size_t blocks = blocks_of(group, kind);

    return (struct call){.kind = kind, .type = type, .count = (bytes / size_of(type) + blocks - 1) / blocks};
}

static void name_trial(struct trial *trial)
{
    static const char *const flavours[] = {"", ", whole numbers", ", extremes", ", near the limit"};
    const struct call *call = &trial->call;

    snprintf(trial->name, sizeof trial->name, "%s(count=%zu %s %s, root=%d%s%s%s)", kinds[call->kind].name, call->count,
             type_name(call->type), kind_reduces(call->kind) ? op_name(call->op) : "copy", call->root,
             call->in_place ? ", in place" : "", call->skewed ? ", skewed" : "", flavours[call->flavour]);
}

static size_t carve(struct batch *batch, const struct call *call, enum side side, size_t bytes)
{
    struct arena *arena = &batch->arenas[side];
    uint64_t random = scramble(call->count + (uint64_t)((batch->count * 64 + batch->group->rank) * 2) + side);
    size_t offset = arena->bytes + GUARD + (call->skewed ? random % 16 * size_of(call->type) : 0);

    arena->bytes = (offset + bytes + GUARD - 1) / GUARD * GUARD;
    return offset;
}

void batch_add(struct batch *batch, struct call call)
{
    const struct group *group = batch->group;
    struct trial *trial = &batch->trials[batch->count];
    const size_t size = size_of(call.type);
    const enum side wide = has_blocks(call.kind, SEND) ? SEND : RECV;

    if (batch->count == BATCH_MAX || batch->arenas[SEND].live || group->size > RANKS_MAX)
        GIVE_UP("the batch is full or already loaded, or there are too many ranks");
    call.root %= group->size;
    call.in_place &= call.kind != GPUCOLL_SENDRECV;
    call.op = kind_reduces(call.kind) ? call.op : GPUCOLL_SUM;
    *trial = (struct trial){.call = call};
    for (int side = 0; side < SIDES; side++)
        trial->bytes[side] = block_offset(&call, group->size, group->rank, side, group->size) * size;
    if (call.in_place) {
        trial->offsets[SEND] = trial->offsets[RECV] = carve(batch, &call, RECV, trial->bytes[wide]);
        if (!has_blocks(call.kind, !wide))
            trial->offsets[!wide] += block_offset(&call, group->size, group->rank, wide, group->rank) * size;
    } else {
        trial->offsets[SEND] = carve(batch, &call, SEND, trial->bytes[SEND]);
        trial->offsets[RECV] = carve(batch, &call, RECV, trial->bytes[RECV]);
    }
    name_trial(trial);
    batch->payload += call.count * size * blocks_of(group, call.kind);
    batch->count++;
}

static void add_kinds(struct batch *batch, size_t bytes, int count)
{
    for (int kind = 0; kind < count; kind++) {
        struct call call = call_of(batch->group, kind, batch->count % 3 ? GPUCOLL_INT32 : GPUCOLL_FLOAT32, bytes);

        call.root = batch->count + (kind == GPUCOLL_SENDRECV);
        call.in_place = scramble(bytes + (size_t)batch->count) % 2;
        batch_add(batch, call);
    }
}

void batch_add_each(struct batch *batch, size_t bytes)
{
    add_kinds(batch, bytes, DATA_KINDS);
}

void batch_add_all(struct batch *batch, size_t bytes)
{
    add_kinds(batch, bytes, ALL_KINDS);
}

static void open_arena(const struct batch *batch, struct arena *arena, enum source source)
{
    gpucoll_memory_t memory = batch->space == HOST ? GPUCOLL_MEMORY_HOST : GPUCOLL_MEMORY_DEVICE;
    void *live = NULL;

    arena->bytes += GUARD;
    arena->image = allocate(arena->bytes);
    if (batch->owner)
        OK(gpucoll_alloc(batch->owner, source == FROM_GPUCOLL ? arena->bytes : 0, memory, &arena->from_gpucoll));
    if (source == FROM_GPUCOLL)
        live = arena->from_gpucoll;
    else if (source == FROM_CUDA && batch->space == HOST)
        CU(cuMemAllocHost, &live, arena->bytes);
    else if (source == FROM_CUDA)
        CU(cuMemAllocManaged, &live, arena->bytes, ATTACH_GLOBAL);
    else if (source == FROM_POOL)
        live = gpu_alloc_from_pool(arena->bytes);
    else if (batch->space == DEVICE)
        CU(cuMemAlloc, &live, arena->bytes);
    else
        live = allocate(arena->bytes);
    arena->live = live;
    if (batch->by_kernels) {
        CU(cuMemAlloc, (void **)&arena->input, 2 * arena->bytes);
        arena->output = arena->input + arena->bytes;
    }
}

static void close_arena(const struct batch *batch, struct arena *arena, enum source source)
{
    if (batch->by_kernels)
        CU(cuMemFree, arena->input);
    if (source == FROM_POOL)
        CU(cuMemFreeAsync, arena->live, gpu.stream);
    else if (source != FROM_GPUCOLL && batch->space == DEVICE)
        CU(cuMemFree, arena->live);
    else if (source == FROM_CUDA)
        CU(cuMemFreeHost, arena->live);
    else if (source == ORDINARY)
        free(arena->live);
    if (batch->owner)
        OK(gpucoll_free(batch->owner, arena->from_gpucoll));
    free(arena->image);
}

static enum side arena_of(const struct trial *trial, enum side side)
{
    return trial->call.in_place ? RECV : side;
}

static enum rounding rounding_of(const struct batch *batch)
{
    if (batch->group->reproducible)
        return IN_RANK_ORDER;
    return strstr(route_of(batch->group, batch->space), "nccl") ? AT_EVERY_STEP : ONCE;
}

void batch_load(struct batch *batch)
{
    enum rounding rounding = rounding_of(batch);
    uint64_t seed = scramble(batch->payload + scramble(batch->round++));

    for (int side = 0; side < SIDES; side++) {
        struct arena *arena = &batch->arenas[side];

        if (!arena->live)
            open_arena(batch, arena, batch->sources[side]);
        /* Guards differ by rank and by side, so that a copy which runs over changes them. */
        memset(arena->image, 0x81 + (batch->group->rank * 2 + side) % 0x70, arena->bytes);
    }
    for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
        const struct call *call = &trial->call;

        seed = scramble(seed);
        trial->problem = (struct problem){call->type, call->op, call->flavour, rounding, batch->group->size, seed};
        if (is_used(call, batch->group->rank, SEND))
            oracle_input(&trial->problem, batch->group->rank,
                         batch->arenas[arena_of(trial, SEND)].image + trial->offsets[SEND],
                         trial->bytes[SEND] / size_of(call->type));
    }
    for (const struct arena *arena = batch->arenas; arena < batch->arenas + SIDES; arena++) {
        if (batch->space == HOST)
            memcpy(arena->live, arena->image, arena->bytes);
        else
            gpu_copy(batch->by_kernels ? arena->input : arena->live, arena->image, arena->bytes);
        if (batch->by_kernels)
            gpu_fill(arena->live, LITTER, arena->bytes);
    }
}

void *batch_buffer(const struct batch *batch, int index, enum side side)
{
    const struct trial *trial = &batch->trials[index];

    return batch->arenas[arena_of(trial, side)].live + trial->offsets[side];
}

/* The arguments for one side of a call. What the call must ignore is NULL, unless it works in place. */
struct arguments {
    void *buffer;
    size_t count;
    size_t *counts, *offsets;
    size_t arrays[2][RANKS_MAX];
};

static void describe(const struct batch *batch, int index, enum side side, struct arguments *arguments)
{
    const struct call *call = &batch->trials[index].call;
    const int rank = batch->group->rank, ranks = batch->group->size;
    const bool used = is_used(call, rank, side), listed = used && kind_is_uneven(call->kind);

    arguments->buffer = used || call->in_place ? batch_buffer(batch, index, side) : NULL;
    arguments->count = block_count(call, rank, side, call->root);
    arguments->counts = listed ? arguments->arrays[0] : NULL;
    arguments->offsets = listed && call->skewed ? arguments->arrays[1] : NULL;
    for (int peer = 0; listed && peer < ranks; peer++) {
        arguments->arrays[0][peer] = block_count(call, rank, side, peer);
        arguments->arrays[1][peer] = block_offset(call, ranks, rank, side, peer);
    }
}

static int neighbour(const struct group *group, const struct call *call, enum side side)
{
    return (group->rank + (side == SEND ? call->root : group->size - call->root)) % group->size;
}

static gpucoll_status_t make_call(const struct group *group, const struct call *call, const struct arguments *in,
                                  const struct arguments *out, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    const void *send = in->buffer;
    void *recv = out->buffer;
    const gpucoll_type_t type = call->type;
    gpucoll_comm_t comm = group->comm;

    switch (call->kind) {
    case GPUCOLL_ALLREDUCE:
        return gpucoll_allreduce(send, recv, call->count, type, call->op, comm, stream, request);
    case GPUCOLL_REDUCE_SCATTER:
        return gpucoll_reduce_scatter(send, recv, call->count, type, call->op, comm, stream, request);
    case GPUCOLL_ALLGATHER:
        return gpucoll_allgather(send, recv, call->count, type, comm, stream, request);
    case GPUCOLL_BROADCAST:
        return gpucoll_broadcast(send, recv, call->count, type, call->root, comm, stream, request);
    case GPUCOLL_REDUCE:
        return gpucoll_reduce(send, recv, call->count, type, call->op, call->root, comm, stream, request);
    case GPUCOLL_GATHER:
        return gpucoll_gather(send, recv, call->count, type, call->root, comm, stream, request);
    case GPUCOLL_SCATTER:
        return gpucoll_scatter(send, recv, call->count, type, call->root, comm, stream, request);
    case GPUCOLL_ALLTOALL:
        return gpucoll_alltoall(send, recv, call->count, type, comm, stream, request);
    case GPUCOLL_SCAN:
        return gpucoll_scan(send, recv, call->count, type, call->op, comm, stream, request);
    case GPUCOLL_EXSCAN:
        return gpucoll_exscan(send, recv, call->count, type, call->op, comm, stream, request);
    case GPUCOLL_ALLGATHERV:
        return gpucoll_allgatherv(send, recv, out->counts, out->offsets, type, comm, stream, request);
    case GPUCOLL_REDUCE_SCATTERV:
        return gpucoll_reduce_scatterv(send, recv, in->counts, in->offsets, type, call->op, comm, stream, request);
    case GPUCOLL_GATHERV:
        return gpucoll_gatherv(send, in->count, recv, out->counts, out->offsets, type, call->root, comm, stream,
                               request);
    case GPUCOLL_SCATTERV:
        return gpucoll_scatterv(send, in->counts, in->offsets, recv, out->count, type, call->root, comm, stream,
                                request);
    case GPUCOLL_ALLTOALLV:
        return gpucoll_alltoallv(send, in->counts, in->offsets, recv, out->counts, out->offsets, type, comm, stream,
                                 request);
    case GPUCOLL_SENDRECV:
        return gpucoll_sendrecv(send, call->count, neighbour(group, call, SEND), recv, call->count,
                                neighbour(group, call, RECV), type, comm, stream, request);
    default:
        return gpucoll_barrier(comm, stream, request);
    }
}

gpucoll_status_t batch_try(struct batch *batch, int index, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct arguments in, out;

    describe(batch, index, SEND, &in);
    describe(batch, index, RECV, &out);
    check_doing(batch->trials[index].name);
    return make_call(batch->group, &batch->trials[index].call, &in, &out, stream, request);
}

void batch_start(struct batch *batch, int index, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    void *context = gpu_current_context();

    require_ok(batch_try(batch, index, stream, request), batch->trials[index].name, __FILE__, __LINE__);
    CHECK(gpu_current_context() == context);
}

void batch_start_all(struct batch *batch, gpucoll_stream_t stream, gpucoll_request_t *requests)
{
    for (int i = 0; i < batch->count; i++)
        batch_start(batch, i, stream, requests ? &requests[i] : NULL);
}

void batch_write_late(const struct batch *batch, uint64_t microseconds, gpucoll_stream_t stream)
{
    for (const struct arena *arena = batch->arenas; arena < batch->arenas + SIDES; arena++)
        gpu_late_copy(arena->live, arena->input, arena->bytes, microseconds / 2, stream);
}

void batch_read_late(const struct batch *batch, uint64_t microseconds, gpucoll_stream_t stream)
{
    const struct arena *send = &batch->arenas[SEND], *recv = &batch->arenas[RECV];

    gpu_late_copy(recv->output, recv->live, recv->bytes, microseconds, stream);
    gpu_late_copy(send->output, send->live, send->bytes, 0, stream);
}

static char *read_back(const struct batch *batch, enum side side)
{
    const struct arena *arena = &batch->arenas[side];
    char *seen = allocate(arena->bytes);

    if (batch->space == HOST)
        memcpy(seen, arena->live, arena->bytes);
    else
        gpu_copy(seen, batch->by_kernels ? arena->output : arena->live, arena->bytes);
    return seen;
}

/* A block that a call writes, and the elements of an input, or of the reduction, that it must hold. */
struct result {
    size_t offset; /* bytes into the arena */
    size_t first, count;
    int source;
};

static int results_of(const struct group *group, const struct call *call)
{
    return !is_used(call, group->rank, RECV) ? 0 : has_blocks(call->kind, RECV) ? group->size : 1;
}

static struct result result_of(const struct group *group, const struct trial *trial, int block)
{
    const struct call *call = &trial->call;
    const enum party party = kinds[call->kind].parties[RECV];
    const int source = party == ROOT        ? call->root
                       : party == NEIGHBOUR ? neighbour(group, call, RECV)
                       : party == ALL       ? group->rank
                                            : block;

    return (struct result){
        trial->offsets[RECV] + block_offset(call, group->size, group->rank, RECV, block) * size_of(call->type),
        block_offset(call, group->size, source, SEND, group->rank), count_between(call, source, group->rank), source};
}

static bool judge(const struct batch *batch, const struct trial *trial, const char *seen, bool complain)
{
    const struct group *group = batch->group;
    const struct call *call = &trial->call;
    const bool scans = call->kind == GPUCOLL_SCAN || call->kind == GPUCOLL_EXSCAN;
    struct answer answer;

    for (int block = 0; block < results_of(group, call); block++) {
        const struct result result = result_of(group, trial, block);

        if (kind_reduces(call->kind))
            oracle_reduce(&trial->problem, scans ? group->rank + (call->kind == GPUCOLL_SCAN) : group->size,
                          result.first + result.count, &answer);
        else
            oracle_copy(&trial->problem, result.source, result.first + result.count, &answer);

        size_t wrong = oracle_judge(&answer, result.first, seen + result.offset, result.count);
        char got[ELEMENT_TEXT], expected[ELEMENT_TEXT];

        if (wrong == result.count)
            continue;
        if (complain)
            FAIL("%s: element %zu of block %d is %s, not %s", trial->name, wrong, block,
                 element_text(call->type, seen + result.offset, wrong, got),
                 element_text(call->type, answer.bytes, (result.first + wrong) % PERIOD, expected));
        return false;
    }
    return true;
}

/* Frees `seen`. */
static void check_unchanged(const struct batch *batch, enum side side, char *seen)
{
    const struct arena *arena = &batch->arenas[side];
    const struct trial *nearest = batch->trials;
    size_t at = 0;

    if (memcmp(seen, arena->image, arena->bytes) != 0) {
        while (seen[at] == arena->image[at])
            at++;
        for (const struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++)
            if (arena_of(trial, SEND) == side || side == RECV)
                if (trial->offsets[trial->call.in_place && trial->bytes[SEND] > trial->bytes[RECV] ? SEND : side] <=
                    at + GUARD / 2)
                    nearest = trial;
        FAIL("%s: a stray write at byte %td of %s, which has %zu", nearest->name,
             (ptrdiff_t)(at - nearest->offsets[side]), side == SEND ? "send" : "recv", nearest->bytes[side]);
    }
    free(seen);
}

static void check_beside_results(const struct batch *batch, char *seen)
{
    for (const struct trial *trial = batch->trials; trial < batch->trials + batch->count; trial++) {
        for (int block = 0; block < results_of(batch->group, &trial->call); block++) {
            const struct result result = result_of(batch->group, trial, block);

            memcpy(seen + result.offset, batch->arenas[RECV].image + result.offset,
                   result.count * size_of(trial->call.type));
        }
    }
    check_unchanged(batch, RECV, seen);
    check_unchanged(batch, SEND, read_back(batch, SEND));
}

static uint64_t digest(const char *bytes, size_t size)
{
    uint64_t hash = 0;
    size_t at = 0;

    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = (hash ^ word ^ hash >> 29) * 0x100000001b3;
    }
    for (; at < size; at++)
        hash = scramble(hash ^ (unsigned char)bytes[at]);
    return hash;
}

void batch_check(const struct batch *batch)
{
    uint64_t mine[BATCH_MAX] = {0}, common[BATCH_MAX];
    char *seen = read_back(batch, RECV);

    for (int i = 0; i < batch->count; i++) {
        const struct trial *trial = &batch->trials[i];

        judge(batch, trial, seen, true);
        /* In rank order the oracle leaves only the payload of a NaN open, and so does the promise. */
        if (trial->call.kind == GPUCOLL_ALLREDUCE && is_float(part_type(trial->call.type)) &&
            !batch->group->reproducible)
            mine[i] = digest(seen + trial->offsets[RECV], trial->bytes[RECV]);
    }
    check_beside_results(batch, seen);
    MPI_Allreduce(mine, common, batch->count, MPI_UINT64_T, MPI_BAND, batch->group->mpi);
    for (int i = 0; i < batch->count; i++)
        if (mine[i] != common[i])
            FAIL("%s: the ranks got different bits", batch->trials[i].name);
}

void batch_check_untouched(const struct batch *batch)
{
    check_unchanged(batch, SEND, read_back(batch, SEND));
    check_unchanged(batch, RECV, read_back(batch, RECV));
}

void batch_check_bounds(const struct batch *batch)
{
    check_beside_results(batch, read_back(batch, RECV));
}

bool batch_has_results(const struct batch *batch)
{
    char *seen = read_back(batch, RECV);
    bool right = true;

    for (int i = 0; right && i < batch->count; i++)
        right = judge(batch, &batch->trials[i], seen, false);
    free(seen);
    return right;
}

void batch_run(struct batch *batch)
{
    batch_load(batch);
    batch_start_all(batch, stream_of(batch->space), NULL);
    if (batch->space == DEVICE)
        OK(gpucoll_sync(batch->group->comm, gpu.stream));
    batch_check(batch);
}

void batch_close(struct batch *batch)
{
    for (int side = 0; side < SIDES && batch->arenas[side].live; side++)
        close_arena(batch, &batch->arenas[side], batch->sources[side]);
    memset(batch->arenas, 0, sizeof batch->arenas);
    batch->count = 0;
    batch->payload = 0;
}

void run_each(const struct group *group, enum space space, size_t bytes)
{
    struct batch batch = {.group = group, .space = space};

    batch_add_each(&batch, bytes);
    batch_run(&batch);
    batch_close(&batch);
}
