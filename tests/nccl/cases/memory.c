/* Calls on memory from ncclMemAlloc, which is then registered, and on pinned memory. */
#include "tests/nccl/cases.h"

#define BYTES (4 * MIB)

static void use_own_memory(bool as_window)
{
    struct comm comm = comm_open();
    struct gpu gpus[RANKS_MAX];
    void *handles[RANKS_MAX] = {0};

    EACH_RANK (member, &comm) {
        gpus[member->rank] = *member->gpu;
        member->gpu = &gpus[member->rank];
        gpu_use(member->gpu);
        NCCL(ncclMemAlloc((void **)&member->gpu->arena, BYTES));
    }
    begin_for_all(&comm);
    EACH_RANK (member, &comm)
        NCCL(as_window ? ncclCommWindowRegister(member->handle, member->gpu->arena, BYTES, &handles[member->rank],
                                                NCCL_WIN_COLL_SYMMETRIC)
                       : ncclCommRegister(member->handle, member->gpu->arena, BYTES, &handles[member->rank]));
    NCCL(end_for_all(&comm, ncclSuccess));
    for (enum kind kind = ALL_REDUCE; kind < KINDS; kind++)
        run_call(&comm, (struct spec){kind, 20000, ncclFloat32, .root = 1});
    barrier(); /* a free may wait for the streams of all ranks in the process */
    EACH_RANK (member, &comm) {
        gpu_use(member->gpu);
        NCCL((as_window ? ncclCommWindowDeregister : ncclCommDeregister)(member->handle, handles[member->rank]));
        NCCL(ncclMemFree(member->gpu->arena));
    }
    comm_destroy(&comm);
}

void memory_registered(void)
{
    use_own_memory(false);
}

void memory_window(void)
{
    use_own_memory(true);
}

/* NCCL's kernels take pinned host memory, so the calls that a tuning file takes from them must too. */
void memory_pinned(void)
{
    CHECK(options.per_process == 1);

    struct comm comm = comm_open();
    struct gpu gpu = *comm.members->gpu;

    comm.members->gpu = &gpu;
    CU(cuMemAllocHost, (void **)&gpu.arena, BYTES);
    run_call(&comm, (struct spec){ALL_REDUCE, 100, ncclFloat32, .op = ncclSum});
    CU(cuMemFreeHost, gpu.arena);
    comm_destroy(&comm);
}
