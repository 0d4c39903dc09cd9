#include "runtime/watch/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#include "runtime/process.h"
#include "runtime/watch/status.h"

#define WATCH_SOCKET "gpucoll watch "

enum { MAPPED_BYTES = 12 }; /* before an IPv4 address in its IPv6 form */

union endpoint {
    struct sockaddr any;
    struct sockaddr_un near;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

gpucoll_status_t gc_address_make(struct gc_address *own)
{
    struct stat namespace = {0};
    int error;

    *own = (struct gc_address){.pid = getpid()};
    error = uv_random(NULL, NULL, own->key, sizeof own->key, 0, NULL);
    if (!error)
        error = uv_random(NULL, NULL, &own->name, sizeof own->name, 0, NULL);
    stat("/proc/self/ns/net", &namespace);
    own->network = gc_hash(gc_machine_id(), &namespace.st_ino, sizeof namespace.st_ino);
    snprintf(own->host, sizeof own->host, "%.*s", (int)sizeof own->host - 1, gc_host_name());
    return error ? gc_fail_errno(-error, "draw a random key") : GPUCOLL_OK;
}

static int open_socket(const union endpoint *endpoint, socklen_t size, bool as_listener)
{
    const int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error;

    if (fd < 0)
        return -1;
    if (as_listener && endpoint->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (as_listener ? bind(fd, &endpoint->any, size) == 0
                    : connect(fd, &endpoint->any, size) == 0 || errno == EINPROGRESS)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* An abstract socket leaves no file behind. */
static int open_near(const char *prefix, uint64_t number, bool as_listener)
{
    union endpoint endpoint = {.near.sun_family = AF_UNIX};
    char *name = endpoint.near.sun_path + 1;
    const int length = snprintf(name, sizeof endpoint.near.sun_path - 1, "%s%" PRIu64, prefix, number);

    return open_socket(&endpoint, (socklen_t)(name + length - (char *)&endpoint), as_listener);
}

int gc_address_bind_near(const struct gc_address *own)
{
    return open_near(WATCH_SOCKET, own->name, true);
}

int gc_address_bind_status(const struct gc_address *own)
{
    return open_near(GC_STATUS_SOCKET, (uint64_t)own->pid, true);
}

static void add_interface(struct gc_address *own, const struct ifaddrs *interface)
{
    const union endpoint *address = (const void *)interface->ifa_addr, *mask = (const void *)interface->ifa_netmask;
    struct in6_addr *ip = &own->interfaces[own->interface_count];
    int prefix = 0;

    if (address->any.sa_family == AF_INET) {
        *ip = (struct in6_addr){.s6_addr = {[MAPPED_BYTES - 2] = 0xff, 0xff}};
        memcpy(ip->s6_addr + MAPPED_BYTES, &address->four.sin_addr, sizeof address->four.sin_addr);
        prefix = 8 * MAPPED_BYTES + __builtin_popcount(mask->four.sin_addr.s_addr);
    } else {
        *ip = address->six.sin6_addr;
        for (size_t i = 0; i < sizeof *ip; i++)
            prefix += __builtin_popcount(mask->six.sin6_addr.s6_addr[i]);
    }
    if (!IN6_IS_ADDR_LINKLOCAL(ip))
        own->prefixes[own->interface_count++] = (uint8_t)prefix;
}

static void add_interfaces(struct gc_address *own, const struct ifaddrs *list, int family)
{
    for (; list && own->interface_count < GC_INTERFACES_MAX; list = list->ifa_next)
        if (list->ifa_addr && list->ifa_netmask && list->ifa_addr->sa_family == family &&
            (list->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING)
            add_interface(own, list);
}

int gc_address_bind_far(struct gc_address *own)
{
    union endpoint endpoint = {.six.sin6_family = AF_INET6};
    int fd = open_socket(&endpoint, sizeof endpoint.six, true);
    const bool has_six = fd >= 0;
    struct ifaddrs *list = NULL;

    endpoint.any.sa_family = AF_INET;
    if (!has_six)
        fd = open_socket(&endpoint, sizeof endpoint.four, true);
    if (fd < 0 || getsockname(fd, &endpoint.any, &(socklen_t){sizeof endpoint}) != 0)
        return fd;
    own->port = has_six ? endpoint.six.sin6_port : endpoint.four.sin_port;
    if (getifaddrs(&list) == 0) {
        add_interfaces(own, list, AF_INET);
        if (has_six)
            add_interfaces(own, list, AF_INET6);
        freeifaddrs(list);
    }
    return fd;
}

static bool agree_in(const struct in6_addr *a, const struct in6_addr *b, int bits)
{
    const int whole = bits / 8;

    return memcmp(a, b, (size_t)whole) == 0 &&
           (bits % 8 == 0 || (a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - bits % 8) == 0);
}

/* The first on a subnet of ours, or else the first. One that we have too, as a container bridge's, leads back here. */
int gc_address_choose(const struct gc_address *own, const struct gc_address *to)
{
    int routed = -1;

    for (int i = 0; i < to->interface_count; i++) {
        bool ours = false, near = false;

        for (int j = 0; j < own->interface_count; j++) {
            ours |= IN6_ARE_ADDR_EQUAL(&to->interfaces[i], &own->interfaces[j]);
            near |= agree_in(&to->interfaces[i], &own->interfaces[j], own->prefixes[j]);
        }
        if (near && !ours)
            return i;
        if (routed < 0 && !ours)
            routed = i;
    }
    return routed;
}

int gc_address_connect(const struct gc_address *own, const struct gc_address *to)
{
    union endpoint endpoint;
    int choice;

    if (to->network == own->network)
        return open_near(WATCH_SOCKET, to->name, false);
    choice = gc_address_choose(own, to);
    if (choice < 0) {
        errno = ENETUNREACH;
        return -1;
    }
    endpoint.six = (struct sockaddr_in6){AF_INET6, to->port, .sin6_addr = to->interfaces[choice]};
    if (!IN6_IS_ADDR_V4MAPPED(&to->interfaces[choice]))
        return open_socket(&endpoint, sizeof endpoint.six, false);
    endpoint.four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = to->port};
    memcpy(&endpoint.four.sin_addr, to->interfaces[choice].s6_addr + MAPPED_BYTES, sizeof endpoint.four.sin_addr);
    return open_socket(&endpoint, sizeof endpoint.four, false);
}
