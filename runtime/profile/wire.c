#include "runtime/profile/wire.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/host_info.h"

size_t gc_wire_size(const struct gc_wire_message *message)
{
#define X(KIND, member) sizeof message->member,
    static const size_t sizes[] = {GC_WIRE_MESSAGES(X)};
#undef X

    return offsetof(struct gc_wire_message, hello) + message->count * sizes[message->kind];
}

static bool accept_events(const struct gc_wire_message *message)
{
    for (const struct gc_event *event = message->events; event < message->events + message->count; event++)
        if (event->tally >= GC_WIRE_TALLIES || event->track >= GC_WIRE_TRACKS || event->kind > GC_SPAN ||
            event->start < 0 || event->end < event->start || event->end > INT64_MAX / 4)
            return false;
    return true;
}

static bool accept_totals(const struct gc_wire_message *message)
{
    for (uint32_t i = 0; i < message->count; i++)
        if (message->totals[i].tally >= GC_WIRE_TALLIES)
            return false;
    return true;
}

#define TIDY(text) gc_tidy_text(text, sizeof(text))

static bool accept_body(struct gc_wire_message *message)
{
    switch (message->kind) {
    case GC_WIRE_HELLO:
        TIDY(message->hello.host);
        TIDY(message->hello.command);
        return true;
    case GC_WIRE_COMM:
        TIDY(message->comm.name);
        TIDY(message->comm.members);
        return message->comm.index < GC_WIRE_COMMS && message->comm.rank >= 0;
    case GC_WIRE_TALLY:
        TIDY(message->tally.call);
        TIDY(message->tally.route);
        TIDY(message->tally.place.function);
        TIDY(message->tally.place.path);
        return message->tally.index < GC_WIRE_TALLIES && message->tally.comm < GC_WIRE_COMMS;
    case GC_WIRE_TOTALS:
        return accept_totals(message);
    case GC_WIRE_EVENTS:
    case GC_WIRE_OPEN_CALLS:
        return accept_events(message);
    default:
        return true;
    }
}

static ssize_t parse(void *parsed, const void *bytes, size_t size)
{
    const size_t header = offsetof(struct gc_wire_message, hello);
    struct gc_wire_message *message = parsed;
    bool is_list;

    if (size < header)
        return 0;
    memcpy(message, bytes, header);
    is_list = message->kind >= GC_WIRE_TOTALS && message->kind <= GC_WIRE_OPEN_CALLS;
    if (message->kind >= GC_WIRE_KIND_COUNT || (is_list ? message->count > GC_WIRE_ITEMS : message->count != 1))
        return -1;
    if (size < gc_wire_size(message))
        return 0;
    memcpy(message, bytes, gc_wire_size(message));
    return accept_body(message) ? (ssize_t)gc_wire_size(message) : -1;
}

_Static_assert(sizeof(struct gc_wire_message) <= GC_LARGEST_MESSAGE, "a connection must have room for any message");

const struct gc_protocol gc_wire_protocol = {sizeof(struct gc_wire_message), .parse = parse};

uint64_t gc_wire_clock(void)
{
    struct stat namespace = {0};

    stat("/proc/self/ns/time", &namespace);
    return gc_hash(gc_machine_id(), &namespace.st_ino, sizeof namespace.st_ino);
}

static const char digits[] = "0123456789abcdef";

void gc_wire_write_address(const struct gc_address *address, char text[static GC_ADDRESS_TEXT_SIZE])
{
    for (size_t i = 0; i < sizeof *address; i++)
        sprintf(text + 2 * i, "%02x", ((const unsigned char *)address)[i]);
}

bool gc_wire_read_address(const char *text, struct gc_address *address)
{
    if (strspn(text, digits) != 2 * sizeof *address)
        return false;
    for (size_t i = 0; i < sizeof *address; i++, text += 2)
        ((unsigned char *)address)[i] =
            (unsigned char)((strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits));
    TIDY(address->host);
    return address->interfaces.count <= GC_INTERFACES_MAX;
}
