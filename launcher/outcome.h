/* How a job ends: its exit code, and the words that go with it. */
#ifndef GC_OUTCOME_H
#define GC_OUTCOME_H

#include "runtime/error.h"

enum {
    GC_EXIT_USAGE = 2,
    GC_EXIT_TIMEOUT = 124,
    GC_EXIT_BROKEN = 125, /* gpurun could not do its own part */
    GC_EXIT_NOT_EXECUTABLE = 126,
    GC_EXIT_NOT_FOUND = 127,
    GC_EXIT_SIGNAL = 128,
};

struct gc_outcome {
    int code;
    char cause[GC_MESSAGE_MAX]; /* may be empty */
};

void gc_outcome_set(struct gc_outcome *outcome, int code, const char *format, ...) GC_PRINTF(3, 4);

/* From waitpid()'s status. The cause reads on from the name of the process: "exited with code 3." */
void gc_outcome_from_status(struct gc_outcome *outcome, int status);

/* Write `message` on standard error, with "gpurun: " before each of its lines. */
void gc_complain(const char *message);

#endif
