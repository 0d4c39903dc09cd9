/* The calls that a communicator holds back between gpucoll_group_start() and gpucoll_group_end(). */
#ifndef GC_CORE_GROUP_H
#define GC_CORE_GROUP_H

#include "collectives/call/call.h"
#include "runtime/base/error.h"
#include "runtime/cuda/gpu.h"

/* Zeroed to begin with. It keeps its memory from one group to the next. */
struct gc_group {
    int depth;
    bool begun; /* it has a call, and so a space and a stream */
    enum gc_space space;
    gpucoll_stream_t stream;
    struct gc_transfers messages; /* of its sends and receives */
    struct gc_transfers lists;    /* of its uneven collectives, one after the other */
    struct gc_call *calls;        /* its collectives */
    size_t count, room;
    gpucoll_status_t refusal; /* of the first call that could not join it */
    char reason[GC_MESSAGE_MAX];
};

/* Refuse `function`, which would have the calls that an open group holds lost, or taken as done. */
gpucoll_status_t gc_group_check_empty(const struct gc_group *group, const char *function);

/* Keep a call that has passed its checks for the end of the group that is open. */
gpucoll_status_t gc_group_add(struct gc_group *group, const struct gc_call *call, enum gc_space space,
                              const gpucoll_request_t *request);

/* Have an open group dropped at its end, for the reason in this thread's last error. */
void gc_group_spoil(struct gc_group *group, gpucoll_status_t status);

/* Dispatch the calls of the group of `comm`, and empty it. */
gpucoll_status_t gc_group_run(gpucoll_comm_t comm, gpucoll_request_t *request);

/* Sort the messages of `call`, and check that those from `rank` to itself pair up. */
gpucoll_status_t gc_group_arrange(const struct gc_call *call, int rank, int ranks);

void gc_group_free(struct gc_group *group);

#endif
