/*
 * A communicator as one thread sees it: a handle for each rank that the thread drives. So one case serves a process
 * for each rank, a thread for each, and one thread for all.
 */
#ifndef CLIENT_COMM_H
#define CLIENT_COMM_H

#include "tests/nccl/check.h"
#include "tests/nccl/gpu.h"
#include "tests/nccl/job.h"

struct member {
    ncclComm_t handle;
    int rank, size;
    int color; /* after a split, so that the parts have different data */
    struct gpu *gpu;
};

struct comm {
    struct member members[RANKS_MAX];
    int count;
    bool nonblocking;
    unsigned fills; /* of its calls' inputs, which all differ */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `member` */
#define EACH_RANK(member, comm) \
    for (struct member *member = (comm)->members; member < (comm)->members + (comm)->count; member++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* This thread's part of the job's first `size` ranks, with no handles yet. */
struct comm comm_of_first(int size);
/* Make the handles from `id`, inside a group that the caller has started. `config` may be NULL. */
void comm_join(struct comm *comm, ncclUniqueId id, ncclConfig_t *config);

struct comm comm_open(void);
struct comm comm_open_with(int size, ncclConfig_t *config);
/* Each ends one handle after the other, with no group. */
void comm_destroy(struct comm *comm);
void comm_abort(struct comm *comm);

/* Check what each handle says of itself. */
void comm_check(struct comm *comm);
/* Poll a non-blocking communicator until what gave `result` has ended, and give the outcome. */
int comm_settle(struct comm *comm, int result);
int async_error(ncclComm_t handle);

/* A thread needs a group round its calls only if it drives several ranks. The second takes the calls' result. */
void begin_for_all(const struct comm *comm);
int end_for_all(struct comm *comm, int result);

#endif
