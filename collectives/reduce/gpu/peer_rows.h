/* The peer kernels' inner loops. A lane has few threads, so each keeps many loads in flight. */
#ifndef GC_GPU_PEER_ROWS_H
#define GC_GPU_PEER_ROWS_H

#include "collectives/reduce/gpu/peer_lanes.h"

enum { ROWS_IN_FLIGHT = 8 }; /* vectors that a thread loads before it uses one */

struct row {
    uint64_t to, from, bytes;
};

INLINE struct row make_row(uint64_t to, uint64_t from, uint64_t bytes)
{
    const struct row row = {kernel_address(to, bytes), kernel_address(from, bytes), to == from ? 0 : bytes};
    return row;
}

OUT_OF_LINE void copy_ragged(uint64_t to, uint64_t from, uint64_t bytes, uint32_t index, uint32_t count)
{
    const struct thread_range threads = {index, count};
    const struct copy copy = {from, &to, 1};

    move(copy, (to | from) & 15, threads, 0, bytes);
}

/* The program's buffers pass through the cache once, and are marked so that they do not push the scratch out. */
enum direction { FROM_BUFFER, TO_BUFFER, EITHER_WAY };

/* NOLINTBEGIN(bugprone-branch-clone): a CPU has no such marks */
INLINE void copy_row(struct row row, struct thread_range threads, enum direction direction)
{
    const uint32_t stride = 16 * threads.count;
    uint64_t from = row.from + 16 * threads.index, to = row.to + 16 * threads.index;

    if ((row.to | row.from | row.bytes) & 15) {
        copy_ragged(row.to, row.from, row.bytes, threads.index, threads.count);
        return;
    }
    ROLLED
    for (int64_t left = (int64_t)row.bytes - 16 * threads.index; left > 0; left -= ROWS_IN_FLIGHT * stride) {
        const uint32_t now = (uint32_t)least((uint64_t)left, ROWS_IN_FLIGHT * stride);
        struct vector vectors[ROWS_IN_FLIGHT] = {{{0, 0, 0, 0}}};

        UNROLL
        for (uint32_t i = 0; i < ROWS_IN_FLIGHT; i++)
            if (i * stride < now)
                vectors[i] = direction == FROM_BUFFER ? load_once(from + i * stride) : load_vector(from + i * stride);
        UNROLL
        for (uint32_t i = 0; i < ROWS_IN_FLIGHT; i++)
            if (i * stride < now && direction == TO_BUFFER)
                store_once(to + i * stride, vectors[i]);
            else if (i * stride < now)
                store_vector(to + i * stride, vectors[i]);
        from += ROWS_IN_FLIGHT * stride;
        to += ROWS_IN_FLIGHT * stride;
    }
}
/* NOLINTEND(bugprone-branch-clone) */

/* Rows are short, so the workers split into ranges that take them side by side. Powers of two need no division. */
struct row_share {
    uint32_t first; /* this thread's row; a lone worker goes on to the next */
    struct thread_range threads;
};

INLINE struct row_share share_rows(uint32_t rows)
{
    const uint32_t fair = worker_count() >> (32 - leading_zeros(rows - 1)), size = fair ? fair : 1;
    const struct row_share share = {thread_index() >> (31 - leading_zeros(size)), {thread_index() & (size - 1), size}};

    return share;
}

INLINE struct vector sum_vectors(int type, const struct vector *terms, int count, float scale)
{
    const struct value factor = {0, 0, scale, scale};
    struct vector result = {{0, 0, 0, 0}};

    UNROLL
    for (int lane = 0; lane < 16 / size_of(type); lane++) {
        struct value total = unpack(type, lane_of(terms, size_of(type), lane));

        UNROLL
        for (int i = 1; i < count; i++)
            total = combine(type, GPUCOLL_SUM, total, unpack(type, lane_of(&terms[i], size_of(type), lane)));
        set_lane(&result, size_of(type), lane, pack(type, combine(type, GPUCOLL_PROD, total, factor)));
    }
    return result;
}

/* Sums of whole vectors of floats, from a constant number of `sources` that divides ROWS_IN_FLIGHT. */
INLINE void sum_rows(int type, int sources, const struct reduce_copy_args *args, float scale)
{
    const int vectors = ROWS_IN_FLIGHT / sources, targets = args->targets;
    const uint32_t stride = 16 * worker_count();
    const uint64_t end = args->bytes;

    ROLLED
    for (uint64_t at = 16 * thread_index(); at < end; at += vectors * stride) {
        const uint32_t left = (uint32_t)least(end - at, vectors * stride);
        struct vector terms[ROWS_IN_FLIGHT] = {{{0, 0, 0, 0}}};

        UNROLL
        for (int source = 0; source < sources; source++) {
            const uint64_t from = args->from[source] + at;

            UNROLL
            for (int i = 0; i < vectors; i++)
                if (i == 0 || i * stride < left)
                    terms[i * sources + source] = load_vector(from + i * stride);
        }
        UNROLL
        for (int i = 0; i < vectors; i++)
            terms[i] = sum_vectors(type, &terms[i * sources], sources, scale);
        ROLLED
        for (int target = 0; target < targets; target++) {
            const uint64_t to = args->to[target] + at;

            UNROLL
            for (int i = 0; i < vectors; i++)
                if (i == 0 || i * stride < left)
                    store_vector(to + i * stride, terms[i]);
        }
    }
}

/* A vector of bytes has 16 totals, and would make the whole kernel spill registers. So these go a word at a time. */
INLINE void reduce_bytes(int type, int op, const struct reduce_copy_args *args)
{
    const uint64_t words = args->misalignment & 3 ? 0 : args->bytes & ~(uint64_t)3;

    ROLLED
    for (uint64_t at = 4 * thread_index(); at < words; at += 4 * worker_count()) {
        uint32_t word = (uint32_t)load_bits(args->from[0] + at, 4);
        struct value total[4];

        UNROLL
        for (int lane = 0; lane < 4; lane++)
            total[lane] = unpack(type, word >> 8 * lane);
        for (int source = 1; source < args->sources; source++) {
            word = (uint32_t)load_bits(args->from[source] + at, 4);
            UNROLL
            for (int lane = 0; lane < 4; lane++)
                total[lane] = combine(type, op, total[lane], unpack(type, word >> 8 * lane));
        }
        UNROLL
        for (int lane = 3; lane >= 0; lane--)
            word = word << 8 |
                   (uint32_t)pack(type, op == GPUCOLL_AVG ? divide(type, total[lane], args->sources) : total[lane]);
        ROLLED
        for (int target = 0; target < args->targets; target++)
            store_bits(args->to[target] + at, 4, word);
    }
    ROLLED
    for (uint64_t at = words + thread_index(); at < args->bytes; at += worker_count())
        reduce_element(type, op, args, at);
}

/* The general loop takes a microsecond or two for its instructions alone. Scaling by a power of two is exact. */
INLINE void reduce_rows_of(int type, int op, const struct reduce_copy_args *args)
{
    const bool is_sum = family_of(type) == GC_FLOAT && (op == GPUCOLL_SUM || op == GPUCOLL_AVG) &&
                        !((args->misalignment | args->bytes) & 15);

    if (is_sum && args->sources == 2)
        sum_rows(type, 2, args, op == GPUCOLL_AVG ? 0.5F : 1);
    else if (is_sum && args->sources == 4)
        sum_rows(type, 4, args, op == GPUCOLL_AVG ? 0.25F : 1);
    else if (is_sum && args->sources == 8)
        sum_rows(type, 8, args, op == GPUCOLL_AVG ? 0.125F : 1);
    else if (size_of(type) == 1)
        reduce_bytes(type, op, args);
    else
        reduce_copy(type, op, args, workers(), 0, args->bytes);
}

INLINE void reduce_rows(int type, int op, const struct reduce_copy_args *args)
{
    switch (type) {
#define X(ID, name, size, family)               \
    case GPUCOLL_##ID:                          \
        reduce_rows_of(GPUCOLL_##ID, op, args); \
        break;
        GC_COMMON_TYPES(X)
#undef X
    default:
        reduce_copy(EXTENDED, op, args, workers(), 0, args->bytes);
    }
}

#endif
