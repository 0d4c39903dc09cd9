#include "launcher/rank/init_probe.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "launcher/common/rank_events.h"
#include "launcher/common/strings.h"

enum {
    POLLS_PER_LIMIT = 10,
    UNCHANGED_POLLS_MAX = 3,
    SHORTEST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 60000,
    LINK_SIZE = 64
};

enum state { ABSENT, ARRIVED, HIDDEN };

static struct {
    const char *job;
    int rank, pause_ms;
    int traffic;                           /* an epoll of the PMI descriptor, or -1 */
    unsigned port;                         /* of the PMIx server */
    char path[PATH_MAX];                   /* of the program's connection to that, in /proc */
    unsigned long socket;                  /* its inode */
    unsigned long digest, unchanged_polls; /* what the last poll found, and how many before it had */
    atomic_bool arrived;
} probe;

static void send_event(enum gc_rank_event_kind kind)
{
    gc_rank_event_send(probe.job, (struct gc_rank_event){kind, probe.rank, "", 0});
}

/* The socket is always writable, so an edge-triggered event stays, however soon the program reads its reply. */
static int watch_traffic(void)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET};
    int fd = -1;
    const int traffic = gc_parse_count(getenv("PMI_FD"), &fd) ? epoll_create1(EPOLL_CLOEXEC) : -1;

    if (traffic >= 0 && epoll_ctl(traffic, EPOLL_CTL_ADD, fd, &event) == 0 && epoll_wait(traffic, &event, 1, 0) == 1)
        return traffic;
    close(traffic);
    return -1;
}

/* The variable's name ends with a version, and its value with "tcp4://127.0.0.1:PORT". */
static unsigned find_port(void)
{
    for (char **variable = environ; *variable; variable++)
        if (gc_starts_with(*variable, "PMIX_SERVER_URI") && strstr(*variable, "tcp4://"))
            return (unsigned)strtoul(strrchr(*variable, ':') + 1, NULL, 10);
    return 0;
}

static unsigned long socket_at(const char *path)
{
    char link[LINK_SIZE] = "";

    return readlink(path, link, sizeof link - 1) > 0 && gc_starts_with(link, "socket:[")
               ? strtoul(link + strlen("socket:["), NULL, 10)
               : 0;
}

/* The paths in /proc of the sockets that the program has. It may be a script that starts the real one. */
struct sockets {
    struct gc_strings paths;
    unsigned long digest; /* of their inodes */
    bool hidden;
};

static void add_own_sockets(struct sockets *sockets, int pid)
{
    char path[PATH_MAX];
    DIR *descriptors;

    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    descriptors = opendir(path);
    if (!descriptors) {
        sockets->hidden |= errno == EACCES;
        return;
    }
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        unsigned long inode;

        snprintf(path, sizeof path, "/proc/%d/fd/%s", pid, entry->d_name);
        inode = socket_at(path);
        sockets->digest += inode * inode;
        if (inode)
            gc_strings_add(&sockets->paths, "%s", path);
    }
    closedir(descriptors);
}

static void add_descendants(struct sockets *sockets, int pid)
{
    char *pattern = gc_format("/proc/%d/task/*/children", pid), word[16];
    glob_t threads = {0};
    int child = 0;

    sockets->hidden |= glob(pattern, GLOB_NOSORT, NULL, &threads) != 0 && pid == getpid();
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *children = fopen(threads.gl_pathv[i], "re");

        while (children && fscanf(children, "%15s", word) == 1 && gc_parse_count(word, &child)) {
            add_own_sockets(sockets, child);
            add_descendants(sockets, child);
        }
        if (children)
            fclose(children);
    }
    globfree(&threads);
    free(pattern);
}

static bool find_connection(const struct gc_strings *paths)
{
    FILE *table = fopen("/proc/net/tcp", "re");
    char line[256], port[8], inode[24];
    bool found = false;

    while (table && !found && fgets(line, sizeof line, table)) {
        if (sscanf(line, "%*s %*s %*[^:]:%7s %*s %*s %*s %*s %*s %*s %23s", port, inode) != 2 ||
            strtoul(port, NULL, 16) != probe.port)
            continue;
        probe.socket = strtoul(inode, NULL, 10);
        for (int i = 0; probe.socket && !found && i < paths->count; i++) {
            snprintf(probe.path, sizeof probe.path, "%s", paths->items[i]);
            found = socket_at(probe.path) == probe.socket;
        }
    }
    if (table)
        fclose(table);
    return found;
}

/* The kernel's table takes milliseconds to read, and a program that never calls MPI_Init must not pay that for ever. */
static enum state search_descendants(void)
{
    struct sockets sockets = {0};
    bool found;

    add_descendants(&sockets, getpid());
    probe.unchanged_polls = sockets.digest == probe.digest ? probe.unchanged_polls + 1 : 0;
    probe.digest = sockets.digest;
    found = sockets.paths.count > 0 && probe.unchanged_polls < UNCHANGED_POLLS_MAX && find_connection(&sockets.paths);
    gc_strings_free(&sockets.paths);
    return found ? ARRIVED : sockets.hidden ? HIDDEN : ABSENT;
}

static enum state poll_program(void)
{
    if (probe.port)
        return search_descendants();
    if (probe.traffic < 0)
        return HIDDEN;
    return epoll_wait(probe.traffic, &(struct epoll_event){0}, 1, 0) > 0 ? ARRIVED : ABSENT;
}

static void *run_probe(void *unused)
{
    enum state state;

    do
        poll(NULL, 0, probe.pause_ms);
    while ((state = poll_program()) == ABSENT);
    if (state == ARRIVED) {
        probe.arrived = true;
        send_event(GC_EVENT_IN_INIT);
        if (!probe.port)
            return unused;
        /* Another rank's connection may have come and gone between two polls. Then this one will go too. */
        while (socket_at(probe.path) == probe.socket)
            poll(NULL, 0, probe.pause_ms);
    }
    send_event(GC_EVENT_INIT_OVER);
    return unused;
}

void gc_init_probe_start(const char *job, int rank, const struct gc_settings *settings)
{
    const double limit =
        settings->warn_after > 0 && !(settings->timeout > 0 && settings->timeout < settings->warn_after)
            ? settings->warn_after
            : settings->timeout;
    const double pause_ms = limit * 1000 / POLLS_PER_LIMIT;
    pthread_t thread;

    if (limit <= 0)
        return;
    probe.job = job;
    probe.rank = rank;
    probe.pause_ms = pause_ms < SHORTEST_PAUSE_MS  ? SHORTEST_PAUSE_MS
                     : pause_ms > LONGEST_PAUSE_MS ? LONGEST_PAUSE_MS
                                                   : (int)pause_ms;
    probe.traffic = watch_traffic();
    probe.port = probe.traffic < 0 ? find_port() : 0;
    if (pthread_create(&thread, NULL, run_probe, NULL) == 0)
        pthread_detach(thread);
}

void gc_init_probe_stop(void)
{
    if (probe.arrived)
        send_event(GC_EVENT_INIT_OVER);
}
