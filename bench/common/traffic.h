/* The uneven blocks of alltoallv: by the distance between two ranks, or from a matrix. */
#ifndef BENCH_COMMON_TRAFFIC_H
#define BENCH_COMMON_TRAFFIC_H

#include <stddef.h>

struct bench_traffic {
    double spread;  /* from 0 for equal blocks, to 1 for blocks in proportion to the distance */
    size_t *matrix; /* or NULL; a row for each sender, in bytes */
    int order;      /* its rows, and its columns */
    double scale;   /* what the file's numbers are multiplied by */
};

/* Fill in the matrix and its order. Returns NULL, or what is wrong with the file. */
const char *bench_traffic_read(struct bench_traffic *traffic, const char *path);

/* The bytes that one rank sends to another, a multiple of 16. With no matrix, each rank sends up to `total` in all. */
size_t bench_traffic_block(const struct bench_traffic *traffic, int ranks, size_t total, int from, int to);

#endif
