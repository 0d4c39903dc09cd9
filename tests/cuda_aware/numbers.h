/* The buffers of the fixed cases: integers that count up from a first one. */
#ifndef CUDA_AWARE_NUMBERS_H
#define CUDA_AWARE_NUMBERS_H

#include "tests/cuda_aware/memory.h"

/* Counts of integers. Ranks that share a GPU keep a LARGE message on it. */
enum { SMALL = 100, MEDIUM = MIB / 4, LARGE = MIB + 1000 };

/* The first number of a buffer that nothing has been received in. */
enum { BLANK = -100000000 };

#define CHECK_NUMBERS(memory, count, first) CHECK(holds(memory, count, first, 1))

struct memory create_numbers(int count, int first, enum memory_kind kind);
void write_numbers(const struct memory *memory, int first);
int length_of(const struct memory *memory);

/* Whether it starts with so many numbers that rise by the step, and is still blank after them. */
bool holds(const struct memory *memory, int count, int first, int step);

int count_in(const MPI_Status *status);

/* Blocking calls on MPI_COMM_WORLD, with a buffer of their own. The receive checks the data and the count. */
void send_numbers(int count, int first, enum memory_kind kind, int to, int tag);
void receive_numbers(int count, int first, enum memory_kind kind, int from, int tag);

#endif
