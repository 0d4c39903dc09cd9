/*
 * Sends and receives. MPI matches every message, so tags, order, statuses and errors are its own. A device buffer is
 * copied to the host when its send is posted, and from there when the program sees its receive complete.
 */
#include <stdlib.h>

#include "bindings/mpi/quiet.h"
#include "bindings/mpi/transfer.h"
#include "bindings/mpi/waits.h"
#include "bindings/mpi/wrap.h"

typedef int send_fn(const void *, gm_count, MPI_Datatype, int, int, MPI_Comm);
typedef int isend_fn(const void *, gm_count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
typedef int irecv_fn(void *, gm_count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

#define BUFFER(m) (m).address, (m).count, (m).type
#define ENVELOPE(m) (m).peer, (m).tag
#define MESSAGE(m) BUFFER(m), ENVELOPE(m), (m).comm

/* Either transfer may be closed. */
struct exchange {
    struct gm_request request;
    struct gm_transfer sent, received;
    isend_fn *isend; /* in the mode of a persistent send */
    bool has_no_status;
};

static struct exchange *exchange_of(const struct gm_request *request)
{
    return (struct exchange *)request;
}

static struct gm_outcome finish(struct gm_request *request, const MPI_Status *status, int code)
{
    struct exchange *self = exchange_of(request);
    int is_cancelled = 0;

    if (self->sent.slot && !self->has_no_status)
        PMPI_Test_cancelled(status, &is_cancelled);
    if (is_cancelled)
        gm_transfer_withdraw(&self->sent);
    return gm_transfer_deliver(&self->received, self->has_no_status ? NULL : status, code);
}

static void destroy(struct gm_request *request)
{
    gm_transfer_close(&exchange_of(request)->sent);
    gm_transfer_close(&exchange_of(request)->received);
    free(request);
}

static int start(struct gm_request *request)
{
    struct exchange *self = exchange_of(request);
    struct gm_message stand_in;
    int code;

    if (!self->isend)
        return MPI_SUCCESS;
    code = gm_transfer_reload(&self->sent, request->comm, &stand_in);
    if (code != MPI_SUCCESS || !self->sent.slot)
        return code;
    code = self->isend(MESSAGE(stand_in), &request->substitute);
    request->is_replaced = code == MPI_SUCCESS;
    if (!request->is_replaced)
        gm_transfer_withdraw(&self->sent);
    return code;
}

static const struct gm_request_ops single_ops = {.finish = finish, .destroy = destroy};
static const struct gm_request_ops persistent_ops = {.start = start, .finish = finish, .destroy = destroy};

static struct exchange *create_exchange(const struct gm_request_ops *ops, MPI_Comm comm)
{
    struct exchange *self = malloc(sizeof *self);

    if (self)
        *self = (struct exchange){.request = {.ops = ops, .comm = comm}};
    return self;
}

static int end_post(struct exchange *self, int code, const MPI_Request *handle)
{
    gm_transfer_end_post(&self->sent);
    gm_transfer_end_post(&self->received);
    if (code != MPI_SUCCESS)
        gm_transfer_withdraw(&self->sent);
    self->request.writes = self->received.piece.layout != NULL;
    return gm_request_track(&self->request, code, handle);
}

static int send_now(send_fn *mpi, const struct gm_message *message, int device)
{
    struct gm_transfer sent;
    int code = gm_transfer_open_send(&sent, message, device);

    if (code == MPI_SUCCESS)
        code = mpi(MESSAGE(sent.message));
    if (code != MPI_SUCCESS)
        gm_transfer_withdraw(&sent);
    gm_transfer_end_post(&sent);
    gm_transfer_close(&sent);
    return code;
}

static int post_send(isend_fn *mpi, const struct gm_message *message, int device, MPI_Request *handle)
{
    struct exchange *self = create_exchange(&single_ops, message->comm);
    int code;

    if (!self)
        return gm_request_raise(message->comm, MPI_ERR_NO_MEM);
    code = gm_transfer_open_send(&self->sent, message, device);
    return end_post(self, code == MPI_SUCCESS ? mpi(MESSAGE(self->sent.message), handle) : code, handle);
}

static int prepare_send(isend_fn *mpi, isend_fn *isend, const struct gm_message *message, int device,
                        MPI_Request *handle)
{
    struct exchange *self = create_exchange(&persistent_ops, message->comm);
    int code;

    if (!self)
        return gm_request_raise(message->comm, MPI_ERR_NO_MEM);
    self->isend = isend;
    gm_stand_ins_avoid(message);
    code = gm_transfer_open_persistent(&self->sent, message, device);
    return end_post(self, code == MPI_SUCCESS ? mpi(MESSAGE(self->sent.message), handle) : code, handle);
}

/* End a blocking receive, for which MPI has returned `code`. */
static int end_recv(struct gm_transfer *received, MPI_Status *status, int code)
{
    const struct gm_outcome outcome = gm_transfer_deliver(received, status, code);

    gm_transfer_end_post(received);
    gm_transfer_close(received);
    if (outcome.bytes)
        PMPI_Status_set_elements_x(status, MPI_BYTE, outcome.bytes);
    if (outcome.error && code == MPI_SUCCESS)
        code = gm_request_raise(received->message.comm, outcome.error);
    return gm_reaped(code);
}

/* With `matched`, the envelope of `message` means nothing. */
static int recv_now(const struct gm_message *message, int device, MPI_Message *matched, MPI_Status *status)
{
    struct gm_transfer received;
    MPI_Status own;
    int code = gm_transfer_open_recv(&received, message, device);

    status = status == MPI_STATUS_IGNORE ? &own : status;
    if (code == MPI_SUCCESS)
        code = matched ? GM_WIDE(Mrecv)(BUFFER(received.message), matched, status)
                       : GM_WIDE(Recv)(MESSAGE(received.message), status);
    return end_recv(&received, status, code);
}

static int post_recv(const struct gm_request_ops *ops, const struct gm_message *message, int device,
                     MPI_Message *matched, MPI_Request *handle)
{
    irecv_fn *mpi = ops == &persistent_ops ? GM_WIDE(Recv_init) : GM_WIDE(Irecv);
    struct exchange *self = create_exchange(ops, message->comm);
    int code;

    if (!self)
        return gm_request_raise(message->comm, MPI_ERR_NO_MEM);
    code = gm_transfer_open_recv(&self->received, message, device);
    if (code == MPI_SUCCESS)
        code = matched ? GM_WIDE(Imrecv)(BUFFER(self->received.message), matched, handle)
                       : mpi(MESSAGE(self->received.message), handle);
    return end_post(self, code, handle);
}

/* The two messages of a send-receive, and where they lie. */
struct pair {
    struct gm_message out, in;
    bool replaces;
    int from, to;
};

static inline bool needs_us(struct pair *pair)
{
    pair->from = gm_message_locate(&pair->out);
    pair->to = gm_message_locate(&pair->in);
    if (pair->from != GM_HOST || pair->to != GM_HOST || gm_stand_in_may_reach(&pair->in))
        return true;
    gm_stand_ins_avoid(&pair->out);
    return false;
}

/* Two copies of a device buffer need no replacing. */
static bool replaces_in_mpi(const struct pair *pair)
{
    return pair->replaces && pair->from == GM_HOST && pair->to == GM_HOST;
}

static int open_pair(const struct pair *pair, struct gm_transfer *sent, struct gm_transfer *received)
{
    const int code = gm_transfer_open_recv(received, &pair->in, pair->to);

    return code == MPI_SUCCESS ? gm_transfer_open_send(sent, &pair->out, pair->from) : code;
}

static int exchange_now(const struct pair *pair, MPI_Status *status)
{
    struct gm_transfer sent = {0}, received;
    const struct gm_message *out = &sent.message, *in = &received.message;
    MPI_Status own;
    int code = open_pair(pair, &sent, &received);

    status = status == MPI_STATUS_IGNORE ? &own : status;
    if (code == MPI_SUCCESS && replaces_in_mpi(pair))
        code = GM_WIDE(Sendrecv_replace)(BUFFER(*in), ENVELOPE(*out), ENVELOPE(*in), in->comm, status);
    else if (code == MPI_SUCCESS)
        code = GM_WIDE(Sendrecv)(BUFFER(*out), ENVELOPE(*out), MESSAGE(*in), status);
    if (code != MPI_SUCCESS && gm_class_of(code) != MPI_ERR_TRUNCATE)
        gm_transfer_withdraw(&sent);
    gm_transfer_end_post(&sent);
    gm_transfer_close(&sent);
    return end_recv(&received, status, code);
}

#if MPI_VERSION >= 4
/* MPICH gives no count for the receive, so the bytes that it does not cover are fetched, to go back as they were. */
static int post_exchange(const struct pair *pair, MPI_Request *handle)
{
    struct exchange *self = create_exchange(&single_ops, pair->in.comm);
    const struct gm_message *out, *in;
    int code;

    if (!self)
        return gm_request_raise(pair->in.comm, MPI_ERR_NO_MEM);
    self->has_no_status = true;
    out = &self->sent.message;
    in = &self->received.message;
    code = open_pair(pair, &self->sent, &self->received);
    if (code == MPI_SUCCESS && self->received.piece.packed && gm_piece_fetch(&self->received.piece) != MPI_SUCCESS)
        code = gm_request_raise(in->comm, MPI_ERR_OTHER);
    if (code == MPI_SUCCESS && replaces_in_mpi(pair))
        code = GM_WIDE(Isendrecv_replace)(BUFFER(*in), ENVELOPE(*out), ENVELOPE(*in), in->comm, handle);
    else if (code == MPI_SUCCESS)
        code = GM_WIDE(Isendrecv)(BUFFER(*out), ENVELOPE(*out), MESSAGE(*in), handle);
    return end_post(self, code, handle);
}
#endif

static bool could_match(const struct gm_request *request, const void *probed)
{
    const struct gm_message *found = probed, *wanted;

    if (request->ops->finish != finish || !request->writes || request->comm != found->comm)
        return false;
    wanted = &exchange_of(request)->received.message;
    return (wanted->peer == found->peer || wanted->peer == MPI_ANY_SOURCE) &&
           (wanted->tag == found->tag || wanted->tag == MPI_ANY_TAG);
}

/* A pending receive that could have taken what a probe found has taken an earlier message, and so will complete. */
static void finish_matched(const struct gm_message *probed)
{
    gm_requests_finish_early(could_match, probed);
}

static int end_probe(int code, const int *found, bool matches, MPI_Comm comm, MPI_Status *status)
{
    if (gm_reaped(code) != MPI_SUCCESS || (found && !*found) || status == MPI_STATUS_IGNORE)
        return code;
    return gm_stand_in_probed(comm, matches, finish_matched, status);
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define PARAMETERS(data_t, count_t) data_t *data, count_t count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ARGUMENTS data, count, type, peer, tag, comm

/* What waits.h is told of one end of a message. */
#define SENDING(waits) \
    .waits_for = (waits), .comm = comm, .to = peer, .from = MPI_PROC_NULL, .count = count, .type = type
#define RECEIVING(waits, source, on) .waits_for = (waits), .comm = (on), .to = MPI_PROC_NULL, .from = (source)
#define PERSISTENT .persistent = handle

/* The body follows, for all but the short messages of a program without CUDA. Those are spared even its frame. */
#define MESSAGE_CALL(name, parameters, arguments, may_skip, description)                            \
    static __attribute__((noinline)) int inspect_##name parameters;                                 \
    static inline __attribute__((always_inline)) int sort_##name parameters                         \
    {                                                                                               \
        if (may_skip && !gm_cuda_may_be_loaded() && gm_array_bytes(count, type) <= GM_STAND_IN_MIN) \
            return gm_reaped(GM_MPI(name) arguments);                                               \
        return inspect_##name arguments;                                                            \
    }                                                                                               \
    GM_WRAP(name, parameters, arguments)                                                            \
    {                                                                                               \
        return GM_SHOWN(name, sort_##name arguments, LIST description);                             \
    }                                                                                               \
    static int inspect_##name parameters

/* `staged` is the call for a device buffer. */
#define SEND(name, parameters, arguments, is_buffered, description, staged)             \
    MESSAGE_CALL(name, parameters, arguments, !is_buffered, description)                \
    {                                                                                   \
        const struct gm_message message = {(void *)data, count, type, peer, tag, comm}; \
        const int device = gm_message_locate(&message);                                 \
                                                                                        \
        if (is_buffered)                                                                \
            gm_note_buffered_send();                                                    \
        if (device != GM_HOST)                                                          \
            return staged;                                                              \
        gm_stand_ins_avoid(&message);                                                   \
        return GM_MPI(name) arguments;                                                  \
    }

#define SEND_MODE(blocking, nonblocking, is_buffered, suffix, count_t)                                          \
    SEND(blocking##suffix, (PARAMETERS(const void, count_t)), (ARGUMENTS), is_buffered,                         \
         (SENDING(GPUCOLL_WAITS_FOR_RECEIVE)), send_now(GM_WIDE(blocking), &message, device))                   \
    SEND(nonblocking##suffix, (PARAMETERS(const void, count_t), MPI_Request * handle), (ARGUMENTS, handle),     \
         is_buffered, (SENDING(0)), post_send(GM_WIDE(nonblocking), &message, device, handle))                  \
    SEND(blocking##_init##suffix, (PARAMETERS(const void, count_t), MPI_Request * handle), (ARGUMENTS, handle), \
         is_buffered, (SENDING(0), PERSISTENT),                                                                 \
         prepare_send(GM_WIDE(blocking##_init), GM_WIDE(nonblocking), &message, device, handle))

#define RECV(name, parameters, arguments, source, tag, comm, waits, more, ours)             \
    MESSAGE_CALL(name, parameters, arguments, true, (RECEIVING(waits, source, comm), more)) \
    {                                                                                       \
        const struct gm_message message = {data, count, type, source, tag, comm};           \
        const int device = gm_message_locate(&message);                                     \
                                                                                            \
        if (device != GM_HOST || gm_stand_in_may_reach(&message))                           \
            return ours;                                                                    \
        return gm_reaped(GM_MPI(name) arguments);                                           \
    }

#define MATCHED_SOURCE (!matched || *matched == MPI_MESSAGE_NO_PROC ? MPI_PROC_NULL : MPI_ANY_SOURCE)

#define RECVS(suffix, count_t)                                                                                        \
    RECV(Recv##suffix, (PARAMETERS(void, count_t), MPI_Status * status), (ARGUMENTS, status), peer, tag, comm,        \
         GPUCOLL_WAITS_FOR_SEND, , recv_now(&message, device, NULL, status))                                          \
    RECV(Irecv##suffix, (PARAMETERS(void, count_t), MPI_Request * handle), (ARGUMENTS, handle), peer, tag, comm, 0, , \
         post_recv(&single_ops, &message, device, NULL, handle))                                                      \
    RECV(Recv_init##suffix, (PARAMETERS(void, count_t), MPI_Request * handle), (ARGUMENTS, handle), peer, tag, comm,  \
         0, PERSISTENT, post_recv(&persistent_ops, &message, device, NULL, handle))                                   \
    RECV(Mrecv##suffix, (void *data, count_t count, MPI_Datatype type, MPI_Message *matched, MPI_Status *status),     \
         (data, count, type, matched, status), MATCHED_SOURCE, 0, MPI_COMM_NULL, 0, ,                                 \
         recv_now(&message, device, matched, status))                                                                 \
    RECV(Imrecv##suffix, (void *data, count_t count, MPI_Datatype type, MPI_Message *matched, MPI_Request *handle),   \
         (data, count, type, matched, handle), MATCHED_SOURCE, 0, MPI_COMM_NULL, 0, ,                                 \
         post_recv(&single_ops, &message, device, matched, handle))

#define PAIR(name, parameters, arguments, waits, ours, ...)                                                  \
    GM_WRAP(name, parameters, arguments)                                                                     \
    {                                                                                                        \
        struct pair pair = {__VA_ARGS__};                                                                    \
                                                                                                             \
        return GM_SHOWN(name, needs_us(&pair) ? ours(&pair, result) : gm_reaped(GM_MPI(name) arguments),     \
                        .waits_for = (waits), .comm = comm, .to = to, .from = from, .count = pair.out.count, \
                        .type = pair.out.type);                                                              \
    }

#define PAIRS(name, suffix, count_t, result_t, waits, ours)                                                          \
    PAIR(name##suffix,                                                                                               \
         (const void *send, count_t send_count, MPI_Datatype send_type, int to, int send_tag, void *recv,            \
          count_t recv_count, MPI_Datatype recv_type, int from, int recv_tag, MPI_Comm comm, result_t *result),      \
         (send, send_count, send_type, to, send_tag, recv, recv_count, recv_type, from, recv_tag, comm, result),     \
         waits, ours, {(void *)send, send_count, send_type, to, send_tag, comm},                                     \
         {recv, recv_count, recv_type, from, recv_tag, comm}, .replaces = false)                                     \
    PAIR(name##_replace##suffix,                                                                                     \
         (void *data, count_t count, MPI_Datatype type, int to, int send_tag, int from, int recv_tag, MPI_Comm comm, \
          result_t *result),                                                                                         \
         (data, count, type, to, send_tag, from, recv_tag, comm, result), waits, ours,                               \
         {data, count, type, to, send_tag, comm}, {data, count, type, from, recv_tag, comm}, .replaces = true)

#define MESSAGES(suffix, count_t)                    \
    SEND_MODE(Send, Isend, false, suffix, count_t)   \
    SEND_MODE(Ssend, Issend, false, suffix, count_t) \
    SEND_MODE(Bsend, Ibsend, true, suffix, count_t)  \
    SEND_MODE(Rsend, Irsend, false, suffix, count_t) \
    RECVS(suffix, count_t)                           \
    PAIRS(Sendrecv, suffix, count_t, MPI_Status, GPUCOLL_WAITS_FOR_RECEIVE | GPUCOLL_WAITS_FOR_SEND, exchange_now)

MESSAGES(, int)
#if MPI_VERSION >= 4
MESSAGES(_c, MPI_Count)
PAIRS(Isendrecv, , int, MPI_Request, 0, post_exchange)
PAIRS(Isendrecv, _c, MPI_Count, MPI_Request, 0, post_exchange)
#endif

#define PROBE(name, parameters, arguments, polling, found, matches)                                                 \
    GM_WRAP(name, parameters, arguments)                                                                            \
    {                                                                                                               \
        return GM_SHOWN(name, end_probe(GM_MPI(name) arguments, found, matches, comm, status),                      \
                        .waits_for = GPUCOLL_WAITS_FOR_SEND, .polls = (polling), .comm = comm, .to = MPI_PROC_NULL, \
                        .from = peer);                                                                              \
    }

PROBE(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status), false, NULL, false)
PROBE(Iprobe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status), (peer, tag, comm, found, status),
      true, found, false)
PROBE(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *matched, MPI_Status *status),
      (peer, tag, comm, matched, status), false, NULL, true)
PROBE(Improbe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Message *matched, MPI_Status *status),
      (peer, tag, comm, found, matched, status), true, found, true)
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
