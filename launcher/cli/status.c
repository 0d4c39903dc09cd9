#include "launcher/cli/status.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "launcher/common/exit_status.h"
#include "launcher/common/process.h"
#include "launcher/common/strings.h"
#include "runtime/net/status_socket.h"

enum { REPLY_TIMEOUT_S = 10 };

struct ranks {
    int *pids; /* 0 once its job has been shown */
    int count;
};

static bool is_ours(int pid)
{
    char path[32];
    struct stat folder;

    snprintf(path, sizeof path, "/proc/%d", pid);
    return stat(path, &folder) == 0 && folder.st_uid == geteuid();
}

static struct ranks find_ranks(int root)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    struct ranks ranks = {0};
    char line[512];

    while (sockets && fgets(line, sizeof line, sockets)) {
        const char *name = strstr(line, " @" GC_STATUS_SOCKET);
        const int pid = name ? (int)strtol(name + strlen(" @" GC_STATUS_SOCKET), NULL, 10) : 0;

        if (pid <= 0 || !is_ours(pid) || (root && !gc_descends_from(pid, root)))
            continue;
        ranks.pids = gc_check_alloc(reallocarray(ranks.pids, (size_t)ranks.count + 1, sizeof *ranks.pids));
        ranks.pids[ranks.count++] = pid;
    }
    if (sockets)
        fclose(sockets);
    return ranks;
}

/* Anyone may bind an abstract name, so the listener must prove to be that process. */
static FILE *connect_to_rank(int pid)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    const int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, GC_STATUS_SOCKET "%d", pid);
    const struct timeval timeout = {.tv_sec = REPLY_TIMEOUT_S};
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct ucred peer;

    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.pid == pid)
        return gc_check_alloc(fdopen(fd, "r"));
    close(fd);
    return NULL;
}

/* Cross off the ranks in the first line of `reply`, and return the rest of it. */
static const char *mark_shown(struct ranks *ranks, char *reply)
{
    while (*reply == ' ') {
        const long pid = strtol(reply + 1, &reply, 10);

        for (int i = 0; i < ranks->count; i++)
            if (ranks->pids[i] == pid)
                ranks->pids[i] = 0;
    }
    return reply + (*reply == '\n');
}

static bool show(struct ranks *ranks, int pid, bool is_first)
{
    FILE *rank = gc_is_stopped(pid) ? NULL : connect_to_rank(pid);
    char *reply = NULL;
    const bool answered = rank && getdelim(&reply, &(size_t){0}, '\0', rank) > 0 && !ferror(rank);

    if (answered)
        printf("%s%s", is_first ? "" : "\n", mark_shown(ranks, reply));
    if (rank)
        fclose(rank);
    free(reply);
    return answered;
}

static void explain(int root, int found)
{
    if (found)
        gc_set_error("no rank on this host answers: each is stopped, or has no communicator.\nTry another host.");
    else if (root && kill(root, 0) != 0 && errno == ESRCH)
        gc_set_error("there is no process %d.\nGive the id of gpurun, of mpirun or of a rank, or none.", root);
    else
        gc_set_error("found no rank%s on this host.\nRun this on one of the job's hosts, as its user, once it has made "
                     "a communicator.",
                     root ? " of that process" : "");
    gc_print_error(gpucoll_last_error());
}

int gc_status_main(int root)
{
    struct ranks ranks = find_ranks(root);
    int shown = 0;

    for (int i = 0; i < ranks.count; i++)
        if (ranks.pids[i])
            shown += show(&ranks, ranks.pids[i], shown == 0);
    if (!shown)
        explain(root, ranks.count);
    free(ranks.pids);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}
