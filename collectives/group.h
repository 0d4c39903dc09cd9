/* The calls that a communicator holds back between gpucoll_group_start() and gpucoll_group_end(). */
#ifndef GC_GROUP_H
#define GC_GROUP_H

#include "collectives/call.h"
#include "runtime/error.h"
#include "runtime/gpu.h"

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

void gc_group_free(struct gc_group *group);

#endif
