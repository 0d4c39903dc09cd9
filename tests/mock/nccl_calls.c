/* The mock NCCL: collectives, messages and operators, as far as their group. */
#include <string.h>

#include "tests/mock/nccl_comm.h"

enum { FIRST_OPERATOR = 1000, SCALAR_ON_DEVICE = 0, SCALAR_ON_HOST = 1 };

static bool is_operator(gc_ncclComm_t comm, int op)
{
    return op >= FIRST_OPERATOR && op < FIRST_OPERATOR + OPERATORS_MAX && comm->operators[op - FIRST_OPERATOR].exists;
}

int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, gc_ncclComm_t comm)
{
    const int error = check_ready(__func__, comm);
    int slot = 0;

    if (error)
        return error;
    if (!scalar || type_size(type) == 0 || (residence != SCALAR_ON_DEVICE && residence != SCALAR_ON_HOST))
        return misuse(INVALID_ARGUMENT, "ncclRedOpCreatePreMulSum with a bad scalar, type or residence");
    while (is_operator(comm, FIRST_OPERATOR + slot))
        slot++;
    if (slot == OPERATORS_MAX)
        crash("more than %d operators on one communicator", OPERATORS_MAX);
    comm->operators[slot].exists = true;
    comm->operators[slot].type = type;
    comm->operators[slot].factor = (struct factor){true, residence == SCALAR_ON_DEVICE ? scalar : NULL, 0};
    if (residence == SCALAR_ON_HOST)
        memcpy(&comm->operators[slot].factor.bits, scalar, type_size(type));
    *op = FIRST_OPERATOR + slot;
    return 0;
}

int ncclRedOpDestroy(int op, gc_ncclComm_t comm)
{
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    if (!is_operator(comm, op))
        return misuse(INVALID_ARGUMENT, "ncclRedOpDestroy of an operator that the communicator lacks");
    comm->operators[op - FIRST_OPERATOR].exists = false;
    return 0;
}

/* The call takes a copy, since the operator may be destroyed before the group ends. */
static void take_operator(gc_ncclComm_t comm, struct transfer *transfer)
{
    const int op = transfer->shape.op;

    if (is_operator(comm, op) && comm->operators[op - FIRST_OPERATOR].type == transfer->shape.type) {
        transfer->factor = comm->operators[op - FIRST_OPERATOR].factor;
        transfer->shape.op = GC_ncclSum;
    }
}

static int check_transfer(const char *function, gc_ncclComm_t comm, const struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    bool is_root = shape->root == comm->team.rank;
    bool sends = shape->kind != RECEIVE && (shape->kind != BROADCAST || is_root);
    bool receives = shape->kind != SEND && (shape->kind != REDUCE || is_root);
    size_t size = type_size(shape->type);

    if (size == 0 || shape->op < 0 || shape->op > GC_ncclAvg || shape->root < 0 || shape->root >= comm->team.size)
        return misuse(INVALID_ARGUMENT, "%s with a bad type, operation, root or peer", function);
    if (shape->count == 0)
        return 0;
    if ((sends && !transfer->send) || (receives && !transfer->recv) || (uintptr_t)transfer->send % size ||
        (uintptr_t)transfer->recv % size)
        return misuse(INVALID_ARGUMENT, "%s with buffers that are null or misaligned", function);
    reach_or_crash(comm, sends ? transfer->send : transfer->recv, size); /* a simulated call needs no more */
    return 0;
}

static int add(const char *function, gc_ncclComm_t comm, gc_CUstream stream, struct shape shape, const void *send,
               void *recv)
{
    struct transfer transfer = {.shape = shape, .send = send, .recv = recv};
    int error;

    if (comm->finalized)
        return misuse(INVALID_USAGE, "%s after ncclCommFinalize", function);
    if (shape.kind == BROADCAST && shape.root != comm->team.rank)
        transfer.send = NULL;
    if (shape.kind == REDUCE && shape.root != comm->team.rank)
        transfer.recv = NULL;
    take_operator(comm, &transfer);
    if ((error = check_transfer(function, comm, &transfer)) || shape.count == 0 || (error = group_add(comm)))
        return error;
    add_transfer(comm, stream, transfer);
    return 0;
}

static int submit(const char *function, gc_ncclComm_t comm, gc_CUstream stream, struct shape shape, const void *send,
                  void *recv)
{
    const int error = check_ready(function, comm);

    group_start();
    return group_end(error ? error : add(function, comm, stream, shape, send, recv));
}

int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, ALL_REDUCE, type, op, 0}, send, recv);
}

int ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, gc_ncclComm_t comm,
                      gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, REDUCE_SCATTER, type, op, 0}, send, recv);
}

int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, gc_ncclComm_t comm,
               gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, REDUCE, type, op, root}, send, recv);
}

int ncclAllGather(const void *send, void *recv, size_t count, int type, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, ALL_GATHER, type, 0, 0}, send, recv);
}

int ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, gc_ncclComm_t comm,
                  gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, BROADCAST, type, 0, root}, send, recv);
}

int ncclSend(const void *send, size_t count, int type, int peer, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, SEND, type, 0, peer}, send, NULL);
}

int ncclRecv(void *recv, size_t count, int type, int peer, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, RECEIVE, type, 0, peer}, NULL, recv);
}

int ncclBcast(void *buffer, size_t count, int type, int root, gc_ncclComm_t comm, gc_CUstream stream)
{
    return THROUGH_PLT(ncclBroadcast)(buffer, buffer, count, type, root, comm, stream);
}

/* The rest are messages, as in the real NCCL, from one rank or from EVERY rank, and to one or to EVERY. */
enum { EVERY = INT_MIN };

static int exchange(const char *function, gc_ncclComm_t comm, gc_CUstream stream, const char *send, char *recv,
                    size_t count, int type, int from, int to)
{
    const size_t block = count * type_size(type);
    const int root = from != EVERY ? from : to != EVERY ? to : 0;
    int error = check_ready(function, comm);

    if (!error && (root < 0 || root >= comm->team.size))
        error = misuse(INVALID_ARGUMENT, "%s with a bad root", function);
    group_start();
    for (int peer = 0; !error && peer < comm->team.size; peer++) {
        if ((from == EVERY || from == comm->team.rank) && (to == EVERY || to == peer))
            error = add(function, comm, stream, (struct shape){count, SEND, type, 0, peer},
                        send && to == EVERY ? send + block * (size_t)peer : send, NULL);
        if (!error && (to == EVERY || to == comm->team.rank) && (from == EVERY || from == peer))
            error = add(function, comm, stream, (struct shape){count, RECEIVE, type, 0, peer}, NULL,
                        recv && from == EVERY ? recv + block * (size_t)peer : recv);
    }
    return group_end(error);
}

int ncclAlltoAll(const void *send, void *recv, size_t count, int type, gc_ncclComm_t comm, gc_CUstream stream)
{
    return exchange(__func__, comm, stream, send, recv, count, type, EVERY, EVERY);
}

int ncclGather(const void *send, void *recv, size_t count, int type, int root, gc_ncclComm_t comm, gc_CUstream stream)
{
    return exchange(__func__, comm, stream, send, recv, count, type, EVERY, root);
}

int ncclScatter(const void *send, void *recv, size_t count, int type, int root, gc_ncclComm_t comm, gc_CUstream stream)
{
    return exchange(__func__, comm, stream, send, recv, count, type, root, EVERY);
}
