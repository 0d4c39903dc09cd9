/* A job in simulated time, whose ranks tell a real intake of their calls. Times are in nanoseconds. */
#ifndef TESTS_PROFILE_MODEL_H
#define TESTS_PROFILE_MODEL_H

#include "profiler/intake.h"

enum { MODEL_TRANSFER = 20000, MODEL_BYTES = 4096, MODEL_COMMS = 4 };

struct model {
    struct gc_intake intake;
    struct model_rank *ranks;
    int size;
    uint32_t traits; /* of all calls */
};

/* The ranks `first`, `first + stride` and so on. */
struct model_comm {
    int first, stride, size;
    int slot; /* no rank has two communicators with one slot */
    uint32_t calls;
};

/* The clock of each `per_host` ranks is `skew` ahead of the one before. */
void model_open(struct model *model, int size, int per_host, int64_t skew);

/* Its calls are all named `call`, and are made at that line of solver.c. */
void model_declare(struct model *model, const struct model_comm *comm, const char *name, const char *call, int line);

void model_work(struct model *model, int rank, int64_t time);
void model_collect(struct model *model, struct model_comm *comm);

/* A send that ends at once, and its receive. Both are ranks in the job. */
void model_pass(struct model *model, const struct model_comm *comm, int from, int to);

/* Every rank of the job sends to the ranks beside it, and waits for what they send. */
void model_exchange(struct model *model, const struct model_comm *world);

/* Every rank tells what is new. */
void model_tell(struct model *model);

/* The profile is then complete. */
void model_finish(struct model *model);

void model_free(struct model *model);

#endif
