/* The cases of the survivor, which runs one in each job. */
#ifndef ROBUSTNESS_SURVIVOR_H
#define ROBUSTNESS_SURVIVOR_H

#include "tests/suite/batch.h"
#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

/* X(name, whether it takes the place of main()'s gpucoll_init) */
#define CASES(X)            \
    X(routes, false)        \
    X(private, false)       \
    X(children, false)      \
    X(signals, false)       \
    X(threads, false)       \
    X(churn, false)         \
    X(walks_out, false)     \
    X(each_call, false)     \
    X(each_in_split, false) \
    X(no_worker, false)     \
    X(closed_streams, true) \
    X(first_time, true)

/* `number` is the argument after the case's name, or 0. */
#define X(name, starts) void survive_##name(int number);
CASES(X)
#undef X

/* Fill `world`, and `gpu` if there is one. */
void adopt_world(gpucoll_comm_t comm);

/* Check calls of about `bytes` in each space that the communicator has. */
void exercise(const struct group *group, size_t bytes);

#endif
