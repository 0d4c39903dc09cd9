#include "runtime/bootstrap/socket_id.h"

#include <arpa/inet.h>
#include <string.h>

#include "runtime/base/host_info.h"

enum { FORMAT = 1 /* raised whenever the id or the messages change */, IPV4_BYTES = 4 };

struct layout {
    uint64_t checksum; /* of the rest */
    unsigned char key[GC_KEY_SIZE];
    uint64_t name, network;
    uint16_t port;
    uint16_t is_ipv6; /* a bit for each of `ips` */
    uint8_t count;
    uint8_t ips[83];
};

_Static_assert(sizeof(struct layout) == sizeof(gpucoll_id_t), "the layout fills an id");

static uint64_t checksum_of(const struct layout *layout)
{
    return gc_hash(FORMAT, layout->key, sizeof *layout - sizeof layout->checksum);
}

void gc_id_pack(const struct gc_address *address, gpucoll_id_t *id)
{
    struct layout layout = {.name = address->name, .network = address->network, .port = (uint16_t)address->port};
    size_t used = 0;

    memcpy(layout.key, address->key, sizeof layout.key);
    for (uint32_t i = 0; i < address->interfaces.count; i++) {
        const struct in6_addr *ip = &address->interfaces.ips[i];
        const size_t size = IN6_IS_ADDR_V4MAPPED(ip) ? IPV4_BYTES : sizeof *ip;

        if (used + size > sizeof layout.ips)
            continue;
        memcpy(layout.ips + used, ip->s6_addr + sizeof *ip - size, size);
        used += size;
        layout.is_ipv6 |= (uint16_t)((size != IPV4_BYTES) << layout.count++);
    }
    layout.checksum = checksum_of(&layout);
    memcpy(id, &layout, sizeof layout);
}

static bool unpack_ips(const struct layout *layout, struct gc_interfaces *interfaces)
{
    for (size_t used = 0; interfaces->count < layout->count; interfaces->count++) {
        struct in6_addr *ip = &interfaces->ips[interfaces->count];
        const size_t size = layout->is_ipv6 >> interfaces->count & 1 ? sizeof *ip : IPV4_BYTES;

        if (used + size > sizeof layout->ips)
            return false;
        if (size == IPV4_BYTES)
            *ip = gc_ip_from_ipv4(layout->ips + used);
        else
            memcpy(ip, layout->ips + used, size);
        used += size;
    }
    return true;
}

bool gc_id_unpack(const gpucoll_id_t *id, struct gc_address *address)
{
    const struct in6_addr *first = address->interfaces.ips;
    struct layout layout;

    memcpy(&layout, id, sizeof layout);
    *address = (struct gc_address){.name = layout.name, .network = layout.network, .port = layout.port};
    memcpy(address->key, layout.key, sizeof layout.key);
    if (layout.checksum != checksum_of(&layout) || layout.count > GC_INTERFACES_MAX ||
        !unpack_ips(&layout, &address->interfaces))
        return false;
    if (IN6_IS_ADDR_V4MAPPED(first))
        inet_ntop(AF_INET, first->s6_addr + GC_MAPPED_BYTES, address->host, sizeof address->host);
    else
        inet_ntop(AF_INET6, first, address->host, sizeof address->host);
    return true;
}
