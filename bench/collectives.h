/* The collectives, each one row of a table, and one call of one of them. */
#ifndef BENCH_COLLECTIVES_H
#define BENCH_COLLECTIVES_H

#include "bench/types.h"

struct bench_call;

/* Whose input a block of the output comes from. */
enum bench_source { BENCH_FROM_NOBODY, BENCH_FROM_ALL, BENCH_FROM_ROOT, BENCH_FROM_BLOCK_OWNER };

struct bench_collective {
    const char *name;
    gpucoll_collective_t id;
    enum bench_source source;
    bool sends_blocks;    /* the input has a block for each rank */
    bool receives_blocks; /* the output has */
    bool mpi_is_in_place; /* MPI has no other form, so comparisons are in place */
    double (*bus_factor)(int ranks);
    gpucoll_status_t (*gpucoll)(const struct bench_call *call, gpucoll_request_t *request);
    int (*mpi)(const struct bench_call *call);
    int (*nccl)(const struct bench_call *call);
};

struct bench_call {
    const struct bench_collective *collective;
    const struct bench_type *type;
    const struct bench_op *op; /* NULL unless it reduces */
    int root;                  /* -1 unless it has one */
    size_t count;              /* the elements of one block */
    bool in_place;
    char *send, *recv;
};

/* Ends with a row that has no name. */
extern const struct bench_collective bench_collectives[];

/* Set the count so that the larger buffer has at most `bytes`. Blocks are multiples of `granule` bytes. */
void bench_call_resize(struct bench_call *call, size_t bytes, size_t granule);

/* Point the call at two buffers, or at the second alone if it is in place. */
void bench_call_place(struct bench_call *call, char *const buffers[2]);

size_t bench_send_bytes(const struct bench_call *call);
size_t bench_recv_bytes(const struct bench_call *call);

/* The bytes of the larger buffer. */
size_t bench_call_bytes(const struct bench_call *call);

#endif
