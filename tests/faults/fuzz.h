/* A fuzz target, for libFuzzer or for mutator.c. It aborts when something is wrong. */
#ifndef FAULTS_FUZZ_H
#define FAULTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { FUZZ_INPUT_MAX = 1 << 15 };

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Write good input number `index`, which may be any number, and return its size. */
size_t fuzz_seed(unsigned index, uint8_t bytes[static FUZZ_INPUT_MAX]);

extern const int fuzz_runs; /* for mutator.c */

#endif
