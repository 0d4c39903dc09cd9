/* The buffers of a run, on the host or the GPU: making them, writing inputs, and checking outputs. */
#ifndef BENCH_MEASURE_BUFFERS_H
#define BENCH_MEASURE_BUFFERS_H

#include <stdint.h>

#include "bench/common/collectives.h"

enum bench_memory {
    BENCH_ORDINARY,  /* from the C library or the CUDA driver */
    BENCH_ALLOCATED, /* from gpucoll_alloc() */
    BENCH_PINNED,
    BENCH_MEMORY_KINDS
};

/* Collective. Set the size of every buffer; none is made until it is asked for. */
void bench_buffers_open(size_t bytes);
void bench_buffers_close(void);

/* The two buffers of one kind. Collective the first time. */
char *const *bench_buffers(enum bench_memory memory);

/* Collective. Register those two with the communicator, until they are freed. */
void bench_buffers_register(enum bench_memory memory);

/* One more ordinary buffer, for the products of mulsum. Collective the first time. */
char *bench_products(void);

/* Turn to new input values for calls of this shape. All ranks do so equally often. */
void bench_inputs_change(const struct bench_call *call);

/* Turn to the values that `seed` stands for, which is the same on all ranks. */
void bench_inputs_select(const struct bench_call *call, uint64_t seed);

/* Write the current values to the call's input. */
void bench_inputs_write(const struct bench_call *call);

/* Make every element of the output wrong. In place, this comes before writing the input. */
void bench_outputs_poison(const struct bench_call *call);

/* Collective. The wrong elements in the outputs of all ranks. */
uint64_t bench_outputs_wrong(const struct bench_call *call);

/* The functions above, or others in their place. */
struct bench_data {
    void (*change)(const struct bench_call *call);
    void (*write)(const struct bench_call *call);
    void (*poison)(const struct bench_call *call);
    uint64_t (*wrong)(const struct bench_call *call);
};

/* Fill `bytes` of a buffer with copies of `stride` bytes of host memory, which are at most 4 MiB. */
void bench_repeat(char *to, size_t bytes, const char *period, size_t stride);

#endif
