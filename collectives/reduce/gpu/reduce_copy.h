/* The kernels' inner loop: a range of threads combines the sources in order, and writes the result to every target. */
#ifndef GC_GPU_REDUCE_COPY_H
#define GC_GPU_REDUCE_COPY_H

#include "collectives/reduce/gpu/element.h"
#include "collectives/reduce/gpu/kernels.h"

#define OBJECT(type, address) AT(type, kernel_address(address, sizeof(type)))
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define EACH_THREAD(i, count) for (int32_t i = (int32_t)thread_index(); i < (count); i += thread_count())

enum {
    BYTES = -1,    /* in place of a type: one source, moved as it is */
    EXTENDED = -2, /* in place of a type: the operation says what it is, above its low 8 bits */
    IN_FLIGHT = 4  /* loads that a thread issues before it uses one, to cover the memory's latency */
};

/* One for each block, in shared memory. */
struct reduce_copy_args {
    uint64_t from[GC_IPC_RANKS];
    uint64_t to[GC_IPC_RANKS];
    uint64_t span; /* a source past the table lies this far beyond the one GC_IPC_RANKS before it */
    uint64_t bytes;
    int32_t sources, targets;
    uint32_t misalignment; /* the low bits of all the addresses together */
    uint32_t next[2];      /* the block's next tile; the two entries take turns */
};

/* This thread's place among those that work on the same bytes. */
struct thread_range {
    uint32_t index, count;
};

INLINE uint64_t source_of(const struct reduce_copy_args *args, uint32_t source)
{
    return args->from[source % GC_IPC_RANKS] + source / GC_IPC_RANKS * args->span;
}

INLINE uint64_t lane_of(const struct vector *vector, int size, int lane)
{
    if (size == 8)
        return vector->word[2 * lane] | (uint64_t)vector->word[2 * lane + 1] << 32;
    return vector->word[lane * size / 4] >> (lane * size % 4 * 8);
}

INLINE void set_lane(struct vector *vector, int size, int lane, uint64_t bits)
{
    vector->word[lane * size / 4] |= (uint32_t)bits << (lane * size % 4 * 8);
    if (size == 8)
        vector->word[2 * lane + 1] = (uint32_t)(bits >> 32);
}

INLINE void combine_lanes(int type, int op, struct value *total, const struct vector *next)
{
    UNROLL
    for (int lane = 0; lane < 16 / size_of(type); lane++)
        total[lane] = combine(type, op, total[lane], unpack(type, lane_of(next, size_of(type), lane)));
}

/* Branch once for the whole vector, so that each arm has a constant operation. */
INLINE void combine_vector(int type, int op, struct value *total, const struct vector *next)
{
    if (op == GPUCOLL_SUM || op == GPUCOLL_AVG)
        combine_lanes(type, GPUCOLL_SUM, total, next);
    else if (op == GPUCOLL_PROD)
        combine_lanes(type, GPUCOLL_PROD, total, next);
    else if (op == GPUCOLL_MIN)
        combine_lanes(type, GPUCOLL_MIN, total, next);
    else if (keeps_nan(type, op))
        combine_lanes(type, op == GPUCOLL_MIN_NAN ? GPUCOLL_MIN_NAN : GPUCOLL_MAX_NAN, total, next);
    else
        combine_lanes(type, GPUCOLL_MAX, total, next);
}

INLINE void reduce_vector(int type, int op, const struct reduce_copy_args *args, uint64_t at)
{
    const int size = size_of(type), sources = args->sources;
    struct vector result = {{0, 0, 0, 0}};
    struct vector next[IN_FLIGHT];
    struct value total[16];

    ROLLED
    for (int first = 0; first < sources; first += IN_FLIGHT) {
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            next[i] = i == 0 || first + i < sources ? load_vector(source_of(args, first + i) + at) : result;
        if (first == 0) {
            UNROLL
            for (int lane = 0; lane < 16 / size; lane++)
                total[lane] = unpack(type, lane_of(&next[0], size, lane));
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + i > 0 && first + i < sources)
                combine_vector(type, op, total, &next[i]);
    }
    if (op == GPUCOLL_AVG) {
        UNROLL
        for (int lane = 0; lane < 16 / size; lane++)
            total[lane] = divide(type, total[lane], sources);
    }
    UNROLL
    for (int lane = 0; lane < 16 / size; lane++)
        set_lane(&result, size, lane, pack(type, total[lane]));
    ROLLED
    for (int target = 0; target < args->targets; target++)
        store_vector(args->to[target] + at, result);
}

INLINE void reduce_element(int type, int op, const struct reduce_copy_args *args, uint64_t at)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): another thread has filled the table */
    struct value total = unpack(type, load_bits(args->from[0] + at, size_of(type)));

    ROLLED
    for (int source = 1; source < args->sources; source++)
        total = combine(type, op, total, unpack(type, load_bits(source_of(args, source) + at, size_of(type))));
    if (op == GPUCOLL_AVG)
        total = divide(type, total, args->sources);
    ROLLED
    for (int target = 0; target < args->targets; target++)
        store_bits(args->to[target] + at, size_of(type), pack(type, total));
}

INLINE void reduce(int type, int op, const struct reduce_copy_args *args, struct thread_range threads, uint64_t start,
                   uint64_t end)
{
    const uint64_t vectors = args->misalignment ? start : end & ~(uint64_t)15;
    const uint64_t size = size_of(type);

    ROLLED
    for (uint64_t at = start + 16ULL * threads.index; at < vectors; at += 16ULL * threads.count)
        reduce_vector(type, op, args, at);
    ROLLED
    for (uint64_t at = vectors + size * threads.index; at < end; at += size * threads.count)
        reduce_element(type, op, args, at);
}

INLINE union unit load_unit(uint64_t address, int bytes)
{
    union unit unit = {{(uint32_t)load_bits(address, bytes < 4 ? bytes : 4)}};

    UNROLL
    for (int i = 1; i < 4; i++)
        if (4 * i < bytes)
            unit.word[i] = AT(uint32_t, address)[i];
    return unit;
}

INLINE void store_unit(uint64_t address, int bytes, union unit unit)
{
    store_bits(address, bytes < 4 ? bytes : 4, unit.word[0]);
    UNROLL
    for (int i = 1; i < 4; i++)
        if (4 * i < bytes)
            AT(uint32_t, address)[i] = unit.word[i];
}

/* 1 in each lane of `size` bytes that is not 0. */
INLINE uint32_t truth_of(union unit unit, int size)
{
    const uint32_t rest = size == 1 ? 0x7f7f7f7f : 0x7fff7fff, word = unit.word[0];

    return size >= 4 ? (word | unit.word[1]) != 0 : ((((word & rest) + rest) | word) & ~rest) >> (8 * size - 1);
}

/* `total` holds a word of 8-bit floats as four of float32. */
INLINE union unit combine_units(int type, int op, int size, union unit total, union unit next)
{
    if (is_float8(type)) {
        UNROLL
        for (int i = 0; i < 4; i++)
            total.float32[i] = combine_float8(op, total.float32[i], from_float8(type, next.word[0] >> 8 * i));
    } else if (op >= GPUCOLL_BAND && op <= GPUCOLL_LXOR) {
        const uint32_t a = op < GPUCOLL_LAND ? total.word[0] : truth_of(total, size);
        const uint32_t b = op < GPUCOLL_LAND ? next.word[0] : truth_of(next, size);

        total.word[0] = op == GPUCOLL_BAND || op == GPUCOLL_LAND ? a & b
                        : op == GPUCOLL_BOR || op == GPUCOLL_LOR ? a | b
                                                                 : a ^ b;
        total.word[1] = 0;
    } else {
        total = combine_pairs(type, op, total, next);
    }
    return total;
}

INLINE void reduce_unit(int type, int op, int size, const struct reduce_copy_args *args, uint64_t at, int bytes)
{
    union unit total = load_unit(args->from[0] + at, bytes);
    uint32_t word = total.word[0];

    UNROLL
    for (int i = 0; i < 4; i++)
        if (is_float8(type))
            total.float32[i] = from_float8(type, word >> 8 * i);
    ROLLED
    for (int source = 1; source < args->sources; source++)
        total = combine_units(type, op, size, total, load_unit(source_of(args, source) + at, bytes));
    if (is_float8(type)) {
        UNROLL
        for (int i = 3; i >= 0; i--)
            word = word << 8 |
                   to_float8(type, op == GPUCOLL_AVG ? total.float32[i] / (float)args->sources : total.float32[i]);
        total.word[0] = word;
    }
    /* As pack() does for the other types. */
    UNROLL
    for (int i = 0; i < 2; i++) {
        if (type == GPUCOLL_COMPLEX64 && (total.word[i] & INT32_MAX) > 0x7f800000)
            total.word[i] = INT32_MAX;
        if (type == GPUCOLL_COMPLEX128 && (total.wide[i] & INT64_MAX) > 0x7ff0000000000000)
            total.wide[i] = INT64_MAX;
    }
    ROLLED
    for (int target = 0; target < args->targets; target++)
        store_unit(args->to[target] + at, bytes, total);
}

/* One loop serves every extended type and operation, a word at a time where the elements are smaller. */
INLINE void reduce_extended(int type, int op, const struct reduce_copy_args *args, struct thread_range threads,
                            uint64_t start, uint64_t end)
{
    const int size = size_of(type), step = size < 4 && !(args->misalignment & 3) ? 4 : size;

    ROLLED
    for (uint64_t at = start + (uint64_t)step * threads.index; at < end; at += (uint64_t)step * threads.count) {
        const int bytes = at + step <= end ? step : size;

        ROLLED
        for (int part = 0; part < step && at + part < end; part += bytes)
            reduce_unit(type, op, size, args, at + part, bytes);
    }
}

/* One source, and where it goes. */
struct copy {
    uint64_t from;
    const uint64_t *to;
    int32_t targets;
};

/* Move the bytes from `start` to `end`, `size` at a time. */
INLINE void move_units(int size, struct copy copy, struct thread_range threads, uint64_t start, uint64_t end)
{
    const uint64_t stride = (uint64_t)size * threads.count;

    ROLLED
    for (uint64_t at = start + (uint64_t)size * threads.index; at < end; at += IN_FLIGHT * stride) {
        struct vector unit[IN_FLIGHT] = {{{0, 0, 0, 0}}};

        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (at + i * stride < end && size == 16)
                unit[i] = load_vector(copy.from + at + i * stride);
            else if (at + i * stride < end)
                unit[i].word[0] = (uint32_t)load_bits(copy.from + at + i * stride, size);
        }
        ROLLED
        for (int target = 0; target < copy.targets; target++) {
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++) {
                if (at + i * stride < end && size == 16)
                    store_vector(copy.to[target] + at + i * stride, unit[i]);
                else if (at + i * stride < end)
                    store_bits(copy.to[target] + at + i * stride, size, unit[i].word[0]);
            }
        }
    }
}

INLINE void move(struct copy copy, uint32_t misalignment, struct thread_range threads, uint64_t start, uint64_t end)
{
    const uint64_t vectors = misalignment ? start : end & ~(uint64_t)15;
    const uint64_t whole_words = misalignment & 3 ? start : end & ~(uint64_t)3;

    move_units(16, copy, threads, start, vectors);
    move_units(4, copy, threads, vectors, whole_words);
    move_units(1, copy, threads, whole_words, end);
}

/* A copy to one target needs no table, and so no barrier. */
INLINE void copy_bytes(uint64_t to, uint64_t from, uint64_t bytes, struct thread_range threads)
{
    const uint64_t target = kernel_address(to, bytes);
    const struct copy copy = {kernel_address(from, bytes), &target, 1};

    move(copy, (target | copy.from) & 15, threads, 0, bytes);
}

/* One thread checks the addresses that it has filled in, and notes their alignment. A barrier must follow. */
INLINE void resolve_args(struct reduce_copy_args *args)
{
    uint64_t all = args->span;

    ROLLED
    for (int i = 0; i < args->sources && i < GC_IPC_RANKS; i++) {
        args->from[i] =
            kernel_address(args->from[i], args->bytes + (args->sources - 1 - i) / GC_IPC_RANKS * args->span);
        all |= args->from[i];
    }
    ROLLED
    for (int i = 0; i < args->targets; i++) {
        args->to[i] = kernel_address(args->to[i], args->bytes);
        all |= args->to[i];
    }
    args->misalignment = all & 15;
}

/* `start` is a multiple of 16. */
INLINE void reduce_copy(int type, int op, const struct reduce_copy_args *args, struct thread_range threads,
                        uint64_t start, uint64_t end)
{
    const struct copy copy = {args->from[0], args->to, args->targets};

    if (type == BYTES)
        move(copy, args->misalignment, threads, start, end);
    else if (type == EXTENDED)
        reduce_extended(op >> 8, op & 0xff, args, threads, start, end);
    else
        reduce(type, op, args, threads, start, end);
}

INLINE struct thread_range threads_of_block(void)
{
    struct thread_range threads = {thread_index(), thread_count()};
    return threads;
}

INLINE uint64_t end_of_tile(uint64_t start, uint64_t bytes)
{
    return bytes - start < GC_KERNEL_TILE ? bytes : start + GC_KERNEL_TILE;
}

/* The blocks along x take tiles in turn. */
INLINE void copy_tiles(uint64_t to, uint64_t from, uint64_t bytes)
{
    const uint64_t stride = (uint64_t)grid_x() * GC_KERNEL_TILE;

    for (uint64_t at = (uint64_t)block_x() * GC_KERNEL_TILE; at < bytes; at += stride)
        copy_bytes(to + at, from + at, end_of_tile(at, bytes) - at, threads_of_block());
}

#endif
