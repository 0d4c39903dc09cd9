#include "bindings/nccl/group.h"

#include <stdlib.h>

#include "bindings/nccl/serve.h"
#include "bindings/nccl/watch.h"

/* Its lists keep their memory from one group to the next. */
struct group {
    int depth;
    bool has_real, real_has_failed;
    ncclResult_t failure; /* of any of its calls, which drops them all */
    struct gn_batch *batches;
    size_t count, room;
    struct gn_job *jobs, **last_job;
};

static _Thread_local struct group group;
static pthread_key_t at_thread_exit;

static void free_lists(void *context)
{
    struct group *self = context;

    for (size_t i = 0; i < self->room; i++)
        free(self->batches[i].calls);
    free(self->batches);
    *self = (struct group){0};
}

static void make_key(void)
{
    pthread_key_create(&at_thread_exit, free_lists);
}

static bool add_batches(struct group *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const size_t room = 2 * self->room + 1;
    struct gn_batch *batches = realloc(self->batches, room * sizeof *batches);

    if (!batches)
        return false;
    memset(batches + self->room, 0, (room - self->room) * sizeof *batches);
    self->batches = batches;
    self->room = room;
    pthread_once(&once, make_key);
    pthread_setspecific(at_thread_exit, self);
    return true;
}

/* Returns a batch with room for one more call, or NULL with the `result`. */
static struct gn_batch *find_batch(struct group *self, const struct gn_call *call, bool is_served, ncclResult_t *result)
{
    struct gn_batch *batch;
    size_t i = self->count;

    while (i > 0 && (self->batches[i - 1].comm != call->comm || self->batches[i - 1].is_served != is_served))
        i--;
    if (i == 0) {
        *result = self->count < self->room || add_batches(self) ? gn_comm_hold(call->comm, gn_call_name(call))
                                                                : gn_out_of_memory();
        if (*result)
            return NULL;
        self->batches[self->count].comm = call->comm;
        self->batches[self->count].is_served = is_served;
        i = ++self->count;
    }
    batch = &self->batches[i - 1];
    if (batch->count == batch->room) {
        struct gn_call *calls = realloc(batch->calls, (2 * batch->room + 1) * sizeof *calls);

        if (!calls) {
            *result = gn_out_of_memory();
            return NULL;
        }
        batch->calls = calls;
        batch->room = 2 * batch->room + 1;
    }
    return batch;
}

void gn_group_open_real(void)
{
    struct group *self = &group;

    if (gn_load_real() && self->depth > 0 && !self->has_real)
        self->has_real = gn_real.ncclGroupStart() == ncclSuccess;
}

/* A communicator that cannot be held refuses the call either way. */
static bool is_to_serve(const struct gn_call *call)
{
    ncclComm_t comm = call->comm;
    bool is_taken;

    if (!comm->is_tuned || gn_comm_hold(comm, gn_call_name(call)))
        return !comm->is_watched;
    is_taken = gn_watch_takes(call);
    gn_comm_release(comm);
    return is_taken;
}

static ncclResult_t add(struct group *self, struct gn_call *call)
{
    ncclComm_t comm = call->comm;
    ncclResult_t result = ncclSuccess;
    struct gn_batch *batch = find_batch(self, call, is_to_serve(call), &result);

    if (!batch)
        return result;
    if (comm->is_halted || comm->is_revoked)
        return gn_comm_refuse(comm, gn_call_name(call));
    if (!batch->is_served) {
        gn_group_open_real();
        result = gn_call_forward(call, comm->real);
        self->real_has_failed |= gn_failed(result);
    } else {
        result = gn_call_check(call);
    }
    /* A later NCCL may have types that we do not know. */
    if (!gn_failed(result) && (!gn_call_is_empty(call) || call->launch_event) && gn_is_type(call->type))
        batch->calls[batch->count++] = *call;
    return result;
}

/* The real NCCL drops its calls only after a failure of its own. */
static ncclResult_t end_real(struct group *self, void *simulation)
{
    const bool is_dropped = self->real_has_failed;
    ncclResult_t result = ncclSuccess, ended;

    self->has_real = false;
    if (simulation && gn_real.ncclGroupSimulateEnd)
        return gn_from_real(gn_real.ncclGroupSimulateEnd(simulation));
    for (size_t i = 0; !is_dropped && i < self->count; i++)
        result = gn_worse(result, gn_watch_announce(&self->batches[i]));
    ended = gn_from_real(gn_real.ncclGroupEnd());
    for (size_t i = 0; !is_dropped && i < self->count; i++)
        result = gn_worse(result, gn_watch_enqueued(&self->batches[i], ended == ncclInProgress));
    return gn_worse(result, ended);
}

/* They go before the real NCCL's, since one that does not block may launch those at any time. */
static ncclResult_t serve_tuned(const struct group *self)
{
    ncclResult_t result = ncclSuccess;

    for (size_t i = 0; !result && i < self->count; i++)
        if (self->batches[i].is_served)
            result = gn_watch_await_launch(self->batches[i].comm);
    return result ? result : gn_serve(self->batches, self->count, true);
}

static ncclResult_t refuse_simulation(const struct group *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (!self->batches[i].comm->is_watched)
            return gn_fail(ncclInvalidUsage, "ncclGroupSimulateEnd needs the real NCCL, which does not serve this "
                                             "communicator.\nTime the calls themselves.");
    return gn_real.ncclGroupSimulateEnd ? ncclSuccess : gn_lacks("ncclGroupSimulateEnd");
}

static ncclResult_t end(struct group *self, void *simulation)
{
    struct gn_job *jobs = self->jobs;
    ncclResult_t result = self->failure;
    size_t count = self->count;

    if (self->depth == 0)
        return gn_fail(ncclInvalidUsage, "ncclGroupEnd: no group is open.\nCall it once for each ncclGroupStart.");
    if (--self->depth > 0)
        return ncclSuccess;
    if (simulation && !result)
        result = refuse_simulation(self);
    if (!simulation && !result)
        result = serve_tuned(self);
    if (self->has_real)
        result = gn_worse(result, end_real(self, simulation));
    if (!simulation && !gn_failed(result))
        result = gn_worse(result, gn_serve(self->batches, count, false));
    self->failure = ncclSuccess;
    self->real_has_failed = false;
    self->count = 0;
    self->jobs = NULL;
    for (size_t i = 0; i < count; i++) {
        self->batches[i].count = 0;
        gn_comm_release(self->batches[i].comm);
    }
    return jobs ? gn_worse(result, gn_jobs_run(jobs, gn_failed(result))) : result;
}

static ncclResult_t close_own(struct group *self, ncclResult_t result)
{
    if (gn_failed(result) && !self->failure)
        self->failure = result;
    return gn_worse(gn_failed(result) ? result : ncclSuccess, end(self, NULL));
}

ncclResult_t gn_submit(struct gn_call *call)
{
    struct group *self = &group;
    ncclResult_t result;

    if (call->comm && gn_is_foreign(call->comm)) {
        gn_group_open_real();
        return gn_call_forward(call, call->comm);
    }
    self->depth++;
    if (call->comm)
        result = add(self, call);
    else
        result = gn_fail(ncclInvalidArgument, "%s: comm is NULL.\nPass a communicator.", gn_call_name(call));
    return close_own(self, result);
}

ncclResult_t gn_submit_job(struct gn_job *job, ncclResult_t result)
{
    struct group *self = &group;

    self->depth++;
    if (job) {
        *(self->jobs ? self->last_job : &self->jobs) = job;
        self->last_job = &job->next;
    }
    return close_own(self, result);
}

ncclResult_t ncclGroupStart(void)
{
    group.depth++;
    return ncclSuccess;
}
GN_TWIN(ncclGroupStart);

ncclResult_t ncclGroupEnd(void)
{
    return end(&group, NULL);
}
GN_TWIN(ncclGroupEnd);

ncclResult_t ncclGroupSimulateEnd(void *info)
{
    gn_group_open_real();
    return end(&group, info);
}
GN_TWIN(ncclGroupSimulateEnd);
