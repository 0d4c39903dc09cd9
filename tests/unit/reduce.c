/* Every instruction set that this CPU has, against scalar code. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/isa.h"
#include "tests/unit/reduce_scalar.h"

enum { MOST_SOURCES = 130, MOST_TARGETS = 3, GUARD = 128, GUARD_BYTE = 0xa5, HALVES = 65536 };

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const gpucoll_type_t short_floats[] = {GPUCOLL_FLOAT16, GPUCOLL_BFLOAT16};

static uint64_t draw(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state ^ state >> 32;
}

/* Elements at a chosen distance from a cache line's start, between guard bytes. */
struct buffer {
    unsigned char *block;
    unsigned char *data;
    size_t bytes;
};

static struct buffer make_buffer(size_t bytes, size_t offset)
{
    void *block;
    if (posix_memalign(&block, 64, GUARD + offset + bytes + GUARD) != 0)
        abort();
    memset(block, GUARD_BYTE, GUARD + offset + bytes + GUARD);
    return (struct buffer){block, (unsigned char *)block + GUARD + offset, bytes};
}

static size_t any_offset(gpucoll_type_t type)
{
    return draw() % 64 & -gc_types[type].size;
}

static void check_guards_and_free(struct buffer buffer)
{
    for (int i = 0; i < GUARD; i++) {
        if (buffer.data[-1 - i] != GUARD_BYTE || buffer.data[buffer.bytes + i] != GUARD_BYTE)
            fail_msg("wrote %d bytes outside a buffer of %zu", i + 1, buffer.bytes);
    }
    free(buffer.block);
}

/* Where the elements come from. */
typedef uint64_t fill_fn(gpucoll_type_t type, int source, size_t index);

/* Floats of like size, whose sum depends on the order; or any integer. */
static uint64_t ordinary(gpucoll_type_t type, int source, size_t index)
{
    (void)source, (void)index;
    if (gc_types[type].family != GC_FLOAT)
        return draw();
    return scalar_from_double(type, (double)(int64_t)draw() * 0x1.5p-62);
}

enum { EDGES = 24 };

/* Each source takes one digit of the index, so that EDGES^sources elements hold every combination. */
static uint64_t edges(gpucoll_type_t type, int source, size_t index)
{
    while (source-- > 0)
        index /= EDGES;
    const uint64_t sign = 1ULL << (8 * gc_types[type].size - 1);
    const bool is_float = gc_types[type].family == GC_FLOAT;
    const uint64_t infinity = is_float ? scalar_from_double(type, INFINITY) : sign / 2;
    const uint64_t one = is_float ? scalar_from_double(type, 1) : 7;
    const uint64_t least_normal = infinity & -infinity;
    const uint64_t sizes[EDGES / 2] = {
        0,        1,       3, least_normal - 1, least_normal, one, one + 1, infinity - 1, infinity, infinity + 1,
        sign - 3, sign - 1};
    return sizes[index % EDGES / 2] | (index % 2 ? sign : 0);
}

/* Every 16-bit pattern, against a near neighbour (which makes ties) or against any other. */
static uint64_t every_half(gpucoll_type_t type, int source, size_t index)
{
    (void)type;
    return source == 0 ? index : draw() % 4 ? index + draw() % 4096 : draw();
}

struct trial {
    gpucoll_type_t type;
    gpucoll_op_t op;
    size_t count;
    int sources;
    int targets;
    bool in_place; /* the first target is one of the sources */
    bool bypass;
    bool alike; /* all targets are aligned alike */
    fill_fn *fill;
    uint64_t float_mode; /* what the caller has set, if not 0 */
};

static void reduce_in_mode(const struct trial *trial, const struct gc_reduction *args)
{
    const uint64_t before = gc_float_mode();
    if (trial->float_mode)
        gc_set_float_mode(trial->float_mode);
    const uint64_t during = gc_float_mode();
    gc_reduce_loop_for(trial->type, trial->op)(args);
    const uint64_t after = gc_float_mode();
    gc_set_float_mode(before);
    assert_int_equal(after & GC_FLOAT_MODE_CONTROLS, during & GC_FLOAT_MODE_CONTROLS);
}

static void check_target(const struct trial *trial, const void *target, const uint64_t *expected)
{
    for (size_t i = 0; i < trial->count; i++) {
        const uint64_t got = scalar_get(trial->type, target, i);
        if (!scalar_same(trial->type, got, expected[i]))
            fail_msg("%s %s of %d sources: element %zu of %zu is %#jx, not %#jx", gc_types[trial->type].name,
                     gc_ops[trial->op].name, trial->sources, i, trial->count, (uintmax_t)got, (uintmax_t)expected[i]);
    }
}

static void try_fold(struct trial trial)
{
    const size_t bytes = trial.count * gc_types[trial.type].size;
    const size_t common_offset = any_offset(trial.type);
    struct buffer buffers[MOST_SOURCES + MOST_TARGETS] = {0};
    void *data[MOST_SOURCES + MOST_TARGETS] = {0};
    for (int b = 0; b < trial.sources + trial.targets; b++) {
        buffers[b] = make_buffer(bytes, trial.alike ? common_offset : any_offset(trial.type));
        data[b] = buffers[b].data;
    }
    void **to = data + trial.sources;
    if (trial.in_place)
        to[0] = data[trial.count % trial.sources];

    uint64_t *expected = calloc(trial.count + 1, sizeof *expected);
    assert_non_null(expected);
    for (size_t i = 0; i < trial.count; i++) {
        uint64_t elements[MOST_SOURCES];
        for (int s = 0; s < trial.sources; s++) {
            scalar_put(trial.type, data[s], i, trial.fill(trial.type, s, i));
            elements[s] = scalar_get(trial.type, data[s], i);
        }
        expected[i] = scalar_fold(trial.type, trial.op, elements, trial.sources);
    }

    reduce_in_mode(&trial, &(struct gc_reduction){to, (const void *const *)data, trial.count, trial.targets,
                                                  trial.sources, trial.bypass, false});

    for (int t = 0; t < trial.targets; t++)
        check_target(&trial, to[t], expected);
    for (int b = 0; b < trial.sources + trial.targets; b++)
        check_guards_and_free(buffers[b]);
    free(expected);
}

/* Draws whatever a test does not care about. */
static struct trial any_trial(gpucoll_type_t type, gpucoll_op_t op, size_t count, int sources, fill_fn *fill)
{
    struct trial trial = {.type = type, .op = op, .count = count, .sources = sources, .fill = fill};
    trial.targets = 1 + (int)(draw() % MOST_TARGETS);
    trial.in_place = draw() % 2;
    trial.bypass = draw() % 2;
    trial.alike = draw() % 2;
    return trial;
}

/* Two sources have loops of their own for one target and for two. */
static void try_pairs(struct trial trial)
{
    try_fold(trial);
    trial.bypass = false;
    for (trial.targets = 1; trial.targets <= 2; trial.targets++)
        try_fold(trial);
}

static void use_isa(void **state)
{
    const struct gc_isa *isa = *state;
    if (!isa->usable()) {
        print_message("this CPU has no %s\n", isa->name);
        skip();
    }
    gc_isa = isa;
}

static void every_length_and_alignment_folds(void **state)
{
    use_isa(state);
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (int op = 0; op < GC_COMMON_OP_COUNT; op++) {
            const size_t size = gc_types[type].size;
            for (size_t count = 0; count * size <= 330; count++) {
                try_fold(any_trial(type, op, count, 3, ordinary));
                try_pairs(any_trial(type, op, count, 2, ordinary));
            }
            /* Long enough for an aligning head and for stores that bypass the cache. */
            for (size_t count = 1000 / size; count * size <= 1350; count += 1 + draw() % (16 / size))
                try_pairs(any_trial(type, op, count, 2, ordinary));
        }
    }
}

static void any_number_of_sources_folds_in_order(void **state)
{
    static const int sources[] = {1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 64, MOST_SOURCES};
    use_isa(state);
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (int op = 0; op < GC_COMMON_OP_COUNT; op++) {
            for (size_t i = 0; i < COUNT(sources); i++) {
                try_fold(any_trial(type, op, 3, sources[i], ordinary));
                try_fold(any_trial(type, op, 1100 / gc_types[type].size, sources[i], ordinary));
            }
            /* Many sources go in groups, a few KiB at a time. */
            try_fold(any_trial(type, op, 9000 / gc_types[type].size, 17, ordinary));
        }
    }
}

static void zeros_subnormals_nans_and_extremes_combine(void **state)
{
    use_isa(state);
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (int op = 0; op < GC_COMMON_OP_COUNT; op++) {
            try_pairs(any_trial(type, op, EDGES * EDGES, 2, edges));
            try_fold(any_trial(type, op, EDGES * EDGES * EDGES, 3, edges));
        }
    }
}

static void every_16_bit_float_folds(void **state)
{
    use_isa(state);
    for (size_t i = 0; i < COUNT(short_floats); i++) {
        for (int op = 0; op < GC_COMMON_OP_COUNT; op++)
            try_fold(any_trial(short_floats[i], op, HALVES, op == GPUCOLL_AVG ? 3 : 2, every_half));
    }
}

/* Flush to zero, round toward zero, and trap on an invalid operation. */
static uint64_t hostile_float_mode(void)
{
#if defined(__x86_64__)
    return 0xff40;
#elif defined(__aarch64__)
    return 0x1c00100;
#else
    print_message("the floating-point mode is not guarded on this architecture\n");
    skip();
    return 0;
#endif
}

static void the_callers_float_mode_changes_nothing(void **state)
{
    use_isa(state);
    const uint64_t mode = hostile_float_mode();
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (int op = 0; op < GC_COMMON_OP_COUNT; op++) {
            const size_t counts[] = {3, EDGES * EDGES};
            for (size_t i = 0; i < COUNT(counts); i++) {
                struct trial trial = any_trial(type, op, counts[i], 2, edges);
                trial.float_mode = mode;
                try_fold(trial);
            }
        }
    }

    const uint64_t before = gc_float_mode();
    uint32_t subnormal = 7;
    gc_set_float_mode(mode);
    gc_convert(&subnormal, GPUCOLL_FLOAT32, &subnormal, GPUCOLL_FLOAT32, 1, 2);
    const bool kept = !gc_float_mode_is_ieee(gc_float_mode());
    gc_set_float_mode(before);
    assert_true(kept);
    assert_int_equal(subnormal, 4);
}

static uint64_t reduce_three(gpucoll_type_t type, gpucoll_op_t op, uint64_t a, uint64_t b, uint64_t c)
{
    struct buffer buffer = make_buffer(4 * sizeof(uint64_t), 0);
    const uint64_t elements[] = {a, b, c};
    const void *from[3];
    for (size_t i = 0; i < 3; i++) {
        scalar_put(type, buffer.data, i + 1, elements[i]);
        from[i] = buffer.data + (i + 1) * gc_types[type].size;
    }
    gc_reduce_loop_for(type, op)(&(struct gc_reduction){(void *[]){buffer.data}, from, 1, 1, 3, false, false});
    const uint64_t result = scalar_get(type, buffer.data, 0);
    check_guards_and_free(buffer);
    return result;
}

static void a_nan_is_kept_wherever_it_stands(void **state)
{
    const uint64_t one = 0x3f800000, two = 0x40000000, nan = 0x7fc00001, wide_nan = 0xfff8000000000000;

    use_isa(state);
    for (gpucoll_op_t op = GPUCOLL_MIN_NAN; op <= GPUCOLL_MAX_NAN; op++) {
        const bool is_min = op == GPUCOLL_MIN_NAN;

        assert_int_equal(reduce_three(GPUCOLL_FLOAT32, op, nan, one, two), nan);
        assert_int_equal(reduce_three(GPUCOLL_FLOAT32, op, one, nan, two), nan);
        assert_int_equal(reduce_three(GPUCOLL_FLOAT64, op, 1, 2, wide_nan), wide_nan);
        assert_int_equal(reduce_three(GPUCOLL_FLOAT32, op, 0x7fc00002, one, nan), 0x7fc00003);
        assert_int_equal(reduce_three(GPUCOLL_FLOAT32, op, two, one, two), is_min ? one : two);
        assert_int_equal(reduce_three(GPUCOLL_FLOAT32, op, 0, 0x80000000, 0), is_min ? 0x80000000 : 0);
    }
}

/* Worked out by hand, which pins the scalar code too. */
static void the_documented_results_hold(void **state)
{
    use_isa(state);
    assert_int_equal(reduce_three(GPUCOLL_UINT8, GPUCOLL_SUM, 200, 200, 0), 144);
    assert_int_equal(reduce_three(GPUCOLL_INT8, GPUCOLL_AVG, -4, -3, -1), (uint8_t)-2);
    assert_int_equal(reduce_three(GPUCOLL_UINT64, GPUCOLL_MAX, 1, UINT64_MAX, 2), UINT64_MAX);
    assert_int_equal(reduce_three(GPUCOLL_FLOAT32, GPUCOLL_MIN, 0x7fc00000, 0, 0x80000000), 0x80000000);
    assert_int_equal(reduce_three(GPUCOLL_FLOAT32, GPUCOLL_MAX, 0x80000000, 0, 0x7fc00000), 0);
    /* 65504 + 65504 - 65504 overflows no float32, and 256 + 1 + 1 is rounded only at the end. */
    assert_int_equal(reduce_three(GPUCOLL_FLOAT16, GPUCOLL_SUM, 0x7bff, 0x7bff, 0xfbff), 0x7bff);
    assert_int_equal(reduce_three(GPUCOLL_BFLOAT16, GPUCOLL_SUM, 0x4380, 0x3f80, 0x3f80), 0x4381);
}

static void try_convert(gpucoll_type_t to_type, gpucoll_type_t from_type, size_t count, int divisor, fill_fn *fill)
{
    const struct buffer from = make_buffer(count * gc_types[from_type].size, any_offset(from_type));
    const struct buffer to = make_buffer(count * gc_types[to_type].size, any_offset(to_type));
    for (size_t i = 0; i < count; i++)
        scalar_put(from_type, from.data, i, fill(from_type, 0, i));
    const bool in_place = to_type == from_type && draw() % 2;
    if (in_place)
        memcpy(to.data, from.data, to.bytes);

    gc_convert(to.data, to_type, in_place ? to.data : from.data, from_type, count, divisor);

    for (size_t i = 0; i < count; i++) {
        const uint64_t given = scalar_get(from_type, from.data, i);
        const uint64_t got = scalar_get(to_type, to.data, i);
        if (!scalar_same(to_type, got, scalar_convert(to_type, from_type, given, divisor)))
            fail_msg("%s %#jx over %d became %s %#jx", gc_types[from_type].name, (uintmax_t)given, divisor,
                     gc_types[to_type].name, (uintmax_t)got);
    }
    check_guards_and_free(from);
    check_guards_and_free(to);
}

static void division_is_that_of_avg(void **state)
{
    static const int divisors[] = {1, 2, 3, 7, 127, 255, 256, 1000, 65535, 65537, 1000000};
    use_isa(state);
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (size_t i = 0; i < COUNT(divisors); i++) {
            try_convert(type, type, EDGES, divisors[i], edges);
            try_convert(type, type, 500, divisors[i], ordinary);
        }
        for (size_t count = 0; count <= 130; count++)
            try_convert(type, type, count, 3, ordinary);
        if (gc_types[type].size <= 2)
            try_convert(type, type, HALVES, 3, every_half);
    }
}

/* Every upper half of a float32, with lower halves on and beside the ties of both 16-bit formats. */
static uint64_t near_ties(gpucoll_type_t type, int source, size_t index)
{
    static const uint16_t lower[] = {0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xefff, 0xf000};
    (void)type, (void)source;
    return index % HALVES << 16 | lower[index / HALVES % COUNT(lower)];
}

static void every_16_bit_float_widens_and_narrows(void **state)
{
    use_isa(state);
    for (size_t i = 0; i < COUNT(short_floats); i++) {
        try_convert(GPUCOLL_FLOAT32, short_floats[i], HALVES, 1, every_half);
        try_convert(short_floats[i], GPUCOLL_FLOAT32, 11 * HALVES, 1, near_ties);
        for (size_t count = 0; count <= 70; count++) {
            try_convert(GPUCOLL_FLOAT32, short_floats[i], count, 3, ordinary);
            try_convert(short_floats[i], GPUCOLL_FLOAT32, count, 3, ordinary);
        }
    }
}

static void copies_past_the_cache_are_exact(void **state)
{
    use_isa(state);
    for (size_t bytes = 0; bytes < 1600; bytes++) {
        const struct buffer from = make_buffer(bytes, any_offset(GPUCOLL_UINT8));
        const struct buffer to = make_buffer(bytes, any_offset(GPUCOLL_UINT8));
        for (size_t i = 0; i < bytes; i++)
            from.data[i] = draw();
        gc_copy_bypass(to.data, from.data, bytes);
        assert_memory_equal(to.data, from.data, bytes);
        check_guards_and_free(from);
        check_guards_and_free(to);
    }
}

/* Guard bytes catch a stray store. A stray load faults here, at either end of a page with no neighbours. */
static void nothing_beyond_a_source_is_read(void **state)
{
    use_isa(state);
    const size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + page, page, PROT_READ), 0);
    static const uint64_t zeros[200];
    uint64_t result[COUNT(zeros)];
    for (int type = 0; type < GC_COMMON_TYPE_COUNT; type++) {
        for (size_t count = 0, bytes = 0; bytes <= sizeof result; count++, bytes += gc_types[type].size) {
            const void *from[] = {pages + page, pages + 2 * page - bytes};
            memset(result, 1, bytes);
            gc_reduce_loop_for(type, GPUCOLL_SUM)(
                &(struct gc_reduction){(void *[]){result}, from, count, 1, 2, false, false});
            gc_convert(result, type, from[1], type, count, 2);
            gc_copy_bypass(result, from[1], bytes);
            assert_int_equal(memcmp(result, zeros, bytes), 0);
        }
        gc_reduce_loop_for(type, GPUCOLL_SUM)(
            &(struct gc_reduction){(void *[]){NULL}, (const void *[2]){0}, 0, 1, 2, true, false});
    }
    munmap(pages, 3 * page);
}

static void the_widest_usable_set_is_chosen(void **state)
{
    (void)state;
    const struct gc_isa *const *widest = gc_isas;
    while (!(*widest)->usable())
        widest++;
    assert_string_equal(gc_reduce_isa(), (*widest)->name);
}

int main(void)
{
    const struct CMUnitTest choice[] = {cmocka_unit_test(the_widest_usable_set_is_chosen)};
    int failed = cmocka_run_group_tests(choice, NULL, NULL);
    for (const struct gc_isa *const *each = gc_isas; *each; each++) {
        void *isa = (void *)*each;
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(the_documented_results_hold, isa),
            cmocka_unit_test_prestate(a_nan_is_kept_wherever_it_stands, isa),
            cmocka_unit_test_prestate(every_length_and_alignment_folds, isa),
            cmocka_unit_test_prestate(any_number_of_sources_folds_in_order, isa),
            cmocka_unit_test_prestate(zeros_subnormals_nans_and_extremes_combine, isa),
            cmocka_unit_test_prestate(every_16_bit_float_folds, isa),
            cmocka_unit_test_prestate(the_callers_float_mode_changes_nothing, isa),
            cmocka_unit_test_prestate(division_is_that_of_avg, isa),
            cmocka_unit_test_prestate(every_16_bit_float_widens_and_narrows, isa),
            cmocka_unit_test_prestate(copies_past_the_cache_are_exact, isa),
            cmocka_unit_test_prestate(nothing_beyond_a_source_is_read, isa),
        };
        print_message("Instruction set: %s\n", (*each)->name);
        failed += cmocka_run_group_tests_name((*each)->name, tests, NULL, NULL);
    }
    return failed != 0;
}
