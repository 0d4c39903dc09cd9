/* The ranks of this run, what they print, and how they stop. */
#ifndef BENCH_COMMON_JOB_H
#define BENCH_COMMON_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "bench/world/world.h"

#define BENCH_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define BENCH_PRINTF(text, first) __attribute__((format(printf, text, first)))

enum { BENCH_EXIT_FAILURE = 1, BENCH_EXIT_USAGE = 2, BENCH_EXIT_AS_NCCL_TESTS = 7 };

struct bench_job {
    int rank, ranks;           /* in `comm`; bench_world.place() has those of the whole run */
    int node_rank, node_ranks; /* among the ranks on this machine */
    gpucoll_comm_t comm;
    void (*close_comm)(void); /* if it is open */
    gpucoll_stream_t stream;  /* GPUCOLL_HOST, unless on_gpu */
    bool on_gpu;
    bool has_siblings; /* other threads of this process are ranks too */
    int group;         /* what NCCL_TESTS_SPLIT gave this rank */
    uint64_t wrong;    /* elements that gpucoll has got wrong so far, on all ranks */
};

extern const char bench_command[]; /* for its messages; each command defines it */
extern _Thread_local struct bench_job bench_job;
extern struct bench_world bench_world;

/* Whether this is rank 0 of the whole run. */
bool bench_is_first(void);

/* printf on that rank, and nothing on the others. */
BENCH_PRINTF(1, 2) void bench_print(const char *format, ...);

/* The same for a line on standard error, after the command's name. */
BENCH_PRINTF(1, 2) void bench_warn(const char *format, ...);

/* Print the message and abort the job. For what one rank may meet alone. */
BENCH_PRINTF(1, 2) _Noreturn void bench_fail(const char *format, ...);

/* Collective. Unless `ok` holds on every rank, the first that failed prints its message and all exit in good order. */
BENCH_PRINTF(2, 3) void bench_require(bool ok, const char *format, ...);

/* Collective. Whether `ok` holds on every rank. */
bool bench_all(bool ok);

/* libgpucoll's last error. In gpucoll-bench, gpucoll_last_error() is that of its own search for MPI. */
const char *bench_last_error(void);

/* Fail unless a call of gpucoll succeeded. */
void bench_check(gpucoll_status_t status);

/* calloc that fails instead of returning NULL. */
void *bench_calloc(size_t count, size_t size);

#endif
