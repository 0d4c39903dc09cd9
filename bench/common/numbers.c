#include "bench/common/numbers.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define MAX_BYTES 0x1p50

const char *bench_parse_size(const char *text, size_t *bytes)
{
    static const char units[] = "KkMmGg";
    char *end = NULL;
    double value = strtod(text, &end);
    bool has_number = end != text;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) {
        value *= (double)(1 << (10 * (1 + (unit - units) / 2)));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (!has_number || (*end && strcasecmp(end, "B") != 0) || !(value >= 0 && value <= MAX_BYTES))
        return "give a number of bytes, such as 8, 64K, 1.5M or 2G.";
    *bytes = (size_t)value;
    return NULL;
}

const char *bench_parse_seconds(const char *text, double *seconds)
{
    char *end = NULL;
    *seconds = strtod(text, &end);
    return !*end && *seconds > 0 && *seconds <= 3600 ? NULL : "give a number of seconds above 0, up to 3600.";
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void bench_sort(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
}

double bench_quantile(const double *sorted, int count, double fraction)
{
    double place = fraction * (count - 1);
    int below = (int)place;
    return sorted[below] + (place - below) * (sorted[MIN(below + 1, count - 1)] - sorted[below]);
}
