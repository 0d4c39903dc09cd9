/* The columns and the JSON of -I. */
#ifndef BENCH_REPORT_ITERATIONS_H
#define BENCH_REPORT_ITERATIONS_H

/* Collective. `own` has this rank's microseconds in each iteration. An iteration lasts as long as on its slowest rank.
 */
void bench_report_iterations(const char *key, const double *own);

#endif
