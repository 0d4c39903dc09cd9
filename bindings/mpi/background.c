#include "bindings/mpi/background.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/aware.h"
#include "bindings/mpi/comm.h"
#include "bindings/mpi/pack.h"
#include "bindings/mpi/piece.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/request.h"

struct gm_job {
    struct gm_request request;
    struct gm_pool_entry *entry;
    struct gm_call call;
    struct gm_shape shape;
    struct gm_native_call native;
    gpucoll_site_t site;
    struct gm_piece send, recv; /* open if the host path needs a copy */
    fenv_t float_state;         /* of the thread that made the call */
    uint32_t ticket;
    int error;
    bool mpi_knows; /* that it is done */
    struct gm_job *next;
};

/* In a block. Below these, MPI is faster than handing the call to a thread. Other collectives are never taken. */
static const MPI_Count least_bytes[GM_KINDS] = {
    [GM_ALLGATHER] = 128 << 10,
    [GM_ALLREDUCE] = 32 << 10,
    [GM_ALLTOALL] = 8 << 20,
    [GM_BCAST] = 512 << 10,
    [GM_EXSCAN] = 32 << 10,
    [GM_REDUCE] = 32 << 10,
    [GM_REDUCE_SCATTER_BLOCK] = 16 << 10,
    [GM_SCAN] = 32 << 10,
};

static int copy_input(struct gm_job *job)
{
    const size_t bytes = job->shape.self_mismatch ? gm_side_own_bytes(&job->shape.recv) : job->send.bytes;
    const int code = gm_piece_reserve(&job->send, bytes);

    if (code != MPI_SUCCESS)
        return code;
    memset(job->send.packed + job->send.bytes, 0, bytes - job->send.bytes);
    job->native.send = job->send.packed;
    return gm_piece_fetch(&job->send);
}

static int run_on_host(struct gm_job *job)
{
    int code = job->send.layout ? copy_input(job) : MPI_SUCCESS;

    gm_report_count_nonblocking(job->call.kind, GM_ON_HOST);
    if (code == MPI_SUCCESS && job->recv.layout) {
        code = gm_piece_reserve(&job->recv, job->recv.bytes);
        job->native.recv = job->recv.packed;
    }
    job->native.comm = job->entry->host;
    if (code == MPI_SUCCESS)
        code = gm_error_of(&job->call, gm_native_call(&job->call, &job->native));
    return code == MPI_SUCCESS ? gm_piece_store(&job->recv, job->recv.bytes) : code;
}

static int run_on_device(struct gm_job *job)
{
    gm_report_count_nonblocking(job->call.kind, GM_ON_DEVICE);
    job->native.comm = job->entry->device;
    job->native.stream = job->entry->stream.handle;
    return gm_error_of(&job->call, gm_native_call(&job->call, &job->native));
}

static int negotiate_and_run(struct gm_job *job)
{
    struct gm_pool_entry *entry = job->entry;
    const bool entered = gm_device_enter(entry, &job->call, &job->shape);
    unsigned flags = gm_flags_of(&job->call, &job->shape, entered);
    int code = gm_error_of(&job->call, gm_combine_flags(entry->host, job->call.kind, &flags));
    const bool on_device = code == MPI_SUCCESS &&
                           gm_device_serves(entry, MPI_COMM_NULL, job->call.kind, gm_shape_device(&job->shape), flags);

    if (on_device)
        code = run_on_device(job);
    if (entered)
        gm_device_leave();
    return on_device || code != MPI_SUCCESS ? code : run_on_host(job);
}

static void run_next(void *context)
{
    struct gm_pool_entry *entry = context;
    uint64_t label[2];
    struct gm_job *job;
    fenv_t before;

    pthread_mutex_lock(&entry->jobs_lock);
    job = entry->first_job;
    entry->first_job = job->next;
    pthread_mutex_unlock(&entry->jobs_lock);
    gm_label_of(&job->call, &job->shape, true, label);
    gm_label_share(&entry->label, label, job->site);
    fegetenv(&before);
    fesetenv(&job->float_state);
    job->error = gm_may_be_large(&job->call, &job->shape) ? negotiate_and_run(job) : run_on_host(job);
    fesetenv(&before);
}

static bool advance(struct gm_request *request, bool may_block)
{
    struct gm_job *job = (struct gm_job *)request;

    if (!job->mpi_knows && gpucoll_worker_wait(job->entry->worker, job->ticket, may_block)) {
        job->mpi_knows = true;
        PMPI_Grequest_complete(request->handle);
    }
    return job->mpi_knows;
}

static struct gm_outcome finish(struct gm_request *request, const MPI_Status *status, int code)
{
    (void)status, (void)code;
    return (struct gm_outcome){.error = ((struct gm_job *)request)->error};
}

static void destroy(struct gm_request *request)
{
    struct gm_job *job = (struct gm_job *)request;

    gm_piece_close(&job->recv);
    gm_piece_close(&job->send);
    free(job);
}

static int describe_status(void *unused, MPI_Status *status)
{
    (void)unused;
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    PMPI_Status_set_cancelled(status, 0);
    return PMPI_Status_set_elements_x(status, MPI_BYTE, 0);
}

static int free_nothing(void *unused)
{
    (void)unused;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *unused, int is_complete)
{
    (void)unused, (void)is_complete;
    return MPI_SUCCESS;
}

static int open_copy(struct gm_piece *piece, const struct gm_side *side, bool fits)
{
    if (!side->elements || (fits && side->device == GM_HOST))
        return MPI_SUCCESS;
    return gm_piece_open(piece, gm_side_element(side, side->bounds.start), side->elements, side->handle, side->device);
}

/* The call comes after the work that the default streams have now. */
static int wait_for_default_stream(int device)
{
    bool waited;

    if (device == GM_HOST)
        return MPI_SUCCESS;
    if (!gm_cuda_enter(device))
        return MPI_ERR_OTHER;
    waited = gm_cuda_wait_for_program();
    gm_cuda_leave();
    return waited ? MPI_SUCCESS : MPI_ERR_OTHER;
}

/* All that needs MPI, or the program's thread. */
static int prepare(struct gm_job *job)
{
    struct gm_pool_entry *entry = job->entry;
    const bool fits = gm_native_fits(&job->call, &job->shape);
    int code = open_copy(&job->send, &job->shape.send, fits);

    gm_native_set_buffers(&job->call, &job->shape, &job->native);
    gm_mpi_is_cuda_aware(); /* the first answer needs MPI */
    fegetenv(&job->float_state);
    if (code == MPI_SUCCESS)
        code = open_copy(&job->recv, &job->shape.recv, fits);
    if (code == MPI_SUCCESS && !entry->worker)
        code = gm_error_of(&job->call, gpucoll_worker_create(entry->host, run_next, entry, &entry->worker));
    return code == MPI_SUCCESS ? wait_for_default_stream(gm_shape_device(&job->shape)) : code;
}

static void enqueue(struct gm_pool_entry *entry, struct gm_job *job)
{
    pthread_mutex_lock(&entry->jobs_lock);
    *(entry->first_job ? &entry->last_job->next : &entry->first_job) = job;
    entry->last_job = job;
    pthread_mutex_unlock(&entry->jobs_lock);
    job->ticket = entry->last_ticket = gpucoll_worker_issue(entry->worker);
}

static int post(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape,
                const struct gm_native_call *native, gpucoll_site_t site, MPI_Request *handle)
{
    static const struct gm_request_ops ops = {.advance = advance, .finish = finish, .destroy = destroy};
    struct gm_job *job = malloc(sizeof *job);
    int code;

    if (!job)
        return gm_raise(call->comm, MPI_ERR_NO_MEM);
    *job = (struct gm_job){{&ops, call->comm, .writes = true}, comm->entry, *call, *shape, *native, .site = site};
    code = prepare(job);
    code = code == MPI_SUCCESS ? PMPI_Grequest_start(describe_status, free_nothing, cancel_nothing, NULL, handle)
                               : gm_raise(call->comm, code);
    if (code == MPI_SUCCESS) {
        enqueue(comm->entry, job);
        comm->has_jobs = true;
    }
    return gm_request_track(&job->request, code, handle);
}

/* A copy would change an all-to-all in place, or a type with padding, on some ranks only. */
static bool suits(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native)
{
    return gm_native_translate(call, shape, native) &&
           (call->kind == GM_BCAST || gm_wins_on_host(call->kind, shape->block, shape->ranks)) &&
           (gm_collectives[call->kind].reduces ? shape->send.type.dense
                                               : call->kind != GM_ALLTOALL || !shape->in_place);
}

/* Setting up would block, so only a blocking collective does it. A sum must not change its order at that point. */
static bool is_ready(struct gm_comm *comm, const struct gm_call *call, const struct gm_shape *shape)
{
    const bool is_set_up = comm->entry && comm->entry->host;

    if (!is_set_up)
        gm_comm_count(comm, shape->block);
    if (!gm_order_matters(call, shape))
        return is_set_up;
    comm->mpi_has_summed |= !is_set_up;
    return !comm->mpi_has_summed;
}

bool gm_background_take(const struct gm_call *call, gpucoll_site_t site, MPI_Request *handle, int *code)
{
    struct gm_comm *comm = least_bytes[call->kind] ? gm_comm_find(call->comm) : NULL;
    struct gm_native_call native;
    struct gm_shape shape;

    if (!comm || comm->is_inter)
        return false;
    if (gm_array_bytes(call->recv.count, call->recv.type) >= least_bytes[call->kind] &&
        gm_shape_of(call, comm->rank, comm->ranks, &shape) && suits(call, &shape, &native) &&
        is_ready(comm, call, &shape)) {
        *code = post(comm, call, &shape, &native, site, handle);
        return true;
    }
    /* gpucoll's own calls come here too, on communicators that are never set up. */
    if (comm->entry || call->comm == MPI_COMM_WORLD)
        gm_report_count_nonblocking(call->kind, GM_BY_MPI);
    return false;
}
