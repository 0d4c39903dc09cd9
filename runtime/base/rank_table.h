/* Says which ranks hold which value, with the ranks in ranges. It needs no MPI, so gpurun uses it too. */
#ifndef GC_BASE_RANK_TABLE_H
#define GC_BASE_RANK_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/roster.h"

/* One value for each rank. Two are equal if their bytes are. */
struct gc_rank_table {
    const void *values;
    size_t size; /* of one value */
    int ranks;
    void (*print)(const void *value, char *text,
                  size_t size);     /* NULL if the values are strings; empty ones get no line */
    const int *names;               /* what each rank is called, in rising order; NULL if by its index */
    const struct gc_roster *roster; /* with this, those names give way to the job's ranks, hosts and process ids */
};

bool gc_rank_table_is_unanimous(const struct gc_rank_table *rank_table);

/* Write "ranks 0-2,4" or "rank 3 (node07, pid 4211)" for the ranks that agree with `first`, the lowest. */
const char *gc_rank_table_name(const struct gc_rank_table *rank_table, int first, char *text, size_t size);

/* Write a line such as "  ranks 0-2,4  value" for each value, with no newline after the last, and return `text`. */
const char *gc_rank_table_format(const struct gc_rank_table *rank_table, char *text, size_t size);

#endif
