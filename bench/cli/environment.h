/* The NCCL_TESTS_ variables. */
#ifndef BENCH_CLI_ENVIRONMENT_H
#define BENCH_CLI_ENVIRONMENT_H

#include <stdbool.h>

#include "bench/common/traffic.h"

struct bench_environment {
    double min_bandwidth; /* in GB/s; NaN for none */
    int device;           /* the GPU of this process's first rank, or -1 */
    bool splits;
    int group;                           /* of this process */
    const struct bench_traffic *traffic; /* NULL for equal blocks */
    bool prints_traffic;
};

extern struct bench_environment bench_environment;

/* Fill bench_environment, once the options are read. Returns NULL, or what is wrong and what would be right. */
const char *bench_environment_read(int process);

/* The same for what depends on the ranks of the communicator. */
const char *bench_environment_check(void);

#endif
