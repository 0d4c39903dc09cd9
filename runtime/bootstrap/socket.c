#include "runtime/bootstrap/socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/host_info.h"
#include "runtime/base/rank_exits.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/wait.h"
#include "runtime/bootstrap/socket_id.h"
#include "runtime/bootstrap/socket_join.h"
#include "runtime/bootstrap/socket_mailbox.h"
#include "runtime/bootstrap/socket_rendezvous.h"

enum {
    CONTACTS_PER_MESSAGE = GC_BOOTSTRAP_BYTES / sizeof(struct gc_contact),
    NAP_NS = 100000000,
    WARNING_FACTOR = 4, /* between the waits at which a warning is repeated */
    EXIT_PATIENCE_S = 2,
};

/* One rank's wait for the others. */
struct patience {
    const struct gc_settings *settings;
    const int *cancelled; /* may be NULL */
    int rank;
    bool needs_whole_job; /* its ranks seem to be the launcher's, and some have yet to come */
    bool is_hopeless;
    struct gc_stopwatch stopwatch;
    double warned_at;
};

/* Where other ranks reach those of this process. It lasts as long as the process, whose end it shows. */
static struct {
    struct gc_listener *listener;
    uint64_t tokens;
} endpoint;

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_socket_message *message = heard;

    (void)context;
    if (message && message->kind == GC_PACKET)
        gc_mailbox_hear(connection, &message->packet);
    else if (message && message->kind == GC_PROGRESS)
        gc_joiner_hear(connection, &message->progress);
}

static int tend(void)
{
    return GC_NET_IDLE;
}

static void forget(void)
{
    endpoint.listener = NULL;
}

static gpucoll_status_t open_endpoint(void)
{
    static struct gc_service service = {.tend = tend, .forget = forget};
    struct gc_address own;
    gpucoll_status_t status = gc_net_start(&service);

    if (status || endpoint.listener)
        return status;
    status = gc_address_make(&own);
    return status ? status : gc_listener_open(&own, &gc_socket_protocol, hear, NULL, &endpoint.listener);
}

/* All ranks wait for the same ones, so only one of them `warns`. */
static gpucoll_status_t check_patience(struct patience *patience, const char *absent, bool warns)
{
    const struct gc_settings *settings = patience->settings;
    const double waited = (double)gc_stopwatch_read(&patience->stopwatch, gc_now()) / 1e9;

    if (patience->cancelled && __atomic_load_n(patience->cancelled, __ATOMIC_RELAXED))
        return gc_fail(GPUCOLL_ERR_PEER, "rank %d has given up waiting for %s.\nMake a new id.", patience->rank,
                       absent);
    patience->is_hopeless = patience->needs_whole_job && waited >= EXIT_PATIENCE_S && gc_rank_has_exited();
    if (patience->is_hopeless)
        return gc_fail(GPUCOLL_ERR_PEER,
                       "rank %d (%s) waits for %s to make a communicator, and a rank of the job has exited.\n"
                       "Make the same calls on every rank before leaving. PyTorch makes a communicator in its first "
                       "collective.",
                       patience->rank, gc_host_name(), absent);
    if (settings->timeout > 0 && waited >= settings->timeout)
        return gc_fail(GPUCOLL_ERR_TIMEOUT,
                       "rank %d (%s) has waited %g s for %s, to make a new communicator.\n"
                       "Check that every rank has been started%s, or raise GPUCOLL_TIMEOUT.",
                       patience->rank, gc_host_name(), settings->timeout, absent,
                       settings->nccl_rules ? " with gpucoll's libnccl.so.2" : "");
    if (warns && settings->warn_after > 0 && waited >= settings->warn_after &&
        waited >= WARNING_FACTOR * patience->warned_at) {
        patience->warned_at = waited;
        gc_log(GC_LOG_WARN, "rank %d (%s) has waited %.1f s for %s, to make a new communicator.\n%s", patience->rank,
               gc_host_name(), waited, absent, gc_settings_stall_advice(settings));
    }
    return GPUCOLL_OK;
}

static gpucoll_status_t await_rendezvous(const struct gc_joiner *joiner, struct patience *patience)
{
    const struct gc_progress *progress = &joiner->progress;
    const char *server = joiner->rendezvous.by_user ? "rank 0" : "the process that made the id";

    while (progress->phase < GC_COMPLETE) {
        const gpucoll_status_t status =
            joiner->is_admitted ? check_patience(patience, progress->text, progress->first_present == joiner->rank)
                                : check_patience(patience, server, true);

        if (status)
            return status;
        gc_net_wait();
    }
    return progress->phase == GC_COMPLETE ? GPUCOLL_OK
                                          : gc_fail((gpucoll_status_t)progress->status, "%s", progress->text);
}

/* With the lock held. Afterwards the mailbox has the contacts of this rank and of its peers. */
static gpucoll_status_t meet(struct gc_joiner *joiner, struct patience *patience, struct gc_bootstrap **result)
{
    gpucoll_status_t status = open_endpoint();
    struct gc_contact *contacts;

    joiner->listener = endpoint.listener;
    joiner->token = ++endpoint.tokens;
    if (!status)
        status = gc_mailbox_open(joiner->token, joiner->rank, joiner->size, result);
    if (!status)
        status = gc_joiner_begin(joiner);
    if (status)
        return status;
    status = await_rendezvous(joiner, patience);
    gc_joiner_end(joiner);
    if (status)
        return status;
    contacts = gc_mailbox_contacts(*result);
    contacts[joiner->rank] = (struct gc_contact){*gc_listener_address(endpoint.listener), joiner->token};
    for (int i = 0; i < (int)joiner->progress.peer_count; i++)
        contacts[gc_socket_peer(joiner->rank, joiner->size, i)] = joiner->progress.peers[i];
    return GPUCOLL_OK;
}

static gpucoll_status_t exchange(struct gc_bootstrap *self, const struct gc_sendrecv *sendrecv,
                                 struct patience *patience)
{
    char absent[sizeof "rank -2147483648 or rank -2147483648"];

    snprintf(absent, sizeof absent, sendrecv->from == sendrecv->to ? "rank %d" : "rank %d or rank %d", sendrecv->from,
             sendrecv->to);
    self->provider->start(self, GC_SETUP_LANE, sendrecv);
    for (;;) {
        const uint32_t seen = atomic_load(&self->changes);
        bool done;
        gpucoll_status_t status = self->provider->test(self, GC_SETUP_LANE, &done);

        if (!status && !done)
            status = check_patience(patience, absent, true);
        if (status || done)
            return status;
        atomic_fetch_add(&self->sleepers, 1);
        gc_futex_wait(&self->changes, seen, NAP_NS);
        atomic_fetch_sub(&self->sleepers, 1);
    }
}

/* Bruck's all-gather: a rank that has the `known` contacts from its own on gets as many again from `known` ranks on. */
static gpucoll_status_t gather_step(struct gc_bootstrap *self, int step, struct patience *patience)
{
    struct gc_contact *contacts = gc_mailbox_contacts(self), sent[CONTACTS_PER_MESSAGE], got[CONTACTS_PER_MESSAGE];
    const int rank = self->rank, size = self->size, known = 1 << step;
    const int from = gc_socket_peer(rank, size, 2 * step), to = gc_socket_peer(rank, size, 2 * step + 1);
    const int total = known < size - known ? known : size - known;

    for (int done = 0; done < total; done += CONTACTS_PER_MESSAGE) {
        const int count = total - done < CONTACTS_PER_MESSAGE ? total - done : CONTACTS_PER_MESSAGE;
        const size_t bytes = (size_t)count * sizeof *sent;
        gpucoll_status_t status;

        for (int i = 0; i < count; i++)
            sent[i] = contacts[(rank + done + i) % size];
        status = exchange(self, &(struct gc_sendrecv){to, from, sent, got, bytes, bytes}, patience);
        if (status)
            return status;
        for (int i = 0; i < count; i++) {
            if (!gc_contact_accept(&got[i]))
                return gc_fail(GPUCOLL_ERR_SYSTEM, "rank %d sent an address that is not valid.", from);
            contacts[(from + done + i) % size] = got[i];
        }
    }
    return GPUCOLL_OK;
}

static gpucoll_status_t join(const struct gc_address *rendezvous, int rank, int size,
                             const struct gc_settings *settings, const int *cancelled, struct gc_bootstrap **result)
{
    struct gc_joiner joiner = {*rendezvous, .rank = rank, .size = size};
    struct patience patience = {settings, cancelled, rank, .needs_whole_job = gc_socket_is_whole_job(rank, size)};
    struct gc_bootstrap *self = NULL;
    gpucoll_status_t status;

    gc_net_lock();
    status = meet(&joiner, &patience, &self);
    gc_net_unlock();
    if (!status) /* all have come, so what follows is another wait */
        patience = (struct patience){settings, cancelled, .rank = rank};
    for (int step = 0; !status && 1 << step < size; step++)
        status = gather_step(self, step, &patience);
    if (status && self)
        self->provider->close(self, true);
    gc_net_lock();
    gc_rendezvous_flush(rendezvous, rendezvous->by_user && rank == 0);
    gc_net_unlock();
    if ((status == GPUCOLL_ERR_TIMEOUT || patience.is_hopeless) && settings->on_fault == GC_ON_FAULT_ABORT) {
        gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
        fflush(stdout);
        _exit(EXIT_FAILURE);
    }
    *result = status ? NULL : self;
    return status;
}

static gpucoll_status_t check_place(int rank, int size)
{
    if (size < 1 || size > GC_SOCKET_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "a communicator cannot have %d ranks.\nGive a size from 1 to %d.", size,
                       GC_SOCKET_RANKS_MAX);
    if (rank < 0 || rank >= size)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "a communicator of %d has no rank %d.\nGive a rank from 0 to %d.", size,
                       rank, size - 1);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_socket_make_id(gpucoll_id_t *id)
{
    struct gc_address address;
    gpucoll_status_t status = gc_address_make(&address);

    gc_net_lock();
    if (!status)
        status = gc_rendezvous_open(&address, true);
    gc_net_unlock();
    if (!status)
        gc_id_pack(&address, id);
    return status;
}

gpucoll_status_t gc_socket_bootstrap_open(const gpucoll_id_t *id, int rank, int size,
                                          const struct gc_settings *settings, const int *cancelled,
                                          struct gc_bootstrap **result)
{
    const gpucoll_status_t status = check_place(rank, size);
    struct gc_address rendezvous;

    if (status)
        return status;
    if (!gc_id_unpack(id, &rendezvous))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "the id is not one that gpucoll_get_id() of this release has made.\n"
                       "Make it in one process, and copy all %zu bytes to every rank: it is not a string.",
                       sizeof *id);
    return join(&rendezvous, rank, size, settings, cancelled, result);
}

static gpucoll_status_t serve_job(struct gc_address *rendezvous)
{
    gpucoll_status_t status;

    gc_net_lock();
    status = gc_rendezvous_open(rendezvous, false);
    if (status && errno == EADDRINUSE)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT,
                         "another process on %s is already rank 0 of this job.\n"
                         "Give each rank a RANK of its own, and each job a MASTER_PORT of its own.",
                         gc_host_name());
    gc_net_unlock();
    return status;
}

gpucoll_status_t gc_socket_bootstrap_open_local(const char *job, int rank, int size, const struct gc_settings *settings,
                                                struct gc_bootstrap **result)
{
    gpucoll_status_t status = check_place(rank, size);
    struct gc_address rendezvous;

    gc_address_derive(&rendezvous, job);
    if (!status && rank == 0)
        status = serve_job(&rendezvous);
    return status ? status : join(&rendezvous, rank, size, settings, NULL, result);
}
