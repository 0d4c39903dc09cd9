#include "launcher/common/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/base/host_info.h"

/* They end before 29400 and 29500, which torchrun takes by default. */
enum { LOWEST = 20000, BLOCKS = 3000 };

/* A socket that is bound to `address`, or -1 with errno set. */
static int open_bound(int family, const void *address, socklen_t size)
{
    const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int error;

    if (fd < 0 || bind(fd, address, size) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* Other failures, as on a host with no IPv6, must not stop a job that may need no port. */
static bool is_in_use(int family, const void *address, socklen_t size)
{
    const int fd = open_bound(family, address, size);

    if (fd < 0)
        return errno == EADDRINUSE;
    close(fd);
    return false;
}

static bool are_free(int first)
{
    for (int port = first; port < first + GC_PORT_COUNT; port++) {
        const struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        const struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};

        if (is_in_use(AF_INET, &four, sizeof four) || is_in_use(AF_INET6, &six, sizeof six))
            return false;
    }
    return true;
}

static int port_of(const char *job, int attempt)
{
    return LOWEST + (int)((gc_hash(0, job, strlen(job)) % BLOCKS + (uint64_t)attempt) % BLOCKS) * GC_PORT_COUNT;
}

int gc_ports_preferred(const char *job)
{
    return port_of(job, 0);
}

bool gc_ports_claim(int first)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int claim;

    /* The claim comes first, since even a test of another job's port could make that job's bind() fail. */
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gpurun port %d", first);
    claim = open_bound(AF_UNIX, &name, sizeof name);
    if (claim < 0 && errno == EADDRINUSE)
        return false;
    if (are_free(first))
        return true;
    close(claim);
    return false;
}

int gc_ports_claim_any(const char *job)
{
    for (int attempt = 0; attempt < BLOCKS; attempt++)
        if (gc_ports_claim(port_of(job, attempt)))
            return port_of(job, attempt);
    return 0;
}
