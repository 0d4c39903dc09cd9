/*
 * The loops, written once and compiled for each instruction set, type and operation; vector.h says what they need.
 *
 * A reduction makes one pass: it combines a few vectors of every source in registers, and stores them to every target.
 * Many sources go STREAMS at a time over one tile, whose partial results stay in the first-level cache.
 * Ragged ends cost one vector each, which overlaps its neighbour. Since a target may be a source, both ends are
 * computed before anything is stored.
 */
#ifndef GC_CPU_LOOPS_H
#define GC_CPU_LOOPS_H

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/lanes.h"

enum {
    BLOCK = 4, /* vectors in flight */
    BLOCK_BYTES = BLOCK * VECTOR_BYTES,
    STREAMS = 7,               /* sources that are read side by side; prefetchers follow only so many streams */
    TILE = 4096 / BLOCK_BYTES, /* blocks that are read from those sources before the next ones */
    ALIGN_FROM = 1024,         /* bytes; a shorter run gains nothing from aligned stores, or from bypassing the cache */
};

#define UNROLLED _Pragma("GCC unroll 4")

#ifndef CAN_BYPASS
#define CAN_BYPASS 0
#define store_bypass store
#define fence_bypass() ((void)0)
#endif

/* Always constants, so that each call below turns into a few instructions. */
typedef struct wide load_fn(const char *from);
typedef vec pack_fn(struct wide w);
typedef vec combine_fn(vec left, vec right);
typedef vec divide_fn(vec v, int n);

struct steps {
    load_fn *load;
    combine_fn *combine;
    divide_fn *divide; /* or NULL */
    pack_fn *pack;
};

INLINE struct wide combine(struct steps steps, struct wide left, const char *from)
{
    const struct wide right = steps.load(from);
    return (struct wide){{steps.combine(left.part[0], right.part[0]), steps.combine(left.part[1], right.part[1])}};
}

INLINE vec finish(struct steps steps, struct wide w, int divisor)
{
    if (steps.divide)
        w = (struct wide){{steps.divide(w.part[0], divisor), steps.divide(w.part[1], divisor)}};
    return steps.pack(w);
}

INLINE size_t bytes_to_alignment(const void *address)
{
    return -(uintptr_t)address % VECTOR_BYTES;
}

#ifndef NARROWER_ISA
/* Less than a vector travels as its first and its last 2^k bytes, side by side. Neither splits an element. */
INLINE vec load_ends(const char *from, size_t bytes, size_t piece)
{
    uint64_t first = 0;
    uint64_t last = 0;
    memcpy(&first, from, piece);
    memcpy(&last, from + bytes - piece, piece);
    return (vec){first, last};
}

INLINE void store_ends(char *to, size_t bytes, size_t piece, vec v)
{
    const uint64_t first = v[0];
    const uint64_t last = v[1];
    memcpy(to, &first, piece);
    memcpy(to + bytes - piece, &last, piece);
}

INLINE vec load_short(const char *from, size_t bytes)
{
#if VECTOR_BYTES > 16
    if (bytes >= 16)
        return load_split(from, from + bytes - 16);
#endif
    if (bytes >= 8)
        return load_ends(from, bytes, 8);
    if (bytes >= 4)
        return load_ends(from, bytes, 4);
    return bytes >= 2 ? load_ends(from, bytes, 2) : load_ends(from, bytes, 1);
}

INLINE void store_short(char *to, size_t bytes, vec v)
{
#if VECTOR_BYTES > 16
    if (bytes >= 16) {
        store_split(to, to + bytes - 16, v);
        return;
    }
#endif
    if (bytes >= 8)
        store_ends(to, bytes, 8, v);
    else if (bytes >= 4)
        store_ends(to, bytes, 4, v);
    else if (bytes >= 2)
        store_ends(to, bytes, 2, v);
    else
        store_ends(to, bytes, 1, v);
}

INLINE void reduce_short(struct steps steps, struct gc_reduction args, size_t bytes)
{
    if (bytes == 0)
        return;
    vec v = load_short(args.from[0], bytes);
    struct wide w = steps.load((const char *)&v);
    for (int s = 1; s < args.sources; s++) {
        v = load_short(args.from[s], bytes);
        w = combine(steps, w, (const char *)&v);
    }
    v = finish(steps, w, args.sources);
    for (int t = 0; t < args.targets; t++)
        store_short(args.to[t], bytes, v);
}
#endif

INLINE vec reduce_vector(struct steps steps, struct gc_reduction args, size_t at)
{
    struct wide w = steps.load((const char *)args.from[0] + at);
    int s = 1;
    do
        w = combine(steps, w, (const char *)args.from[s] + at);
    while (++s < args.sources);
    return finish(steps, w, args.sources);
}

INLINE void store_vector(struct gc_reduction args, size_t at, vec v)
{
    int t = 0;
    do
        store((char *)args.to[t] + at, v);
    while (++t < args.targets);
}

INLINE void store_block(char *to, const vec v[BLOCK], bool bypass)
{
    if (CAN_BYPASS && bypass && bytes_to_alignment(to) == 0) {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            store_bypass(to + i * VECTOR_BYTES, v[i]);
    } else {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            store(to + i * VECTOR_BYTES, v[i]);
    }
}

/* Combines the sources [first, end) of one block. Partial results wait in `carry`, until the last source is in. */
INLINE void reduce_block(struct steps steps, struct gc_reduction args, size_t at, int first, int end,
                         struct wide carry[BLOCK])
{
    struct wide w[BLOCK];
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        w[i] = first == 1 ? steps.load((const char *)args.from[0] + at + i * VECTOR_BYTES) : carry[i];
    int s = first;
    do {
        const char *from = (const char *)args.from[s] + at;
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            w[i] = combine(steps, w[i], from + i * VECTOR_BYTES);
    } while (++s < end);

    if (end < args.sources) {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            carry[i] = w[i];
        return;
    }
    vec v[BLOCK];
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        v[i] = finish(steps, w[i], args.sources);
    int t = 0;
    do
        store_block((char *)args.to[t] + at, v, args.bypass);
    while (++t < args.targets);
}

/* Reduces the whole blocks from `at` on, and returns where they end. */
INLINE size_t reduce_blocks(struct steps steps, struct gc_reduction args, size_t at, size_t bytes)
{
    struct wide carry[TILE][BLOCK];
    if (__builtin_constant_p(args.sources)) {
        for (; at + BLOCK_BYTES <= bytes; at += BLOCK_BYTES)
            reduce_block(steps, args, at, 1, args.sources, carry[0]);
        return at;
    }
    for (size_t left = (bytes - at) / BLOCK_BYTES; left > 0;) {
        const size_t blocks = left < TILE ? left : TILE;
        for (int first = 1; first < args.sources; first += STREAMS) {
            const int end = first + STREAMS < args.sources ? first + STREAMS : args.sources;
            for (size_t b = 0; b < blocks; b++)
                reduce_block(steps, args, at + b * BLOCK_BYTES, first, end, carry[b]);
        }
        at += blocks * BLOCK_BYTES;
        left -= blocks;
    }
    return at;
}

/* Two sources or more, and at least one vector. */
INLINE void reduce_long(struct steps steps, struct gc_reduction args, size_t bytes)
{
    const size_t head = bytes >= ALIGN_FROM ? bytes_to_alignment(args.to[0]) : 0;
    const size_t last = bytes - VECTOR_BYTES;
    const vec last_vector = reduce_vector(steps, args, last);
    const vec first_vector = head ? reduce_vector(steps, args, 0) : last_vector;
    args.bypass = CAN_BYPASS && args.bypass && bytes >= ALIGN_FROM;

    size_t at = reduce_blocks(steps, args, head, bytes);
    for (; at < last; at += VECTOR_BYTES)
        store_vector(args, at, reduce_vector(steps, args, at));
    if (at < bytes)
        store_vector(args, last, last_vector);
    if (head)
        store_vector(args, 0, first_vector);
    if (args.bypass)
        fence_bypass();
}

INLINE void reduce_sized(struct steps steps, struct gc_reduction args, size_t bytes)
{
#ifndef NARROWER_ISA
    if (bytes < VECTOR_BYTES) {
        reduce_short(steps, args, bytes);
        return;
    }
#endif
    reduce_long(steps, args, bytes);
}

/* The commonest shapes, with constant counts, which keeps their addresses in registers. */
INLINE void reduce_pair(struct steps steps, const struct gc_reduction *args, size_t bytes)
{
    const void *const from[] = {args->from[0], args->from[1]};
    void *const to[] = {args->to[0], args->to[args->targets - 1]};
    if (args->targets == 1)
        reduce_sized(steps, (struct gc_reduction){.to = to, .from = from, .targets = 1, .sources = 2}, bytes);
    else
        reduce_sized(steps, (struct gc_reduction){.to = to, .from = from, .targets = 2, .sources = 2}, bytes);
}

/* `general` is reduce_sized() in a function of its own, so that a pair does not pay for its stack frame. */
INLINE void reduce_any(struct steps steps, const struct gc_reduction *args, size_t size, bool is_float,
                       gpucoll_type_t type, gpucoll_op_t op, gc_reduce_loop *general)
{
    const size_t bytes = args->count * size;
    const bool common = op == GPUCOLL_SUM || (op == GPUCOLL_AVG && is_float);
#ifdef NARROWER_ISA
    if (bytes < VECTOR_BYTES) {
        NARROWER_ISA.loops[type][op](args);
        return;
    }
#endif
    if (is_float && __builtin_expect(!gc_float_mode_is_ieee(gc_float_mode()), 0) && !args->keeps_mode)
        gc_reduce_in_ieee_mode(args, ISA.loops[type][op]);
    else if (common && args->sources == 2 && args->targets <= 2 && !args->bypass)
        reduce_pair(steps, args, bytes);
    else if (args->sources == 1)
        gc_reduce_one_source(args, bytes);
    else
        general(args);
}

/* One step of a conversion: a vector of the narrower side. A NULL load or pack stands for float32 in memory. */
INLINE void convert_step(struct steps steps, char *to, const char *from, int divisor)
{
    struct wide w = steps.load ? steps.load(from) : (struct wide){{load(from), load(from + VECTOR_BYTES)}};
    if (divisor != 1)
        w = (struct wide){{steps.divide(w.part[0], divisor), steps.divide(w.part[1], divisor)}};
    if (steps.pack) {
        store(to, steps.pack(w));
    } else {
        store(to, w.part[0]);
        store(to + VECTOR_BYTES, w.part[1]);
    }
}

/* `size` is that of the narrower side's element. */
INLINE void convert(struct steps steps, char *to, const char *from, size_t count, size_t size, int divisor)
{
    const size_t to_size = steps.pack ? size : sizeof(float);
    const size_t from_size = steps.load ? size : sizeof(float);
    const size_t step = VECTOR_BYTES / size;
    for (; count >= step; count -= step, to += step * to_size, from += step * from_size)
        convert_step(steps, to, from, divisor);
    if (count > 0) {
        char rest[2 * VECTOR_BYTES] = {0};
        memcpy(rest, from, count * from_size);
        convert_step(steps, rest, rest, divisor);
        memcpy(to, rest, count * to_size);
    }
}

TARGET static void copy_bypass(void *to, const void *from, size_t bytes)
{
    size_t at = 0;
    if (CAN_BYPASS && bytes >= ALIGN_FROM) {
        store(to, load(from));
        for (at = bytes_to_alignment(to); at + BLOCK_BYTES <= bytes; at += BLOCK_BYTES) {
            vec v[BLOCK];
            UNROLLED
            for (size_t i = 0; i < BLOCK; i++)
                v[i] = load((const char *)from + at + i * VECTOR_BYTES);
            store_block((char *)to + at, v, true);
        }
        fence_bypass();
    }
    if (at < bytes)
        memcpy((char *)to + at, (const char *)from + at, bytes - at);
}

/* How each operation is done: X(ID, combine, divides, ...). The rest is a row of GC_TYPES. */
#define LOOPS(X, ...)                 \
    X(SUM, sum, false, __VA_ARGS__)   \
    X(PROD, prod, false, __VA_ARGS__) \
    X(MIN, min, false, __VA_ARGS__)   \
    X(MAX, max, false, __VA_ARGS__)   \
    X(AVG, sum, true, __VA_ARGS__)

#define COUNTED(OP, ...) COUNTED_##OP,
enum { LOOPS(COUNTED, ) LOOP_COUNT };
_Static_assert((int)LOOP_COUNT == (int)GC_COMMON_OP_COUNT, "every common operation needs a row in LOOPS");

/* Logical operations see no sign, and bitwise ones no size either. */
#define LOGICAL_LOOPS(X, ...) \
    X(LAND, land, false, __VA_ARGS__) X(LOR, lor, false, __VA_ARGS__) X(LXOR, lxor, false, __VA_ARGS__)
#define BIT_LOOPS(X)                                   \
    X(BAND, band, false, UINT8, uint8, 1, GC_UNSIGNED) \
    X(BOR, bor, false, UINT8, uint8, 1, GC_UNSIGNED)   \
    X(BXOR, bxor, false, UINT8, uint8, 1, GC_UNSIGNED) \
    LOGICAL_LOOPS(X, UINT8, uint8, 1, GC_UNSIGNED)     \
    LOGICAL_LOOPS(X, UINT16, uint16, 2, GC_UNSIGNED)   \
    LOGICAL_LOOPS(X, UINT32, uint32, 4, GC_UNSIGNED)   \
    LOGICAL_LOOPS(X, UINT64, uint64, 8, GC_UNSIGNED)

#define NAN_LOOPS(X)                                          \
    X(MIN_NAN, min_nan, false, FLOAT32, float32, 4, GC_FLOAT) \
    X(MAX_NAN, max_nan, false, FLOAT32, float32, 4, GC_FLOAT) \
    X(MIN_NAN, min_nan, false, FLOAT64, float64, 8, GC_FLOAT) \
    X(MAX_NAN, max_nan, false, FLOAT64, float64, 8, GC_FLOAT)

/* The floats that are narrower than float32: X(ID, name, load in order, pack in order) */
#define NARROW_FLOATS(X)                            \
    X(FLOAT16, float16, load_float16, pack_float16) \
    X(BFLOAT16, bfloat16, load_bfloat16_in_order, pack_bfloat16_in_order)

#define ENTRY TARGET __attribute__((flatten)) static void

#define STEPS(name, how, divides)                                                \
    (struct steps)                                                               \
    {                                                                            \
        load_##name, how##_##name, (divides) ? divide_##name : NULL, pack_##name \
    }

#define DEFINE_LOOP(OP, how, divides, ID, name, bytes, family)                                               \
    __attribute__((noinline)) ENTRY general_##name##_##OP(const struct gc_reduction *args)                   \
    {                                                                                                        \
        reduce_sized(STEPS(name, how, divides), *args, args->count *(bytes));                                \
    }                                                                                                        \
    ENTRY reduce_##name##_##OP(const struct gc_reduction *args)                                              \
    {                                                                                                        \
        reduce_any(STEPS(name, how, divides), args, bytes, (family) == GC_FLOAT, GPUCOLL_##ID, GPUCOLL_##OP, \
                   general_##name##_##OP);                                                                   \
    }

#define DEFINE_CONVERT(function, load, divide, pack, bytes)                                 \
    ENTRY function(void *to, const void *from, size_t count, int divisor)                   \
    {                                                                                       \
        convert((struct steps){load, NULL, divide, pack}, to, from, count, bytes, divisor); \
    }

#define DEFINE_TYPE(ID, name, bytes, family)    \
    LOOPS(DEFINE_LOOP, ID, name, bytes, family) \
    DEFINE_CONVERT(divide_all_##name, load_##name, divide_##name, pack_##name, bytes)

#define DEFINE_NARROW(ID, name, load, pack)                          \
    DEFINE_CONVERT(name##_to_float32, load, divide_float32, NULL, 2) \
    DEFINE_CONVERT(name##_from_float32, NULL, divide_float32, pack, 2)




NARROW_FLOATS(DEFINE_NARROW)

#define LIST_LOOP(OP, how, divides, ID, name, ...) .loops[GPUCOLL_##ID][GPUCOLL_##OP] = reduce_##name##_##OP,
#define LIST_TYPE(ID, name, bytes, family) LOOPS(LIST_LOOP, ID, name, bytes).divide[GPUCOLL_##ID] = divide_all_##name,
#define LIST_NARROW(ID, name, load, pack) \
    .to_float32[GPUCOLL_##ID] = name##_to_float32, .from_float32[GPUCOLL_##ID] = name##_from_float32,

#ifdef GC_CPU_EXACT_BLOCKS_H
#define LIST_EXACT(ID, name) .add_block[GC_##ID] = add_block_##name,
#else
#define LIST_EXACT(ID, name)
#endif

const struct gc_isa ISA = {.name = ISA_NAME,
                           .usable = usable,
                           .copy_bypass = copy_bypass,
                           
                               NARROW_FLOATS(LIST_NARROW) GC_EXACT_FORMS(LIST_EXACT)};

#endif
