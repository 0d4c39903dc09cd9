/* This thread's last error, and the log on standard error. */
#ifndef GC_BASE_ERROR_H
#define GC_BASE_ERROR_H

#include "gpucoll.h"

#define GC_PRINTF(string, first) __attribute__((format(printf, string, first)))

enum { GC_MESSAGE_MAX = 3072 };

enum gc_log_level { GC_LOG_ERROR, GC_LOG_WARN, GC_LOG_INFO, GC_LOG_DEBUG };

/* Set this thread's error: the cause, then "\n" and the remedy. An argument may be gpucoll_last_error() itself. */
void gc_set_error(const char *format, ...) GC_PRINTF(1, 2) __attribute__((cold));

/* Set this thread's error, and evaluate to `status`. */
#define gc_fail(status, ...) (gc_set_error(__VA_ARGS__), (status))

/* The same for a system call that failed with `error`, while doing `what`. */
gpucoll_status_t gc_fail_errno(int error, const char *what);

/* Write a message in one piece, with "gpucoll: " before each of its lines. */
void gc_log(enum gc_log_level level, const char *format, ...) GC_PRINTF(2, 3);

void gc_log_set_level(enum gc_log_level level);

#endif
