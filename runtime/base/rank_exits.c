#include "runtime/base/rank_exits.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const char *job, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "gpurun %.64s has an exit", job);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int gc_rank_exits_post(const char *job)
{
    struct sockaddr_un address;
    const int fd = open_socket(job, &address);

    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

/* Any user can take an abstract name, so only this one's counts. */
bool gc_rank_has_exited(void)
{
    const char *job = secure_getenv(GC_RANK_EXITS_VARIABLE);
    struct sockaddr_un address;
    const int fd = job ? open_socket(job, &address) : -1;
    struct ucred owner;
    bool has;

    if (fd < 0)
        return false;
    has = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
          getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner}) == 0 && owner.uid == geteuid();
    close(fd);
    return has;
}
