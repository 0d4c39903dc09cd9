/*
 * The program's requests that need something of us when they start or end. The program holds MPI's own handle, so
 * whatever else takes a request works as before, and a table leads from the handle to our record.
 *
 * A thread takes a record out of the table before it hands the request to MPI, which may free the handle and give it to
 * another thread. MPI also has one handle for all requests that were complete at once. Their records are then
 * interchangeable, so such a record must need nothing but to be destroyed.
 */
#ifndef GM_REQUEST_H
#define GM_REQUEST_H

#include <stdatomic.h>

#include "bindings/mpi/call.h"

struct gm_request;

/* What we have to add to MPI's account of an operation. Zeroed, nothing. */
struct gm_outcome {
    int error;
    MPI_Count bytes; /* of a message that MPI knows only by its stand-in */
};

/* All but the last may be NULL. */
struct gm_request_ops {
    /* A request that has this is persistent. It may post a substitute, and MPI's own request then stays inactive. */
    int (*start)(struct gm_request *request);
    /* For work that is ours. Tell MPI if it is done, and return whether it is. */
    bool (*advance)(struct gm_request *request, bool may_block);
    /* MPI's part is done, with `code`. This is called once for each start. */
    struct gm_outcome (*finish)(struct gm_request *request, const MPI_Status *status, int code);
    void (*destroy)(struct gm_request *request);
};

/* The first member of a larger record. Zero what follows `comm`. */
struct gm_request {
    const struct gm_request_ops *ops;
    MPI_Comm comm;    /* MPI_COMM_NULL once the program has freed it */
    bool writes;      /* into the program's memory */
    bool is_replaced; /* by `substitute`, for this start */
    MPI_Request handle, substitute;
    enum { GM_INACTIVE, GM_ACTIVE, GM_FINISHED } state;
    struct gm_outcome outcome;
    struct gm_request *next;
};

/* How many records the table has, and how many belong to requests that the program freed while they were active. */
extern atomic_size_t gm_tracked_requests, gm_orphaned_requests;

static inline bool gm_has_requests(void)
{
    return atomic_load_explicit(&gm_tracked_requests, memory_order_relaxed) != 0;
}

/* Keep the record of the request that MPI has just made with `code`, or destroy it if that failed. Returns `code`. */
int gm_request_track(struct gm_request *request, int code, const MPI_Request *handle);

/* The same, for an operation that has something to finish although it may be complete at once. */
int gm_request_track_unless_done(struct gm_request *request, int code, const MPI_Request *handle);

/* Take the records of `count` handles, or NULL for those that have none, out of the table. False if none has one. */
bool gm_requests_take(int count, const MPI_Request *handles, struct gm_request **requests);
void gm_requests_put_back(int count, struct gm_request *const *requests);

/* The handle that MPI knows the operation by. */
static inline MPI_Request gm_request_running(const struct gm_request *request)
{
    return request->is_replaced ? request->substitute : request->handle;
}

/* The same for any handle, while another thread may be waiting for it. */
MPI_Request gm_request_find_running(MPI_Request handle);

/* MPI's part is done. Do ours if that is still due, and put the count right in `status`. */
void gm_request_finish(struct gm_request *request, MPI_Status *status, int code);

/* Give `error` to the handler of `comm`, or to the world's if that is MPI_COMM_NULL. */
int gm_request_raise(MPI_Comm comm, int error);

/* MPI_Request_free, of a record that was taken. */
void gm_request_abandon(struct gm_request *request);

void gm_orphans_reap(void);

/* After a call from which the program may conclude that a request that it freed is complete. Returns `code`. */
static inline int gm_reaped(int code)
{
    if (atomic_load_explicit(&gm_orphaned_requests, memory_order_relaxed))
        gm_orphans_reap();
    return code;
}

/* Wait for the active requests that `is_chosen`, which must need nothing of any program to complete, and finish them.
 */
void gm_requests_finish_early(bool (*is_chosen)(const struct gm_request *, const void *), const void *context);

/* Wait for the freed requests of `comm`, and free them in MPI. */
void gm_orphans_finish(MPI_Comm comm);

void gm_requests_forget_comm(MPI_Comm comm);

/* At MPI_Finalize, before and after MPI's part. */
void gm_orphans_hand_over(void);
void gm_requests_free(void);

#endif
