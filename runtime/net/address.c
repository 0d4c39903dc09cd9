#include "runtime/net/address.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#include "runtime/base/descriptors.h"
#include "runtime/base/host_info.h"

#define SOCKET_PREFIX "gpucoll net "

union endpoint {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

uint64_t gc_address_network(void)
{
    struct stat namespace = {0};

    stat("/proc/self/ns/net", &namespace);
    return gc_hash(gc_machine_id(), &namespace.st_ino, sizeof namespace.st_ino);
}

static void locate(struct gc_address *own)
{
    *own = (struct gc_address){.network = gc_address_network(), .pid = getpid()};
    snprintf(own->host, sizeof own->host, "%.*s", (int)sizeof own->host - 1, gc_host_name());
}

gpucoll_status_t gc_address_make(struct gc_address *own)
{
    int error;

    locate(own);
    error = uv_random(NULL, NULL, own->key, sizeof own->key, 0, NULL);
    if (!error)
        error = uv_random(NULL, NULL, &own->name, sizeof own->name, 0, NULL);
    return error ? gc_fail_errno(-error, "draw a random key") : GPUCOLL_OK;
}

void gc_address_derive(struct gc_address *address, const char *job)
{
    const uid_t user = geteuid();

    locate(address);
    address->name = gc_hash(gc_hash(0, &user, sizeof user), job, strlen(job));
    address->by_user = true;
}

static int fail_socket(int fd, int error)
{
    close(fd);
    errno = error;
    return -1;
}

static int open_socket(const union endpoint *endpoint, socklen_t size, bool listens)
{
    const int fd = gc_descriptor_lift(socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

    if (fd < 0)
        return -1;
    if (endpoint->any.sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (listens && endpoint->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (listens ? bind(fd, &endpoint->any, size) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, &endpoint->any, size) == 0 || errno == EINPROGRESS)
        return fd;
    return fail_socket(fd, errno);
}

/* An abstract socket leaves no file behind. */
static int open_abstract(const char *prefix, uint64_t number, bool listens)
{
    union endpoint endpoint = {.local.sun_family = AF_UNIX};
    char *name = endpoint.local.sun_path + 1;
    const int length = snprintf(name, sizeof endpoint.local.sun_path - 1, "%s%" PRIu64, prefix, number);

    return open_socket(&endpoint, (socklen_t)(name + length - (char *)&endpoint), listens);
}

int gc_listen_abstract(const char *prefix, uint64_t number)
{
    return open_abstract(prefix, number, true);
}

int gc_address_listen_local(const struct gc_address *own)
{
    return open_abstract(SOCKET_PREFIX, own->name, true);
}

int gc_address_listen_tcp(struct gc_address *own)
{
    union endpoint endpoint = {.six.sin6_family = AF_INET6};
    int fd = open_socket(&endpoint, sizeof endpoint.six, true);
    const bool has_six = fd >= 0;

    endpoint.any.sa_family = AF_INET;
    if (!has_six)
        fd = open_socket(&endpoint, sizeof endpoint.four, true);
    if (fd < 0)
        return -1;
    if (getsockname(fd, &endpoint.any, &(socklen_t){sizeof endpoint}) != 0)
        return fail_socket(fd, errno);
    gc_interfaces_list(&own->interfaces, has_six);
    if (own->interfaces.count == 0)
        return fail_socket(fd, EADDRNOTAVAIL);
    own->port = ntohs(has_six ? endpoint.six.sin6_port : endpoint.four.sin_port);
    return fd;
}

static bool is_our_user(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == geteuid();
}

static int connect_tcp(const struct in6_addr *ip, in_port_t port)
{
    union endpoint endpoint = {.six = {AF_INET6, port, .sin6_addr = *ip}};

    if (!IN6_IS_ADDR_V4MAPPED(ip))
        return open_socket(&endpoint, sizeof endpoint.six, false);
    endpoint.four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    memcpy(&endpoint.four.sin_addr, ip->s6_addr + GC_MAPPED_BYTES, sizeof endpoint.four.sin_addr);
    return open_socket(&endpoint, sizeof endpoint.four, false);
}

int gc_address_connect(const struct gc_address *to, int interface)
{
    int fd;

    if (interface != GC_LOCAL)
        return connect_tcp(&to->interfaces.ips[interface], htons((uint16_t)to->port));
    fd = open_abstract(SOCKET_PREFIX, to->name, false);
    return fd >= 0 && to->by_user && !is_our_user(fd) ? fail_socket(fd, EACCES) : fd;
}

bool gc_address_admits(const struct gc_address *own, int fd)
{
    union endpoint endpoint = {0};
    struct in6_addr ip;

    if (own->by_user)
        return is_our_user(fd);
    if (getsockname(fd, &endpoint.any, &(socklen_t){sizeof endpoint}) != 0)
        return false;
    if (endpoint.any.sa_family == AF_UNIX)
        return true;
    ip = gc_ip_of(&endpoint.any);
    return gc_interfaces_find(&own->interfaces, &ip) >= 0;
}
