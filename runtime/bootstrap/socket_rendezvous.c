#include "runtime/bootstrap/socket_rendezvous.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/rank_table.h"
#include "runtime/bootstrap/socket_message.h"
#include "runtime/net/listener.h"

enum {
    WIDTH = 24,        /* ranks that it tells at once */
    LINGER_MS = 60000, /* for ranks that could not be told, or have yet to come, to ask */
    FLUSH_MS = 1000,
    SILENCE_MS = 10000, /* ranks that wait keep asking, so after this long they may all have given up */
};

struct rendezvous {
    struct gc_listener *listener;
    enum gc_phase phase; /* GC_NEEDS_PORT once the ranks span hosts */
    gpucoll_status_t status;
    char text[GC_SOCKET_TEXT_SIZE];
    int size; /* 0 until a rank has come */
    int first, joined, with_port;
    struct gc_contact *contacts; /* by rank; an absent one's token is 0 */
    bool *is_ready;              /* by rank; only for name_absent() */

    int told, telling; /* of this phase, in rank order */
    struct notice {
        struct rendezvous *rendezvous;
        struct gc_connection *connection;
        int rank;
    } notices[WIDTH];
    int64_t heard_at, lingers_until;
    bool must_end;
    struct rendezvous *next;
};

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};
static struct rendezvous *newest;

static struct rendezvous *find(uint64_t name)
{
    struct rendezvous *self = newest;

    while (self && gc_listener_address(self->listener)->name != name)
        self = self->next;
    return self;
}

static bool is_decided(const struct rendezvous *self)
{
    return self->phase >= GC_COMPLETE;
}

static bool has_told_all(const struct rendezvous *self)
{
    return self->told == self->size && self->telling == 0;
}

static bool lacks_port(const struct rendezvous *self, int rank)
{
    return self->phase == GC_NEEDS_PORT && !self->contacts[rank].address.port;
}

static void enter(struct rendezvous *self, enum gc_phase phase)
{
    self->phase = phase;
    self->told = 0;
    gc_net_wake(&service);
}

static GC_PRINTF(3, 4) void fail(struct rendezvous *self, gpucoll_status_t status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(self->text, sizeof self->text, format, arguments);
    va_end(arguments);
    self->status = status;
    self->lingers_until = gc_net_clock() + LINGER_MS;
    enter(self, GC_FAILED);
}

static void name_absent(const struct rendezvous *self, char text[static GC_SOCKET_TEXT_SIZE])
{
    const struct gc_rank_table table = {self->is_ready, sizeof *self->is_ready, .ranks = self->size};
    int first = 0;

    while (first < self->size - 1 && self->is_ready[first])
        first++;
    gc_rank_table_name(&table, first, text, GC_SOCKET_TEXT_SIZE);
}

static bool has_joined(const struct rendezvous *self, const struct gc_join *join)
{
    return join->size == self->size && self->contacts[join->rank].token == join->contact.token &&
           self->contacts[join->rank].address.name == join->contact.address.name;
}

static void send_progress(const struct rendezvous *self, struct gc_connection *connection, const struct gc_join *join)
{
    struct gc_socket_message message = {
        GC_PROGRESS, .progress = {join->contact.token, self->phase, self->status, .first_present = self->first}};
    struct gc_progress *progress = &message.progress;

    if (self->phase == GC_FAILED) {
        memcpy(progress->text, self->text, sizeof progress->text);
    } else if (self->phase != GC_COMPLETE) {
        progress->phase = lacks_port(self, join->rank) ? GC_NEEDS_PORT : GC_GATHERING;
        name_absent(self, progress->text);
    } else if (has_joined(self, join)) {
        progress->peer_count = (uint32_t)gc_socket_peer_count(self->size);
        for (int i = 0; i < (int)progress->peer_count; i++)
            progress->peers[i] = self->contacts[gc_socket_peer(join->rank, self->size, i)];
    } else {
        progress->phase = GC_USED;
    }
    gc_socket_send(connection, &message);
}

static void record(struct rendezvous *self, const struct gc_join *join)
{
    struct gc_contact *contact = &self->contacts[join->rank];

    self->joined += !contact->token;
    /* An older copy of a join may come late, by another of our addresses. */
    if (!contact->address.port) {
        *contact = join->contact;
        self->with_port += contact->address.port != 0;
    }
    if (self->phase == GC_GATHERING && contact->address.network != self->contacts[self->first].address.network) {
        enter(self, GC_NEEDS_PORT);
        for (int rank = 0; rank < self->size; rank++)
            self->is_ready[rank] &= !lacks_port(self, rank);
    }
    self->is_ready[join->rank] = !lacks_port(self, join->rank);
    if (join->rank < self->first)
        self->first = join->rank;
    if ((self->phase == GC_GATHERING ? self->joined : self->with_port) == self->size)
        enter(self, GC_COMPLETE);
}

static bool make_room(struct rendezvous *self, const struct gc_join *join)
{
    self->contacts = calloc((size_t)join->size, sizeof *self->contacts + sizeof *self->is_ready);
    if (!self->contacts)
        return false;
    self->is_ready = (bool *)(self->contacts + join->size);
    self->told = self->size = join->size;
    self->first = join->rank;
    gc_net_wake(&service);
    return true;
}

static void admit(struct rendezvous *self, const struct gc_join *join)
{
    const char *host = join->contact.address.host;

    if (!self->size && !make_room(self, join))
        fail(self, GPUCOLL_ERR_MEMORY, "there is no memory for a rendezvous of %d ranks.\nFree some.", join->size);
    else if (join->size != self->size)
        fail(self, GPUCOLL_ERR_ARGUMENT,
             "ranks disagree on the size of a new communicator: rank %d (%s) gave %d, and rank %d (%s) gave %d.\n"
             "Give every rank the same size.",
             self->first, self->contacts[self->first].address.host, self->size, join->rank, host, join->size);
    else if (self->contacts[join->rank].token && !has_joined(self, join))
        fail(self, GPUCOLL_ERR_ARGUMENT,
             "rank %d of a new communicator came twice: as process %d on %s, and as process %d on %s.\n"
             "Give each rank a number of its own, from 0 to %d, and each attempt an id of its own.",
             join->rank, self->contacts[join->rank].address.pid, self->contacts[join->rank].address.host,
             join->contact.address.pid, host, self->size - 1);
    else
        record(self, join);
}

/* A connection may outlast its rendezvous, so the context is only the name. */
static void hear_rank(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_socket_message *message = heard;
    struct rendezvous *self = find((uintptr_t)context);

    if (!message)
        return;
    if (self && message->kind == GC_JOIN) {
        self->heard_at = gc_net_clock();
        if (!is_decided(self))
            admit(self, &message->join);
        send_progress(self, connection, &message->join);
    }
    gc_connection_finish(connection);
}

/* Once all have come, the ranks find out for themselves whether that one is gone. */
static void note_untold(struct rendezvous *self, int rank)
{
    if (is_decided(self))
        self->lingers_until = gc_net_clock() + LINGER_MS;
    else
        fail(self, GPUCOLL_ERR_PEER,
             "rank %d (%s) left before all ranks had joined a new communicator.\nLook for its own error.", rank,
             self->contacts[rank].address.host);
}

static void hear_receipt(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_socket_message *message = heard;
    struct notice *notice = context;
    struct rendezvous *self = notice->rendezvous;

    if (!message || message->kind != GC_RECEIPT || (message->packet.outcome == GC_GONE && !is_decided(self)))
        note_untold(self, notice->rank);
    if (message)
        gc_connection_close(connection);
    notice->connection = NULL;
    self->telling--;
    gc_net_wake(&service);
}

static void tell(struct rendezvous *self, struct notice *notice, int rank)
{
    const struct gc_join join = {self->contacts[rank], rank, self->size};

    *notice = (struct notice){
        self, gc_connection_open(&join.contact.address, &gc_socket_protocol, hear_receipt, notice), rank};
    if (!notice->connection) {
        note_untold(self, rank);
        return;
    }
    self->telling++;
    send_progress(self, notice->connection, &join);
}

static void tell_those_due(struct rendezvous *self)
{
    for (struct notice *notice = self->notices; notice < self->notices + WIDTH; notice++) {
        while (!notice->connection && self->told < self->size) {
            const int rank = self->told++;

            if (self->contacts[rank].token && (is_decided(self) || lacks_port(self, rank)))
                tell(self, notice, rank);
        }
    }
    if (!is_decided(self) && self->joined && !self->telling && gc_net_clock() >= self->heard_at + SILENCE_MS) {
        self->heard_at = gc_net_clock();
        tell(self, self->notices, self->first);
    }
}

static void end(struct rendezvous *self)
{
    for (int i = 0; i < WIDTH; i++)
        if (self->notices[i].connection)
            gc_connection_close(self->notices[i].connection);
    gc_listener_close(self->listener);
    free(self->contacts);
    free(self);
}

static int tend(void)
{
    int pause = GC_NET_IDLE;

    for (struct rendezvous **place = &newest, *self; (self = *place) != NULL;) {
        tell_those_due(self);
        if (self->must_end || (is_decided(self) && has_told_all(self) && gc_net_clock() >= self->lingers_until)) {
            *place = self->next;
            end(self);
            continue;
        }
        if (is_decided(self) || self->joined)
            pause = GC_NET_TICK_MS;
        place = &self->next;
    }
    return pause;
}

static void forget(void)
{
    newest = NULL;
}

gpucoll_status_t gc_rendezvous_open(struct gc_address *address, bool with_port)
{
    void *const context = (void *)(uintptr_t)address->name; /* NOLINT(performance-no-int-to-ptr) */
    struct rendezvous *self = calloc(1, sizeof *self);
    gpucoll_status_t status = self ? gc_net_start(&service) : gc_fail_errno(ENOMEM, "make a rendezvous");

    if (!status)
        status = gc_listener_open(address, &gc_socket_protocol, hear_rank, context, &self->listener);
    if (!self || status) {
        free(self);
        return status;
    }
    self->next = newest;
    newest = self;
    if (with_port)
        status = gc_listener_open_port(self->listener);
    *address = *gc_listener_address(self->listener);
    self->must_end = status != GPUCOLL_OK;
    gc_net_wake(&service);
    return status;
}

void gc_rendezvous_flush(const struct gc_address *address, bool ends)
{
    const int64_t deadline = gc_net_clock() + FLUSH_MS;
    struct rendezvous *self;

    while ((self = find(address->name)) != NULL && is_decided(self) && !has_told_all(self) && gc_net_clock() < deadline)
        gc_net_wait();
    while (ends && (self = find(address->name)) != NULL) {
        self->must_end = true;
        gc_net_wake(&service);
        gc_net_wait();
    }
}
