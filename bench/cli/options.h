/* The command line. */
#ifndef BENCH_CLI_OPTIONS_H
#define BENCH_CLI_OPTIONS_H

#include <stdio.h>

#include "bench/common/collectives.h"

enum { BENCH_ALL = -1, BENCH_MAX_THREADS = 64 };

/* What follows each iteration: the values of -z. The last three all wait for it to end. */
enum bench_blocking { BENCH_NO_WAIT, BENCH_TIMED_BARRIER, BENCH_NO_BARRIER, BENCH_UNTIMED_BARRIER };

/* The values of -R. */
enum bench_registration { BENCH_UNREGISTERED, BENCH_LOCAL, BENCH_SYMMETRIC };

/* Whose time is reported: the values of -a. */
enum bench_average { BENCH_RANK_0, BENCH_MEAN, BENCH_FASTEST, BENCH_SLOWEST };

enum bench_peer {
    BENCH_ALLOC,
    BENCH_MPI,
    BENCH_NCCL,
    BENCH_FALLBACK,
    BENCH_LIMIT,
    BENCH_UNGROUPED,
    BENCH_REPRODUCIBLE,
    BENCH_PEERS
};
enum bench_mode { BENCH_FRESH_INPUT, BENCH_BACK_TO_BACK, BENCH_KERNEL_BETWEEN, BENCH_ENQUEUE, BENCH_MODES };

extern const char *const bench_peer_names[BENCH_PEERS];
extern const char *const bench_mode_names[BENCH_MODES];

struct bench_options {
    const char *command; /* without its folder */
    bool is_perf;        /* that is a name of nccl-tests, such as all_reduce_perf */
    const struct bench_collective *collective;
    size_t min_bytes, max_bytes, step_bytes;
    int step_factor;
    int iterations; /* 0 leaves it to the budget */
    int warmups, aggregated, checks, blocking, average, graph_launches;
    int gpus, threads; /* their product is the ranks of a process */
    int cycles;        /* 0 for no end */
    int timeout, unalign, registration, cta_policy, skipped_iterations;
    int parallel_init, null_stream, host_time, timestamps, per_iteration, memory_report; /* on unless 0 */
    int type, op, root;    /* an index or a rank, or BENCH_ALL */
    unsigned peers, modes; /* a bit for each; 0 for the usual ones */
    double budget;         /* seconds */
    const char *json_path;
    bool host, compare, overlap, help, version;
};

extern struct bench_options bench_options;

/* Fill bench_options. Returns NULL, or what is wrong and what would be right. */
const char *bench_options_parse(int argc, char **argv);

void bench_options_help(FILE *to);

/* Name the flags that were given and are ignored. */
void bench_options_warn(void);

/* Whether the run prints the table of nccl-tests, and not those of --compare or --overlap. */
bool bench_is_sweep(void);

int bench_ranks_per_process(void);

/* The size after this one. The last is the last that is at most max_bytes. */
size_t bench_next_size(size_t bytes);

#endif
