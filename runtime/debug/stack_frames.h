/* The two halves of the main thread's stack. In both, the innermost frame is first. */
#ifndef GC_DEBUG_STACK_FRAMES_H
#define GC_DEBUG_STACK_FRAMES_H

#include <pthread.h>

#include "runtime/debug/site.h"

enum { GC_STACK_DEPTH = 256 };

struct gc_python_stack {
    gc_site interpreter; /* an address in its binary */
    pthread_t thread;    /* the oldest that runs Python */
    int count;
    struct gc_place frames[GC_STACK_DEPTH];
};

struct gc_native_stack {
    pthread_t thread;
    int count;
    gc_site frames[GC_STACK_DEPTH];
};

/* This leaves `stack` as it was, which is zeroed, if there is no interpreter or its lock is not free by the deadline.
 */
void gc_python_stack_read(struct gc_python_stack *stack, int64_t deadline);

/*
 * Stop the main thread for some seconds, with any locks that it holds. NULL if it has not answered by the deadline.
 * This may block for as long as the program holds the loader's lock. Call it once.
 */
const struct gc_native_stack *gc_native_stack_read(int64_t deadline);

#endif
