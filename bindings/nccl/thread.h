/* The threads on which this library makes communicators, and serves the ranks that one thread of the program drives. */
#ifndef GN_THREAD_H
#define GN_THREAD_H

#include <pthread.h>

#include "bindings/nccl/error.h"

/* It takes none of the program's signals, and its stack is large enough for NCCL's set-up. */
ncclResult_t gn_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* On such a thread: make the calls that a capture on another thread would forbid. */
void gn_thread_ignore_captures(void);

#endif
