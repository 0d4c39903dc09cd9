/* Checked data down one route, and its speed. */
#ifndef GC_INFO_SELF_TEST_H
#define GC_INFO_SELF_TEST_H

#include "runtime/base/error.h"

#include <stdbool.h>

enum { GC_SELF_TEST_SMALL = 8, GC_SELF_TEST_LARGE = 16 << 20 }; /* the bytes of the two all-reduces that are timed */

struct gc_self_test {
    double latency;             /* seconds */
    double bandwidth;           /* bus bandwidth, in bytes a second; with one rank, that of its copy */
    char error[GC_MESSAGE_MAX]; /* empty if it passed */
};

/* Collective: `comm` has all ranks of the job. Every rank gets the same outcome. */
void gc_self_test_run(struct gc_self_test *test, gpucoll_comm_t comm, gpucoll_stream_t stream);

#endif
