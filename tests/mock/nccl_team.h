/* The ranks of one mock NCCL communicator, and the work that they do together through shared memory. */
#ifndef MOCK_MOCK_NCCL_TEAM_H
#define MOCK_MOCK_NCCL_TEAM_H

#include "runtime/nccl/api.h"
#include "tests/mock/machine.h"

enum { TEAM_MAX = 32, ALGORITHMS = 4 * 5 };
enum { SENDS = 1, RECEIVES = 2 };
enum { CUDA_ERROR = 1, INTERNAL_ERROR = 3, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };
enum call_kind { ALL_REDUCE, REDUCE_SCATTER, REDUCE, ALL_GATHER, BROADCAST, SEND, RECEIVE };

struct team {
    struct segment *segment;
    char name[64];
    int creator, fd; /* the process that made the id, and there the segment's file until all have joined */
    int rank, size, gpu;
    bool aborted, truncated;
    bool has_joined[ALGORITHMS];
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

/* ncclInProgress until all have joined, then whether they make a valid communicator. */
int team_poll(struct team *team);
void team_leave(struct team *team);

/* Each is ncclInProgress until the other ranks, or the peer, have asked for the same. */
int team_connect_algorithm(struct team *team, int algorithm);
int team_connect_peer(struct team *team, int peer, uint32_t ways);

void team_collective(struct team *team, const struct transfer *transfer);
/* Sends and receives, which all advance together. */
void team_exchange(struct team *team, const struct transfer *transfers, int count);

/* nccl_reduce.c. type_size is 0 for a type that NCCL lacks. */
size_t type_size(int type);
void reduce(void *to, const void *const *from, int sources, size_t count, int type, int op);

#endif
