/* A call's buffers: where they lie, what goes into them and what must come out. */
#include <string.h>

#include "tests/nccl/call.h"

enum { GUARD = 256, GUARD_BYTE = 0xa5, DELAY_MS = 10, EVERY_RANK = -1 };

/* Where a block of the result comes from. */
struct source {
    int rank;
    size_t index;
};

static int send_blocks(enum kind kind, int size)
{
    return kind == REDUCE_SCATTER || kind == SCATTER || kind == ALL_TO_ALL ? size : 1;
}

static int recv_blocks(enum kind kind, int size)
{
    return kind == ALL_GATHER || kind == GATHER || kind == ALL_TO_ALL ? size : 1;
}

static bool gets_result(const struct spec *spec, const struct member *member)
{
    if (spec->kind == MESSAGE)
        return member->rank == (spec->root + 1) % member->size;
    return (spec->kind != REDUCE && spec->kind != GATHER) || member->rank == spec->root % member->size;
}

static struct source source_of(const struct spec *spec, const struct member *member, int block)
{
    const size_t index = send_blocks(spec->kind, member->size) > 1 ? spec->count * (size_t)member->rank : 0;
    const int root = spec->root % member->size;

    if (spec->kind <= REDUCE_SCATTER)
        return (struct source){EVERY_RANK, index};
    if (spec->kind == SHIFT)
        return (struct source){(member->rank + member->size - root) % member->size, index};
    return (struct source){recv_blocks(spec->kind, member->size) > 1 ? block : root, index};
}

static struct region lay_out(const struct spec *spec, const struct member *member)
{
    const size_t block = spec->count * type_size(spec->type), own = block * (size_t)member->rank;
    const size_t sent = block * (size_t)send_blocks(spec->kind, member->size);
    const size_t received = block * (size_t)recv_blocks(spec->kind, member->size);
    const size_t start = GUARD + (spec->skewed ? type_size(spec->type) : 0);

    if (spec->kind == BCAST || (spec->in_place && spec->kind < ALL_TO_ALL))
        return (struct region){.send = start + (received > sent ? own : 0),
                               .recv = start + (sent > received ? own : 0),
                               .bytes = start + (sent > received ? sent : received) + GUARD};

    const size_t recv = (start + sent) / GUARD * GUARD + GUARD + start;

    return (struct region){.send = start, .recv = recv, .bytes = recv + received + GUARD};
}

struct region *region_of(struct call *call, const struct member *member)
{
    return &call->regions[member - call->comm->members];
}

struct values values_of(const struct call *call, const struct member *member)
{
    return (struct values){call->spec.type, call->spec.op, member->size, call->seed + 1000 * (unsigned)member->color};
}

struct call call_make(struct comm *comm, struct spec spec)
{
    struct call call = {.comm = comm, .spec = spec};

    EACH_RANK (member, comm) {
        struct region *region = region_of(&call, member);

        *region = lay_out(&spec, member);
        region->device = gpu_borrow(member->gpu, (spec.late ? 2 : 1) * region->bytes);
        region->before = member->gpu->images + 2 * (region->device - member->gpu->arena);
        region->after = region->before + (region->bytes + GUARD - 1) / GUARD * GUARD;
    }
    return call;
}

void call_free(struct call *call)
{
    EACH_RANK (member, call->comm)
        gpu_return(member->gpu);
}

static void write_inputs(const struct values *values, int rank, char *to, size_t count)
{
    const size_t size = type_size(values->type);

    for (size_t i = 0; i < count && i < PERIOD; i++)
        write_input(values, rank, i, to + i * size);
    for (size_t i = PERIOD; i < count; i += PERIOD)
        memcpy(to + i * size, to, (count - i < PERIOD ? count - i : PERIOD) * size);
}

static void delay(void *unused)
{
    (void)unused;
    sleep_ms(DELAY_MS);
}

static void upload(const struct region *region, bool late, cudaStream_t stream)
{
    char *staging = region->device + region->bytes;

    CU(cuMemcpyAsync, late ? staging : region->device, region->before, region->bytes, stream);
    if (late) {
        CU(cuLaunchHostFunc, stream, delay, NULL);
        CU(cuMemcpyAsync, region->device, staging, region->bytes, stream);
    }
}

void call_fill(struct call *call)
{
    const struct spec *spec = &call->spec;

    call->seed = call->comm->fills++;
    EACH_RANK (member, call->comm) {
        const struct values values = values_of(call, member);
        const struct region *region = region_of(call, member);

        memset(region->before, GUARD_BYTE, region->bytes);
        write_scalar(&values, member->rank, region->before);
        write_inputs(&values, member->rank, region->before + region->send,
                     spec->count * (size_t)send_blocks(spec->kind, member->size));
        gpu_use(member->gpu);
        upload(region, spec->late, member->gpu->streams[spec->stream]);
    }
}

static bool is_right(const struct values *values, struct source source, size_t i, const char *block)
{
    const size_t size = type_size(values->type);
    union element expected;

    if (source.rank == EVERY_RANK)
        return is_reduction(values, source.index + i, block + i * size);
    write_input(values, source.rank, source.index + i, &expected);
    return memcmp(&expected, block + i * size, size) == 0;
}

/* The index of the first wrong element, or `count`. */
static size_t first_wrong(const struct values *values, struct source source, const char *block, size_t count)
{
    const size_t size = type_size(values->type);
    const bool repeats = count > PERIOD && memcmp(block, block + PERIOD * size, (count - PERIOD) * size) == 0;

    for (size_t i = 0; i < (repeats ? PERIOD : count); i++)
        if (!is_right(values, source, i, block))
            return i;
    return count;
}

static void reject(const struct spec *spec, const struct member *member, const char *what, size_t place)
{
    static const char *const kinds[KINDS] = {"all-reduce", "reduce", "reduce-scatter", "all-gather",
                                             "broadcast",  "bcast",  "gather",         "scatter",
                                             "all-to-all", "shift",  "message"};

    FAIL("rank %d of %d has a wrong %s %zu after %s of %zu %s, with operation %d and root %d%s", member->rank,
         member->size, what, place, kinds[spec->kind], spec->count, type_name(spec->type), spec->op, spec->root,
         spec->in_place ? ", in place" : "");
}

static void check_unchanged(struct call *call, const struct member *member, size_t start, size_t end)
{
    const struct region *region = region_of(call, member);

    if (memcmp(region->before + start, region->after + start, end - start) == 0)
        return;
    while (region->before[start] == region->after[start])
        start++;
    reject(&call->spec, member, "byte outside its result, at offset", start);
}

static void check_region(struct call *call, const struct member *member)
{
    const struct spec *spec = &call->spec;
    const struct values values = values_of(call, member);
    const struct region *region = region_of(call, member);
    const int blocks = gets_result(spec, member) ? recv_blocks(spec->kind, member->size) : 0;
    size_t end = region->recv;

    for (int block = 0; block < blocks; block++, end += spec->count * type_size(spec->type)) {
        const size_t wrong = first_wrong(&values, source_of(spec, member, block), region->after + end, spec->count);

        if (wrong < spec->count)
            reject(spec, member, "element", spec->count * (size_t)block + wrong);
    }
    check_unchanged(call, member, 0, region->recv);
    check_unchanged(call, member, end, region->bytes);
}

void call_wait(struct call *call)
{
    EACH_RANK (member, call->comm) {
        gpu_use(member->gpu);
        CU(cuStreamSynchronize, member->gpu->streams[call->spec.stream]);
    }
}

void call_check(struct call *call)
{
    EACH_RANK (member, call->comm) {
        const struct region *region = region_of(call, member);

        gpu_use(member->gpu);
        CU(cuMemcpyAsync, region->after, region->device, region->bytes, member->gpu->streams[call->spec.stream]);
    }
    call_wait(call);
    EACH_RANK (member, call->comm)
        check_region(call, member);
}
