/* Drawn calls in which every rank sends to one neighbour and receives from another. */
#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/completion.h"

enum { TAG = 5 };

struct exchange {
    MPI_Comm comm;
    int to, from, tag;
    struct signature signature;
    struct operand send, recv;
};

/* A ring, or a line whose ends have MPI_PROC_NULL. */
static struct exchange draw_exchange(void)
{
    const struct comm *comm = draw_comm(ANY_COMM);
    const bool ring = shared(2);
    struct exchange x = {.comm = comm->handle, .signature = draw_signature(MPI_DATATYPE_NULL, draw_bytes())};

    if (comm->inter) {
        x.to = x.from = comm->rank < comm->peers ? comm->rank : MPI_PROC_NULL;
    } else {
        x.to = ring || comm->rank + 1 < comm->size ? (comm->rank + 1) % comm->size : MPI_PROC_NULL;
        x.from = ring || comm->rank > 0 ? (comm->rank + comm->size - 1) % comm->size : MPI_PROC_NULL;
    }
    if (x.from != MPI_PROC_NULL && own(3) == 0)
        x.from = MPI_ANY_SOURCE;
    x.tag = own(3) ? TAG : MPI_ANY_TAG;
    note(", to %d, from %d:", x.to, x.from);
    x.send = draw_exact("send", &x.signature);
    x.recv = draw_roomy("recv", &x.signature);
    return x;
}

#define BOTH(x)                                                                                                 \
    (x)->send.at, (x)->send.count, (x)->send.type, (x)->to, TAG, (x)->recv.at, (x)->recv.count, (x)->recv.type, \
        (x)->from, (x)->tag, (x)->comm
#define REPLACING(x) (x)->send.at, (x)->send.count, (x)->send.type, (x)->to, TAG, (x)->from, (x)->tag, (x)->comm

static void exchange_blocking(struct exchange *x, bool replaces)
{
    MPI_Status room, *status = own(4) ? &room : MPI_STATUS_IGNORE;

    note(" MPI_Sendrecv%s", replaces ? "_replace" : "");
    replaces ? SIZED(Sendrecv_replace, REPLACING(x), status) : SIZED(Sendrecv, BOTH(x), status);
    take_back(&x->send);
    take_back(&x->recv);
    if (status == &room)
        record_status(status, x->signature.base, replaces ? x->send.type : x->recv.type);
}

#if MPI_VERSION >= 4
static bool sends_contiguously(const struct exchange *x)
{
    return x->send.type == x->signature.base && extent_of(x->send.type) == x->signature.base_bytes;
}

static void exchange_nonblocking(struct exchange *x, bool replaces)
{
    struct pending pending = {.operands = {&x->send, &x->recv}};

    /* MPICH's MPI_Isendrecv_replace sends wrong data for a type with gaps or an offset. */
    if (ON_MPICH && !sends_contiguously(x))
        replaces = false;
    note(" MPI_Isendrecv%s", replaces ? "_replace" : "");
    replaces ? SIZED(Isendrecv_replace, REPLACING(x), &pending.request) : SIZED(Isendrecv, BOTH(x), &pending.request);
    if (own(2)) {
        release_type(&x->send.type);
        release_type(&x->recv.type);
    }
    complete((struct pending *[]){&pending}, 1);
    /* MPICH does not fill in the status of these calls. */
    if (pending.has_status && !ON_MPICH)
        record_status(&pending.status, x->signature.base, replaces ? x->send.type : x->recv.type);
}
#else
#define exchange_nonblocking exchange_blocking
#endif

static void end_exchange(struct exchange *x)
{
    record_operand(&x->send);
    record_operand(&x->recv);
    free_operand(&x->send);
    free_operand(&x->recv);
}

void case_exchanges(void)
{
    struct exchange x = draw_exchange();
    void (*const forms[])(struct exchange *, bool) = {exchange_blocking, exchange_nonblocking};
    const int form = own(LENGTH(forms));

    forms[form](&x, own(2));
    end_exchange(&x);
}

static void post(struct exchange *x, struct pending *recv)
{
    if (!recv->persistent)
        SIZED(Irecv, x->recv.at, x->recv.count, x->recv.type, x->from, x->tag, x->comm, &recv->request);
    else
        CALL(Start, &recv->request);
}

static void cancel_in_time(struct exchange *x, struct pending *recv)
{
    post(x, recv);
    CALL(Cancel, &recv->request);
    complete(&recv, 1);
    record_operand(&x->recv);
    if (recv->has_status)
        record_status(&recv->status, x->signature.base, x->recv.type);
}

static void cancel_too_late(struct exchange *x, struct pending *recv)
{
    struct pending send = {.operands = {&x->send}};

    refill(&x->recv);
    post(x, recv);
    SIZED(Issend, x->send.at, x->send.count, x->send.type, x->to, TAG, x->comm, &send.request);
    complete((struct pending *[]){&send}, 1);
    /* Every synchronous send has now been matched. */
    MPI_Barrier(WORLD);
    CALL(Cancel, &recv->request);
    complete(&recv, 1);
    if (recv->has_status)
        record_status(&recv->status, x->signature.base, x->recv.type);
}

void case_cancels(void)
{
    struct exchange x = draw_exchange();
    struct pending recv = {.operands = {&x.recv}};

    recv.persistent = own(2) && (CAN_START_WITH_NO_PEER || x.from != MPI_PROC_NULL);
    note(" %s", recv.persistent ? "persistent" : "non-blocking");
    if (recv.persistent)
        SIZED(Recv_init, x.recv.at, x.recv.count, x.recv.type, x.from, x.tag, x.comm, &recv.request);
    cancel_in_time(&x, &recv);
    MPI_Barrier(WORLD);
    cancel_too_late(&x, &recv);
    if (recv.persistent)
        CALL(Request_free, &recv.request);
    end_exchange(&x);
}
