/* What a program can ask without making a call. */
#include <string.h>

#include "collectives/core/comm.h"
#include "collectives/reduce/gpu/launch.h"
#include "runtime/base/host_info.h"
#include "runtime/mpi/loader.h"

#define TEXT(number) #number
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *gpucoll_version(void)
{
    return VERSION(GPUCOLL_VERSION_MAJOR, GPUCOLL_VERSION_MINOR, GPUCOLL_VERSION_PATCH);
}

int gpucoll_rank(gpucoll_comm_t comm)
{
    return comm ? comm->team.rank : -1;
}

int gpucoll_size(gpucoll_comm_t comm)
{
    return comm ? comm->team.size : -1;
}

int gpucoll_local_rank(gpucoll_comm_t comm)
{
    return comm ? comm->layout.local_rank : -1;
}

int gpucoll_device(gpucoll_comm_t comm)
{
    return comm && comm->team.gpu ? comm->gpu.ordinal : -1;
}

/* Only the driver knows whether it takes our kernels. */
static gpucoll_status_t try_kernels(const struct gc_gpu *gpu)
{
    struct gc_kernels *kernels = NULL;
    gpucoll_status_t status = gc_ipc_backend.probe(gpu);

    if (!status)
        status = gc_kernels_acquire(gpu, &kernels);
    gc_kernels_release(kernels);
    return status;
}

static gpucoll_status_t probe_device_backend(const struct gc_backend *backend)
{
    const int local_rank = gc_launch().local_rank;
    struct gc_settings settings;

    gc_settings_load(&settings, NULL); /* a bad value is for a communicator to refuse */
    if (gc_cuda_load() || gc_gpu_check_device(settings.device))
        return GPUCOLL_ERR_UNAVAILABLE;
    if (backend == &gc_nccl_backend)
        return backend->probe(NULL);
    return gc_gpu_visit(settings.device, local_rank > 0 ? local_rank : 0, try_kernels) ? GPUCOLL_ERR_UNAVAILABLE
                                                                                       : GPUCOLL_OK;
}

gpucoll_status_t gpucoll_backend_available(const char *backend)
{
    struct gc_settings spelling = {0};
    const struct gc_backend *found = NULL;

    if (backend && gc_settings_parse(&spelling, GC_SETTING_BACKENDS, backend) == GPUCOLL_OK)
        found = gc_backend_named(spelling.backends, strlen(spelling.backends));
    if (!found)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: backend \"%.64s\" is unknown.\nPass one of ipc, nccl, shm, mpi and peer.", __func__,
                       backend ? backend : "(null)");
    if (found->space == GC_DEVICE)
        return probe_device_backend(found);
    if (found->calls_mpi)
        return gc_mpi_require();
    return found->probe ? found->probe(NULL) : GPUCOLL_OK;
}

/* A device route that begins with another library lacks the calls that only our kernels can adapt to it. */
static gpucoll_status_t check_kernels(gpucoll_comm_t comm, const struct gc_plan *plan, struct gc_call *call)
{
    const struct gc_backend *first = plan->stages.items[0];

    if (gc_call_reduces(call))
        gc_call_simplify(call);
    if (first->space == GC_DEVICE && first->requirements &&
        (gc_call_scans(call) ||
         gc_type_adapter_intervenes(call, first->requirements(call, comm->team.size), comm->settings.reproducible)))
        return gc_kernels_probe(comm->team.gpu);
    return GPUCOLL_OK;
}

/* Check the arguments of `function`, and clear its result, `name`. *route is set only on success. */
static gpucoll_status_t find_route(const char *function, gpucoll_comm_t comm, struct gc_call call, const char **name,
                                   const struct gc_route **route)
{
    gpucoll_status_t status = gc_comm_check(comm, function);
    enum gc_space space = GC_HOST;

    if (!name)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: route is NULL.\nPass the address of a pointer.", function);
    *name = NULL;
    if (!status && (unsigned)call.kind > GPUCOLL_SENDRECV)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT,
                         "%s: collective %d is unknown.\nPass a gpucoll_collective_t, such as GPUCOLL_ALLREDUCE.",
                         function, (int)call.kind);
    if (!status)
        status = gc_call_check_form(&call, function, comm->team.size);
    if (!status && call.count > PTRDIFF_MAX / gc_types[call.type].size)
        status = gc_call_overflow(function, call.count, call.type);
    if (!status)
        status = gc_comm_space(comm, call.stream, function, &space);
    if (!status)
        status = gc_route_check(&comm->routes[space]);
    if (!status)
        status = check_kernels(comm, &comm->routes[space].plan, &call);
    if (!status && comm->routes[space].engine && !gc_engine_runs(comm->routes[space].engine, call.kind))
        status = gc_route_refuse_kind(&comm->routes[space], call.kind);
    if (!status)
        *route = &comm->routes[space];
    return status;
}

gpucoll_status_t gpucoll_comm_route(gpucoll_comm_t comm, gpucoll_collective_t collective, gpucoll_type_t type,
                                    gpucoll_op_t op, gpucoll_stream_t stream, const char **route)
{
    const struct gc_call call = {(enum gc_kind)collective, type, op, .stream = stream};
    const struct gc_route *found = NULL;
    const gpucoll_status_t status = find_route(__func__, comm, call, route, &found);

    if (found)
        *route = found->name;
    return status;
}

gpucoll_status_t gpucoll_comm_route_for(gpucoll_comm_t comm, gpucoll_collective_t collective, size_t count,
                                        gpucoll_type_t type, gpucoll_op_t op, gpucoll_stream_t stream,
                                        const char **route)
{
    const struct gc_call call = {(enum gc_kind)collective, type, op, .count = count, .stream = stream};
    const struct gc_route *found = NULL;
    const gpucoll_status_t status = find_route(__func__, comm, call, route, &found);

    if (found)
        *route = gc_route_name_for(found, call.kind, gc_call_block(&call));
    return status;
}
