#include "runtime/bootstrap/socket_join.h"

#include <stdio.h>
#include <string.h>

enum {
    RANKS_PER_MS = 2,    /* that may ask one rendezvous for its progress */
    EARLY_RETRY_MS = 20, /* for a rendezvous that rank 0 has yet to open */
};

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};
static struct gc_joiner *newest;

static bool is_final(const struct gc_joiner *joiner)
{
    return joiner->progress.phase >= GC_COMPLETE;
}

/* With this thread's last error. */
static void fail(struct gc_joiner *joiner, gpucoll_status_t status)
{
    joiner->progress.phase = GC_FAILED;
    joiner->progress.status = status;
    snprintf(joiner->progress.text, sizeof joiner->progress.text, "%s", gpucoll_last_error());
}

static gpucoll_status_t explain(const struct gc_joiner *joiner, int error)
{
    const struct gc_address *rendezvous = &joiner->rendezvous;

    if (rendezvous->by_user && gc_connection_was_closed(error))
        return gc_fail(GPUCOLL_ERR_PEER, "rank 0 left before all ranks had joined.\nLook for its own error.");
    if (rendezvous->by_user)
        return gc_fail_errno(error, "connect to rank 0");
    if (!gc_connection_was_closed(error))
        return gc_fail(GPUCOLL_ERR_SYSTEM,
                       "cannot reach the process that made the id, at %s port %u: %s.\n"
                       "Check that it still runs and that the id is new. Allow TCP between the hosts, and name a "
                       "network that they share in NCCL_SOCKET_IFNAME.",
                       rendezvous->host, rendezvous->port, strerror(error));
    if (joiner->is_admitted)
        return gc_fail(GPUCOLL_ERR_PEER, "the process that made the id ended before all ranks had joined.\n"
                                         "Look for its own error, and keep it running until they have returned from "
                                         "gpucoll_comm_from_id().");
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "the id has been used already, or the process that made it has ended.\n"
                                         "Get a new one from gpucoll_get_id() for each communicator.");
}

static void note_break(struct gc_joiner *joiner, int error)
{
    const bool is_early = joiner->rendezvous.by_user && !joiner->is_admitted && gc_connection_was_closed(error);
    const int pause = is_early ? EARLY_RETRY_MS : gc_socket_retry_ms(error, ++joiner->failures);

    joiner->asks_at = gc_net_clock() + pause;
    if (pause < 0 && !is_final(joiner))
        fail(joiner, explain(joiner, error));
}

static void open_port(struct gc_joiner *joiner)
{
    const gpucoll_status_t status = gc_listener_open_port(joiner->listener);

    if (status)
        fail(joiner, status);
    joiner->asks_at = 0;
}

static void note_progress(struct gc_joiner *joiner, const struct gc_progress *progress)
{
    if (is_final(joiner))
        return;
    /* A job's next rendezvous has the same address as its last, which may still be ending. */
    if (progress->phase == GC_USED) {
        note_break(joiner, ECONNREFUSED);
        return;
    }
    if (progress->phase == GC_COMPLETE && (int)progress->peer_count != gc_socket_peer_count(joiner->size)) {
        note_break(joiner, EPROTO);
        return;
    }
    memcpy(&joiner->progress, progress,
           offsetof(struct gc_progress, peers) + progress->peer_count * sizeof *progress->peers);
    joiner->is_admitted = true;
    joiner->failures = 0;
    joiner->asks_at = gc_net_clock() + GC_NET_TICK_MS + joiner->size / RANKS_PER_MS;
    if (progress->phase == GC_NEEDS_PORT)
        open_port(joiner);
}

static void hear_reply(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_socket_message *message = heard;
    struct gc_joiner *joiner = context;

    if (message && message->kind == GC_PROGRESS)
        note_progress(joiner, &message->progress);
    else
        note_break(joiner, message ? EPROTO : errno);
    if (message)
        gc_connection_close(connection);
    joiner->connection = NULL;
    gc_net_wake(&service);
}

void gc_joiner_hear(struct gc_connection *connection, const struct gc_progress *progress)
{
    struct gc_joiner *joiner = newest;

    while (joiner && joiner->token != progress->token)
        joiner = joiner->next;
    if (joiner)
        note_progress(joiner, progress);
    gc_socket_send(connection, &(struct gc_socket_message){GC_RECEIPT, .packet.outcome = joiner ? GC_TAKEN : GC_GONE});
    gc_net_wake(&service);
}

static void ask(struct gc_joiner *joiner)
{
    const struct gc_socket_message message = {
        GC_JOIN, .join = {{*gc_listener_address(joiner->listener), joiner->token}, joiner->rank, joiner->size}};

    joiner->connection = gc_connection_open(&joiner->rendezvous, &gc_socket_protocol, hear_reply, joiner);
    if (joiner->connection)
        gc_socket_send(joiner->connection, &message);
    else
        note_break(joiner, errno);
}

static int tend(void)
{
    const int64_t now = gc_net_clock();
    int64_t due_at = now + (newest ? GC_NET_TICK_MS : GC_NET_IDLE);

    for (struct gc_joiner *joiner = newest; joiner; joiner = joiner->next) {
        if (is_final(joiner) && joiner->connection) {
            gc_connection_close(joiner->connection);
            joiner->connection = NULL;
        }
        if (!is_final(joiner) && !joiner->connection && now >= joiner->asks_at)
            ask(joiner);
        if (!is_final(joiner) && !joiner->connection && joiner->asks_at < due_at)
            due_at = joiner->asks_at;
    }
    return (int)(due_at - now);
}

static void forget(void)
{
    newest = NULL;
}

gpucoll_status_t gc_joiner_begin(struct gc_joiner *joiner)
{
    const gpucoll_status_t status = gc_net_start(&service);

    if (status)
        return status;
    if (joiner->rendezvous.network != gc_listener_address(joiner->listener)->network)
        open_port(joiner);
    joiner->next = newest;
    newest = joiner;
    gc_net_wake(&service);
    return GPUCOLL_OK;
}

void gc_joiner_end(struct gc_joiner *joiner)
{
    struct gc_joiner **place = &newest;

    if (!is_final(joiner))
        joiner->progress.phase = GC_FAILED;
    while (joiner->connection) {
        gc_net_wake(&service);
        gc_net_wait();
    }
    while (*place != joiner)
        place = &(*place)->next;
    *place = joiner->next;
}
