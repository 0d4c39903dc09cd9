/*
 * Drawn sends and receives. All ranks go through one list of messages in order, and each does its part of each, so
 * blocking calls cannot deadlock. The list is run up to three times, with new data.
 */
#include <sched.h>
#include <stdlib.h>

#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/completion.h"

enum { MAX_MESSAGES = 5, MAX_ROUNDS = 3, ATTACHED_BYTES = MAX_MESSAGES * MAX_ROUNDS * 6 * MIB };
enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum form { NONBLOCKING, PERSISTENT, BLOCKING, MATCHED, MATCHED_NONBLOCKING, FORMS };

struct end {
    bool mine, probes, polls, frees_type, frees_request;
    enum form form;
    int peer, tag;
    MPI_Datatype base;
    struct operand data;
    struct pending pending;
};

struct message {
    enum mode mode;
    struct end send, recv;
};

struct plan {
    const struct comm *comm;
    bool together;   /* one MPI_Startall starts everything, in an order that MPI leaves open */
    bool one_sender; /* so that any wildcard has only one match */
    int sender, side;
    int count, rounds, round;
    struct message messages[MAX_MESSAGES];
};

static void draw_end(struct end *end, const char *name, struct signature signature, bool packed, bool receives)
{
    static const char *const forms[] = {"non-blocking", "persistent", "blocking", "Mrecv", "Imrecv"};

    /* Between like machines, packed data is the values one after another. */
    if (packed)
        signature = (struct signature){MPI_PACKED, 1, signature.base_bytes * signature.grain, signature.grains};
    note("\n    %s, peer %d, tag %d:", forms[end->form], end->peer, end->tag);
    end->base = signature.base;
    if (packed)
        end->data = create_operand(name, MPI_PACKED, signature.grain * signature.grains + receives * own(9));
    else
        end->data = receives ? draw_roomy(name, &signature) : draw_exact(name, &signature);
    end->probes = receives && end->form == BLOCKING && own(2);
    end->polls = own(2);
    end->frees_type = own(2);
    end->frees_request = !receives && end->form == NONBLOCKING && own(5) == 0;
    end->pending = (struct pending){.request = MPI_REQUEST_NULL, .operands = {&end->data}};
    end->pending.persistent = end->form == PERSISTENT;
    note("%s%s%s%s", packed ? " packed" : "", end->probes ? " probes" : "", end->frees_type ? " frees type" : "",
         end->frees_request ? " frees request" : "");
}

static void draw_route(const struct plan *plan, struct message *message)
{
    const struct comm *comm = plan->comm;
    const int side = plan->one_sender ? plan->side : shared(2);
    const bool nobody = shared(16) == 0 && (CAN_START_WITH_NO_PEER || !plan->together);
    const bool sends = !comm->inter || comm->side == side, receives = !comm->inter || comm->side != side;
    const int from = (plan->one_sender ? plan->sender : shared(12)) % (sends ? comm->size : comm->peers);
    const int step = shared(5) ? 1 + shared(2) : 0, to = (from + step) % (receives ? comm->size : comm->peers);

    message->send.mine = sends && from == comm->rank;
    message->recv.mine = receives && to == comm->rank;
    message->send.peer = nobody ? MPI_PROC_NULL : to;
    message->recv.peer = nobody ? MPI_PROC_NULL : own(3) ? from : MPI_ANY_SOURCE;
}

static bool posts_first(const struct message *message)
{
    return message->recv.form <= PERSISTENT;
}

/* Open MPI sends wrong data when a large buffered send is started a second time. */
static bool can_persist(const struct plan *plan, enum mode mode)
{
    return !ON_OPEN_MPI || mode != BUFFERED || plan->rounds == 1;
}

static void draw_message(const struct plan *plan, struct message *message, int index)
{
    static const char *const modes[] = {"standard", "synchronous", "buffered", "ready"};
    static const char *const names[MAX_MESSAGES][2] = {
        {"send 0", "recv 0"}, {"send 1", "recv 1"}, {"send 2", "recv 2"}, {"send 3", "recv 3"}, {"send 4", "recv 4"}};
    const struct signature signature = draw_signature(MPI_DATATYPE_NULL, draw_bytes());
    const int packed = shared(12);
    struct end *send = &message->send, *recv = &message->recv;

    draw_route(plan, message);
    message->mode = shared(plan->together ? READY : MODES);
    if (plan->together && !can_persist(plan, message->mode))
        message->mode = STANDARD;
    note(", %s", modes[message->mode]);
    send->tag = recv->tag = plan->one_sender && !plan->together ? 7 : index;
    if (!plan->together && (plan->one_sender || recv->peer != MPI_ANY_SOURCE) && own(3) == 0)
        recv->tag = MPI_ANY_TAG;
    recv->form = plan->together ? PERSISTENT : own(message->mode == READY ? BLOCKING : FORMS);
    send->form = plan->together ? PERSISTENT : own(recv->mine && !posts_first(message) ? BLOCKING : MATCHED);
    if (send->form == PERSISTENT && !can_persist(plan, message->mode))
        send->form = NONBLOCKING;
    if (!CAN_START_WITH_NO_PEER && send->peer == MPI_PROC_NULL) {
        send->form = send->form == PERSISTENT ? NONBLOCKING : send->form;
        recv->form = recv->form == PERSISTENT ? NONBLOCKING : recv->form;
    }
    if (send->mine)
        draw_end(send, names[index][0], signature, packed == 0, false);
    if (recv->mine)
        draw_end(recv, names[index][1], signature, packed == 1, true);
}

#define SEND(blocking, nonblocking)                                                                      \
    (end->form == PERSISTENT                                                                             \
         ? SIZED(blocking##_init, data->at, data->count, data->type, end->peer, end->tag, comm, request) \
         : EITHER(blocking, nonblocking, request, data->at, data->count, data->type, end->peer, end->tag, comm))

static void call_send(struct end *end, enum mode mode, MPI_Comm comm)
{
    const struct operand *data = &end->data;
    MPI_Request *request = end->form == BLOCKING ? NULL : &end->pending.request;

    if (mode == STANDARD)
        SEND(Send, Isend);
    else if (mode == SYNCHRONOUS)
        SEND(Ssend, Issend);
    else if (mode == BUFFERED)
        SEND(Bsend, Ibsend);
    else
        SEND(Rsend, Irsend);
}

/* With a message, it is a matching probe. */
static void probe(const struct end *end, MPI_Comm comm, MPI_Message *message)
{
    MPI_Status status;

    for (int found = false; end->polls && !found; sched_yield())
        message ? CALL(Improbe, end->peer, end->tag, comm, &found, message, &status)
                : CALL(Iprobe, end->peer, end->tag, comm, &found, &status);
    if (!end->polls)
        message ? CALL(Mprobe, end->peer, end->tag, comm, message, &status)
                : CALL(Probe, end->peer, end->tag, comm, &status);
    record_status(&status, end->base, end->data.type);
}

static void call_recv(struct end *end, MPI_Comm comm)
{
    const struct operand *data = &end->data;
    struct pending *pending = &end->pending;
    MPI_Message message = MPI_MESSAGE_NULL;

    if (end->probes || end->form >= MATCHED)
        probe(end, comm, end->probes ? NULL : &message);
    if (end->form == NONBLOCKING)
        SIZED(Irecv, data->at, data->count, data->type, end->peer, end->tag, comm, &pending->request);
    else if (end->form == PERSISTENT)
        SIZED(Recv_init, data->at, data->count, data->type, end->peer, end->tag, comm, &pending->request);
    else if (end->form == BLOCKING)
        SIZED(Recv, data->at, data->count, data->type, end->peer, end->tag, comm, &pending->status);
    else if (end->form == MATCHED)
        SIZED(Mrecv, data->at, data->count, data->type, &message, &pending->status);
    else
        SIZED(Imrecv, data->at, data->count, data->type, &message, &pending->request);
    CHECK(message == MPI_MESSAGE_NULL);
    pending->has_status = true;
}

static void start(const struct plan *plan, struct message *message, struct end *end)
{
    if (!end->mine)
        return;
    if (end->form != PERSISTENT || plan->round == 0)
        end == &message->send ? call_send(end, message->mode, plan->comm->handle) : call_recv(end, plan->comm->handle);
    if (end->frees_type && (end->form == PERSISTENT || plan->round == plan->rounds - 1))
        release_type(&end->data.type);
    if (plan->round > 0 && end->form == PERSISTENT)
        refill(&end->data);
    if (end->form == PERSISTENT && !plan->together)
        CALL(Start, &end->pending.request);
    if (end->pending.request == MPI_REQUEST_NULL)
        take_back(&end->data);
    if (end->frees_request)
        CALL(Request_free, &end->pending.request);
}

static void start_message(const struct plan *plan, struct message *message)
{
    if (posts_first(message))
        start(plan, message, &message->recv);
    if (message->mode == READY)
        MPI_Barrier(WORLD);
    start(plan, message, &message->send);
    if (!posts_first(message))
        start(plan, message, &message->recv);
}

static void start_together(struct pending **pending, int count)
{
    MPI_Request requests[2 * MAX_MESSAGES];

    for (int i = 0; i < count; i++)
        requests[i] = pending[i]->request;
    CALL(Startall, count, requests);
    for (int i = 0; i < count; i++)
        pending[i]->request = requests[i];
}

static void end_round(const struct plan *plan, struct end *end, bool receives)
{
    if (!end->mine)
        return;
    if (end->frees_request)
        take_back(&end->data);
    record_operand(&end->data);
    if (receives && end->pending.has_status)
        record_status(&end->pending.status, end->base, end->data.type);
    if (plan->round < plan->rounds - 1) {
        if (end->form != PERSISTENT)
            refill(&end->data);
        return;
    }
    if (end->form == PERSISTENT)
        CALL(Request_free, &end->pending.request);
    free_operand(&end->data);
}

static void run_round(struct plan *plan)
{
    struct pending *pending[2 * MAX_MESSAGES];
    int count = 0;

    for (struct message *message = plan->messages; message < plan->messages + plan->count; message++) {
        start_message(plan, message);
        if (message->send.mine)
            pending[count++] = &message->send.pending;
        if (message->recv.mine)
            pending[count++] = &message->recv.pending;
    }
    if (plan->together)
        start_together(pending, count);
    complete(pending, count);
    /* Only this tells the sender of a freed request that its message has arrived. */
    MPI_Barrier(WORLD);
    for (int i = 0; i < plan->count; i++) {
        end_round(plan, &plan->messages[i].send, false);
        end_round(plan, &plan->messages[i].recv, true);
    }
}

void case_messages(void)
{
    struct plan plan = {.comm = draw_comm(ANY_COMM)};
    void *attached = allocate(ATTACHED_BYTES), *detached;
    int bytes;

    plan.together = shared(6) == 0;
    plan.one_sender = shared(2);
    plan.sender = shared(12);
    plan.side = shared(2);
    plan.count = 1 + shared(MAX_MESSAGES);
    plan.rounds = 1 + shared(2) * shared(MAX_ROUNDS);
    note(", %d rounds%s", plan.rounds, plan.together ? " by MPI_Startall" : "");
    for (int i = 0; i < plan.count; i++)
        draw_message(&plan, &plan.messages[i], i);
    CALL(Buffer_attach, attached, ATTACHED_BYTES);
    for (; plan.round < plan.rounds; plan.round++)
        run_round(&plan);
    CALL(Buffer_detach, &detached, &bytes);
    CHECK(detached == attached && bytes == ATTACHED_BYTES);
    free(attached);
}
