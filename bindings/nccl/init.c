/* The functions that make communicators. Each describes a job, and hands it on. */
#include <stdlib.h>

#include "bindings/nccl/group.h"

_Static_assert(sizeof(ncclUniqueId) == sizeof(gpucoll_id_t), "an id of ours travels as NCCL's");

enum { CURRENT_DEVICE = -1 };

static ncclResult_t refuse_null(const char *argument)
{
    return gn_fail(ncclInvalidArgument, "%s is NULL.\nPass an address.", argument);
}

/* With NCCL_COMM_ID, each rank may make the id for itself, and only NCCL's own are then the same. */
static ncclResult_t make_id(ncclUniqueId *id, const void *caller)
{
    ncclResult_t result = id ? gn_load_core() : refuse_null("ncclGetUniqueId: uniqueId");

    if (result)
        return result;
    if (gn_load_real() && (getenv("NCCL_COMM_ID") || gn_is_in_real(caller)))
        return GN_REAL(ncclGetUniqueId, id);
    return gn_from_core(gn_core.get_id((gpucoll_id_t *)id));
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    return make_id(id, __builtin_return_address(0));
}
GN_TWIN(ncclGetUniqueId);

/* Returns NULL with the `result`, if that is a failure already or becomes one. */
static struct gn_job *new_job(int excluded_count, bool has_comm, const ncclConfig_t *config, ncclResult_t *result)
{
    struct gn_job *job = *result ? NULL : calloc(1, sizeof *job + (size_t)excluded_count * sizeof *job->excluded);

    if (!*result && !job)
        *result = gn_out_of_memory();
    if (job && has_comm && (*result = gn_comm_new(config, &job->comm)) != ncclSuccess) {
        free(job);
        return NULL;
    }
    if (job && job->comm)
        gn_comm_grab(job->comm);
    return job;
}

/* To the CUDA runtime, a thread with no context is on device 0. libgpucoll then takes the primary context. */
static ncclResult_t find_device(int *device, gc_CUcontext *context)
{
    ncclResult_t result = gn_load_cuda();

    if (result || *device != CURRENT_DEVICE)
        return result;
    *device = 0;
    result = GN_CU(cuCtxGetCurrent, context);
    return result || !*context ? result : GN_CU(cuCtxGetDevice, device);
}

static ncclResult_t join(ncclComm_t *comm, int size, const ncclUniqueId *id, int rank, int device,
                         const ncclConfig_t *config)
{
    gc_CUcontext context = NULL;
    ncclResult_t result = comm ? find_device(&device, &context) : refuse_null("ncclCommInitRank: comm");
    struct gn_job *job;

    if (!result && (rank < 0 || rank >= size))
        result = gn_fail(ncclInvalidArgument, "a communicator of %d has no rank %d.\nCount ranks from 0.", size, rank);
    job = new_job(0, true, config, &result);
    if (comm)
        *comm = job ? job->comm : NULL;
    if (job) {
        memcpy(&job->id, id, sizeof job->id);
        job->handle = comm;
        job->comm->rank = rank;
        job->comm->size = size;
        job->comm->device = device;
        job->comm->context = context;
    }
    return gn_submit_job(job, result);
}

/* Without the real NCCL, libgpucoll says what is wrong with such an id. */
static bool is_real_id(const ncclUniqueId *id)
{
    gn_group_open_real();
    return gn_load_real() && !gn_core.id_is_valid((const gpucoll_id_t *)id);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config)
{
    return is_real_id(&id) ? GN_REAL(ncclCommInitRankConfig, comm, size, id, rank, config)
                           : join(comm, size, &id, rank, CURRENT_DEVICE, config);
}
GN_TWIN(ncclCommInitRankConfig);

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(comm, size, id, rank, NULL);
}
GN_TWIN(ncclCommInitRank);

/* Our rendezvous spreads its work over the ranks, so one id is enough. */
ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count, ncclUniqueId *ids,
                                      ncclConfig_t *config)
{
    if (!ids || id_count < 1)
        return gn_submit_job(NULL, gn_fail(ncclInvalidArgument, "%s: there is no id.\nPass one or more.", __func__));
    return is_real_id(ids) ? GN_REAL(ncclCommInitRankScalable, comm, size, rank, id_count, ids, config)
                           : join(comm, size, ids, rank, CURRENT_DEVICE, config);
}
GN_TWIN(ncclCommInitRankScalable);

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
    ncclResult_t result = comms ? gn_load_core() : refuse_null("ncclCommInitAll: comm");
    bool is_negative = count < 0;
    ncclUniqueId id;

    for (int rank = 0; devices && rank < count; rank++)
        is_negative |= devices[rank] < 0;
    if (!result && is_negative)
        result = gn_fail(ncclInvalidArgument, "%s: a number is negative.\nPass CUDA's ordinals.", __func__);
    if (result || count == 0 || (result = gn_from_core(gn_core.get_id((gpucoll_id_t *)&id))) != ncclSuccess)
        return result;
    ncclGroupStart();
    for (int rank = 0; rank < count; rank++)
        join(&comms[rank], count, &id, rank, devices ? devices[rank] : rank, NULL);
    return ncclGroupEnd();
}
GN_TWIN(ncclCommInitAll);

/* Returns a job that holds `parent`, or NULL with the `result`. */
static struct gn_job *derive(ncclComm_t parent, enum gn_origin origin, bool has_comm, int excluded_count,
                             ncclComm_t *part, const ncclConfig_t *config, ncclResult_t *result)
{
    const char *function = origin == GN_FROM_SPLIT ? "ncclCommSplit" : "ncclCommShrink";
    struct gn_job *job;

    *result = part ? gn_comm_hold(parent, function) : refuse_null("newcomm");
    if (*result || !part)
        return NULL;
    *part = NULL;
    job = new_job(excluded_count, has_comm, config ? config : parent->config, result);
    if (!job) {
        gn_comm_release(parent);
        return NULL;
    }
    job->origin = origin;
    job->parent = parent;
    job->handle = part;
    job->has_config = config != NULL;
    if (job->comm) {
        job->comm->device = parent->device;
        job->comm->context = parent->context;
    }
    return job;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *part, ncclConfig_t *config)
{
    ncclResult_t result;
    struct gn_job *job;

    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommSplit, comm, color, key, part, config);
    job = derive(comm, GN_FROM_SPLIT, color != NCCL_SPLIT_NOCOLOR, 0, part, config, &result);
    if (job) {
        job->color = color;
        job->key = key;
    }
    return gn_submit_job(job, result);
}
GN_TWIN(ncclCommSplit);

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *part, ncclConfig_t *config,
                            int flags)
{
    ncclResult_t result;
    struct gn_job *job;

    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommShrink, comm, excluded, count, part, config, flags);
    if (!excluded || count < 1)
        return gn_submit_job(NULL, gn_fail(ncclInvalidArgument, "%s: no rank is excluded.\nList some.", __func__));
    job = derive(comm, GN_FROM_SHRINK, true, count, part, config, &result);
    if (job) {
        memcpy(job->excluded, excluded, (size_t)count * sizeof *excluded);
        job->excluded_count = count;
        job->aborts_parent = flags & NCCL_SHRINK_ABORT;
    }
    return gn_submit_job(job, result);
}
GN_TWIN(ncclCommShrink);
