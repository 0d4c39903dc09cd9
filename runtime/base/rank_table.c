#include "runtime/base/rank_table.h"

#include <stdio.h>
#include <string.h>

enum { LINES_MAX = 6, RANGES_MAX = 64, RANGES_SIZE = RANGES_MAX + 32 };

static const void *value_of(const struct gc_rank_table *rank_table, int rank)
{
    return (const char *)rank_table->values + (size_t)rank * rank_table->size;
}

static bool agree(const struct gc_rank_table *rank_table, int a, int b)
{
    return memcmp(value_of(rank_table, a), value_of(rank_table, b), rank_table->size) == 0;
}

bool gc_rank_table_is_unanimous(const struct gc_rank_table *rank_table)
{
    for (int rank = 1; rank < rank_table->ranks; rank++)
        if (!agree(rank_table, 0, rank))
            return false;
    return true;
}

static int name_of(const struct gc_rank_table *rank_table, int rank)
{
    return rank_table->names ? rank_table->names[rank] : rank;
}

/* List the ranks that agree with `first`, which is the lowest of them. Returns whether there are several. */
static bool format_ranges(const struct gc_rank_table *rank_table, int first, char text[static RANGES_SIZE])
{
    int used = 0, end = first;

    for (int start = first; start < rank_table->ranks; start++) {
        if (!agree(rank_table, first, start))
            continue;
        if (used > RANGES_MAX) {
            snprintf(text + used, RANGES_SIZE - used, ",...");
            break;
        }
        for (end = start; end + 1 < rank_table->ranks && agree(rank_table, first, end + 1); end++)
            if (name_of(rank_table, end + 1) != name_of(rank_table, end) + 1)
                break;
        used += snprintf(text + used, RANGES_SIZE - used, "%s%d", used ? "," : "", name_of(rank_table, start));
        if (end > start)
            used += snprintf(text + used, RANGES_SIZE - used, "-%d", name_of(rank_table, end));
        start = end;
    }
    return end > first;
}

const char *gc_rank_table_name(const struct gc_rank_table *rank_table, int first, char *text, size_t size)
{
    char ranges[RANGES_SIZE];

    if (format_ranges(rank_table, first, ranges))
        snprintf(text, size, "ranks %s", ranges);
    else if (rank_table->hosts)
        snprintf(text, size, "rank %s (%s)", ranges, rank_table->hosts + (size_t)first * rank_table->host_pitch);
    else
        snprintf(text, size, "rank %s", ranges);
    return text;
}

const char *gc_rank_table_format(const struct gc_rank_table *rank_table, char *text, size_t size)
{
    int firsts[LINES_MAX];
    int lines = 0;
    size_t used = 0;

    text[0] = '\0';
    for (int rank = 0; rank < rank_table->ranks && used < size; rank++) {
        char name[2 * RANGES_SIZE], value[128];
        int line = 0;

        while (line < lines && !agree(rank_table, firsts[line], rank))
            line++;
        if (line < lines || (!rank_table->print && !*(const char *)value_of(rank_table, rank)))
            continue;
        if (lines == LINES_MAX) {
            snprintf(text + used, size - used, "\n  and more");
            break;
        }
        firsts[lines++] = rank;
        if (rank_table->print)
            rank_table->print(value_of(rank_table, rank), value, sizeof value);
        used += (size_t)snprintf(text + used, size - used, "%s  %s  %s", used ? "\n" : "",
                                 gc_rank_table_name(rank_table, rank, name, sizeof name),
                                 rank_table->print ? value : (const char *)value_of(rank_table, rank));
    }
    return text;
}
