/* Where the program is now, for the report of a fault that ends the job. */
#ifndef GC_DEBUG_STACK_H
#define GC_DEBUG_STACK_H

#include <stddef.h>

enum { GC_STACK_PATIENCE_MS = 2000 };

/*
 * Write the stack of the main thread, a frame to a line with the innermost first, or "" if it cannot be had. This takes
 * GC_STACK_PATIENCE_MS at most. It stops that thread for some seconds, so only a process that is about to end calls it.
 * Each line ends in a newline. A later call gives the same stack again, at once.
 */
void gc_stack_describe(char *text, size_t size);

#endif
