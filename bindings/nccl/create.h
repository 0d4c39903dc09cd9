/* Making communicators. Each is made on a thread, so that one of the program's can make several ranks at once. */
#ifndef GN_CREATE_H
#define GN_CREATE_H

#include "bindings/nccl/comm.h"

enum gn_origin { GN_FROM_ID, GN_FROM_SPLIT, GN_FROM_SHRINK };

struct gn_job {
    enum gn_origin origin;
    ncclComm_t comm;    /* held, if there is one */
    ncclComm_t parent;  /* the same */
    ncclComm_t *handle; /* the program's; NULL once the call that gave it has returned, if that does not block */
    gpucoll_id_t id;
    int color, key;
    bool has_config; /* of its own, and not the parent's */
    bool aborts_parent;

    struct gn_job *next;
    struct gn_job *then; /* the next with the same parent, for the same thread */
    pthread_t thread;
    bool has_thread;
    ncclResult_t result;
    struct {
        ncclResult_t result;
        ncclUniqueId id;
    } real; /* as rank 0 has made it */
    int excluded_count, excluded[];
};

/* Run a list of jobs, or with `drops` fail them, and free them. It waits for all but those that must not block. */
ncclResult_t gn_jobs_run(struct gn_job *jobs, bool drops);

#endif
