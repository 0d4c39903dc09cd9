#include "bindings/nccl/create.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bindings/nccl/thread.h"
#include "bindings/nccl/watch.h"

enum { NAP_NS = 100000 };

static const char *name_in(const ncclConfig_t *config)
{
    return config && GN_HAS(config, commName) && config->commName && *config->commName ? config->commName : NULL;
}

static gpucoll_status_t join(struct gn_job *job, gpucoll_comm_t *core)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    char name[sizeof "nccl-ffff"];

    /* An id begins with its checksum, which gives all ranks the same name and gives nothing away. */
    snprintf(name, sizeof name, "nccl-%02hhx%02hhx", job->id.bytes[0], job->id.bytes[1]);
    config.name = name;
    config.device = job->comm->device;
    return gn_core.comm_join(&job->id, job->comm->rank, job->comm->size, &config, (const int *)&job->comm->is_aborted,
                             core);
}

static ncclResult_t make_core(struct gn_job *job, gpucoll_comm_t *core)
{
    ncclComm_t parent = job->parent;

    if (job->origin == GN_FROM_ID)
        return gn_from_core(join(job, core));
    if (job->origin == GN_FROM_SPLIT)
        return gn_from_core(
            gn_core.comm_split(parent->core, job->comm ? job->color & INT32_MAX : GPUCOLL_NO_COLOR, job->key, core));
    if (job->aborts_parent) {
        parent->is_halted = true;
        parent->is_aborted = true;
        gn_core.comm_interrupt(parent->core);
        gn_watch_abort(parent);
    }
    return gn_from_core(gn_core.comm_shrink(parent->core, job->excluded, job->excluded_count, core));
}

static bool splits_real(const struct gn_job *job)
{
    return job->origin == GN_FROM_SPLIT && job->parent && job->parent->is_watched;
}

/* The same on all ranks. One rank takes the real NCCL too, unless it is a part of ranks that have done without. */
static ncclResult_t choose(struct gn_job *job)
{
    ncclComm_t comm = job->comm;
    const char *route = "";
    const gpucoll_status_t status =
        gn_core.comm_route(comm->core, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, NULL, &route);

    if (status)
        return gn_from_core(status);
    if (splits_real(job))
        comm->is_watched = true;
    else if (comm->size == 1 && (!job->parent || job->parent->is_watched))
        comm->is_watched = !gn_core.is_reproducible() && gn_load_real();
    else
        comm->is_watched = !gn_core.is_reproducible() && strcmp(route, "nccl") == 0 && gn_load_real();
    return ncclSuccess;
}

/* Wait for what a non-blocking NCCL has begun on `real`. */
static ncclResult_t await_real(ncclComm_t real, ncclResult_t result, ncclComm_t ours)
{
    while (result == ncclInProgress && !ours->is_aborted) {
        const ncclResult_t error = GN_REAL(ncclCommGetAsyncError, real, &result);

        if (gn_failed(error))
            return error;
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return result == ncclInProgress ? ncclRemoteError : gn_from_real(result);
}

/* NCCL sets the handle of a part only once that is whole, and may say that the parent is done before. */
static ncclResult_t split_real(struct gn_job *job, ncclComm_t *part)
{
    ncclComm_t parent = job->parent;
    const int color = job->comm ? job->color : NCCL_SPLIT_NOCOLOR;
    ncclResult_t result = GN_REAL(ncclCommSplit, parent->real, color, job->key, part,
                                  job->comm && job->has_config ? job->comm->config : NULL);

    do
        result = await_real(parent->real, gn_failed(result) ? result : ncclInProgress, parent);
    while (!result && job->comm && !__atomic_load_n(part, __ATOMIC_ACQUIRE));
    return result;
}

static void start_real(void *context)
{
    struct gn_job *job = context;
    ncclComm_t comm = job->comm;

    if (splits_real(job))
        job->result = split_real(job, &comm->real);
    else if (job->real.result)
        job->result = job->real.result;
    else
        job->result = GN_REAL(ncclCommInitRankConfig, &comm->real, comm->size, job->real.id, comm->rank, comm->config);
    if (!gn_failed(job->result))
        job->result = await_real(comm->real, ncclInProgress, comm);
}

static ncclResult_t make_stream(ncclComm_t comm)
{
    int least = 0, greatest = 0;
    ncclResult_t result = GN_CU(cuCtxGetStreamPriorityRange, &least, &greatest);

    if (!result)
        result = GN_CU(cuStreamCreateWithPriority, &comm->stream, GC_CU_STREAM_NON_BLOCKING, greatest);
    return result ? result : GN_CU(cuEventCreate, &comm->fork, GC_CU_EVENT_DISABLE_TIMING);
}

static ncclResult_t watch(struct gn_job *job)
{
    const gpucoll_runner_t runner = {&job->real, sizeof job->real, start_real, job, gn_watch_halt, job->comm};
    ncclResult_t result;

    if (job->comm->rank == 0 && !splits_real(job))
        job->real.result = GN_REAL(ncclGetUniqueId, &job->real.id);
    result = gn_from_core(gn_core.comm_watch(job->comm->core, &runner));
    if (result || job->result)
        return result ? result : job->result;
    job->comm->is_tuned = gn_core.comm_is_tuned(job->comm->core);
    return job->comm->is_tuned ? make_stream(job->comm) : ncclSuccess;
}

static ncclResult_t serve(ncclComm_t comm)
{
    const ncclResult_t result = gn_from_core(gn_core.comm_prepare(comm->core));

    return result ? result : make_stream(comm);
}

static ncclResult_t make(struct gn_job *job)
{
    ncclComm_t comm = job->comm, none = NULL;
    gpucoll_comm_t core = NULL;
    ncclResult_t result = GN_CU(cuCtxSetCurrent, (comm ? comm : job->parent)->context);

    if (!result)
        result = make_core(job, &core);
    if (result || !comm)
        return !result && splits_real(job) ? split_real(job, &none) : result;
    comm->core = core;
    comm->rank = gn_core.rank(core);
    comm->size = gn_core.size(core);
    if (name_in(comm->config) && (job->has_config || !job->parent))
        gn_core.comm_set_name(core, name_in(comm->config));
    result = comm->is_aborted ? ncclRemoteError : GN_CU(cuCtxGetCurrent, &comm->context);
    if (!result)
        result = choose(job);
    return result ? result : comm->is_watched ? watch(job) : serve(comm);
}

/* A communicator that has failed stays with a program that did not wait, which has yet to learn of that. */
static ncclResult_t finish(struct gn_job *job, ncclResult_t result)
{
    ncclComm_t comm = job->comm;
    enum gn_state state = GN_BEING_MADE;

    if (comm) {
        const bool is_withdrawn = result && job->handle;
        const enum gn_state next = is_withdrawn ? GN_ENDED : result ? GN_FAILED : GN_READY;

        comm->failure = result;
        if (atomic_compare_exchange_strong(&comm->state, &state, next) && is_withdrawn)
            gn_comm_release(comm);
        if (job->handle)
            *job->handle = result ? NULL : comm;
        gn_comm_release(comm);
    }
    if (job->parent)
        gn_comm_release(job->parent);
    free(job);
    return result;
}

static void *run_jobs(void *first)
{
    gn_thread_ignore_captures();
    for (struct gn_job *job = first; job; job = job->then)
        job->result = make(job);
    return NULL;
}

static void *run_alone(void *job)
{
    gn_thread_ignore_captures();
    finish(job, make(job));
    return NULL;
}

static bool blocks(const struct gn_job *job)
{
    const char *setting = getenv("NCCL_COMM_BLOCKING");

    if (job->origin != GN_FROM_ID)
        return true;
    if (setting && (strcmp(setting, "0") == 0 || strcmp(setting, "1") == 0))
        return *setting == '1';
    return !job->comm->config || job->comm->config->blocking != 0;
}

static ncclResult_t start_alone(struct gn_job *job)
{
    ncclComm_t *handle = job->handle;
    ncclResult_t result;
    pthread_t thread;

    job->handle = NULL;
    result = gn_thread_start(&thread, run_alone, job);
    if (result) {
        job->handle = handle;
        return finish(job, result);
    }
    pthread_detach(thread);
    return ncclInProgress;
}

/* A parent makes one part at a time. Returns whether `job` is to follow one of the jobs before it. */
static bool queue_behind(struct gn_job *jobs, struct gn_job *job)
{
    for (struct gn_job *other = jobs; job->parent && other != job; other = other->next) {
        if (other->parent == job->parent && !other->then) {
            other->then = job;
            return true;
        }
    }
    return false;
}

ncclResult_t gn_jobs_run(struct gn_job *jobs, bool drops)
{
    ncclResult_t result = ncclSuccess;

    for (struct gn_job **link = &jobs, *job; (job = *link) != NULL;) {
        if (drops || blocks(job)) {
            job->result = ncclInvalidUsage; /* unless it runs */
            job->has_thread = !drops && !queue_behind(jobs, job);
            link = &job->next;
        } else {
            *link = job->next;
            result = gn_worse(result, start_alone(job));
        }
    }
    for (struct gn_job *job = jobs; job; job = job->next)
        job->has_thread = job->has_thread && gn_thread_start(&job->thread, run_jobs, job) == ncclSuccess;
    for (struct gn_job *job = jobs; job; job = job->next)
        if (job->has_thread)
            pthread_join(job->thread, NULL);
    for (struct gn_job *job; (job = jobs) != NULL;) {
        jobs = job->next;
        result = gn_worse(result, finish(job, job->result));
    }
    return result;
}
