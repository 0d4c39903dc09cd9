#include "runtime/census.h"

#include <stdio.h>
#include <string.h>

enum { LINES_MAX = 6, RANGES_MAX = 64, RANGES_SIZE = RANGES_MAX + 32 };

static const void *value_of(const struct gc_census *census, int rank)
{
    return (const char *)census->values + (size_t)rank * census->size;
}

static bool agree(const struct gc_census *census, int a, int b)
{
    return memcmp(value_of(census, a), value_of(census, b), census->size) == 0;
}

bool gc_census_is_unanimous(const struct gc_census *census)
{
    for (int rank = 1; rank < census->ranks; rank++)
        if (!agree(census, 0, rank))
            return false;
    return true;
}

static int name_of(const struct gc_census *census, int rank)
{
    return census->names ? census->names[rank] : rank;
}

/* List the ranks that agree with `first`, which is the lowest of them. Returns whether there are several. */
static bool format_ranges(const struct gc_census *census, int first, char text[static RANGES_SIZE])
{
    int used = 0, end = first;

    for (int start = first; start < census->ranks; start++) {
        if (!agree(census, first, start))
            continue;
        if (used > RANGES_MAX) {
            snprintf(text + used, RANGES_SIZE - used, ",...");
            break;
        }
        for (end = start; end + 1 < census->ranks && agree(census, first, end + 1); end++)
            if (name_of(census, end + 1) != name_of(census, end) + 1)
                break;
        used += snprintf(text + used, RANGES_SIZE - used, "%s%d", used ? "," : "", name_of(census, start));
        if (end > start)
            used += snprintf(text + used, RANGES_SIZE - used, "-%d", name_of(census, end));
        start = end;
    }
    return end > first;
}

const char *gc_census_name(const struct gc_census *census, int first, char *text, size_t size)
{
    char ranges[RANGES_SIZE];

    if (format_ranges(census, first, ranges))
        snprintf(text, size, "ranks %s", ranges);
    else if (census->hosts)
        snprintf(text, size, "rank %s (%s)", ranges, census->hosts + (size_t)first * census->host_pitch);
    else
        snprintf(text, size, "rank %s", ranges);
    return text;
}

const char *gc_census_format(const struct gc_census *census, char *text, size_t size)
{
    int firsts[LINES_MAX];
    int lines = 0;
    size_t used = 0;

    text[0] = '\0';
    for (int rank = 0; rank < census->ranks && used < size; rank++) {
        char name[2 * RANGES_SIZE], value[128];
        int line = 0;

        while (line < lines && !agree(census, firsts[line], rank))
            line++;
        if (line < lines || (!census->print && !*(const char *)value_of(census, rank)))
            continue;
        if (lines == LINES_MAX) {
            snprintf(text + used, size - used, "\n  and more");
            break;
        }
        firsts[lines++] = rank;
        if (census->print)
            census->print(value_of(census, rank), value, sizeof value);
        used += (size_t)snprintf(text + used, size - used, "%s  %s  %s", used ? "\n" : "",
                                 gc_census_name(census, rank, name, sizeof name),
                                 census->print ? value : (const char *)value_of(census, rank));
    }
    return text;
}
