/*
 * A draw runs twice with the same random numbers. The reference run uses malloc's memory and the PMPI_ names, so it
 * gets the MPI library's own results, and records them. The second run uses the drawn memory, and must record the same.
 */
#ifndef CUDA_AWARE_DRAW_H
#define CUDA_AWARE_DRAW_H

#include <stdint.h>

#include "tests/cuda_aware/memory.h"

extern bool in_reference, large_counts;

#define TRY(name, ...) (in_reference ? PMPI_##name : MPI_##name)(__VA_ARGS__)
#define CALL(name, ...) check_success(#name, TRY(name, __VA_ARGS__))

/* For a call that has a large-count form. */
#if MPI_VERSION >= 4
#define SIZED(name, ...) (large_counts ? CALL(name##_c, __VA_ARGS__) : CALL(name, __VA_ARGS__))
#else
#define SIZED CALL
#endif

/* For a call that has a non-blocking form too, which is used unless the request is NULL. */
#define EITHER(name, nonblocking, request, ...) \
    ((request) ? SIZED(nonblocking, __VA_ARGS__, request) : SIZED(name, __VA_ARGS__))

void check_success(const char *name, int error);
void run_twice(void (*draw)(void), uint64_t seed);
void record_bytes(const char *what, const void *data, size_t bytes);
void record(const char *what, long value);

uint64_t mix(uint64_t a, uint64_t b);

/* A number below the limit. Every rank gets the same from shared(), so all must call it alike. */
int shared(int limit);
int own(int limit);

/* Shared. */
int draw_bytes(void);

enum memory_kind draw_memory_kind(void);

#endif
