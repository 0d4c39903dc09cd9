#include "profiler/collector.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "profiler/election.h"
#include "profiler/intake.h"
#include "profiler/report/findings.h"
#include "runtime/base/wait.h"
#include "runtime/net/listener.h"

enum {
    TICK_MS = 50,
    ROUND_MS = 20,
    SENDERS_PER_ROUND = 64, /* with more, the rounds grow longer */
    GRACE_NS = 1000000000,  /* after SIGTERM, for what is on its way */
};

struct client {
    struct gc_connection *connection;
    struct gc_sender *sender;
};

static struct {
    const char *folder;
    bool is_elected, is_held;
    struct gc_intake intake;
    void *clients; /* a tree */
    int staying;   /* senders that have not said their last word */
} collector;

static int compare_clients(const void *left, const void *right)
{
    const uintptr_t a = (uintptr_t)((const struct client *)left)->connection;
    const uintptr_t b = (uintptr_t)((const struct client *)right)->connection;

    return (a > b) - (a < b);
}

static void greet(struct gc_connection *connection, const struct gc_wire_message *message)
{
    struct client *client;

    if (message->kind != GC_WIRE_HELLO || message->hello.version != GC_WIRE_VERSION) {
        gc_connection_close(connection);
        return;
    }
    client = gc_profile_alloc(1, sizeof *client);
    *client = (struct client){connection, gc_intake_greet(&collector.intake, &message->hello, gc_now())};
    gc_profile_check(tsearch(client, &collector.clients, compare_clients));
    collector.staying++; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

static void drop(struct client *client)
{
    collector.staying -= !client->sender->has_left;
    gc_intake_drop(client->sender);
    tdelete(client, &collector.clients, compare_clients);
    free(client);
}

static bool has_local_sender(void)
{
    for (const struct gc_sender *sender = collector.intake.senders; sender; sender = sender->next)
        if (sender->clock->is_ours && !sender->has_left)
            return true;
    return false;
}

/* A launcher may kill all that is left on this host once its ranks have gone. So the last of them waits for the files.
 */
static void end_round(const struct client *client)
{
    struct gc_wire_message receipt = {GC_WIRE_RECEIPT, 1,
                                      .receipt.pause_ms = ROUND_MS * (1L + collector.staying / SENDERS_PER_ROUND)};

    collector.staying -= client->sender->has_left;
    if (collector.staying == 0 && !collector.is_held)
        return;
    if (collector.is_elected && client->sender->has_left && client->sender->clock->is_ours && !has_local_sender())
        gc_report_write(&collector.intake.profile, collector.folder, NULL);
    receipt.receipt.now = gc_now();
    gc_connection_send(client->connection, &receipt, gc_wire_size(&receipt));
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    struct client **found = tfind(&(struct client){.connection = connection}, &collector.clients, compare_clients);
    const struct gc_wire_message *message = heard;

    (void)context;
    if (!found && message) {
        greet(connection, message);
    } else if (found && !message) {
        drop(*found);
    } else if (found && !(*found)->sender->has_left) {
        gc_intake_hear(&collector.intake, (*found)->sender, message, gc_now());
        if (message->kind == GC_WIRE_END)
            end_round(*found);
    }
}

/* A launcher waits for the descriptors that it gave a rank to close, and has bound that rank to a few cores. */
static void cut_loose(void)
{
    DIR *folder = opendir("/proc/self/fd");
    struct rlimit files;
    cpu_set_t cpus;

    for (const struct dirent *entry; folder && (entry = readdir(folder)) != NULL;) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd > STDERR_FILENO && fd != dirfd(folder))
            close(fd);
    }
    if (folder)
        closedir(folder);
    sched_setaffinity(0, sizeof cpus, memset(&cpus, -1, sizeof cpus));
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int catch_signals(void)
{
    sigset_t signals;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static gpucoll_status_t listen_for_senders(bool from_network, char text[static GC_ADDRESS_TEXT_SIZE])
{
    struct gc_listener *listener = NULL;
    struct gc_address address;
    gpucoll_status_t status = gc_address_make(&address);

    gc_intake_open(&collector.intake, gc_wire_clock());
    gc_net_lock();
    if (!status)
        status = gc_listener_open(&address, &gc_wire_protocol, hear, NULL, &listener);
    /* An elected one may be on a single host after all. If not, each sender says that it cannot be reached. */
    if (!status && from_network && gc_listener_open_port(listener) && !collector.is_elected)
        status = GPUCOLL_ERR_SYSTEM;
    if (!status)
        gc_wire_write_address(gc_listener_address(listener), text);
    gc_net_unlock();
    return status || !collector.is_elected ? status : gc_election_proclaim(text);
}

/* Returns with the lock held. */
static void serve(int signals)
{
    struct pollfd watched[] = {{STDIN_FILENO, .events = POLLIN}, {signals, .events = POLLIN}};
    int64_t ends_at = INT64_MAX;

    for (;;) {
        poll(watched, 2, TICK_MS);
        gc_net_lock();
        if (watched[1].revents)
            ends_at = gc_now() + GRACE_NS;
        for (int i = 0; i < 2; i++) {
            if (watched[i].revents) {
                watched[i].fd = -1;
                collector.is_held = false;
            }
        }
        if ((collector.staying == 0 && !collector.is_held) || gc_now() >= ends_at)
            return;
        gc_intake_advance(&collector.intake);
        gc_net_unlock();
    }
}

static void answer(const char *text)
{
    fputs(text, stdout);
    if (!freopen("/dev/null", "w", stdout))
        _exit(EXIT_FAILURE);
}

int gc_collector_main(char **arguments)
{
    char address[GC_ADDRESS_TEXT_SIZE] = "";
    gpucoll_status_t status;
    int signals;

    if (!arguments[0] || !arguments[1])
        return EXIT_FAILURE;
    collector.folder = arguments[0];
    collector.is_elected = arguments[2] != NULL;
    collector.is_held = true;
    /* A program must not find a child that it never started. */
    if (collector.is_elected && fork() > 0)
        _exit(EXIT_SUCCESS);
    cut_loose();
    signals = catch_signals();
    status = gc_report_prepare(collector.folder);
    if (!status && collector.is_elected)
        status = gc_election_stand(collector.folder, address);
    if (status || *address || (status = listen_for_senders(strcmp(arguments[1], "network") == 0, address))) {
        answer(status ? gpucoll_last_error() : address);
        return status ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    answer(address);
    serve(signals);
    gc_intake_finish(&collector.intake);
    status = gc_report_write(&collector.intake.profile, collector.folder, stderr);
    gc_election_resign();
    if (status)
        gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    _exit(status ? EXIT_FAILURE : EXIT_SUCCESS); /* the other thread is still there */
}
