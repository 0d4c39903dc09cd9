/* The collectives, each one row of a table, and one call of one of them. */
#ifndef BENCH_COMMON_COLLECTIVES_H
#define BENCH_COMMON_COLLECTIVES_H

#include "bench/common/traffic.h"
#include "bench/common/types.h"

/* Whose input a block of the output comes from. */
enum bench_source {
    BENCH_FROM_NOBODY,
    BENCH_FROM_ROOT,
    BENCH_FROM_BLOCK_OWNER,
    BENCH_FROM_NEIGHBOUR, /* the rank before this one, in a ring */
    /* These are reductions. */
    BENCH_FROM_ALL,
    BENCH_FROM_THIS_AND_EARLIER,
    BENCH_FROM_EARLIER,
};

struct bench_collective {
    const char *name;
    gpucoll_collective_t id;
    enum bench_source source;
    double (*bus_factor)(int ranks);
    bool sends_blocks;    /* the input has a block for each rank */
    bool receives_blocks; /* the output has */
    bool to_root;         /* no other rank has an output */
    bool mpi_is_in_place; /* MPI has no other form, so comparisons are in place */
};

struct bench_call {
    const struct bench_collective *collective;
    const struct bench_type *type;
    const struct bench_op *op; /* NULL unless it reduces */
    int root;                  /* -1 unless it has one */
    size_t count;              /* the elements of one block */
    bool in_place;
    char *send, *recv;
    const char *redop;                   /* what to print for the op */
    const struct bench_traffic *traffic; /* NULL for equal blocks; else `count` is their mean, or 0 with a matrix */
};

/* Ends with a row that has no name. */
extern const struct bench_collective bench_collectives[];

/* No call of gpucoll's, but an all-gather made of messages, in steps that depend on each other. */
extern const struct bench_collective bench_hypercube;

/* These take the route of an all-reduce. Their inputs are those of terms.h. */
extern const struct bench_collective bench_exact_sum, bench_exact_dot;

bool bench_is_exact(const struct bench_collective *collective);
bool bench_reduces(const struct bench_collective *collective);
bool bench_has_root(const struct bench_collective *collective);
bool bench_has_input(const struct bench_call *call, int rank);
bool bench_has_output(const struct bench_call *call, int rank);

/* The rank that lies `step` after this one, in a ring. */
int bench_neighbour(int step);

/* Set the count so that the larger buffer has at most `bytes`. Blocks are multiples of `granule` bytes. */
void bench_call_resize(struct bench_call *call, size_t bytes, size_t granule);

/* Point the call at two buffers, or at the second alone if it is in place and can be. */
void bench_call_place(struct bench_call *call, char *const buffers[2]);

/* The elements of the block that goes from one rank to another. */
size_t bench_block(const struct bench_call *call, int from, int to);

/* The elements before that block in its sender's input, and in its receiver's output. */
size_t bench_send_offset(const struct bench_call *call, int from, int to);
size_t bench_recv_offset(const struct bench_call *call, int from, int to);

size_t bench_send_bytes(const struct bench_call *call, int rank);
size_t bench_recv_bytes(const struct bench_call *call, int rank);

/* The bytes of the largest buffer of any rank. */
size_t bench_call_bytes(const struct bench_call *call);

/* The bytes that count toward the algorithm's bandwidth. */
size_t bench_moved_bytes(const struct bench_call *call);

#endif
