/* The entry point of the benchmark's module for one MPI, which main.c loads. */
#ifndef BENCH_CLI_RUN_H
#define BENCH_CLI_RUN_H

/* Returns the exit status. */
__attribute__((visibility("default"))) int bench_run(int argc, char **argv);

#endif
