/*
 * The first rank to open the meeting forks a warden, in a session of its own, where the launcher's signals miss it.
 * The warden starts the daemon, tells each rank that joins where it is, and stops it when the last connection closes.
 */
#include "launcher/mps.h"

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

#include "launcher/meeting.h"
#include "launcher/process.h"
#include "launcher/scratch.h"
#include "launcher/words.h"

#define CONTROL "nvidia-cuda-mps-control"

/* The daemon's sockets are in the folder, and their paths must fit in 107 bytes. */
enum { FOLDER_MAX = 70, QUIT_GRACE_MS = 1500, JOIN_LIMIT_MS = 20000 };

struct greeting {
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
    said = gc_capture((char *[]){CONTROL, "-d", NULL}, "", JOIN_LIMIT_MS, &ended);
    if (!said)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "--mps needs " CONTROL ", which is not in PATH.\n"
                                                  "It comes with the NVIDIA driver. Install it, or leave --mps out.");
    else if (ended != 0)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, CONTROL " -d failed: %.*s\nCheck nvidia-smi, or leave --mps out.",
                         (int)strcspn(said, "\n"), said);
    free(said);
    return status;
}

/* Greet ranks until all that came have left. The last one's connection stays open, for it to wait on. */
static void serve(int meeting, int founder, const struct greeting *greeting)
{
    struct pollfd *watched = gc_must(calloc(2, sizeof *watched));
    nfds_t count = 2;

    watched[0] = (struct pollfd){.fd = meeting, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = founder, .events = POLLIN};
    send(founder, greeting, sizeof *greeting, MSG_NOSIGNAL);
    while (count > 1) {
        const int rank = poll(watched, count, -1) > 0 && watched[0].revents ? gc_meeting_admit(meeting) : -1;

        if (rank >= 0) {
            send(rank, greeting, sizeof *greeting, MSG_NOSIGNAL);
            watched = gc_must(reallocarray(watched, count + 1, sizeof *watched));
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

/* The launcher waits for a rank's descriptors to close, so neither we nor the daemon may hold them. */
static void detach(int meeting, int founder)
{
    const int null = open("/dev/null", O_RDWR);
    const int highest = meeting > founder ? meeting : founder;

    setsid();
    for (int fd = 0; fd < highest + 256; fd++)
        if (fd <= STDERR_FILENO)
            dup2(null, fd);
        else if (fd != meeting && fd != founder)
            close(fd);
    gc_become_keeper();
    prctl(PR_SET_PDEATHSIG, 0);
}

static void run_warden(int meeting, int founder, const char *visible)
{
    struct greeting greeting = {0};
    char *folder;
    int ended = 0;

    detach(meeting, founder);
    if (*visible)
        setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    folder = gc_scratch_make(FOLDER_MAX);
    greeting.started = folder && start_daemon(folder) == GPUCOLL_OK;
    snprintf(greeting.text, sizeof greeting.text, "%s", greeting.started ? folder : gpucoll_last_error());
    serve(meeting, founder, &greeting);
    if (greeting.started)
        free(gc_capture((char *[]){CONTROL, NULL}, "quit\n", QUIT_GRACE_MS, &ended));
    gc_sweep(QUIT_GRACE_MS, false);
    if (folder)
        gc_scratch_remove(folder);
    free(folder);
}

/* A connection to a new warden, or -1 if there is one already. */
static int found(const char *job, const char *visible)
{
    const int meeting = gc_meeting_open(job, visible);
    int ends[2] = {-1, -1};

    if (meeting >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        const pid_t go_between = fork();

        /* Twice, so that the warden is no descendant of the rank, which ends all of those if it fails. */
        if (go_between == 0) {
            if (fork() == 0)
                run_warden(meeting, ends[1], visible);
            _exit(0);
        }
        waitpid(go_between, NULL, 0);
        close(ends[1]);
    }
    close(meeting);
    return ends[0];
}

gpucoll_status_t gc_mps_join(int *lease, const char *job, const char *visible)
{
    const long deadline = gc_now_ms() + JOIN_LIMIT_MS;
    struct greeting greeting = {0};

    /* A warden whose other ranks have all ended greets no more. Then we wait for it to go, and start another. */
    for (;;) {
        *lease = found(job, visible);
        if (*lease < 0)
            *lease = gc_meeting_join(job, visible);
        if (*lease >= 0 && recv(*lease, &greeting, sizeof greeting, 0) == sizeof greeting)
            break;
        if (gc_now_ms() > deadline)
            return gc_fail_errno(errno, "reach the job's MPS daemon");
        close(*lease);
        poll(NULL, 0, 5);
    }
    if (!greeting.started)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s", greeting.text);
    point_at(greeting.text);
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
