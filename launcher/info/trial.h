/* Checked data down one route, and its speed. */
#ifndef GC_INFO_TRIAL_H
#define GC_INFO_TRIAL_H

#include "runtime/error.h"

#include <stdbool.h>

enum { GC_TRIAL_SMALL = 8, GC_TRIAL_LARGE = 16 << 20 }; /* the bytes of the two all-reduces that are timed */

struct gc_trial {
    double latency;               /* seconds */
    double bandwidth;             /* bus bandwidth, in bytes a second; with one rank, that of its copy */
    char trouble[GC_MESSAGE_MAX]; /* empty if it passed */
};

/* Collective over MPI_COMM_WORLD, as `comm` is. Every rank gets the same outcome. */
void gc_trial_run(struct gc_trial *trial, gpucoll_comm_t comm, gpucoll_stream_t stream);

/* Collective. True if every rank's `status` is OK; else `trouble` gets the error of the lowest rank that failed. */
bool gc_trial_agree(gpucoll_status_t status, char trouble[static GC_MESSAGE_MAX]);

#endif
