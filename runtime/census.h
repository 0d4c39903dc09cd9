/* Says which ranks hold which value, with the ranks in ranges. */
#ifndef GC_CENSUS_H
#define GC_CENSUS_H

#include <stdbool.h>
#include <stddef.h>

/* One value for each rank. Two are equal if their bytes are. */
struct gc_census {
    const void *values;
    size_t size; /* of one value */
    int ranks;
    void (*print)(const void *value, char *text, size_t size); /* NULL if the values are strings */
    const int *names; /* what each rank is called, in rising order; NULL if by its index */
};

bool gc_census_is_unanimous(const struct gc_census *census);

/* Write a line such as "  ranks 0-2,4  value" for each value, with no newline after the last, and return `text`. */
const char *gc_census_format(const struct gc_census *census, char *text, size_t size);

#endif
