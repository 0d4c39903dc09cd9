/* The line of -M: how much GPU memory each part of the run took. Without -M or a GPU, these do nothing. */
#ifndef BENCH_REPORT_MEMORY_H
#define BENCH_REPORT_MEMORY_H

enum bench_moment { BENCH_AT_START, BENCH_WITH_ROUTES, BENCH_WITH_BUFFERS, BENCH_AT_END, BENCH_MOMENTS };

/* Both are collective. */
void bench_memory_note(enum bench_moment moment);
void bench_memory_report(void);

#endif
