#include "launcher/arrival.h"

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

#include "launcher/notes.h"
#include "launcher/words.h"

enum { LOOKS_PER_LIMIT = 10, LOOKS_AT_THE_SAME = 3, SHORTEST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 60000, LINK_SIZE = 64 };

enum sighting { ABSENT, ARRIVED, HIDDEN };

static struct {
    const char *job;
    int rank, pause_ms;
    int traffic;                      /* an epoll of the PMI descriptor, or -1 */
    unsigned port;                    /* of the PMIx server */
    char path[PATH_MAX];              /* of the program's connection to that, in /proc */
    unsigned long socket;             /* its inode */
    unsigned long digest, same_looks; /* what the last look found, and how many before it had */
    atomic_bool arrived;
} lookout;

static void tell(enum gc_note_kind kind)
{
    gc_note_send(lookout.job, (struct gc_note){kind, lookout.rank, "", 0});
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
    struct gc_words paths;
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
            gc_words_add(&sockets->paths, "%s", path);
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

static bool find_connection(const struct gc_words *paths)
{
    FILE *table = fopen("/proc/net/tcp", "re");
    char line[256], port[8], inode[24];
    bool found = false;

    while (table && !found && fgets(line, sizeof line, table)) {
        if (sscanf(line, "%*s %*s %*[^:]:%7s %*s %*s %*s %*s %*s %*s %23s", port, inode) != 2 ||
            strtoul(port, NULL, 16) != lookout.port)
            continue;
        lookout.socket = strtoul(inode, NULL, 10);
        for (int i = 0; lookout.socket && !found && i < paths->count; i++) {
            snprintf(lookout.path, sizeof lookout.path, "%s", paths->items[i]);
            found = socket_at(lookout.path) == lookout.socket;
        }
    }
    if (table)
        fclose(table);
    return found;
}

/* The kernel's table takes milliseconds to read, and a program that never calls MPI_Init must not pay that for ever. */
static enum sighting search_descendants(void)
{
    struct sockets sockets = {0};
    bool found;

    add_descendants(&sockets, getpid());
    lookout.same_looks = sockets.digest == lookout.digest ? lookout.same_looks + 1 : 0;
    lookout.digest = sockets.digest;
    found = sockets.paths.count > 0 && lookout.same_looks < LOOKS_AT_THE_SAME && find_connection(&sockets.paths);
    gc_words_free(&sockets.paths);
    return found ? ARRIVED : sockets.hidden ? HIDDEN : ABSENT;
}

static enum sighting look(void)
{
    if (lookout.port)
        return search_descendants();
    if (lookout.traffic < 0)
        return HIDDEN;
    return epoll_wait(lookout.traffic, &(struct epoll_event){0}, 1, 0) > 0 ? ARRIVED : ABSENT;
}

static void *keep_watch(void *unused)
{
    enum sighting sighting;

    do
        poll(NULL, 0, lookout.pause_ms);
    while ((sighting = look()) == ABSENT);
    if (sighting == ARRIVED) {
        lookout.arrived = true;
        tell(GC_NOTE_ARRIVED);
        if (!lookout.port)
            return unused;
        /* Another rank's connection may have come and gone between two looks. Then this one will go too. */
        while (socket_at(lookout.path) == lookout.socket)
            poll(NULL, 0, lookout.pause_ms);
    }
    tell(GC_NOTE_DISMISSED);
    return unused;
}

void gc_arrival_watch(const char *job, int rank, const struct gc_settings *settings)
{
    const double limit =
        settings->warn_after > 0 && !(settings->timeout > 0 && settings->timeout < settings->warn_after)
            ? settings->warn_after
            : settings->timeout;
    const double pause_ms = limit * 1000 / LOOKS_PER_LIMIT;
    pthread_t thread;

    if (limit <= 0)
        return;
    lookout.job = job;
    lookout.rank = rank;
    lookout.pause_ms = pause_ms < SHORTEST_PAUSE_MS  ? SHORTEST_PAUSE_MS
                       : pause_ms > LONGEST_PAUSE_MS ? LONGEST_PAUSE_MS
                                                     : (int)pause_ms;
    lookout.traffic = watch_traffic();
    lookout.port = lookout.traffic < 0 ? find_port() : 0;
    if (pthread_create(&thread, NULL, keep_watch, NULL) == 0)
        pthread_detach(thread);
}

void gc_arrival_end(void)
{
    if (lookout.arrived)
        tell(GC_NOTE_DISMISSED);
}
