#include "bench/common/traffic.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n\v\f"
#define MAX_BYTES 0x1p44 /* so that no sum of blocks overflows */

enum { GRANULE = 16 };

static const char not_square[] = "it is not square. Give a line for each sender, with a number for each receiver.";

static int count_words(const char *line)
{
    int count = 0;
    for (line += strspn(line, BLANKS); *line; count++) {
        line += strcspn(line, BLANKS);
        line += strspn(line, BLANKS);
    }
    return count;
}

static const char *read_row(struct bench_traffic *traffic, int row, const char *line)
{
    static char problem[128];
    for (int column = 0; column < traffic->order; column++) {
        char *end = NULL;
        double value = strtod(line, &end);
        if (end == line || !strchr(BLANKS, *end) || !(value >= 0 && value * traffic->scale <= MAX_BYTES)) {
            snprintf(problem, sizeof problem, "row %d, column %d is no size. Give a number of bytes there, or 0.",
                     row + 1, column + 1);
            return problem;
        }
        traffic->matrix[(size_t)row * (size_t)traffic->order + (size_t)column] = (size_t)(value * traffic->scale);
        line = end;
    }
    return NULL;
}

static const char *add_line(struct bench_traffic *traffic, int *rows, const char *line)
{
    int words = count_words(line);
    if (words == 0)
        return NULL;
    if (*rows == 0) {
        traffic->order = words;
        traffic->matrix = calloc((size_t)words * (size_t)words, sizeof *traffic->matrix);
    }
    if (!traffic->matrix)
        return "there is no memory for a matrix that wide. Give a line for each sender.";
    return words != traffic->order || *rows == words ? not_square : read_row(traffic, (*rows)++, line);
}

const char *bench_traffic_read(struct bench_traffic *traffic, const char *path)
{
    static char unreadable[128];
    const char *problem = NULL;
    char *line = NULL;
    size_t room = 0;
    int rows = 0;
    FILE *file = fopen(path, "re");
    while (file && !problem && getline(&line, &room, file) >= 0)
        problem = add_line(traffic, &rows, line);
    if (!file || ferror(file)) {
        snprintf(unreadable, sizeof unreadable, "%s. Name a file that every host can read.", strerror(errno));
        problem = unreadable;
    }
    free(line);
    if (file)
        fclose(file);
    return problem ? problem : rows == 0 || rows < traffic->order ? not_square : NULL;
}

static size_t by_distance(double spread, int ranks, size_t total, int distance)
{
    if (ranks == 1)
        return total;
    double all_distances = (double)ranks * (ranks - 1) / 2;
    return (size_t)((1 - spread) * ((double)total / ranks) + spread * (distance * (double)total / all_distances));
}

size_t bench_traffic_block(const struct bench_traffic *traffic, int ranks, size_t total, int from, int to)
{
    size_t bytes = traffic->matrix ? traffic->matrix[(size_t)from * (size_t)traffic->order + (size_t)to]
                                   : by_distance(traffic->spread, ranks, total, (to - from + ranks) % ranks);
    return bytes / GRANULE * GRANULE;
}
