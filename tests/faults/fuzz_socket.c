/* Any bytes are refused, or give an id or messages that each part of the socket provider can act on with no harm. */
#include <string.h>

#include "runtime/base/host_info.h"
#include "runtime/bootstrap/socket_id.h"
#include "runtime/bootstrap/socket_join.h"
#include "runtime/bootstrap/socket_mailbox.h"
#include "runtime/bootstrap/socket_rendezvous.h"
#include "tests/faults/fuzz.h"
#include "tests/sockets/fake_net.h"

enum { RANKS = 2, TOKEN = 1, MESSAGES_MAX = 8, LARGEST_SIZE = 1000 };

const int fuzz_runs = 20000;

size_t fuzz_seed(unsigned index, uint8_t bytes[static FUZZ_INPUT_MAX])
{
    const uint64_t mailbox = gc_hash(0, (uint64_t[]){TOKEN, 0}, 2 * sizeof(uint64_t));
    const unsigned variant = index / GC_SOCKET_KIND_COUNT;
    const struct gc_contact contact = {{.network = variant % 3 / 2, .host = "ant"}, TOKEN};
    struct gc_socket_message message = {.kind = index % GC_SOCKET_KIND_COUNT};

    if (message.kind == GC_JOIN)
        message.join = (struct gc_join){contact, (int)(variant % RANKS), RANKS};
    else if (message.kind == GC_PROGRESS)
        message.progress =
            (struct gc_progress){TOKEN, variant % (GC_FAILED + 1), 1, 0, 2, "rank 1", {contact, contact}};
    else
        message.packet = (struct gc_packet){mailbox, mailbox, 1, 1, 0, 1, variant % 2, variant % (GC_GONE + 1), "x"};
    memcpy(bytes, &message, gc_socket_message_size(&message));
    return gc_socket_message_size(&message);
}

static void check_text(const char *text, size_t size)
{
    REQUIRE(strnlen(text, size) < size);
    for (; *text; text++)
        REQUIRE(*text == '\n' || ((unsigned char)*text >= ' ' && *text != '\x7f'));
}

/* The checksum is no secret, so the rest of an id must be checked too. */
static void read_id(const uint8_t *bytes, size_t size)
{
    gpucoll_id_t id = {0};
    struct gc_address address, again;
    uint64_t checksum;

    memcpy(&id, bytes, size < sizeof id ? size : sizeof id);
    checksum = gc_hash(1, id.bytes + sizeof checksum, sizeof id - sizeof checksum);
    memcpy(&id, &checksum, sizeof checksum);
    if (!gc_id_unpack(&id, &address))
        return;
    REQUIRE(address.interfaces.count <= GC_INTERFACES_MAX);
    gc_id_pack(&address, &id);
    REQUIRE(gc_id_unpack(&id, &again) && memcmp(&address, &again, sizeof again) == 0);
}

static void act_on(const struct gc_socket_message *message, unsigned turn)
{
    struct gc_connection visitor, *opened = fake_net.connections;

    if (message->kind == GC_PACKET)
        gc_mailbox_hear(&visitor, &message->packet);
    if (message->kind == GC_PROGRESS)
        gc_joiner_hear(&visitor, &message->progress);
    for (; opened && opened->next && turn > 0; turn--)
        opened = opened->next;
    if (opened)
        opened->hear(opened->context, opened, message);
    /* A huge rendezvous only costs time. */
    if (fake_net.listener && (message->kind != GC_JOIN || message->join.size <= LARGEST_SIZE))
        fake_net_visit(message);
    fake_net_tend();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct gc_socket_message message, part;
    struct gc_joiner joiner = {.token = TOKEN, .size = RANKS};
    struct gc_address rendezvous = {.name = 1};
    struct gc_bootstrap *mailbox;
    char received;
    ssize_t taken;
    bool done;

    read_id(bytes, size);
    REQUIRE(!gc_listener_open(&joiner.rendezvous, NULL, NULL, NULL, &joiner.listener) && !gc_joiner_begin(&joiner));
    REQUIRE(!gc_rendezvous_open(&rendezvous, false) && !gc_mailbox_open(TOKEN, 0, RANKS, &mailbox));
    mailbox->provider->start(mailbox, GC_SETUP_LANE, &(struct gc_sendrecv){1, 1, "x", &received, 1, 1});
    fake_net_tend();
    for (unsigned i = 0; i < MESSAGES_MAX && (taken = gc_socket_protocol.parse(&message, bytes, size)) > 0; i++) {
        REQUIRE((size_t)taken <= size && gc_socket_protocol.parse(&part, bytes, (size_t)taken - 1) == 0);
        act_on(&message, i % 3);
        bytes += taken;
        size -= (size_t)taken;
    }
    /* A connection's buffer holds one message, so a full one must never ask for more. */
    REQUIRE(size < gc_socket_protocol.largest || gc_socket_protocol.parse(&message, bytes, size) != 0);
    check_text(joiner.progress.text, sizeof joiner.progress.text);
    mailbox->provider->test(mailbox, GC_SETUP_LANE, &done);
    mailbox->provider->close(mailbox, true);
    gc_joiner_end(&joiner);
    gc_rendezvous_flush(&rendezvous, true);
    gc_listener_close(joiner.listener);
    fake_net_tend();
    REQUIRE(fake_net.open == 0);
    return 0;
}
