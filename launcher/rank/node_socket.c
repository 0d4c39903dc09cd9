#include "launcher/rank/node_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "launcher/common/strings.h"
#include "runtime/base/host_info.h"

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

static int open_socket(const char *job, const char *topic, bool as_server)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *name = (const struct sockaddr *)&address;
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int error;

    /* Containers that pose as hosts may share one network namespace. */
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gpurun %s %.48s %.32s", job, topic, gc_host_name());
    if (fd < 0)
        return -1;
    if (as_server ? bind(fd, name, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                  : connect(fd, name, sizeof address) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

int gc_node_socket_listen(const char *job, const char *topic)
{
    return open_socket(job, topic, true);
}

int gc_node_socket_connect(const char *job, const char *topic)
{
    return if_same_user(open_socket(job, topic, false));
}

int gc_node_socket_accept(int listener)
{
    return if_same_user(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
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

static bool gather_as_server(const char *job, int ranks, char *table, size_t size, long deadline)
{
    const int listener = gc_node_socket_listen(job, "gather");
    int *clients = gc_check_alloc(calloc((size_t)ranks, sizeof *clients));
    int count = 0;

    while (count < ranks - 1 && readable_by(listener, deadline)) {
        const int client = gc_node_socket_accept(listener);
        int rank = 0;

        if (receive(client, &rank, sizeof rank, deadline) && rank > 0 && rank < ranks &&
            receive(client, table + (size_t)rank * size, size, deadline))
            clients[count++] = client;
        else
            close(client);
    }
    for (int i = 0; i < count; i++) {
        if (count == ranks - 1)
            send(clients[i], table, (size_t)ranks * size, MSG_NOSIGNAL);
        close(clients[i]);
    }
    free(clients);
    close(listener);
    return count == ranks - 1;
}

bool gc_node_allgather(const char *job, int rank, int ranks, void *table, size_t size)
{
    const long deadline = gc_now_ms() + GATHER_LIMIT_MS;
    bool gathered;
    int server;

    if (rank == 0)
        return gather_as_server(job, ranks, table, size, deadline);
    while ((server = gc_node_socket_connect(job, "gather")) < 0 && gc_now_ms() < deadline)
        poll(NULL, 0, 2);
    gathered = send(server, &rank, sizeof rank, MSG_NOSIGNAL) > 0 &&
               send(server, (char *)table + (size_t)rank * size, size, MSG_NOSIGNAL) > 0 &&
               receive(server, table, (size_t)ranks * size, deadline);
    close(server);
    return gathered;
}
