/*
 * The non-blocking and neighbourhood collectives, and MPI_Alltoallw. Unless background.c takes one, it is MPI's, with
 * host copies of any device buffers.
 */
#include <gpucoll_handles.h>
#include <stdlib.h>

#include "bindings/mpi/aware.h"
#include "bindings/mpi/background.h"
#include "bindings/mpi/host_staging.h"
#include "bindings/mpi/request.h"
#include "bindings/mpi/watch.h"
#include "bindings/mpi/wrap.h"

/* Makes the call in MPI. A blocking call ignores `handle`. */
typedef int mpi_fn(const struct gm_call *call, MPI_Request *handle);

struct staged_call {
    struct gm_request request;
    struct gm_staging staging;
};

static struct gm_outcome finish(struct gm_request *request, const MPI_Status *status, int code)
{
    const struct gm_staged_buffer *result = &((struct staged_call *)request)->staging.recv;

    (void)status;
    return (struct gm_outcome){.error = code == MPI_SUCCESS ? gm_staged_buffer_write_back(result) : MPI_SUCCESS};
}

static void destroy(struct gm_request *request)
{
    gm_staging_close(&((struct staged_call *)request)->staging);
    free(request);
}

/* A CUDA-aware Open MPI takes no device buffer in a non-blocking reduction. */
static bool may_need_copies(const struct gm_call *call)
{
    return gm_cuda_may_be_loaded() && (gm_collectives[call->kind].reduces || !gm_mpi_is_cuda_aware());
}

static int run_staged(mpi_fn *mpi, const struct gm_call *call, unsigned flags, MPI_Request *unused)
{
    struct gm_staging staging;
    int code;

    if (!may_need_copies(call))
        return mpi(call, unused);
    code = gm_staging_open(&staging, call, flags);
    return gm_reaped(gm_staging_end(&staging, code == MPI_SUCCESS ? mpi(&staging.call, unused) : code));
}

static int run(mpi_fn *mpi, const struct gm_call *call, unsigned flags, MPI_Request *unused, const char *name,
               gpucoll_site_t site)
{
    gpucoll_watched_call_t watched = gm_watched_by_name(name, GPUCOLL_WAITS_FOR_SOME);
    gpucoll_watch_t watch = gm_watch_of(call->comm);
    int code;

    watched.signature = 1 + 2 * (uint64_t)call->kind + !flags; /* the two widths of its counts have two names */
    if (watch && gm_is_profiling)
        watched.bytes = gm_bytes_moved(call, flags & GM_NEIGHBORHOOD);
    code = gm_watch_begin(watch, call->comm, &watched, site);
    return gm_watch_end(watch, code == MPI_SUCCESS ? run_staged(mpi, call, flags, unused) : code);
}

static int post_staged(mpi_fn *mpi, const struct gm_call *call, unsigned flags, MPI_Request *handle)
{
    static const struct gm_request_ops ops = {.finish = finish, .destroy = destroy};
    struct staged_call *self = malloc(sizeof *self);
    int code;

    if (!self)
        return gm_raise(call->comm, MPI_ERR_NO_MEM);
    self->request = (struct gm_request){&ops, call->comm, .writes = true};
    code = gm_staging_open(&self->staging, call, flags);
    if (code == MPI_SUCCESS)
        code = mpi(&self->staging.call, handle);
    if (gm_staging_has_copies(&self->staging))
        return gm_request_track_unless_done(&self->request, code, handle);
    destroy(&self->request);
    return code;
}

/* Only the profile is told of these. */
static int post(mpi_fn *mpi, const struct gm_call *call, unsigned flags, MPI_Request *handle, const char *name,
                gpucoll_site_t site)
{
    gpucoll_watch_t watch;
    int code;

    if (gpucoll_thread_is_helper() || !handle)
        return mpi(call, handle);
    watch = gm_is_profiling ? gm_watch_of(call->comm) : NULL;
    if (watch)
        gpucoll_watch_begin(watch,
                            &(gpucoll_watched_call_t){name, .bytes = gm_bytes_moved(call, flags & GM_NEIGHBORHOOD),
                                                      .waits = GPUCOLL_WAITS_LATER},
                            site);
    if (flags || !gm_background_take(call, site, handle, &code))
        code = may_need_copies(call) ? post_staged(mpi, call, flags, handle) : mpi(call, handle);
    gm_watch_end(watch, MPI_SUCCESS);
    return code;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
/* `for_mpi` is its arguments as they stand in the gm_call `c`, and the last ones fill that. */
#define DEFINE(name, serve, flags, handle_parameter, handle_argument, handle, parameters, arguments, for_mpi, ...)     \
    static int name##_by_mpi(const struct gm_call *c, MPI_Request *request)                                            \
    {                                                                                                                  \
        (void)request;                                                                                                 \
        return GM_MPI(name)(LIST for_mpi, c->comm LIST handle_argument);                                               \
    }                                                                                                                  \
    GM_WRAP(name, (LIST parameters, MPI_Comm comm LIST handle_parameter), (LIST arguments, comm LIST handle_argument)) \
    {                                                                                                                  \
        return serve(name##_by_mpi, &(struct gm_call){__VA_ARGS__, .comm = comm}, flags, handle, "MPI_" #name,         \
                     GM_SITE());                                                                                       \
    }

#define BLOCKING(name, flags, ...) DEFINE(name, run, flags, (), (), NULL, __VA_ARGS__)
#define NONBLOCKING(name, flags, ...) \
    DEFINE(name, post, flags, (, MPI_Request * request), (, request), request, __VA_ARGS__)

#define EVEN(side, count_t) c->side.address, (count_t)c->side.count, c->side.type
#define ARRAYS(side) c->side.address, c->uneven->side.counts, c->uneven->side.offsets

#define COPY(FORM, name, flags, kind, count_t)                                                                         \
    FORM(name, flags,                                                                                                  \
         (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count,                \
          MPI_Datatype recv_type),                                                                                     \
         (send, send_count, send_type, recv, recv_count, recv_type), (EVEN(send, count_t), EVEN(recv, count_t)), kind, \
         0, {(void *)send, send_count, send_type}, {recv, recv_count, recv_type})

#define ROOTED_COPY(name, kind, count_t)                                                                       \
    NONBLOCKING(name, 0,                                                                                       \
                (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, count_t recv_count, \
                 MPI_Datatype recv_type, int root),                                                            \
                (send, send_count, send_type, recv, recv_count, recv_type, root),                              \
                (EVEN(send, count_t), EVEN(recv, count_t), c->root), kind, root,                               \
                {(void *)send, send_count, send_type}, {recv, recv_count, recv_type})

#define REDUCTION(name, kind, count_t)                                                                 \
    NONBLOCKING(name, 0, (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op),  \
                (send, recv, count, type, op), (c->send.address, EVEN(recv, count_t), c->op), kind, 0, \
                {(void *)send, count, type}, {recv, count, type}, op)

#define ALLGATHERV(FORM, name, flags, count_t, offset_t)                                                             \
    FORM(name, flags,                                                                                                \
         (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, const count_t *counts,           \
          const offset_t *offsets, MPI_Datatype recv_type),                                                          \
         (send, send_count, send_type, recv, counts, offsets, recv_type),                                            \
         (EVEN(send, count_t), ARRAYS(recv), c->recv.type), GM_ALLGATHERV, 0, {(void *)send, send_count, send_type}, \
         {recv, 0, recv_type}, GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))

#define ALLTOALLV(FORM, name, flags, count_t, offset_t)                                                           \
    FORM(name, flags,                                                                                             \
         (const void *send, const count_t *send_counts, const offset_t *send_offsets, MPI_Datatype send_type,     \
          void *recv, const count_t *recv_counts, const offset_t *recv_offsets, MPI_Datatype recv_type),          \
         (send, send_counts, send_offsets, send_type, recv, recv_counts, recv_offsets, recv_type),                \
         (ARRAYS(send), c->send.type, ARRAYS(recv), c->recv.type), GM_ALLTOALLV, 0, {(void *)send, 0, send_type}, \
         {recv, 0, recv_type},                                                                                    \
         GM_UNEVEN_CALL(GM_BLOCKS(send_counts, send_offsets, NULL), GM_BLOCKS(recv_counts, recv_offsets, NULL)))

#define ALLTOALLW(FORM, name, flags, count_t, offset_t)                                                               \
    FORM(name, flags,                                                                                                 \
         (const void *send, const count_t *send_counts, const offset_t *send_offsets, const MPI_Datatype *send_types, \
          void *recv, const count_t *recv_counts, const offset_t *recv_offsets, const MPI_Datatype *recv_types),      \
         (send, send_counts, send_offsets, send_types, recv, recv_counts, recv_offsets, recv_types),                  \
         (ARRAYS(send), c->uneven->send.types, ARRAYS(recv), c->uneven->recv.types), GM_ALLTOALLV, 0,                 \
         {(void *)send, 0, MPI_DATATYPE_NULL}, {recv, 0, MPI_DATATYPE_NULL},                                          \
         GM_UNEVEN_CALL(GM_BLOCKS(send_counts, send_offsets, send_types),                                             \
                        GM_BLOCKS(recv_counts, recv_offsets, recv_types)))

#define NEIGHBORHOOD(FORM, prefix, suffix, count_t, offset_t)                         \
    COPY(FORM, prefix##_allgather##suffix, GM_NEIGHBORHOOD, GM_ALLGATHER, count_t)    \
    COPY(FORM, prefix##_alltoall##suffix, GM_NEIGHBORHOOD, GM_ALLTOALL, count_t)      \
    ALLGATHERV(FORM, prefix##_allgatherv##suffix, GM_NEIGHBORHOOD, count_t, offset_t) \
    ALLTOALLV(FORM, prefix##_alltoallv##suffix, GM_NEIGHBORHOOD, count_t, offset_t)   \
    ALLTOALLW(FORM, prefix##_alltoallw##suffix, GM_NEIGHBORHOOD, count_t, MPI_Aint)

#define COLLECTIVES(suffix, count_t, offset_t)                                                                         \
    NEIGHBORHOOD(BLOCKING, Neighbor, suffix, count_t, offset_t)                                                        \
    NEIGHBORHOOD(NONBLOCKING, Ineighbor, suffix, count_t, offset_t)                                                    \
    ALLTOALLW(BLOCKING, Alltoallw##suffix, 0, count_t, offset_t)                                                       \
    ALLTOALLW(NONBLOCKING, Ialltoallw##suffix, 0, count_t, offset_t)                                                   \
    ALLTOALLV(NONBLOCKING, Ialltoallv##suffix, 0, count_t, offset_t)                                                   \
    ALLGATHERV(NONBLOCKING, Iallgatherv##suffix, 0, count_t, offset_t)                                                 \
    COPY(NONBLOCKING, Iallgather##suffix, 0, GM_ALLGATHER, count_t)                                                    \
    COPY(NONBLOCKING, Ialltoall##suffix, 0, GM_ALLTOALL, count_t)                                                      \
    ROOTED_COPY(Igather##suffix, GM_GATHER, count_t)                                                                   \
    ROOTED_COPY(Iscatter##suffix, GM_SCATTER, count_t)                                                                 \
    REDUCTION(Iallreduce##suffix, GM_ALLREDUCE, count_t)                                                               \
    REDUCTION(Iexscan##suffix, GM_EXSCAN, count_t)                                                                     \
    REDUCTION(Ireduce_scatter_block##suffix, GM_REDUCE_SCATTER_BLOCK, count_t)                                         \
    REDUCTION(Iscan##suffix, GM_SCAN, count_t)                                                                         \
                                                                                                                       \
    NONBLOCKING(Ibcast##suffix, 0, (void *buffer, count_t count, MPI_Datatype type, int root),                         \
                (buffer, count, type, root), (EVEN(recv, count_t), c->root), GM_BCAST, root, {buffer, count, type},    \
                {buffer, count, type})                                                                                 \
                                                                                                                       \
    NONBLOCKING(Ireduce##suffix, 0,                                                                                    \
                (const void *send, void *recv, count_t count, MPI_Datatype type, MPI_Op op, int root),                 \
                (send, recv, count, type, op, root), (c->send.address, EVEN(recv, count_t), c->op, c->root),           \
                GM_REDUCE, root, {(void *)send, count, type}, {recv, count, type}, op)                                 \
                                                                                                                       \
    NONBLOCKING(Ireduce_scatter##suffix, 0,                                                                            \
                (const void *send, void *recv, const count_t *counts, MPI_Datatype type, MPI_Op op),                   \
                (send, recv, counts, type, op),                                                                        \
                (c->send.address, c->recv.address, c->uneven->send.counts, c->recv.type, c->op), GM_REDUCE_SCATTER, 0, \
                {(void *)send, 0, type}, {recv, 0, type}, op,                                                          \
                GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, (const offset_t *)NULL, NULL)))                               \
                                                                                                                       \
    NONBLOCKING(Igatherv##suffix, 0,                                                                                   \
                (const void *send, count_t send_count, MPI_Datatype send_type, void *recv, const count_t *counts,      \
                 const offset_t *offsets, MPI_Datatype recv_type, int root),                                           \
                (send, send_count, send_type, recv, counts, offsets, recv_type, root),                                 \
                (EVEN(send, count_t), ARRAYS(recv), c->recv.type, c->root), GM_GATHERV, root,                          \
                {(void *)send, send_count, send_type}, {recv, 0, recv_type},                                           \
                GM_UNEVEN_CALL(.recv = GM_BLOCKS(counts, offsets, NULL)))                                              \
                                                                                                                       \
    NONBLOCKING(Iscatterv##suffix, 0,                                                                                  \
                (const void *send, const count_t *counts, const offset_t *offsets, MPI_Datatype send_type, void *recv, \
                 count_t recv_count, MPI_Datatype recv_type, int root),                                                \
                (send, counts, offsets, send_type, recv, recv_count, recv_type, root),                                 \
                (ARRAYS(send), c->send.type, EVEN(recv, count_t), c->root), GM_SCATTERV, root,                         \
                {(void *)send, 0, send_type}, {recv, recv_count, recv_type},                                           \
                GM_UNEVEN_CALL(.send = GM_BLOCKS(counts, offsets, NULL)))

COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
