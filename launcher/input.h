/*
 * Standard input, on its way to rank 0. A launcher reads a file or a pipe by itself, but not a terminal, since it is
 * in another session. Hydra also ends the job if rank 0 falls a pipe's worth behind, so its input is metered: gpurun
 * sends no more than a window ahead of the receipts that rank 0 returns as notes.
 */
#ifndef GC_INPUT_H
#define GC_INPUT_H

#include <stdbool.h>

/* In gpurun, once: a descriptor for the launcher to read, or -1 with errno. */
int gc_input_open(bool metered);
void gc_input_credit(int bytes);

/* In rank 0, once, if the input is metered: a descriptor for the program to read, or -1 with errno. */
int gc_input_receive(const char *job);

#endif
