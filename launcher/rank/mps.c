/*
 * The first rank to open the node socket forks a monitor process, in a session of its own, where the launcher's signals
 * miss it. The monitor process starts the daemon, tells each rank that joins where it is, and stops it when the last
 * connection closes.
 */
#include "launcher/rank/mps.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/process.h"
#include "launcher/common/strings.h"
#include "launcher/common/tmpdir.h"
#include "launcher/rank/node_socket.h"

#define CONTROL "nvidia-cuda-mps-control"

/* The daemon's sockets are in the folder, and their paths must fit in 107 bytes. */
enum { FOLDER_MAX = 70, QUIT_GRACE_MS = 1500, JOIN_LIMIT_MS = 20000 };

struct reply {
    bool started;
    char text[GC_MESSAGE_MAX]; /* the daemon's folder, or why there is no daemon */
};

static void point_at(const char *folder)
{
    setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1);
    setenv("CUDA_MPS_LOG_DIRECTORY", folder, 1);
}

static gpucoll_status_t start_daemon(const char *folder)
{
    gpucoll_status_t status = GPUCOLL_OK;
    int ended = 0;
    char *said;

    point_at(folder);
    said = gc_capture((char *[]){CONTROL, "-d", NULL}, NULL, "", JOIN_LIMIT_MS, &ended);
    if (!said)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "--mps needs " CONTROL ", which is not in PATH.\n"
                                                  "It comes with the NVIDIA driver. Install it, or leave --mps out.");
    else if (ended != 0)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, CONTROL " -d failed: %.*s\nCheck nvidia-smi, or leave --mps out.",
                         (int)strcspn(said, "\n"), said);
    free(said);
    return status;
}

/* Reply to ranks until all that came have left. The last one's connection stays open, for it to wait on. */
static void serve(int listener, int first_rank, const struct reply *reply)
{
    struct pollfd *watched = gc_check_alloc(calloc(2, sizeof *watched));
    nfds_t count = 2;

    watched[0] = (struct pollfd){.fd = listener, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = first_rank, .events = POLLIN};
    send(first_rank, reply, sizeof *reply, MSG_NOSIGNAL);
    while (count > 1) {
        const int rank = poll(watched, count, -1) > 0 && watched[0].revents ? gc_node_socket_accept(listener) : -1;

        if (rank >= 0) {
            send(rank, reply, sizeof *reply, MSG_NOSIGNAL);
            watched = gc_check_alloc(reallocarray(watched, count + 1, sizeof *watched));
            watched[count++] = (struct pollfd){.fd = rank, .events = POLLIN};
        }
        for (nfds_t i = count - 1; i > 0; i--)
            if (watched[i].revents) {
                if (count > 2)
                    close(watched[i].fd);
                watched[i] = watched[--count];
            }
    }
    free(watched);
}

static void run_monitor(int listener, int first_rank, const char *visible)
{
    struct reply reply = {0};
    char *folder;
    int ended = 0;

    gc_become_subreaper();
    prctl(PR_SET_PDEATHSIG, 0);
    if (*visible)
        setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    folder = gc_tmpdir_make(FOLDER_MAX);
    reply.started = folder && start_daemon(folder) == GPUCOLL_OK;
    snprintf(reply.text, sizeof reply.text, "%s", reply.started ? folder : gpucoll_last_error());
    serve(listener, first_rank, &reply);
    if (reply.started)
        free(gc_capture((char *[]){CONTROL, NULL}, NULL, "quit\n", QUIT_GRACE_MS, &ended));
    gc_kill_descendants(QUIT_GRACE_MS, false);
    if (folder)
        gc_tmpdir_remove(folder);
    free(folder);
}

/* A connection to a new monitor process, or -1 if there is one already. */
static int start_monitor(const char *job, const char *visible)
{
    const int listener = gc_node_socket_listen(job, visible);
    int ends[2] = {-1, -1};

    if (listener >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        if (gc_fork_detached(listener, ends[1])) {
            run_monitor(listener, ends[1], visible);
            _exit(0);
        }
        close(ends[1]);
    }
    close(listener);
    return ends[0];
}

gpucoll_status_t gc_mps_join(int *lease, const char *job, const char *visible)
{
    const long deadline = gc_now_ms() + JOIN_LIMIT_MS;
    struct reply reply = {0};

    /* A monitor process whose other ranks have all ended replies no more. Then we wait for it to go, and start another.
     */
    for (;;) {
        *lease = start_monitor(job, visible);
        if (*lease < 0)
            *lease = gc_node_socket_connect(job, visible);
        if (*lease >= 0 && recv(*lease, &reply, sizeof reply, 0) == sizeof reply)
            break;
        if (gc_now_ms() > deadline)
            return gc_fail_errno(errno, "reach the job's MPS daemon");
        close(*lease);
        poll(NULL, 0, 5);
    }
    if (!reply.started)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s", reply.text);
    point_at(reply.text);
    return GPUCOLL_OK;
}

void gc_mps_leave(int lease)
{
    char nothing;

    if (lease < 0)
        return;
    shutdown(lease, SHUT_WR);
    recv(lease, &nothing, 1, 0);
    close(lease);
}

bool gc_mps_is_unused(void)
{
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    char *control = gc_find_program(CONTROL);
    char *pipe = gc_format("%s/control", folder && *folder ? folder : "/tmp/nvidia-mps");
    const bool unused = control && access(pipe, F_OK) != 0;

    free(pipe);
    free(control);
    return unused;
}
