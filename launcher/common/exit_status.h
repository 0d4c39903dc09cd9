/* How a job ends: its exit code, and the message that goes with it. */
#ifndef GC_COMMON_EXIT_STATUS_H
#define GC_COMMON_EXIT_STATUS_H

#include "runtime/base/error.h"

enum {
    GC_EXIT_USAGE = 2,
    GC_EXIT_TIMEOUT = 124,
    GC_EXIT_BROKEN = 125, /* gpurun could not do its own part */
    GC_EXIT_NOT_EXECUTABLE = 126,
    GC_EXIT_NOT_FOUND = 127,
    GC_EXIT_SIGNAL = 128,
};

struct gc_exit_status {
    int code;
    char cause[GC_MESSAGE_MAX]; /* may be empty */
};

void gc_exit_status_set(struct gc_exit_status *exit_status, int code, const char *format, ...) GC_PRINTF(3, 4);

/* From waitpid()'s status. The cause reads on from the name of the process: "exited with code 3." */
void gc_exit_status_from_wait(struct gc_exit_status *exit_status, int status);

/* Write `message` on standard error, with "gpurun: " before each of its lines. */
void gc_print_error(const char *message);

/* Print the last error, and return `code`. */
int gc_exit_with_error(int code);

/* The exit code for `status`, whose error is printed. */
int gc_exit_code_of(gpucoll_status_t status);

#endif
