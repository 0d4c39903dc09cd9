#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/net/handshake.h"

enum { STAGGER_MS = 50 }; /* an address that says nothing has this long to itself, and is then raced by the next */

/* A connection that is not yet up. */
struct dial {
    struct gc_connection *connection;
    struct gc_address to;
    bool is_local, first_is_known;
    int count, tried, pending, error;
    uint8_t order[GC_INTERFACES_MAX];
    struct gc_stream *attempts[GC_INTERFACES_MAX];
    int64_t tried_at;
    char *early; /* the hello, and all that has been sent since */
    size_t early_size;
    struct dial *next;
};

struct gc_connection {
    const struct gc_protocol *protocol;
    gc_hear_fn *hear;
    void *context;
    struct gc_stream *stream; /* NULL while there is a dial */
    struct dial *dial;
};

/* Where another host has answered. */
struct known_host {
    uint64_t network;
    struct in6_addr ip;
};

static struct {
    struct dial *dials;
    uint64_t network;
    struct gc_interfaces own;
    struct known_host *hosts;
    size_t host_count;
    int hint; /* the interface that last answered; a cluster's hosts are alike */
} dialer;

static struct known_host *find_host(uint64_t network)
{
    for (size_t i = 0; i < dialer.host_count; i++)
        if (dialer.hosts[i].network == network)
            return &dialer.hosts[i];
    return NULL;
}

static void remember_host(const struct gc_address *address, int interface)
{
    struct known_host *host = find_host(address->network), *more;

    if (!host && (more = reallocarray(dialer.hosts, dialer.host_count + 1, sizeof *more)) != NULL) {
        dialer.hosts = more;
        host = &more[dialer.host_count++];
    }
    if (host)
        *host = (struct known_host){address->network, address->interfaces.ips[interface]};
    dialer.hint = interface;
}

static void end_dial(struct dial *dial)
{
    struct dial **place = &dialer.dials;

    while (*place != dial)
        place = &(*place)->next;
    *place = dial->next;
    for (int i = 0; i < dial->tried; i++)
        if (dial->attempts[i])
            gc_stream_close(dial->attempts[i]);
    dial->connection->dial = NULL;
    free(dial->early);
    free(dial);
}

void gc_connection_close(struct gc_connection *connection)
{
    if (connection->dial)
        end_dial(connection->dial);
    else
        gc_stream_close(connection->stream);
    free(connection);
}

void gc_connection_finish(struct gc_connection *connection)
{
    gc_stream_finish(connection->stream);
    free(connection);
}

/* The callback still gets the connection, to tell which it was. */
static void break_connection(struct gc_connection *connection, int error)
{
    errno = error;
    connection->hear(connection->context, connection, NULL);
    gc_connection_close(connection);
}

static void on_input(struct gc_stream *stream, int error)
{
    alignas(max_align_t) char message[GC_LARGEST_MESSAGE];
    struct gc_connection *connection = stream->owner;
    ssize_t size = 0;

    while (!error && stream->owner &&
           (size = connection->protocol->parse(message, stream->input, stream->filled)) > 0) {
        gc_stream_consume(stream, (size_t)size);
        connection->hear(connection->context, connection, message);
    }
    if (error || size < 0)
        break_connection(connection, error ? error : EPROTO);
}

static void attach(struct gc_connection *connection, struct gc_stream *stream)
{
    connection->stream = stream;
    stream->owner = connection;
    stream->filled = 0;
    stream->limit = connection->protocol->largest;
    stream->on_input = on_input;
}

struct gc_connection *gc_connection_adopt(struct gc_stream *stream, const struct gc_protocol *protocol,
                                          gc_hear_fn *hear, void *context)
{
    struct gc_connection *connection = malloc(sizeof *connection);

    if (!connection) {
        gc_stream_close(stream);
        return NULL;
    }
    *connection = (struct gc_connection){protocol, hear, .context = context};
    attach(connection, stream);
    return connection;
}

static void note_failure(struct dial *dial, int error)
{
    if (!dial->error || gc_connection_was_closed(dial->error))
        dial->error = error;
}

/* Hosts may have an address in common, such as Docker's. A refusal from it is our own host's, and says nothing. */
static void note_failed_attempt(struct dial *dial, int attempt, int error)
{
    if (dial->is_local || (attempt == 0 && dial->first_is_known) || error != ECONNREFUSED ||
        !gc_ip_is_own(&dial->to.interfaces.ips[dial->order[attempt]]))
        note_failure(dial, error);
}

static int error_of(const struct dial *dial)
{
    return dial->error ? dial->error : ENETUNREACH;
}

static void on_welcome(struct gc_stream *stream, int error);

/* Begin one more attempt. False if there is none left, and none under way. */
static bool try_next(struct dial *dial)
{
    while (dial->tried < dial->count) {
        const int fd = gc_address_connect(&dial->to, dial->is_local ? GC_LOCAL : dial->order[dial->tried]);
        struct gc_stream *stream = gc_stream_open(fd, dial->connection->protocol->largest, dial);

        dial->attempts[dial->tried++] = stream;
        if (stream) {
            dial->pending++;
            dial->tried_at = gc_net_clock();
            gc_stream_send(stream, dial->early, dial->early_size);
            gc_stream_read(stream, GC_WELCOME_SIZE, on_welcome);
            break;
        }
        note_failed_attempt(dial, dial->tried - 1, errno);
    }
    return dial->pending > 0;
}

static void fail_attempt(struct dial *dial, int attempt, int error)
{
    gc_stream_close(dial->attempts[attempt]);
    dial->attempts[attempt] = NULL;
    dial->pending--;
    note_failed_attempt(dial, attempt, error);
    if (attempt == 0 && dial->first_is_known && gc_connection_was_closed(error))
        break_connection(dial->connection, error);
    else if (!try_next(dial))
        break_connection(dial->connection, error_of(dial));
}

static void on_welcome(struct gc_stream *stream, int error)
{
    struct dial *dial = stream->owner;
    struct gc_connection *connection = dial->connection;
    int attempt = 0;

    while (dial->attempts[attempt] != stream)
        attempt++;
    if (!error && stream->filled < GC_WELCOME_SIZE)
        return;
    if (error || memcmp(stream->input, &dial->to.name, GC_WELCOME_SIZE) != 0) {
        fail_attempt(dial, attempt, error ? error : EPROTO);
        return;
    }
    if (!dial->is_local)
        remember_host(&dial->to, dial->order[attempt]);
    dial->attempts[attempt] = NULL;
    end_dial(dial);
    attach(connection, stream);
    if (connection->protocol->welcome)
        connection->hear(connection->context, connection, connection->protocol->welcome);
}

static int tend_dials(void)
{
    int pause = GC_NET_IDLE;

    for (struct dial *dial = dialer.dials; dial; dial = dial->next) {
        if (gc_net_clock() >= dial->tried_at + STAGGER_MS)
            try_next(dial);
        if (dial->tried < dial->count)
            pause = STAGGER_MS / 4;
    }
    return pause;
}

static void forget_dials(void)
{
    dialer.dials = NULL;
    dialer.network = 0;
}

static struct gc_service service = {.tend = tend_dials, .forget = forget_dials};

static void order_addresses(struct dial *dial)
{
    const struct known_host *host = find_host(dial->to.network);
    const int known = host ? gc_interfaces_find(&dial->to.interfaces, &host->ip) : -1;
    uint8_t *place;

    if (dialer.own.count == 0)
        gc_interfaces_list(&dialer.own, true);
    dial->count = (int)dial->to.interfaces.count;
    gc_interfaces_order(&dialer.own, &dial->to.interfaces, dialer.hint, dial->order);
    place = known < 0 ? NULL : memchr(dial->order, known, (size_t)dial->count);
    if (place) {
        memmove(dial->order + 1, dial->order, (size_t)(place - dial->order));
        dial->order[0] = (uint8_t)known;
        dial->first_is_known = true;
    }
    if (dial->count > 1)
        gc_net_wake(&service);
}

struct gc_connection *gc_connection_open(const struct gc_address *to, const struct gc_protocol *protocol,
                                         gc_hear_fn *hear, void *context)
{
    struct gc_connection *connection = malloc(sizeof *connection);
    struct dial *dial = connection ? malloc(sizeof *dial) : NULL;
    int error;

    if (!dial || gc_net_start(&service)) {
        free(dial);
        free(connection);
        errno = ENOMEM;
        return NULL;
    }
    if (!dialer.network)
        dialer.network = gc_address_network();
    *connection = (struct gc_connection){protocol, hear, context, .dial = dial};
    *dial = (struct dial){connection, *to, to->network == dialer.network, .count = 1, .next = dialer.dials};
    dialer.dials = dial;
    if (!dial->is_local)
        order_addresses(dial);
    gc_connection_send(connection, to->key, GC_HELLO_SIZE);
    if (try_next(dial))
        return connection;
    error = error_of(dial);
    gc_connection_close(connection);
    errno = error;
    return NULL;
}

static void send_early(struct dial *dial, const void *message, size_t size)
{
    char *early = dial->tried < dial->count ? realloc(dial->early, dial->early_size + size) : NULL;

    if (early) {
        memcpy(early + dial->early_size, message, size);
        dial->early = early;
        dial->early_size += size;
    } else if (dial->tried < dial->count) {
        dial->count = dial->tried; /* a later attempt would lack this message */
        note_failure(dial, ENOMEM);
    }
    for (int i = 0; i < dial->tried; i++)
        if (dial->attempts[i])
            gc_stream_send(dial->attempts[i], message, size);
}

void gc_connection_send(struct gc_connection *connection, const void *message, size_t size)
{
    if (connection->dial)
        send_early(connection->dial, message, size);
    else
        gc_stream_send(connection->stream, message, size);
}
