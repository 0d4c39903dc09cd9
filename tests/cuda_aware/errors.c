/* Drawn calls with one wrong argument. Each must give MPI's own class of error, and touch no buffer. */
#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/operand.h"

enum fault { BAD_RANK, BAD_COUNT, NULL_TYPE, UNCOMMITTED_TYPE, BAD_TAG_OR_OP, FAULTS };
enum { CALLS = 9 };

struct arguments {
    void *send, *recv;
    int count, peer, tag;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
};

static int try_call(int call, const struct arguments *a)
{
    MPI_Request request;

    switch (call) {
    case 0:
        return TRY(Send, a->send, a->count, a->type, a->peer, a->tag, a->comm);
    case 1:
        return TRY(Issend, a->send, a->count, a->type, a->peer, a->tag, a->comm, &request);
    case 2:
        return TRY(Send_init, a->send, a->count, a->type, a->peer, a->tag, a->comm, &request);
    case 3:
        return TRY(Recv, a->recv, a->count, a->type, a->peer, a->tag, a->comm, MPI_STATUS_IGNORE);
    case 4:
        return TRY(Irecv, a->recv, a->count, a->type, a->peer, a->tag, a->comm, &request);
    case 5:
        return TRY(Recv_init, a->recv, a->count, a->type, a->peer, a->tag, a->comm, &request);
    case 6:
        return TRY(Sendrecv, a->send, a->count, a->type, a->peer, a->tag, a->recv, a->count, a->type, a->peer, a->tag,
                   a->comm, MPI_STATUS_IGNORE);
    case 7:
        return TRY(Sendrecv_replace, a->recv, a->count, a->type, a->peer, a->tag, a->peer, a->tag, a->comm,
                   MPI_STATUS_IGNORE);
    default:
        return TRY(Ireduce, a->send, a->recv, a->count, a->type, a->op, a->peer, a->comm, &request);
    }
}

static void spoil(struct arguments *a, enum fault fault)
{
    if (fault == BAD_RANK)
        a->peer = MAX_RANKS;
    else if (fault == BAD_COUNT)
        a->count = -1;
    else if (fault == NULL_TYPE)
        a->type = MPI_DATATYPE_NULL;
    else if (fault == UNCOMMITTED_TYPE)
        MPI_Type_contiguous(1, MPI_INT, &a->type);
    else
        a->tag = -7, a->op = MPI_OP_NULL;
}

void case_errors(void)
{
    const int count = 1 + draw_bytes() / (int)sizeof(int), call = shared(CALLS);
    enum fault fault = shared(FAULTS);
    struct operand send = create_operand("send", MPI_INT, count), recv = create_operand("recv", MPI_INT, count);
    struct arguments a = {send.at, recv.at, count, 0, 0, MPI_INT, MPI_SUM, draw_comm(INTRA_COMM)->handle};
    int error;

    /* In a reduction, MPICH crashes on a null type, and may accept a negative count. */
    if (ON_MPICH && call == CALLS - 1 && (fault == NULL_TYPE || fault == BAD_COUNT))
        fault = BAD_RANK;
    note(", call %d, fault %d", call, fault);
    spoil(&a, fault);
    error = try_call(call, &a);
    CHECK(error != MPI_SUCCESS);
    record("the error class", error_class(error));
    release_type(&a.type);
    finish(&send);
    finish(&recv);
}
