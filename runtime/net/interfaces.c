#include "runtime/net/interfaces.h"

#include <ifaddrs.h>
#include <linux/if.h>
#include <stdlib.h>
#include <string.h>

#define BRIDGES "docker,virbr,br-,cni,podman,lxcbr,lxdbr"

enum preference { IPV4, IPV6, BRIDGE, LOOPBACK, UNUSABLE };
enum distance { HINTED, ON_OUR_SUBNET, ROUTED, OUR_OWN, DISTANCE_COUNT };

struct in6_addr gc_ip_from_ipv4(const void *four_bytes)
{
    struct in6_addr ip = {.s6_addr = {[GC_MAPPED_BYTES - 2] = 0xff, 0xff}};

    memcpy(ip.s6_addr + GC_MAPPED_BYTES, four_bytes, sizeof ip - GC_MAPPED_BYTES);
    return ip;
}

struct in6_addr gc_ip_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return gc_ip_from_ipv4(&((const struct sockaddr_in *)address)->sin_addr);
    return ((const struct sockaddr_in6 *)address)->sin6_addr;
}

bool gc_interface_matches(const char *filter, const char *name)
{
    const bool excludes = *filter == '^', whole = filter[excludes] == '=';

    for (filter += excludes + whole; *filter; filter += *filter == ',') {
        const size_t length = strcspn(filter, ",");

        if (length && strncmp(name, filter, length) == 0 && (!whole || !name[length]))
            return !excludes;
        filter += length;
    }
    return excludes;
}

static enum preference preference_of(const struct ifaddrs *interface, const char *filter, bool with_ipv6)
{
    const int family = interface->ifa_addr && interface->ifa_netmask ? interface->ifa_addr->sa_family : AF_UNSPEC;
    struct in6_addr ip;

    /* The kernel may take a second to mark a link that has come up as running. */
    if ((family != AF_INET && (family != AF_INET6 || !with_ipv6)) ||
        !(interface->ifa_flags & (IFF_RUNNING | IFF_LOWER_UP)))
        return UNUSABLE;
    ip = gc_ip_of(interface->ifa_addr);
    if (IN6_IS_ADDR_LINKLOCAL(&ip) || (filter && *filter && !gc_interface_matches(filter, interface->ifa_name)))
        return UNUSABLE;
    if (interface->ifa_flags & IFF_LOOPBACK)
        return LOOPBACK;
    return gc_interface_matches(BRIDGES, interface->ifa_name) ? BRIDGE : family == AF_INET ? IPV4 : IPV6;
}

static void add(struct gc_interfaces *own, const struct ifaddrs *interface)
{
    const struct in6_addr mask = gc_ip_of(interface->ifa_netmask);
    const bool is_mapped = interface->ifa_addr->sa_family == AF_INET;
    int prefix = is_mapped ? 8 * GC_MAPPED_BYTES : 0;

    for (size_t i = is_mapped ? GC_MAPPED_BYTES : 0; i < sizeof mask; i++)
        prefix += __builtin_popcount(mask.s6_addr[i]);
    own->ips[own->count] = gc_ip_of(interface->ifa_addr);
    own->prefixes[own->count++] = (uint8_t)prefix;
}

void gc_interfaces_list(struct gc_interfaces *own, bool with_ipv6)
{
    const char *filter = getenv("NCCL_SOCKET_IFNAME");
    struct ifaddrs *list;

    *own = (struct gc_interfaces){0};
    if (getifaddrs(&list) != 0)
        return;
    /* The loopback is a last resort, for containers that share a network under different host names. */
    for (enum preference wanted = IPV4; wanted < (own->count ? LOOPBACK : UNUSABLE); wanted++)
        for (const struct ifaddrs *next = list; next && own->count < GC_INTERFACES_MAX; next = next->ifa_next)
            if (preference_of(next, filter, with_ipv6) == wanted)
                add(own, next);
    freeifaddrs(list);
}

bool gc_ip_is_own(const struct in6_addr *ip)
{
    struct ifaddrs *list;
    bool found = false;

    if (getifaddrs(&list) != 0)
        return false;
    for (const struct ifaddrs *next = list; next && !found; next = next->ifa_next) {
        if (next->ifa_addr && (next->ifa_addr->sa_family == AF_INET || next->ifa_addr->sa_family == AF_INET6)) {
            const struct in6_addr own = gc_ip_of(next->ifa_addr);

            found = IN6_ARE_ADDR_EQUAL(&own, ip);
        }
    }
    freeifaddrs(list);
    return found;
}

int gc_interfaces_find(const struct gc_interfaces *interfaces, const struct in6_addr *ip)
{
    for (uint32_t i = 0; i < interfaces->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&interfaces->ips[i], ip))
            return (int)i;
    return -1;
}

static bool share_prefix(const struct in6_addr *a, const struct in6_addr *b, int bits)
{
    const int whole = bits / 8;

    return memcmp(a, b, (size_t)whole) == 0 &&
           (bits % 8 == 0 || (a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - bits % 8) == 0);
}

static enum distance distance_to(const struct gc_interfaces *own, const struct in6_addr *ip, bool is_hinted)
{
    if (gc_interfaces_find(own, ip) >= 0)
        return OUR_OWN;
    for (uint32_t i = 0; i < own->count; i++)
        if (share_prefix(ip, &own->ips[i], own->prefixes[i]))
            return is_hinted ? HINTED : ON_OUR_SUBNET;
    return ROUTED;
}

void gc_interfaces_order(const struct gc_interfaces *own, const struct gc_interfaces *theirs, int hint,
                         uint8_t order[static GC_INTERFACES_MAX])
{
    for (enum distance distance = HINTED; distance < DISTANCE_COUNT; distance++)
        for (int i = 0; i < (int)theirs->count; i++)
            if (distance_to(own, &theirs->ips[i], i == hint) == distance)
                *order++ = (uint8_t)i;
}
