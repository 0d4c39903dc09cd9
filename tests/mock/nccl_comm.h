/* What the files of the mock NCCL share. A `function` argument is the name for a complaint. */
#ifndef MOCK_NCCL_COMM_H
#define MOCK_NCCL_COMM_H

#include <pthread.h>

#include "tests/mock/nccl_exports.h"
#include "tests/mock/nccl_team.h"
#include "tests/mock/services.h"

enum { COMM_MAGIC = 0x4e43434c, STREAMS_MAX = 16, OPERATORS_MAX = 64 };

/* A communicator's calls in one group. */
struct batch {
    gc_ncclComm_t comm;
    gc_CUstream streams[STREAMS_MAX]; /* the first runs them all */
    int stream_count;
    size_t count;
    struct transfer transfers[];
};

/* Never freed, so that a use after its end is caught. */
struct ncclComm {
    uint32_t magic;
    gc_ncclComm_t next;
    struct team team;
    int device;      /* its GPU's ordinal */
    unsigned resets; /* of its GPU, when it was made */
    bool blocking;
    gc_ncclConfig_t config;
    _Atomic bool ending;
    _Atomic int error;
    int graphs;
    struct mark order;
    struct {
        bool exists;
        int type;
        struct factor factor;
    } operators[OPERATORS_MAX];

    /* What it has to do when its group ends, in this order. */
    bool joining;
    struct child *children;
    struct batch *pending;
    bool finalized;

    struct group *_Atomic group; /* that has ended, and is still in progress */
    pthread_t thread;            /* that ended it */
};

/* nccl.c */
extern const struct services *driver;
extern const char *_Atomic last_error;
bool find_driver(void);
void stall_if_told(const char *function);
void name_team(char name[TEAM_NAME]);
bool read_id(const gc_ncclUniqueId *id, char name[TEAM_NAME]);
__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);

/* nccl_comm.c */
extern gc_ncclComm_t _Atomic comms;
int check_comm(const char *function, gc_ncclComm_t comm);
int check_ready(const char *function, gc_ncclComm_t comm);
bool is_idle(gc_ncclComm_t comm);

/* nccl_init.c */
int check_config(const char *function, const gc_ncclConfig_t *config);
gc_ncclComm_t new_comm(const char *name, int rank, int size, int device, const gc_ncclConfig_t *config);

/* nccl_split.c. ncclInProgress until all of the communicator's splits and shrinks are done. */
int make_children(gc_ncclComm_t parent);
void drop_children(gc_ncclComm_t parent);

/* nccl_group.c. A call lies between group_start and group_end, which takes its result and gives the group's. */
void group_start(void);
int group_add(gc_ncclComm_t comm);
int group_end(int error);
int group_poll(gc_ncclComm_t comm);
void group_abort(gc_ncclComm_t comm);

/* nccl_memory.c. 0 for a buffer that is not registered; else the same on all ranks that pass it alike. */
uint64_t place_of(gc_ncclComm_t comm, const void *buffer, size_t bytes, bool captured, bool with_offset);

/* nccl_launch.c */
void *reach_or_crash(gc_ncclComm_t comm, const void *buffer, size_t bytes);
void add_transfer(gc_ncclComm_t comm, gc_CUstream stream, struct transfer transfer);
int algorithm_of(gc_ncclComm_t comm, const struct shape *shape, float *time);
int connect_pending(gc_ncclComm_t comm, bool simulated);
int launch_pending(gc_ncclComm_t comm);

#endif
