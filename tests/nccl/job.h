/* The client's processes and threads, and the shared memory in which they meet without NCCL. */
#ifndef CLIENT_JOB_H
#define CLIENT_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/nccl/api.h"

enum { RANKS_MAX = 8 };

extern struct options {
    int ranks, per_process;
    int gpus; /* neighbouring ranks share one */
    int deadline;
    int one_thread, one_stream, init_all, hosts;
    const char *recover; /* from a fault: NULL, "abort" or "shrink" */
    const char *open_first, *open_late;
} options;

/* The ranks that this thread drives. */
extern _Thread_local struct caller {
    int first, count;
    struct gpu *gpus; /* one for each */
    int barriers, slots_used;
} self;

/* Run `process` in every process and `body` on each of its threads. Print their exit codes, and give the job's. */
int run_job(void (*process)(void), void (*body)(void));

/* All threads call these, in one order. The last two hand on what the thread of rank 0 has. */
void barrier(void);
long sum_over_threads(long value);
void share(void *value, size_t bytes);
ncclUniqueId shared_id(void);

void wait_for_other_processes_to_end(void);
void sleep_ms(int milliseconds);

#endif
