/* The mock NCCL: making a communicator from an id. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/mock/nccl_comm.h"

enum { LEAST_STACK = 4 << 20 };

static size_t stack_bytes(void)
{
    pthread_attr_t attributes;
    size_t bytes = SIZE_MAX;

    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return bytes;
}

int check_config(const char *function, const gc_ncclConfig_t *config)
{
    if (config && (config->magic != 0xcafebeef || config->size < sizeof *config))
        return misuse(INVALID_ARGUMENT, "%s with a config that was not initialised", function);
    return 0;
}

static void trace_comm(gc_ncclComm_t comm)
{
    const struct team *team = &comm->team;
    Dl_info self;

    trace("is NCCL rank %d of %d on GPU %d with id %s", team->rank, team->size, team->gpu, team->name);
    if (dladdr(&driver, &self))
        trace("uses the NCCL in %s", self.dli_fname);
    if (comm->config.maxCTAs != INT_MIN)
        trace("asks for %d to %d CTAs", comm->config.minCTAs, comm->config.maxCTAs);
}

gc_ncclComm_t new_comm(const char *name, int rank, int size, int device, const gc_ncclConfig_t *config)
{
    gc_ncclComm_t comm = zeroed(sizeof *comm);

    comm->magic = COMM_MAGIC;
    comm->team = (struct team){.fd = -1, .rank = rank, .size = size, .gpu = driver->gpu_of(device)};
    snprintf(comm->team.name, sizeof comm->team.name, "%s", name);
    comm->device = device;
    comm->resets = driver->resets_of(comm->team.gpu);
    comm->config = config ? *config : (gc_ncclConfig_t)GC_NCCL_CONFIG_INITIALIZER;
    comm->config.size = sizeof comm->config;
    comm->blocking = number_from("NCCL_COMM_BLOCKING", comm->config.blocking != 0);
    comm->next = comms;
    while (!atomic_compare_exchange_weak(&comms, &comm->next, comm))
        continue;
    trace_comm(comm);
    return comm;
}

static int check_init(const char *function, int size, int rank, const gc_ncclConfig_t *config)
{
    if (check_config(function, config))
        return INVALID_ARGUMENT;
    if (size < 1 || size > TEAM_MAX || rank < 0 || rank >= size)
        return misuse(INVALID_ARGUMENT, "%s as rank %d of %d", function, rank, size);
    if (!find_driver() || driver->current_gpu() < 0)
        return misuse(CUDA_ERROR, "%s with no current context of the mock driver", function);
    if (stack_bytes() < LEAST_STACK)
        crash("NCCL's set-up overflows a stack of %zu bytes", stack_bytes());
    if (THROUGH_PLT(ncclGetVersion)(&(int){0}))
        return misuse(INTERNAL_ERROR, "%s: NCCL's own call of ncclGetVersion was refused", function);
    stall_if_told(function);
    return told_to_fail(function) ? GC_ncclSystemError : 0;
}

static int init(const char *function, gc_ncclComm_t *result, int size, const gc_ncclUniqueId *id, int rank,
                const gc_ncclConfig_t *config)
{
    char name[TEAM_NAME];
    int error = read_id(id, name)
                    ? check_init(function, size, rank, config)
                    : misuse(INVALID_ARGUMENT, "%s with an id that ncclGetUniqueId did not give", function);

    *result = NULL;
    group_start();
    if (!error) {
        gc_ncclComm_t comm = new_comm(name, rank, size, driver->ordinal_of(driver->current_gpu()), config);

        comm->joining = true;
        error = group_add(comm);
        __atomic_store_n(result, comm, __ATOMIC_RELEASE); /* before it blocks, so that another thread can abort it */
    }
    return group_end(error);
}

int ncclCommInitRank(gc_ncclComm_t *result, int size, gc_ncclUniqueId id, int rank)
{
    return init(__func__, result, size, &id, rank, NULL);
}

int ncclCommInitRankConfig(gc_ncclComm_t *result, int size, gc_ncclUniqueId id, int rank, gc_ncclConfig_t *config)
{
    return init(__func__, result, size, &id, rank, config);
}

int ncclCommInitRankScalable(gc_ncclComm_t *result, int size, int rank, int count, gc_ncclUniqueId *ids,
                             gc_ncclConfig_t *config)
{
    if (count < 1 || count > size)
        return misuse(INVALID_ARGUMENT, "ncclCommInitRankScalable with %d ids for %d ranks", count, size);
    return init(__func__, result, size, ids, rank, config);
}

int ncclCommInitAll(gc_ncclComm_t *results, int size, const int *devices)
{
    gc_ncclUniqueId id;
    int error = find_driver() ? THROUGH_PLT(ncclGetUniqueId)(&id) : CUDA_ERROR;

    group_start();
    for (int rank = 0; !error && rank < size; rank++) {
        if (driver->push_device(devices ? devices[rank] : rank))
            return group_end(misuse(INVALID_ARGUMENT, "ncclCommInitAll with a device that does not exist"));
        error = init(__func__, &results[rank], size, &id, rank, NULL);
        driver->pop_device();
    }
    return group_end(error);
}
