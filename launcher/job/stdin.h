/*
 * Standard input, on its way to rank 0. A launcher reads a file or a pipe by itself, but not a terminal, since it is
 * in another session. Hydra also ends the job if rank 0 falls a pipe's worth behind, so its input is metered: gpurun
 * sends no more than a window ahead of the acknowledgements that rank 0 returns as events.
 */
#ifndef GC_JOB_STDIN_H
#define GC_JOB_STDIN_H

#include <stdbool.h>

/* In gpurun, once: a descriptor for the launcher to read, or -1 with errno. */
int gc_stdin_open(bool metered);
void gc_stdin_credit(int bytes);

/* In rank 0, once, if the input is metered: a descriptor for the program to read, or -1 with errno. */
int gc_stdin_receive(const char *job);

#endif
