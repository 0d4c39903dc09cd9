/* The ranks of one stand-in NCCL communicator, and the work that they do together through shared memory. */
#ifndef STANDIN_NCCL_TEAM_H
#define STANDIN_NCCL_TEAM_H

#include "runtime/nccl_api.h"
#include "tests/standin/machine.h"

enum { TEAM_MAX = 32 };
enum { CUDA_ERROR = 1, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };
enum call_kind { ALL_REDUCE, REDUCE_SCATTER, REDUCE, ALL_GATHER, BROADCAST, SEND, RECEIVE };

struct team {
    struct board *board;
    char name[64];
    int rank, size, gpu;
    bool aborted;
};

/* What all ranks must agree on. */
struct shape {
    size_t count;
    enum call_kind kind;
    int type, op;
    int root; /* or the peer */
};

struct transfer {
    struct shape shape;
    const char *send;
    char *recv;
};

int team_join(struct team *team);
/* ncclInProgress until all have joined, then whether they make a valid communicator. */
int team_poll(struct team *team);
void team_leave(struct team *team);

void team_collective(struct team *team, const struct transfer *transfer);
/* Sends and receives, which all advance together. */
void team_exchange(struct team *team, const struct transfer *transfers, int count);

/* nccl_reduce.c. type_size is 0 for a type that NCCL lacks. */
size_t type_size(int type);
void reduce(void *to, const void *const *from, int sources, size_t count, int type, int op);

#endif
