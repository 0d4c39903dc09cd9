#include "launcher/meeting.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "launcher/hosts.h"
#include "launcher/process.h"
#include "launcher/words.h"

enum { GATHER_LIMIT_MS = 20000 };

static int if_same_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (fd < 0 || (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()))
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}

static int reach(const char *job, const char *topic, bool as_host)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *name = (const struct sockaddr *)&address;
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int error;

    /* Containers that pose as hosts may share one network namespace. */
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gpurun %s %.48s %.32s", job, topic,
             gc_hosts_own_name(&(struct gc_hosts){0}));
    if (fd < 0)
        return -1;
    if (as_host ? bind(fd, name, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, name, sizeof address) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

int gc_meeting_open(const char *job, const char *topic)
{
    return reach(job, topic, true);
}

int gc_meeting_join(const char *job, const char *topic)
{
    return if_same_user(reach(job, topic, false));
}

int gc_meeting_admit(int meeting)
{
    return if_same_user(accept4(meeting, NULL, NULL, SOCK_CLOEXEC));
}

static bool readable_by(int fd, long deadline)
{
    const long left = deadline - gc_now_ms();

    return fd >= 0 && left > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) > 0;
}

static bool receive(int fd, void *message, size_t size, long deadline)
{
    return readable_by(fd, deadline) && recv(fd, message, size, 0) == (ssize_t)size;
}

static bool gather_as_host(const char *job, int ranks, char *table, size_t size, long deadline)
{
    const int meeting = gc_meeting_open(job, "gather");
    int *guests = gc_must(calloc((size_t)ranks, sizeof *guests));
    int count = 0;

    while (count < ranks - 1 && readable_by(meeting, deadline)) {
        const int guest = gc_meeting_admit(meeting);
        int rank = 0;

        if (receive(guest, &rank, sizeof rank, deadline) && rank > 0 && rank < ranks &&
            receive(guest, table + (size_t)rank * size, size, deadline))
            guests[count++] = guest;
        else
            close(guest);
    }
    for (int i = 0; i < count; i++) {
        if (count == ranks - 1)
            send(guests[i], table, (size_t)ranks * size, MSG_NOSIGNAL);
        close(guests[i]);
    }
    free(guests);
    close(meeting);
    return count == ranks - 1;
}

bool gc_meeting_gather(const char *job, int rank, int ranks, void *table, size_t size)
{
    const long deadline = gc_now_ms() + GATHER_LIMIT_MS;
    bool gathered;
    int host;

    if (rank == 0)
        return gather_as_host(job, ranks, table, size, deadline);
    while ((host = gc_meeting_join(job, "gather")) < 0 && gc_now_ms() < deadline)
        poll(NULL, 0, 2);
    gathered = send(host, &rank, sizeof rank, MSG_NOSIGNAL) > 0 &&
               send(host, (char *)table + (size_t)rank * size, size, MSG_NOSIGNAL) > 0 &&
               receive(host, table, (size_t)ranks * size, deadline);
    close(host);
    return gathered;
}
