/*
 * A rank's part of exact sums. It uses only integers, so its speed depends neither on the data nor on float64 units.
 *
 * A block keeps a table in shared memory, whose atomic additions are fast only on 32 bits. So a row stands for 16 bits
 * of the sum, and a term is added to the rows that it covers. Each lane of a warp has a column, and thus a bank, to
 * itself. Before a cell can overflow, the table is folded into wider totals. Even columns have the even terms, which
 * are the real parts of complex numbers.
 */
#ifndef GC_GPU_EXACT_SUM_H
#define GC_GPU_EXACT_SUM_H

#include "collectives/reduce/gpu/reduce_copy.h"
/* This comes second, since it needs INLINE. */
#include "collectives/reduce/exact.h"

enum {
    COLUMNS = 32,
    ROW_BYTES = COLUMNS * sizeof(int32_t),
    LOADS_MAX = GC_EXACT_TILE(GC_SUM32) / GC_KERNEL_THREADS,
    TERMS_PER_CELL = 1920, /* between two folds. One adds at most 2^20, and a product of float64 2^16 more. */
};

/* Totals come in pairs, for the even and the odd columns of a digit's two rows. */
struct table {
    int32_t *cells;      /* GC_EXACT_WORDS pairs of rows. The last pair counts the two infinities. */
    int64_t *low, *high; /* what the folds have added to a digit, and to the next */
};

INLINE void add_to_column(int form, block_address column, struct term term)
{
    const uint32_t shift = term.position % 16;
    const uint64_t shifted = term.significand << shift;
    const int32_t sign = term.is_negative ? -1 : 1;
    const block_address cell = column + term.position / 16 * ROW_BYTES;

    add_in_block(cell, sign * (int32_t)(shifted & 0xffff));
    add_in_block(cell + ROW_BYTES, sign * (int32_t)((uint32_t)shifted >> 16));
    add_in_block(cell + 2 * ROW_BYTES, sign * (int32_t)(shifted >> 32 & 0xffff));
    if (form != GC_SUM32)
        add_in_block(cell + 3 * ROW_BYTES, sign * (int32_t)((uint32_t)(term.significand >> 32) >> (16 - shift)));
}

/* Floats that are not finite are added like the rest, which saves a branch. Their sum's digits do not matter. */
INLINE void add_element(int form, block_address column, uint64_t x, uint64_t y)
{
    add_to_column(form, column,
                  GC_EXACT_FACTORS(form) == 2 ? product_of(term_of(form, x), term_of(form, y), false)
                                              : term_of(form, x));
    if (form == GC_DOT64)
        add_to_column(form, column, product_of(term_of(form, x), term_of(form, y), true));
}

INLINE void count_infinities(int form, block_address column, uint64_t x, uint64_t y)
{
    const uint64_t infinities = is_finite(form, x) && is_finite(form, y) ? 0 : infinities_of(form, x, y);

    add_in_block(column + 2 * GC_EXACT_DIGITS(form) * ROW_BYTES, (infinities & PLUS_INFINITY) != 0);
    add_in_block(column + (2 * GC_EXACT_DIGITS(form) + 1) * ROW_BYTES, (infinities & MINUS_INFINITY) != 0);
}

/* Whether a tile of `count` terms has the term of a thread's load number `load`. */
INLINE bool has_term(int form, uint32_t first, uint32_t load, uint32_t count)
{
    return load * GC_KERNEL_THREADS < GC_EXACT_TILE(form) &&
           (count == GC_EXACT_TILE(form) || first + load * GC_KERNEL_THREADS < count);
}

/* A thread loads all its terms before it adds any, to keep memory busy. */
INLINE void add_tile(int form, int32_t *cells, uint64_t x, uint64_t y, uint32_t count)
{
    const int size = GC_EXACT_BYTES(form);

    for (uint32_t first = thread_index(); first < GC_KERNEL_THREADS && first < count; first += thread_count()) {
        const block_address column = address_in_block(cells) + first % COLUMNS * (uint32_t)sizeof *cells;
        uint64_t xs[LOADS_MAX], ys[LOADS_MAX];
        bool are_finite = true;

        UNROLL
        for (uint32_t i = 0; i < LOADS_MAX; i++) {
            const uint64_t at = (uint64_t)first * size + (uint64_t)i * GC_KERNEL_THREADS * size;
            const bool exists = has_term(form, first, i, count);

            xs[i] = exists ? load_element(x + at, size) : 0;
            ys[i] = exists && GC_EXACT_FACTORS(form) == 2 ? load_element(y + at, size) : 1;
        }
        UNROLL
        for (uint32_t i = 0; i < LOADS_MAX; i++) {
            are_finite &= is_finite(form, xs[i]);
            are_finite &= is_finite(form, ys[i]);
            if (has_term(form, first, i, count))
                add_element(form, column, xs[i], ys[i]);
        }
        ROLLED
        for (uint32_t i = first; !are_finite && i < count; i += GC_KERNEL_THREADS)
            count_infinities(form, column, load_element(x + (uint64_t)i * size, size),
                             GC_EXACT_FACTORS(form) == 2 ? load_element(y + (uint64_t)i * size, size) : 1);
    }
}

INLINE void fold_table(int form, struct table table)
{
    sync_block();
    EACH_THREAD (total, 2 * GC_EXACT_WORDS(form)) {
        int32_t *rows = table.cells + total / 2 * 2 * COLUMNS;
        int64_t lower = 0, upper = 0;

        /* Each lane starts in a bank of its own. */
        for (int32_t step = 0; step < COLUMNS; step += 2) {
            const int32_t column = (total + step) % COLUMNS;

            lower += rows[column];
            upper += rows[COLUMNS + column];
            rows[column] = rows[COLUMNS + column] = 0;
        }
        if (total / 2 == GC_EXACT_DIGITS(form)) {
            table.low[total] |= (int64_t)((lower ? PLUS_INFINITY : 0) | (upper ? MINUS_INFINITY : 0));
        } else {
            const int64_t both = lower + upper * 0x10000;

            table.low[total] += (int32_t)both;
            table.high[total] += carry_into(0, both);
        }
    }
    sync_block();
}

/* A word of one part's sum, before its carry. */
INLINE int64_t total_of(int form, struct table table, int32_t word, int32_t part, int32_t parts)
{
    int64_t total = 0;

    for (int32_t at = 2 * word + part; word >= 0 && at < 2 * word + 2; at += parts)
        total += table.low[at] + (word > 0 && word < GC_EXACT_DIGITS(form) ? table.high[at - 2] : 0);
    return total;
}

/* Each block adds at most 2^32 to a digit, so 2^31 blocks may share a field in all the ranks together. */
INLINE void write_sums(int form, struct table table, const struct gc_exact_job *job, uint64_t field)
{
    const int32_t words = job->parts * GC_EXACT_WORDS(form);

    EACH_THREAD (index, words) {
        const int32_t part = index / GC_EXACT_WORDS(form), word = index % GC_EXACT_WORDS(form);
        int64_t *target = OBJECT(int64_t, job->sums + (field * words + index) * sizeof *target);
        int64_t value = total_of(form, table, word, part, job->parts);

        if (word < GC_EXACT_DIGITS(form))
            value = carry_into(value, total_of(form, table, word - 1, part, job->parts));
        if (!job->is_zeroed)
            *target = value;
        else if (value)
            add_in_grid(target, value);
    }
    sync_block();
}

INLINE void run_exact(int form, const struct gc_exact_job *job, struct table table)
{
    const uint32_t tile = GC_EXACT_TILE(form), size = GC_EXACT_BYTES(form);

    EACH_THREAD (cell, 2 * GC_EXACT_WORDS(form) * COLUMNS)
        table.cells[cell] = 0;
    for (uint64_t field = block_y(); field < job->fields; field += grid_y()) {
        const uint64_t bytes = job->count * size;
        const uint64_t x = kernel_address(job->x + field * bytes, bytes),
                       y = kernel_address(job->y + field * bytes, bytes);
        uint32_t tiles = 0;

        EACH_THREAD (total, 2 * GC_EXACT_WORDS(form))
            table.low[total] = table.high[total] = 0;
        sync_block();
        for (uint64_t done = (uint64_t)block_x() * tile; done < job->count; done += (uint64_t)grid_x() * tile) {
            if (tiles++ == TERMS_PER_CELL * COLUMNS / tile) {
                fold_table(form, table);
                tiles = 1;
            }
            if (job->count - done >= tile)
                add_tile(form, table.cells, x + done * size, y + done * size, tile);
            else
                add_tile(form, table.cells, x + done * size, y + done * size, (uint32_t)(job->count - done));
        }
        fold_table(form, table);
        write_sums(form, table, job, field);
    }
}

#endif
