/* The communicator that is timed: each rank's GPU, and the groups of NCCL_TESTS_SPLIT. */
#ifndef BENCH_CLI_COMMUNICATOR_H
#define BENCH_CLI_COMMUNICATOR_H

#include <stdbool.h>

/* Collective. Choose this rank's GPU, if it is to have one, and fill in bench_job. No route is set up yet. */
void bench_communicator_open(void);
void bench_communicator_close(void);

/* Collective. Set up the routes. */
void bench_communicator_prepare(void);

/* Whether some process has more ranks than GPUs. Their calls can be neither captured nor on registered buffers. */
bool bench_threads_share_gpu(void);

#endif
