#include "runtime/bootstrap/socket_message.h"

#include <string.h>

enum { FAILURES_MAX = 10, RETRY_STEP_MS = 20 };

#define SIZE_UP_TO(member) offsetof(struct gc_socket_message, member)

/* Of the part that says how long the rest is. */
static const size_t fixed_sizes[GC_SOCKET_KIND_COUNT] = {
    [GC_JOIN] = SIZE_UP_TO(join) + sizeof(struct gc_join),
    [GC_PROGRESS] = SIZE_UP_TO(progress.peers),
    [GC_PACKET] = SIZE_UP_TO(packet.bytes),
    [GC_RECEIPT] = SIZE_UP_TO(packet.bytes),
};

size_t gc_socket_message_size(const struct gc_socket_message *message)
{
    if (message->kind == GC_PROGRESS)
        return fixed_sizes[GC_PROGRESS] + message->progress.peer_count * sizeof(struct gc_contact);
    return fixed_sizes[message->kind] + (message->kind == GC_PACKET ? message->packet.length : 0);
}

bool gc_contact_accept(struct gc_contact *contact)
{
    gc_tidy_text(contact->address.host, sizeof contact->address.host);
    return contact->address.interfaces.count <= GC_INTERFACES_MAX && contact->token != 0;
}

static bool accept_fixed_part(struct gc_socket_message *message)
{
    struct gc_progress *progress = &message->progress;
    const struct gc_packet *packet = &message->packet;

    switch (message->kind) {
    case GC_JOIN:
        return message->join.rank >= 0 && message->join.rank < message->join.size &&
               message->join.size <= GC_SOCKET_RANKS_MAX && gc_contact_accept(&message->join.contact);
    case GC_PROGRESS:
        gc_tidy_text(progress->text, sizeof progress->text);
        return progress->phase <= GC_FAILED && progress->status <= GPUCOLL_ERR_SYSTEM &&
               (progress->phase != GC_FAILED || progress->status) && progress->peer_count <= 2 * GC_SOCKET_STEPS_MAX;
    default:
        return packet->from >= 0 && packet->to >= 0 && packet->lane < GC_LANE_COUNT &&
               packet->length <= GC_BOOTSTRAP_BYTES && packet->outcome <= GC_GONE;
    }
}

static ssize_t parse(void *result, const void *bytes, size_t size)
{
    struct gc_socket_message *message = result;
    size_t fixed, whole;

    if (size < sizeof message->kind)
        return 0;
    memcpy(&message->kind, bytes, sizeof message->kind);
    if (message->kind >= GC_SOCKET_KIND_COUNT)
        return -1;
    fixed = fixed_sizes[message->kind];
    if (size < fixed)
        return 0;
    memcpy(message, bytes, fixed);
    if (!accept_fixed_part(message))
        return -1;
    whole = gc_socket_message_size(message);
    if (size < whole)
        return 0;
    memcpy((char *)message + fixed, (const char *)bytes + fixed, whole - fixed);
    for (uint32_t i = 0; message->kind == GC_PROGRESS && i < message->progress.peer_count; i++)
        if (!gc_contact_accept(&message->progress.peers[i]))
            return -1;
    return (ssize_t)whole;
}

_Static_assert(sizeof(struct gc_socket_message) <= GC_LARGEST_MESSAGE, "a connection must have room for any message");

const struct gc_protocol gc_socket_protocol = {sizeof(struct gc_socket_message), parse, NULL};

int gc_socket_peer(int rank, int size, int index)
{
    const int distance = 1 << index / 2;

    return (rank + (index % 2 ? size - distance : distance)) % size;
}

int gc_socket_peer_count(int size)
{
    int steps = 0;

    while (1 << steps < size)
        steps++;
    return 2 * steps;
}

int gc_socket_retry_ms(int error, int failures)
{
    const bool may_pass = error == ECONNRESET || error == EPIPE || error == EAGAIN;

    return may_pass && failures <= FAILURES_MAX ? (failures - 1) * RETRY_STEP_MS : -1;
}
