/* The first half of mulsum. gpucoll has no such operation, so it is a product and then a sum, as in its libnccl. */
#ifndef BENCH_IMPLEMENTATIONS_MULTIPLY_H
#define BENCH_IMPLEMENTATIONS_MULTIPLY_H

#include "bench/common/types.h"

/* Multiply `count` elements by this rank's factor, in the job's stream. A count of 0 asks whether it can be done. */
gpucoll_status_t bench_multiply(char *to, const char *from, size_t count, const struct bench_type *type);

#endif
