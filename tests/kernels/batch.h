/* Calls that all ranks enqueue back to back, each in buffers of its own, and what they must leave there. */
#ifndef KERNELS_BATCH_H
#define KERNELS_BATCH_H

#include "tests/kernels/ranks.h"
#include "tests/suite/layout.h"

enum { BATCH_CALLS = 16, BATCH_MESSAGES = 8192, ON_TIME = -1 };

struct message {
    int from, to;
    size_t bytes;
    size_t offsets[SIDES]; /* in each end's buffers */
};

/* A collective, or with the kind GPUCOLL_SENDRECV a group of messages. */
struct operation {
    struct call call;
    uint64_t seed;
    int late_rank;       /* which comes only when another has parked a lane */
    uint64_t registered; /* a bit for each rank whose buffers are */
    struct message *messages;
    int message_count;
    size_t offsets[GC_IPC_RANKS][SIDES];
};

struct batch {
    struct ranks *ranks;
    struct operation operations[BATCH_CALLS];
    struct message messages[BATCH_MESSAGES];
    int count, message_count;
    size_t used[GC_IPC_RANKS]; /* of each rank's buffers */
};

/* Give the batch's next operation its buffers, and count it. Returns false, and changes nothing, if they do not fit. */
bool add_operation(struct batch *batch, const struct operation *operation);

/* Run and check the batch, and empty it. It exits after a wrong result, or if it takes more than `seconds`. */
void run_batch(struct batch *batch, int seconds);

#endif
