#include "tests/nccl/comm.h"

struct comm comm_of_first(int size)
{
    struct comm comm = {0};

    for (int i = 0; i < self.count && self.first + i < size; i++)
        comm.members[comm.count++] = (struct member){.rank = self.first + i, .size = size, .gpu = &self.gpus[i]};
    return comm;
}

int async_error(ncclComm_t handle)
{
    int state = -1;

    NCCL(ncclCommGetAsyncError(handle, &state));
    return state;
}

int comm_settle(struct comm *comm, int result)
{
    if (!comm->nonblocking || (result != ncclSuccess && result != ncclInProgress))
        return result;
    EACH_RANK (member, comm) {
        while ((result = async_error(member->handle)) == ncclInProgress)
            sleep_ms(1);
        if (result != ncclSuccess)
            return result;
    }
    return ncclSuccess;
}

void begin_for_all(const struct comm *comm)
{
    if (comm->count > 1)
        NCCL(ncclGroupStart());
}

int end_for_all(struct comm *comm, int result)
{
    const int own = comm->count > 1 ? ncclGroupEnd() : ncclSuccess;

    return comm_settle(comm, result == ncclSuccess || (result == ncclInProgress && comm->nonblocking) ? own : result);
}

void comm_join(struct comm *comm, ncclUniqueId id, ncclConfig_t *config)
{
    comm->nonblocking = config && config->blocking == 0;
    EACH_RANK (member, comm) {
        gpu_use(member->gpu);

        const int result = config ? ncclCommInitRankConfig(&member->handle, member->size, id, member->rank, config)
                                  : ncclCommInitRank(&member->handle, member->size, id, member->rank);

        if (!comm->nonblocking || result != ncclInProgress)
            NCCL(result);
    }
}

struct comm comm_open_with(int size, ncclConfig_t *config)
{
    struct comm comm = comm_of_first(size);
    const ncclUniqueId id = shared_id();

    begin_for_all(&comm);
    comm_join(&comm, id, config);
    NCCL(end_for_all(&comm, ncclSuccess));
    return comm;
}

static struct comm open_all_at_once(void)
{
    struct comm comm = comm_of_first(options.ranks);
    ncclComm_t handles[RANKS_MAX] = {0};
    int devices[RANKS_MAX];

    for (int rank = 0; rank < options.ranks; rank++)
        devices[rank] = device_of(rank);
    if (self.first == 0)
        NCCL(ncclCommInitAll(handles, options.ranks, options.gpus == options.ranks ? NULL : devices));
    share(handles, sizeof handles);
    EACH_RANK (member, &comm)
        member->handle = handles[member->rank];
    return comm;
}

struct comm comm_open(void)
{
    return options.init_all ? open_all_at_once() : comm_open_with(options.ranks, NULL);
}

void comm_destroy(struct comm *comm)
{
    EACH_RANK (member, comm)
        NCCL(ncclCommDestroy(member->handle));
}

void comm_abort(struct comm *comm)
{
    EACH_RANK (member, comm)
        NCCL(ncclCommAbort(member->handle));
}

void comm_check(struct comm *comm)
{
    EACH_RANK (member, comm) {
        int size = -1, rank = -1, device = -1;

        NCCL(ncclCommCount(member->handle, &size));
        NCCL(ncclCommUserRank(member->handle, &rank));
        NCCL(ncclCommCuDevice(member->handle, &device));
        if (size != member->size || rank != member->rank || device != member->gpu->device)
            FAIL("NCCL says rank %d of %d on device %d, not rank %d of %d on device %d", rank, size, device,
                 member->rank, member->size, member->gpu->device);
        NCCL(async_error(member->handle));
    }
}
