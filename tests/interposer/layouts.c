/*
 * Usage: layouts [SEED [TYPES]]
 * The interposer's packing against MPI's own, and its pinned pool, on the real driver or the mock.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gpucoll_handles.h>

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/layout.h"
#include "bindings/mpi/pinned.h"
#include "bindings/mpi/report.h"
#include "tests/interposer/draw_type.h"
#include "tests/mock/ledger.h"

#define CHECK(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

/* Device addresses are written as pointers. */
#define CU(name, parameters, ...) CHECK(((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__) == 0)

enum { MIB = 1 << 20, MARGIN = 64, DRAWN_BYTES = 256 << 10 };
enum kind { PAGEABLE, PINNED, MANAGED, DEVICE };

struct buffer {
    char *at;
    size_t bytes;
    enum kind kind;
    struct gm_block block;
};

/* An array, and what MPI says of it. */
struct array {
    MPI_Datatype type;
    int count;
    size_t bytes, reach; /* of data, and of memory with margins */
    MPI_Count start;     /* from the start of the memory to the array's address */
    uint32_t *offsets;   /* in the memory, of each packed byte */
};

static void *driver;
static const struct ledger *ledger; /* NULL on a real driver */
static int seed = 1, drawn = -1;

static _Noreturn void give_up(const char *what, int line)
{
    fprintf(stderr, "layouts: line %d, seed %d, type %d: %s\n", line, seed, drawn, what);
    exit(1);
}

void gm_log(enum gm_log_level level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    CHECK(level != GM_LOG_ERROR);
}

static void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);

    CHECK(memory);
    return memory;
}

static char *draw_bytes(size_t bytes)
{
    char *data = allocate(bytes);

    for (size_t i = 0; i < bytes; i++)
        data[i] = (char)draw(0, 255);
    return data;
}

static void use_gpu(void)
{
    void *context;

    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CU(cuCtxSetCurrent, (void *), context);
}

static void load_cuda(void)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(driver);
    ledger = dlsym(driver, "mock_ledger");
    CU(cuInit, (unsigned), 0);
    use_gpu();
}

static void copy(void *to, const void *from, size_t bytes)
{
    CU(cuMemcpy, (void *, const void *, size_t), to, from, bytes);
    CU(cuStreamSynchronize, (void *), NULL);
}

static struct buffer create(enum kind kind, const char *data, size_t bytes)
{
    struct buffer buffer = {.bytes = bytes, .kind = kind};

    if (kind == PINNED)
        CHECK(gm_block_take(bytes, &buffer.block) && buffer.block.is_pinned);
    buffer.at = kind == PAGEABLE ? allocate(bytes) : buffer.block.base;
    if (kind == MANAGED)
        CU(cuMemAllocManaged, (char **, size_t, unsigned), &buffer.at, bytes, 1);
    if (kind == DEVICE)
        CU(cuMemAlloc_v2, (char **, size_t), &buffer.at, bytes);
    CHECK(buffer.at);
    if (data && kind == DEVICE)
        copy(buffer.at, data, bytes);
    else if (data)
        memcpy(buffer.at, data, bytes);
    return buffer;
}

static bool holds(const struct buffer *buffer, const char *expected)
{
    char *seen = buffer->kind == DEVICE ? allocate(buffer->bytes) : NULL;
    bool is_same;

    if (seen)
        copy(seen, buffer->at, buffer->bytes);
    is_same = memcmp(seen ? seen : buffer->at, expected, buffer->bytes) == 0;
    free(seen);
    return is_same;
}

static void destroy(struct buffer *buffer)
{
    if (buffer->kind == PAGEABLE)
        free(buffer->at);
    else if (buffer->kind == PINNED)
        gm_block_give_back(&buffer->block);
    else
        CU(cuMemFree_v2, (void *), buffer->at);
}

static char *address_in(const struct array *array, const char *memory)
{
    return (char *)((uintptr_t)memory + (uintptr_t)array->start);
}

static struct array measure(MPI_Datatype type, int count)
{
    const int skew = draw(0, 3) == 0 ? draw(1, 15) : 0;
    MPI_Count size, lower, extent, first, span, last;

    MPI_Type_size_x(type, &size);
    MPI_Type_get_extent_x(type, &lower, &extent);
    MPI_Type_get_true_extent_x(type, &first, &span);
    if (size == 0)
        first = span = 0;
    last = (count - 1) * extent;
    return (struct array){.type = type,
                          .count = count,
                          .bytes = (size_t)(size * count),
                          .reach = (size_t)(span + llabs(last) + 2 * MARGIN),
                          .start = MARGIN + skew - first - (last < 0 ? last : 0)};
}

/* MPI packs each byte of the offsets in turn. They tell what a copy of part of an element must do too. */
static void ask_mpi_for_offsets(struct array *array)
{
    unsigned char *memory = allocate(array->reach), *packed = allocate(array->bytes);

    array->offsets = allocate(array->bytes * sizeof *array->offsets);
    for (int shift = 0; shift < 32 && array->reach >> shift; shift += 8) {
        for (size_t i = 0; i < array->reach; i++)
            memory[i] = (unsigned char)(i >> shift);
        MPI_Pack(address_in(array, (char *)memory), array->count, array->type, packed, (int)array->bytes, &(int){0},
                 MPI_COMM_SELF);
        for (size_t i = 0; i < array->bytes; i++)
            array->offsets[i] |= (uint32_t)packed[i] << shift;
    }
    free(packed);
    free(memory);
}

/* Pack `bytes` of one array, and unpack them into another. */
static void compare(const struct array *array, enum kind array_kind, enum kind packed_kind, size_t bytes)
{
    const size_t skew = draw(0, 3) == 0 ? (size_t)draw(1, 15) : 0;
    char *source = draw_bytes(array->reach), *target = draw_bytes(array->reach), *form = draw_bytes(bytes + MARGIN);
    struct buffer from = create(array_kind, source, array->reach), to = create(array_kind, target, array->reach);
    struct buffer packed = create(packed_kind, form, bytes + MARGIN);
    const int device = gm_layout_locate(address_in(array, from.at), array->count, array->type);
    const struct gm_layout *layout;

    CHECK(device == (array_kind == DEVICE && array->bytes > 0 ? 0 : GM_HOST));
    CHECK(gm_layout_acquire(array->type, &layout) == MPI_SUCCESS);
    for (size_t i = 0; i < bytes; i++)
        form[skew + i] = target[array->offsets[i]] = source[array->offsets[i]];
    CHECK(gm_layout_pack(layout, address_in(array, from.at), device, packed.at + skew, bytes));
    CHECK(holds(&packed, form) && holds(&from, source));
    CHECK(gm_layout_unpack(layout, address_in(array, to.at), device, packed.at + skew, bytes));
    CHECK(holds(&to, target));
    gm_layout_release(layout);
    destroy(&packed), destroy(&to), destroy(&from);
    free(form), free(target), free(source);
}

static void check_description(const struct array *array)
{
    const size_t size = array->bytes / (size_t)array->count;
    MPI_Count low = INT64_MAX, high = INT64_MIN;
    const struct gm_layout *layout;

    CHECK(gm_layout_acquire(array->type, &layout) == MPI_SUCCESS && layout->size == (MPI_Count)size);
    for (size_t i = 0; i < array->bytes; i++) {
        const MPI_Count offset = array->offsets[i] - array->start;

        CHECK(!layout->is_dense || offset == layout->first + (MPI_Count)i);
        low = i < size && offset < low ? offset : low;
        high = i < size && offset > high ? offset : high;
    }
    CHECK(size == 0 || (layout->first == low && layout->span == high + 1 - low));
    gm_layout_release(layout);
}

static void drawn_types_pack_as_in_mpi(int types)
{
    for (drawn = 0; drawn < types; drawn++) {
        MPI_Datatype type = draw_type(draw(1, 4));
        struct array array;

        MPI_Type_commit(&type);
        array = measure(type, draw(1, 3));
        if (array.reach <= DRAWN_BYTES && array.bytes <= DRAWN_BYTES / 8) {
            ask_mpi_for_offsets(&array);
            check_description(&array);
            compare(&array, DEVICE, (enum kind)draw(PAGEABLE, DEVICE), array.bytes);
            compare(&array, DEVICE, (enum kind)draw(PAGEABLE, DEVICE), (size_t)draw(0, (int)array.bytes));
            compare(&array, PAGEABLE, (enum kind)draw(PAGEABLE, DEVICE), (size_t)draw(0, (int)array.bytes));
            free(array.offsets);
        }
        free_type(type);
    }
    drawn = -1;
}

static void compare_and_free(MPI_Datatype type, enum kind packed_kind)
{
    struct array array;

    MPI_Type_commit(&type);
    array = measure(type, 1);
    ask_mpi_for_offsets(&array);
    compare(&array, DEVICE, packed_kind, array.bytes - 3);
    free(array.offsets);
    MPI_Type_free(&type);
}

static void many_axes_pack(void)
{
    enum { AXES = 11 };
    int sizes[AXES], subsizes[AXES], starts[AXES];
    MPI_Datatype type;

    for (int i = 0; i < AXES; i++)
        sizes[i] = 3, subsizes[i] = 2, starts[i] = i % 2;
    MPI_Type_create_subarray(AXES, sizes, subsizes, starts, MPI_ORDER_C, MPI_SHORT, &type);
    compare_and_free(type, PINNED);
}

/* The first has more segments than the GPU has room for at first, and the second is bounced in pieces. */
static void large_types_pack(void)
{
    enum { BLOCKS = 70000 };
    int *displacements = allocate(BLOCKS * sizeof(int));
    MPI_Datatype type;

    for (int i = 0; i < BLOCKS; i++)
        displacements[i] = 3 * (BLOCKS - i) + i % 2;
    MPI_Type_create_indexed_block(BLOCKS, 1, displacements, MPI_INT, &type);
    compare_and_free(type, PINNED);
    MPI_Type_vector(600, 1000, 1002, MPI_DOUBLE, &type);
    compare_and_free(type, PAGEABLE);
    free(displacements);
}

static void huge_vector_outlives_its_type(void)
{
    const struct gm_layout *layout, *again;
    MPI_Datatype type;

    MPI_Type_vector(INT32_MAX, 1, 3, MPI_DOUBLE, &type);
    CHECK(gm_layout_acquire(type, &layout) == MPI_SUCCESS && gm_layout_acquire(type, &again) == MPI_SUCCESS);
    CHECK(again == layout);
    gm_layout_release(again);
    MPI_Type_free(&type);
    CHECK(layout->size == (MPI_Count)INT32_MAX * 8 && layout->basic_size == 8 && !layout->is_dense);
    gm_layout_release(layout);
    CHECK(gm_layout_acquire(MPI_DATATYPE_NULL, &layout) == MPI_ERR_TYPE);
}

static void basic_sizes_are_known(void)
{
    const MPI_Datatype types[] = {MPI_2INT, MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE_INT, MPI_PACKED};
    const int sizes[] = {4, 16, 0, 0};
    const struct gm_layout *layout;

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        CHECK(gm_layout_acquire(types[i], &layout) == MPI_SUCCESS && layout->basic_size == sizes[i]);
        gm_layout_release(layout);
    }
}

static void variables_pack_from_bottom(enum kind first, enum kind second)
{
    enum { BYTES = 512 };
    char *data = draw_bytes(2 * BYTES), *other = draw_bytes(2 * BYTES), packed[2 * BYTES];
    struct buffer parts[] = {create(first, data, BYTES), create(second, data + BYTES, BYTES)};
    const struct gm_layout *layout;
    MPI_Aint addresses[2];
    MPI_Datatype type;

    MPI_Get_address(parts[0].at, &addresses[0]);
    MPI_Get_address(parts[1].at, &addresses[1]);
    MPI_Type_create_hindexed_block(2, BYTES, addresses, MPI_BYTE, &type);
    CHECK(gm_layout_locate(MPI_BOTTOM, 1, type) == 0 && gm_layout_acquire(type, &layout) == MPI_SUCCESS);
    CHECK(gm_layout_pack(layout, MPI_BOTTOM, 0, packed, sizeof packed) && memcmp(packed, data, sizeof packed) == 0);
    CHECK(gm_layout_unpack(layout, MPI_BOTTOM, 0, other, sizeof packed));
    CHECK(holds(&parts[0], other) && holds(&parts[1], other + BYTES));
    gm_layout_release(layout);
    MPI_Type_free(&type);
    destroy(&parts[0]), destroy(&parts[1]);
    free(other), free(data);
}

static void cuda_is_seen_as_soon_as_it_has_memory(void)
{
    struct buffer buffer;

    CHECK(gm_layout_locate(&buffer, 1, MPI_INT) == GM_HOST);
    load_cuda();
    buffer = create(DEVICE, NULL, sizeof(int));
    CHECK(gm_layout_locate(buffer.at, 1, MPI_INT) == 0);
    destroy(&buffer);
}

static void *churn_blocks(void *mark)
{
    enum { BLOCKS = 2500 };
    struct gm_block *blocks = allocate(BLOCKS * sizeof *blocks);

    CHECK(gm_cuda_enter(0));
    for (int turn = 0; turn < 3 * BLOCKS; turn++) {
        struct gm_block *block = &blocks[turn * 7 % BLOCKS];

        CHECK(!block->base || (block->base[0] == *(char *)mark && block->base[block->bytes - 1] == *(char *)mark));
        gm_block_give_back(block);
        if (turn < 2 * BLOCKS) {
            CHECK(gm_block_take(1 + (size_t)turn % 1500, block) && block->is_pinned);
            memset(block->base, *(char *)mark, block->bytes);
        }
    }
    gm_cuda_leave();
    free(blocks);
    return NULL;
}

static void threads_share_the_pool(void)
{
    static char marks[] = {1, 2, 3, 4};
    pthread_t threads[sizeof marks];

    for (size_t i = 0; i < sizeof marks; i++)
        CHECK(pthread_create(&threads[i], NULL, churn_blocks, &marks[i]) == 0);
    for (size_t i = 0; i < sizeof marks; i++)
        pthread_join(threads[i], NULL);
}

static void pool_keeps_its_bound(void)
{
    struct gm_block halves[2], extra;

    CHECK(gm_block_take(512 * MIB, &halves[0]) && halves[0].is_pinned);
    CHECK(gm_block_take(512 * MIB, &halves[1]) && halves[1].is_pinned);
    CHECK(gm_block_take(1, &extra) && !extra.is_pinned);
    gm_block_give_back(&extra);
    gm_block_give_back(&halves[0]);
    CHECK(gm_block_take(1, &extra) && extra.is_pinned);
    gm_block_give_back(&extra);
    gm_block_give_back(&halves[1]);
    CHECK(!extra.base);
}

static void warm_calls_allocate_nothing_and_survive_resets(void)
{
    struct gm_block pending;
    struct array array;
    MPI_Datatype type;

    MPI_Type_indexed(2, (int[]){3, 1}, (int[]){5, 0}, MPI_INT, &type);
    MPI_Type_commit(&type);
    array = measure(type, 100);
    ask_mpi_for_offsets(&array);
    CHECK(gm_block_take(100, &pending));
    memset(pending.base, 7, 100);
    for (int life = 0; life < 3; life++) {
        long before;

        compare(&array, DEVICE, PINNED, array.bytes);
        compare(&array, DEVICE, PAGEABLE, array.bytes);
        before = ledger ? ledger->acquisitions : 0;
        compare(&array, DEVICE, PINNED, array.bytes);
        compare(&array, DEVICE, PAGEABLE, array.bytes);
        CHECK(!ledger || ledger->acquisitions == before + 4); /* the test's own arrays */
        CU(cuDevicePrimaryCtxReset_v2, (int), 0);
        use_gpu();
    }
    CHECK(pending.base[0] == 7 && pending.base[99] == 7);
    gm_block_give_back(&pending);
    free(array.offsets);
    MPI_Type_free(&type);
}

static void block_that_a_reset_unpinned_is_still_filled(void)
{
    const struct gm_layout *layout;
    struct buffer array, packed = create(PINNED, "....", 4);
    MPI_Datatype type;

    CU(cuDevicePrimaryCtxReset_v2, (int), 0);
    use_gpu();
    array = create(DEVICE, "a-b-c-d-", 8);
    MPI_Type_vector(4, 1, 2, MPI_CHAR, &type);
    CHECK(gm_layout_acquire(type, &layout) == MPI_SUCCESS && gm_layout_pack(layout, array.at, 0, packed.at, 4));
    CHECK(holds(&packed, "abcd"));
    gm_layout_release(layout);
    MPI_Type_free(&type);
    destroy(&packed), destroy(&array);
}

/* Some slabs are pinned now, and a reset has unpinned the others. */
static void all_is_freed_with_no_context(void)
{
    struct gm_block block;
    const char *base;

    CHECK(gm_block_take(3 * MIB, &block) && block.is_pinned);
    base = block.base;
    gm_block_give_back(&block);
    CU(cuCtxSetCurrent, (void *), NULL);
    gm_layouts_free();
    gm_blocks_free();
    CHECK(!gm_cuda_is_pinned(base));
}

static void say_how_the_gpu_packs(void)
{
    const gpucoll_pattern_t pattern = {.unit_bytes = 1, .extent = 2};
    struct buffer array = create(DEVICE, "a-b-", 4);
    char packed[2];

    if (gpucoll_pack(&pattern, array.at, packed, sizeof packed) == GPUCOLL_OK)
        puts("layouts: packing with the kernel");
    else
        printf("layouts: packing with copies: %s\n", gpucoll_last_error());
    destroy(&array);
}

static void run_cases(int types)
{
    cuda_is_seen_as_soon_as_it_has_memory();
    say_how_the_gpu_packs();
    drawn_types_pack_as_in_mpi(types);
    many_axes_pack();
    large_types_pack();
    huge_vector_outlives_its_type();
    basic_sizes_are_known();
    variables_pack_from_bottom(DEVICE, DEVICE);
    variables_pack_from_bottom(PAGEABLE, DEVICE);
    variables_pack_from_bottom(DEVICE, PAGEABLE);
    threads_share_the_pool();
    pool_keeps_its_bound();
    warm_calls_allocate_nothing_and_survive_resets();
    block_that_a_reset_unpinned_is_still_filled();
    all_is_freed_with_no_context();
    printf("layouts: passed with seed %d\n", seed);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    seed = argc > 1 ? (int)strtol(argv[1], NULL, 10) : seed;
    seed_draws((uint64_t)seed);
    run_cases(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1000);
    return MPI_Finalize();
}
