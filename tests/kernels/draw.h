/* The seeded sequence of calls that a job makes. */
#ifndef KERNELS_DRAW_H
#define KERNELS_DRAW_H

#include "tests/kernels/batch.h"

struct draw {
    const struct job *job;
    uint64_t state;
    bool has_slow_polls;     /* so a lane takes long to park, and ranks are late only where they must be */
    int collectives, groups; /* so far */
    struct message messages[BATCH_MESSAGES];
};

/* After so many, the flags have wrapped, and every call that is not left to chance has been made. */
enum { LEAST_COLLECTIVES = 8 - GC_PEER_FIRST_FLAG, LEAST_GROUPS = 3 };

/* Enough for any one operation of the job, on each rank. */
size_t buffer_bytes_for(const struct job *job);

/* Its messages last until the next is drawn. */
struct operation draw_operation(struct draw *draw);

#endif
