#include "runtime/bootstrap/socket_mailbox.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"

enum {
    INBOX_MAX = 16, /* messages from one rank on one lane */
    CLOSED_MAX = 4096,
    PATIENCE_FRACTION = 4, /* of the time that a send has taken, after which it is repeated */
};

/* The connection to another process, or to this one. */
struct link {
    struct gc_address address;
    struct gc_connection *connection; /* NULL until it is needed */
    int holders, failures;
    int64_t retries_at;
    struct link *next;
};

struct received {
    struct received *next;
    size_t length;
    char bytes[];
};

struct peer {
    int rank;
    struct link *link; /* NULL until something is sent there */
    int error;         /* why it cannot be reached; ESHUTDOWN if it has closed its mailbox */
    uint32_t sent[GC_LANE_COUNT], taken[GC_LANE_COUNT];
    struct received *inbox[GC_LANE_COUNT];
    struct peer *next;
};

/* One direction of an exchange. */
struct half {
    struct peer *peer; /* NULL once it is done */
    bool awaits_receipt;
    int64_t sends_at; /* the message, or for a receive the question */
};

/* The thread leaves a lane alone from when it has stored `ended`, with release, until the next start(). */
struct lane {
    atomic_bool ended;
    struct gc_sendrecv sendrecv;
    struct half send, recv;
    int64_t started_at;
    struct received *received;
    int error, culprit;
    char bytes[GC_BOOTSTRAP_BYTES];
};

/* The contacts of the ranks that met at one rendezvous. */
struct directory {
    int holders;
    struct gc_contact contacts[];
};

struct mailbox {
    struct gc_bootstrap bootstrap;
    uint64_t context, id;
    struct directory *directory;
    struct peer *peers;
    struct lane lanes[GC_LANE_COUNT];
    struct mailbox *next;
    int entries[]; /* in the directory, by rank */
};

static struct {
    struct mailbox *mailboxes;
    struct link *links;
    uint64_t closed[CLOSED_MAX]; /* the latest ids */
    size_t closed_count;
} process;

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};

static uint64_t id_of(uint64_t token, uint64_t context)
{
    return gc_hash(0, (const uint64_t[]){token, context}, 2 * sizeof token);
}

static const struct gc_contact *contact_of(const struct mailbox *mailbox, int rank)
{
    return &mailbox->directory->contacts[mailbox->entries[rank]];
}

static struct mailbox *find_mailbox(uint64_t id)
{
    struct mailbox *mailbox = process.mailboxes;

    while (mailbox && mailbox->id != id)
        mailbox = mailbox->next;
    return mailbox;
}

static bool was_closed(uint64_t id)
{
    for (size_t i = 0; i < CLOSED_MAX && i < process.closed_count; i++)
        if (process.closed[i] == id)
            return true;
    return false;
}

/* NULL if memory has run out. */
static struct peer *get_peer(struct mailbox *mailbox, int rank)
{
    struct peer *peer = mailbox->peers;

    while (peer && peer->rank != rank)
        peer = peer->next;
    if (!peer && (peer = malloc(sizeof *peer)) != NULL) {
        *peer = (struct peer){rank, .next = mailbox->peers};
        mailbox->peers = peer;
    }
    return peer;
}

static struct link *hold_link(const struct gc_address *address)
{
    struct link *link = process.links;

    while (link && link->address.name != address->name)
        link = link->next;
    if (!link && (link = malloc(sizeof *link)) != NULL) {
        *link = (struct link){*address, .next = process.links};
        process.links = link;
    }
    if (link)
        link->holders++;
    return link;
}

static void end_lane(struct mailbox *mailbox, struct lane *lane, int error, int culprit)
{
    lane->send.peer = lane->recv.peer = NULL;
    lane->error = error;
    lane->culprit = culprit;
    atomic_store_explicit(&lane->ended, true, memory_order_release);
    atomic_fetch_add(&mailbox->bootstrap.changes, 1);
    gc_wake(&mailbox->bootstrap.changes, &mailbox->bootstrap.sleepers);
}

static void advance(struct mailbox *mailbox, enum gc_lane index)
{
    struct lane *lane = &mailbox->lanes[index];
    struct peer *from = lane->recv.peer, *to = lane->send.peer;

    if (atomic_load_explicit(&lane->ended, memory_order_relaxed))
        return;
    if (from && from->inbox[index]) {
        lane->received = from->inbox[index];
        from->inbox[index] = lane->received->next;
        from = lane->recv.peer = NULL;
    }
    if (from && from->error)
        end_lane(mailbox, lane, from->error, from->rank);
    else if (to && to->error)
        end_lane(mailbox, lane, to->error, to->rank);
    else if (!from && !to)
        end_lane(mailbox, lane, 0, GC_NO_RANK);
}

static enum gc_outcome take(struct mailbox *mailbox, const struct gc_packet *packet)
{
    struct peer *peer = packet->from < mailbox->bootstrap.size ? get_peer(mailbox, packet->from) : NULL;
    struct received **place;
    int count = 0;

    if (!peer)
        return GC_LATER;
    if (packet->sequence != peer->taken[packet->lane] + 1)
        return GC_TAKEN; /* a copy */
    for (place = &peer->inbox[packet->lane]; *place; place = &(*place)->next)
        count++;
    if (count == INBOX_MAX || (*place = malloc(sizeof **place + packet->length)) == NULL)
        return GC_LATER;
    **place = (struct received){.length = packet->length};
    memcpy((*place)->bytes, packet->bytes, packet->length);
    peer->taken[packet->lane]++;
    return GC_TAKEN;
}

void gc_mailbox_hear(struct gc_connection *connection, const struct gc_packet *packet)
{
    struct mailbox *mailbox = find_mailbox(packet->mailbox);
    struct gc_socket_message receipt;

    receipt.kind = GC_RECEIPT;
    memcpy(&receipt.packet, packet, offsetof(struct gc_packet, bytes));
    if (!mailbox)
        receipt.packet.outcome = was_closed(packet->mailbox) ? GC_GONE : GC_LATER;
    else
        receipt.packet.outcome = packet->length ? take(mailbox, packet) : GC_TAKEN;
    /* The receipt goes first, since the process may exit as soon as it has the message. */
    gc_socket_send(connection, &receipt);
    if (mailbox)
        advance(mailbox, packet->lane);
}

static void note_receipt(struct mailbox *mailbox, const struct gc_packet *receipt)
{
    struct lane *lane = &mailbox->lanes[receipt->lane];
    struct half *half = receipt->length ? &lane->send : &lane->recv;
    const int64_t now = gc_net_clock(), pause = 1 + (now - lane->started_at) / PATIENCE_FRACTION;

    if (!half->peer || half->peer->rank != receipt->to ||
        (receipt->length && receipt->sequence != half->peer->sent[receipt->lane]))
        return;
    half->awaits_receipt = false;
    half->sends_at = now + (receipt->length && pause < GC_NET_TICK_MS ? pause : GC_NET_TICK_MS);
    if (receipt->outcome == GC_GONE)
        half->peer->error = ESHUTDOWN;
    else if (receipt->outcome == GC_TAKEN && receipt->length)
        half->peer = NULL;
    else
        gc_net_wake(&service);
    advance(mailbox, receipt->lane);
}

static void note_break(struct link *link, int error)
{
    const int pause = gc_socket_retry_ms(error, ++link->failures);

    link->connection = NULL;
    link->retries_at = gc_net_clock() + pause;
    if (pause < 0)
        link->failures = 0;
    for (struct mailbox *mailbox = process.mailboxes; mailbox; mailbox = mailbox->next) {
        for (enum gc_lane index = 0; index < GC_LANE_COUNT; index++) {
            struct half *const halves[] = {&mailbox->lanes[index].send, &mailbox->lanes[index].recv};

            for (int i = 0; i < 2; i++) {
                if (!halves[i]->peer || halves[i]->peer->link != link)
                    continue;
                halves[i]->awaits_receipt = false;
                if (pause < 0)
                    halves[i]->peer->error = error;
            }
            advance(mailbox, index);
        }
    }
    gc_net_wake(&service);
}

static void hear_link(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_socket_message *message = heard;
    struct link *link = context;
    struct mailbox *mailbox;

    (void)connection;
    if (!message) {
        note_break(link, errno);
        return;
    }
    link->failures = 0;
    if (message->kind == GC_RECEIPT && (mailbox = find_mailbox(message->packet.reply_to)) != NULL)
        note_receipt(mailbox, &message->packet);
}

static void send_packet(const struct mailbox *mailbox, enum gc_lane index, struct half *half)
{
    const struct lane *lane = &mailbox->lanes[index];
    const struct peer *peer = half->peer;
    const struct gc_packet header = {
        .mailbox = id_of(contact_of(mailbox, peer->rank)->token, mailbox->context),
        .reply_to = mailbox->id,
        .from = mailbox->bootstrap.rank,
        .to = peer->rank,
        .lane = index,
        .sequence = peer->sent[index],
        .length = half == &lane->send ? (uint32_t)lane->sendrecv.send_bytes : 0,
    };
    struct gc_socket_message message;

    message.kind = GC_PACKET;
    message.packet = header;
    memcpy(message.packet.bytes, lane->bytes, header.length);
    gc_socket_send(peer->link->connection, &message);
    half->awaits_receipt = true;
}

/* Returns in how many milliseconds it will next have something to send. */
static int64_t tend_half(struct mailbox *mailbox, enum gc_lane index, struct half *half, int64_t now)
{
    struct peer *peer = half->peer;
    struct link *link;

    if (!peer || half->awaits_receipt)
        return GC_NET_IDLE;
    if (now < half->sends_at)
        return half->sends_at - now;
    link = peer->link = peer->link ? peer->link : hold_link(&contact_of(mailbox, peer->rank)->address);
    if (!link) {
        end_lane(mailbox, &mailbox->lanes[index], ENOMEM, peer->rank);
        return GC_NET_IDLE;
    }
    if (!link->connection && now < link->retries_at)
        return link->retries_at - now;
    if (!link->connection)
        link->connection = gc_connection_open(&link->address, &gc_socket_protocol, hear_link, link);
    if (link->connection)
        send_packet(mailbox, index, half);
    else
        note_break(link, errno);
    return GC_NET_IDLE;
}

static void close_idle_links(void)
{
    for (struct link **place = &process.links, *link; (link = *place) != NULL;) {
        if (link->holders > 0) {
            place = &link->next;
            continue;
        }
        if (link->connection)
            gc_connection_close(link->connection);
        *place = link->next;
        free(link);
    }
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int tend(void)
{
    const int64_t now = gc_net_clock();
    int64_t pause = GC_NET_IDLE;

    for (struct mailbox *mailbox = process.mailboxes; mailbox; mailbox = mailbox->next) {
        for (enum gc_lane index = 0; index < GC_LANE_COUNT; index++) {
            pause = least(pause, tend_half(mailbox, index, &mailbox->lanes[index].send, now));
            pause = least(pause, tend_half(mailbox, index, &mailbox->lanes[index].recv, now));
        }
    }
    close_idle_links();
    return (int)pause;
}

static void forget(void)
{
    process.mailboxes = NULL;
    process.links = NULL;
}

static void start(struct gc_bootstrap *self, enum gc_lane index, const struct gc_sendrecv *sendrecv)
{
    struct mailbox *mailbox = (struct mailbox *)self;
    struct lane *lane = &mailbox->lanes[index];
    const bool sends = sendrecv->to != GC_NO_RANK, receives = sendrecv->from != GC_NO_RANK;

    gc_net_lock();
    free(lane->received);
    lane->received = NULL;
    lane->sendrecv = *sendrecv;
    lane->started_at = gc_net_clock();
    lane->send = (struct half){.peer = sends ? get_peer(mailbox, sendrecv->to) : NULL};
    lane->recv = (struct half){receives ? get_peer(mailbox, sendrecv->from) : NULL,
                               .sends_at = lane->started_at + GC_NET_TICK_MS};
    atomic_store_explicit(&lane->ended, false, memory_order_relaxed);
    if (lane->send.peer) {
        memcpy(lane->bytes, sendrecv->send, sendrecv->send_bytes);
        lane->send.peer->sent[index]++;
    }
    if ((sends && !lane->send.peer) || (receives && !lane->recv.peer))
        end_lane(mailbox, lane, ENOMEM, GC_NO_RANK);
    advance(mailbox, index);
    gc_net_unlock();
    gc_net_wake(&service);
}

static gpucoll_status_t explain(const struct mailbox *mailbox, int error, int rank)
{
    const struct gc_address *address =
        rank == GC_NO_RANK ? &(struct gc_address){0} : &contact_of(mailbox, rank)->address;
    char who[sizeof(struct gc_phrase)];

    snprintf(who, sizeof who, "rank %d (%s, pid %d)", gc_roster_job_rank(mailbox->bootstrap.roster, rank),
             address->host, address->pid);
    if (error == ENOMEM)
        return gc_fail_errno(error, "send to another rank");
    if (error == ESHUTDOWN)
        return gc_fail(GPUCOLL_ERR_PEER, "%s has left the communicator.\nLook for its own error.", who);
    if (gc_connection_was_closed(error))
        return gc_fail(GPUCOLL_ERR_PEER, "%s has died or exited.\nLook above for its own last words, or for a signal.",
                       who);
    return gc_fail(GPUCOLL_ERR_SYSTEM,
                   "cannot connect to %s: %s.\n"
                   "Allow TCP between the job's hosts, and name a network that they share in NCCL_SOCKET_IFNAME.",
                   who, strerror(error));
}

static gpucoll_status_t test(struct gc_bootstrap *self, enum gc_lane index, bool *done)
{
    const struct mailbox *mailbox = (struct mailbox *)self;
    const struct lane *lane = &mailbox->lanes[index];

    *done = false;
    if (!atomic_load_explicit(&lane->ended, memory_order_acquire))
        return GPUCOLL_OK;
    if (lane->error)
        return explain(mailbox, lane->error, lane->culprit);
    if (lane->received && lane->received->length != lane->sendrecv.recv_bytes)
        return gc_fail(
            GPUCOLL_ERR_MISMATCH,
            "rank %d is in another set-up than rank %d.\nMake the same calls in the same order on every rank.",
            lane->sendrecv.from, self->rank);
    if (lane->received)
        memcpy(lane->sendrecv.recv, lane->received->bytes, lane->received->length);
    *done = true;
    return GPUCOLL_OK;
}

static void free_peer(struct peer *peer)
{
    for (enum gc_lane index = 0; index < GC_LANE_COUNT; index++)
        for (struct received *received; (received = peer->inbox[index]) != NULL; free(received))
            peer->inbox[index] = received->next;
    if (peer->link)
        peer->link->holders--;
    free(peer);
}

static void close_mailbox(struct gc_bootstrap *self, bool failed)
{
    struct mailbox *mailbox = (struct mailbox *)self, **place = &process.mailboxes;

    (void)failed; /* nothing is kept for a mailbox that is closed, whatever comes */
    gc_net_lock();
    while (*place && *place != mailbox)
        place = &(*place)->next;
    if (*place) /* unless it is a parent process's */
        *place = mailbox->next;
    process.closed[process.closed_count++ % CLOSED_MAX] = mailbox->id;
    for (struct peer *peer; (peer = mailbox->peers) != NULL; free_peer(peer))
        mailbox->peers = peer->next;
    if (--mailbox->directory->holders == 0)
        free(mailbox->directory);
    gc_net_unlock();
    gc_net_wake(&service);
    for (enum gc_lane index = 0; index < GC_LANE_COUNT; index++)
        free(mailbox->lanes[index].received);
    free(mailbox);
}

static gpucoll_status_t subset(struct gc_bootstrap *self, const int *ranks, int size, int rank, uint64_t context,
                               struct gc_bootstrap **part);

static const struct gc_bootstrap_provider provider = {start, test, subset, close_mailbox};

/* The caller fills in its entries. NULL if memory has run out. */
static struct mailbox *add_mailbox(struct directory *directory, uint64_t token, uint64_t context, int rank, int size)
{
    struct mailbox *mailbox = calloc(1, sizeof *mailbox + (size_t)size * sizeof *mailbox->entries);

    if (!mailbox)
        return NULL;
    mailbox->bootstrap = (struct gc_bootstrap){.provider = &provider, .rank = rank, .size = size};
    mailbox->context = context;
    mailbox->id = id_of(token, context);
    mailbox->directory = directory;
    directory->holders++;
    for (enum gc_lane index = 0; index < GC_LANE_COUNT; index++)
        atomic_init(&mailbox->lanes[index].ended, true);
    mailbox->next = process.mailboxes;
    process.mailboxes = mailbox;
    return mailbox;
}

static gpucoll_status_t subset(struct gc_bootstrap *self, const int *ranks, int size, int rank, uint64_t context,
                               struct gc_bootstrap **part)
{
    const struct mailbox *whole = (struct mailbox *)self;
    struct mailbox *mailbox;

    gc_net_lock();
    mailbox =
        add_mailbox(whole->directory, contact_of(whole, self->rank)->token, id_of(whole->context, context), rank, size);
    for (int i = 0; mailbox && i < size; i++)
        mailbox->entries[i] = whole->entries[ranks[i]];
    gc_net_unlock();
    *part = (struct gc_bootstrap *)mailbox;
    return mailbox ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "make a communicator");
}

gpucoll_status_t gc_mailbox_open(uint64_t token, int rank, int size, struct gc_bootstrap **result)
{
    const gpucoll_status_t status = gc_net_start(&service);
    struct directory *directory =
        status ? NULL : calloc(1, sizeof *directory + (size_t)size * sizeof *directory->contacts);
    struct mailbox *mailbox = directory ? add_mailbox(directory, token, 0, rank, size) : NULL;

    if (!mailbox) {
        free(directory);
        return status ? status : gc_fail_errno(ENOMEM, "make a communicator");
    }
    for (int i = 0; i < size; i++)
        mailbox->entries[i] = i;
    *result = &mailbox->bootstrap;
    return GPUCOLL_OK;
}

struct gc_contact *gc_mailbox_contacts(struct gc_bootstrap *bootstrap)
{
    return ((struct mailbox *)bootstrap)->directory->contacts;
}
