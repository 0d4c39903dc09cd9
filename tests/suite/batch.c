#include "tests/suite/batch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

enum { GUARD = 256, LITTER = 0x5a };

static bool reduces(const struct call *call)
{
    return call->kind == GPUCOLL_ALLREDUCE || call->kind == GPUCOLL_REDUCE_SCATTER;
}

struct call call_of(const struct group *group, int kind, gpucoll_type_t type, size_t bytes)
{
    size_t blocks = kind == GPUCOLL_REDUCE_SCATTER || kind == GPUCOLL_ALLGATHER ? (size_t)group->size : 1;

    return (struct call){.kind = kind, .type = type, .count = (bytes / size_of(type) + blocks - 1) / blocks};
}

static void name_trial(struct trial *trial)
{
    static const char *const kinds[] = {"allreduce", "reduce_scatter", "allgather", "broadcast", "barrier"};
    static const char *const flavours[] = {"", ", whole numbers", ", extremes"};
    const struct call *call = &trial->call;
    char root[24];

    snprintf(root, sizeof root, "root=%d", call->root);
    snprintf(trial->name, sizeof trial->name, "%s(count=%zu %s %s%s%s%s)", kinds[call->kind], call->count,
             type_name(call->type), reduces(call) ? op_name(call->op) : root, call->in_place ? ", in place" : "",
             call->skewed ? ", skewed" : "", flavours[call->flavour]);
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
    size_t block = call.count * size_of(call.type);
    enum side wide = call.kind == GPUCOLL_REDUCE_SCATTER ? SEND : RECV;
    bool has_blocks = call.kind == GPUCOLL_REDUCE_SCATTER || call.kind == GPUCOLL_ALLGATHER;

    if (batch->count == BATCH_MAX || batch->arenas[SEND].live)
        GIVE_UP("the batch is full, or already loaded");
    call.root %= group->size;
    *trial = (struct trial){.call = call, .bytes = {block, block}};
    trial->bytes[wide] *= has_blocks ? (size_t)group->size : 1;
    if (call.in_place) {
        trial->offsets[wide] = carve(batch, &call, RECV, trial->bytes[wide]);
        trial->offsets[!wide] = trial->offsets[wide] + (has_blocks ? block * (size_t)group->rank : 0);
    } else {
        trial->offsets[SEND] = carve(batch, &call, SEND, trial->bytes[SEND]);
        trial->offsets[RECV] = carve(batch, &call, RECV, trial->bytes[RECV]);
    }
    name_trial(trial);
    batch->payload += trial->bytes[wide];
    batch->count++;
}

void batch_add_each(struct batch *batch, size_t bytes)
{
    for (int kind = 0; kind < DATA_KINDS; kind++) {
        struct call call = call_of(batch->group, kind, batch->count % 3 ? GPUCOLL_INT32 : GPUCOLL_FLOAT32, bytes);

        call.root = batch->count;
        call.in_place = scramble(bytes + (size_t)batch->count) % 2;
        batch_add(batch, call);
    }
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
    if (source != FROM_GPUCOLL && batch->space == DEVICE)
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

static bool sends(const struct batch *batch, const struct call *call)
{
    return call->kind != GPUCOLL_BROADCAST || call->root == batch->group->rank;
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
        if (sends(batch, call))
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

gpucoll_status_t batch_try(struct batch *batch, int index, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    const struct call *call = &batch->trials[index].call;
    const void *send = sends(batch, call) || call->in_place ? batch_buffer(batch, index, SEND) : NULL;
    void *recv = batch_buffer(batch, index, RECV);
    gpucoll_comm_t comm = batch->group->comm;

    check_doing(batch->trials[index].name);
    switch (call->kind) {
    case GPUCOLL_ALLREDUCE:
        return gpucoll_allreduce(send, recv, call->count, call->type, call->op, comm, stream, request);
    case GPUCOLL_REDUCE_SCATTER:
        return gpucoll_reduce_scatter(send, recv, call->count, call->type, call->op, comm, stream, request);
    case GPUCOLL_ALLGATHER:
        return gpucoll_allgather(send, recv, call->count, call->type, comm, stream, request);
    case GPUCOLL_BROADCAST:
        return gpucoll_broadcast(send, recv, call->count, call->type, call->root, comm, stream, request);
    default:
        return gpucoll_barrier(comm, stream, request);
    }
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

static bool judge(const struct batch *batch, const struct trial *trial, const char *seen, bool complain)
{
    const struct call *call = &trial->call;
    size_t first = call->kind == GPUCOLL_REDUCE_SCATTER ? call->count * (size_t)batch->group->rank : 0;
    int blocks = call->kind == GPUCOLL_ALLGATHER ? batch->group->size : 1;
    struct answer answer;

    for (int block = 0; block < blocks; block++) {
        const char *result = seen + trial->offsets[RECV] + (size_t)block * call->count * size_of(call->type);

        if (reduces(call))
            oracle_reduce(&trial->problem, first + call->count, &answer);
        else
            oracle_copy(&trial->problem, call->kind == GPUCOLL_BROADCAST ? call->root : block, call->count, &answer);

        size_t wrong = oracle_judge(&answer, first, result, call->count);

        if (wrong == call->count)
            continue;
        if (complain)
            FAIL("%s: element %zu of block %d is %#" PRIx64 ", not %#" PRIx64, trial->name, wrong, block,
                 element_bits(call->type, result, wrong),
                 element_bits(call->type, answer.bytes, (first + wrong) % PERIOD));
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
        size_t offset = trial->offsets[RECV];

        judge(batch, trial, seen, true);
        /* In rank order the oracle leaves only the payload of a NaN open, and so does the promise. */
        if (trial->call.kind == GPUCOLL_ALLREDUCE && is_float(trial->call.type) && !batch->group->reproducible)
            mine[i] = digest(seen + offset, trial->bytes[RECV]);
        memcpy(seen + offset, batch->arenas[RECV].image + offset, trial->bytes[RECV]);
    }
    check_unchanged(batch, RECV, seen);
    check_unchanged(batch, SEND, read_back(batch, SEND));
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
