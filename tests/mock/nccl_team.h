/* The ranks of one mock NCCL communicator, and the work that they do together through shared memory. */
#ifndef MOCK_NCCL_TEAM_H
#define MOCK_NCCL_TEAM_H

#include "runtime/nccl/api.h"
#include "tests/mock/machine.h"

enum { TEAM_MAX = 32, TEAM_NAME = 64, ALGORITHMS_PER_KIND = 5, ALGORITHMS = 5 * ALGORITHMS_PER_KIND };
enum { SENDS = 1, RECEIVES = 2 };
enum { CUDA_ERROR = 1, INTERNAL_ERROR = 3, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };
enum call_kind { ALL_REDUCE, REDUCE_SCATTER, REDUCE, ALL_GATHER, BROADCAST, SEND, RECEIVE };

struct team {
    struct segment *segment;
    char name[TEAM_NAME];
    int fd; /* the segment's file, in the rank that made it and until all have joined */
    int rank, size, gpu;
    bool aborted, truncated;
    bool has_joined[ALGORITHMS];
    uint32_t votes[TEAM_MAX]; /* how many it has shared with each rank */
    uint32_t windows;         /* how many it has offered */
};

/* What all ranks must agree on. */
struct shape {
    size_t count;
    enum call_kind kind;
    int type, op;
    int root; /* or the peer */
};

/* What a PreMulSum multiplies this rank's input by. */
struct factor {
    bool applies;
    const void *address; /* on the device, or NULL for `bits` */
    uint64_t bits;
};

struct transfer {
    struct shape shape;
    const char *send;
    char *recv;
    struct factor factor;
    uint64_t places[2]; /* of those two, as place_of() gives them */
};

/* A rank's part in a split, with a name for the new team in case it comes first there. */
struct ballot {
    int color, key;
    char name[TEAM_NAME];
};

/* nccl.c. The process that chose a team's name, in which one of the ranks must be. */
int creator_of(const char *name);
int mock_version(void);

/* ncclInProgress until all have joined, then whether they make a valid communicator. */
int team_poll(struct team *team);
void team_leave(struct team *team);

/* Each is ncclInProgress until the other ranks, or the peer, have asked for the same. */
int team_connect_algorithm(struct team *team, int algorithm);
int team_connect_peer(struct team *team, int peer, uint32_t ways);

/* Offering gives the window's number. Awaiting is ncclInProgress until all ranks have offered as many. */
uint32_t team_offer_window(struct team *team, size_t bytes);
int team_await_windows(struct team *team);

/* `voters` has a bit for each rank that takes part. Collecting is false until all of them have voted. */
void team_vote(struct team *team, uint32_t voters, const struct ballot *ballot);
bool team_collect_votes(struct team *team, uint32_t voters, struct ballot *ballots);

void team_collective(struct team *team, const struct transfer *transfer);
/* Sends and receives, which all advance together. */
void team_exchange(struct team *team, const struct transfer *transfers, int count);

/* nccl_reduce.c. type_size is 0 for a type that NCCL lacks. */
size_t type_size(int type);
void multiply(void *elements, size_t count, int type, const struct factor *factor);
void reduce(void *to, const void *const *from, int sources, size_t count, int type, int op);

#endif
