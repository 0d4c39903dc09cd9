/*
 * One call with its buffers, on each rank that the thread drives. Make it, and then fill, issue and check it as often
 * as needed. The check also fails if an input, or a byte round the buffers, has changed.
 */
#ifndef CLIENT_CALL_H
#define CLIENT_CALL_H

#include "tests/nccl/comm.h"
#include "tests/nccl/values.h"

#define MIB ((size_t)1 << 20)

enum kind {
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER,
    ALL_GATHER,
    BROADCAST,
    BCAST,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    SHIFT,   /* a group in which each rank sends to the one `root` places on, which may be itself */
    MESSAGE, /* one send with no group, from `root` to the next rank */
    KINDS
};

struct spec {
    enum kind kind;
    size_t count;
    int type, op;
    int root; /* modulo the number of ranks */
    int stream;
    bool in_place; /* where the kind can be */
    bool skewed;   /* the buffers are aligned only to an element */
    bool late;     /* the inputs reach the buffers in the stream, after a delay */
};

/* One rank's buffers lie in one region of device memory, which starts with a PreMulSum's scalar. */
struct region {
    char *device;
    char *before, *after; /* on the host */
    size_t send, recv, bytes;
};

struct call {
    struct comm *comm;
    struct spec spec;
    unsigned seed;
    struct region regions[RANKS_MAX];
};

struct call call_make(struct comm *comm, struct spec spec);
void call_fill(struct call *call);
int call_try(struct call *call);
void call_issue(struct call *call);
void call_wait(struct call *call);
void call_check(struct call *call);
void call_free(struct call *call);

/* All of those steps. The second takes each step for all the calls, in one group if asked. */
void run_call(struct comm *comm, struct spec spec);
void run_calls(struct comm *comm, const struct spec *specs, size_t count, bool grouped);
/* A collective and a message, to show that a communicator works. */
void exercise(struct comm *comm);

/* For call.c, from buffers.c. */
struct values values_of(const struct call *call, const struct member *member);
struct region *region_of(struct call *call, const struct member *member);

#endif
