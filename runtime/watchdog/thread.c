#include "runtime/watchdog/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/net/listener.h"
#include "runtime/net/status_socket.h"
#include "runtime/watchdog/comm_entry.h"

enum {
    CONNECT_PATIENCE_MS = 5000,
    FAILED_COMMS_MAX = 256,
    EXIT_DELAY_MS = 300, /* for a report to reach every rank, before the first exit makes the launcher end the rest */
    HALT_NS = 20000000,  /* for kernels to see that they are to stop */
};

/* A communicator that was destroyed after a fault, which a rank that was stopped meanwhile may yet ask about. */
struct failed_comm {
    uint64_t id;
    gpucoll_status_t failure;
};

static struct {
    struct gc_listener *listener;
    struct gc_comm_entry *entries;
    struct gc_neighbour *neighbours;
    struct failed_comm failed_comms[FAILED_COMMS_MAX]; /* the latest */
    size_t failed_comm_count;
    int64_t ends_at; /* when the process is to exit, after a fault */
} watchdog;

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};

static void wake(void)
{
    gc_net_wake(&service);
}

static void warn(struct gc_monitor *monitor, const char *text)
{
    (void)monitor;
    gc_log(GC_LOG_WARN, "%s", text);
}

static bool ends_job(const struct gc_monitor *monitor, const struct gc_report *report)
{
    return report->fatal || monitor->fault->settings->on_fault == GC_ON_FAULT_ABORT;
}

static bool announce(struct gc_monitor *monitor, const struct gc_report *report)
{
    if (!ends_job(monitor, report))
        return false;
    if (!watchdog.ends_at)
        gc_log(GC_LOG_ERROR, "%s", report->text);
    return true;
}

static void enforce(struct gc_monitor *monitor, const struct gc_report *report)
{
    if (!ends_job(monitor, report)) {
        gc_fault_commit(monitor->fault, report->status, report->text);
        return;
    }
    if (!report->printed)
        announce(monitor, report);
    gc_fault_commit_fatal(monitor->fault, report->status);
    if (!watchdog.ends_at)
        watchdog.ends_at = gc_net_clock() + EXIT_DELAY_MS;
}

static void describe_other_wait(const struct gc_monitor *monitor, char note[static GC_NOTE_SIZE])
{
    char call[GC_NOTE_SIZE];

    for (const struct gc_comm_entry *entry = watchdog.entries; entry; entry = entry->next) {
        const struct gc_monitor *other = &entry->monitor;

        if (other->id != monitor->id && other->stall.call && other->stall.milliseconds > 0) {
            gc_fault_label(other->fault, call, sizeof call);
            snprintf(note, GC_NOTE_SIZE, "waiting on communicator \"%s\", in %.100s", other->fault->settings->name,
                     *call ? call : gc_describe_call(other->formatter, other->stall, call));
            return;
        }
    }
}

static const struct gc_monitor_actions actions = {warn, announce, enforce, describe_other_wait};

static _Noreturn void end_process(void)
{
    bool drains = false;

    for (const struct gc_comm_entry *entry = watchdog.entries; entry; entry = entry->next)
        drains |= gc_fault_prepare_exit(entry->monitor.fault);
    if (drains)
        nanosleep(&(struct timespec){0, HALT_NS}, NULL);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(EXIT_FAILURE);
}

static gpucoll_status_t fault_of(uint64_t id)
{
    for (size_t i = 0; i < FAILED_COMMS_MAX; i++)
        if (watchdog.failed_comms[i].id == id)
            return watchdog.failed_comms[i].failure;
    return GPUCOLL_OK;
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_comm_entry *entry = watchdog.entries;

    (void)context;
    if (!message)
        return;
    while (entry && (entry->monitor.id != message->communicator || entry->monitor.rank != message->to))
        entry = entry->next;
    if (entry)
        gc_monitor_hear(&entry->monitor, connection, message);
    else
        gc_monitor_reply_unknown(connection, message, fault_of(message->communicator));
    if (message->kind == GC_HISTORY || message->kind == GC_SUBTREE_STATE || message->kind == GC_EXCERPT)
        wake();
}

static void hear_neighbour(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    if (message && message->kind != GC_WELCOME)
        hear(context, connection, message);
    else
        wake();
}

/* The oldest of the largest communicators stands for the job. An empty reply says to ask another rank. */
static void serve_status(struct gc_connection *connection)
{
    struct gc_comm_entry *chosen = watchdog.entries;

    for (struct gc_comm_entry *entry = watchdog.entries; entry; entry = entry->next)
        if (entry->monitor.ranks >= chosen->monitor.ranks)
            chosen = entry;
    if (chosen)
        gc_status_server_begin(&chosen->status_server, &chosen->monitor, connection);
    else
        gc_connection_close(connection);
}

static void tend_neighbours(void)
{
    for (struct gc_neighbour **place = &watchdog.neighbours, *neighbour; (neighbour = *place) != NULL;) {
        if (neighbour->holders > 0) {
            gc_neighbour_tend(neighbour);
            place = &neighbour->next;
            continue;
        }
        if (neighbour->connection)
            gc_connection_close(neighbour->connection);
        *place = neighbour->next;
        free(neighbour);
    }
}

static void remove_entry(struct gc_comm_entry **place)
{
    struct gc_comm_entry *entry = *place;
    const gpucoll_status_t failure = atomic_load(&entry->monitor.fault->status);

    if (failure)
        watchdog.failed_comms[watchdog.failed_comm_count++ % FAILED_COMMS_MAX] =
            (struct failed_comm){entry->monitor.id, failure};
    gc_status_server_end(&entry->status_server);
    gc_monitor_end(&entry->monitor);
    gc_matching_end(&entry->monitor);
    for (int i = 0; i < 2; i++)
        if (entry->monitor.sides[i].neighbour)
            entry->monitor.sides[i].neighbour->holders--;
    for (int i = 0; i < entry->monitor.tree.edge_count; i++)
        entry->monitor.tree.edges[i].neighbour->holders--;
    *place = entry->next;
    entry->left = true;
}

static int tend(void)
{
    int pause = watchdog.ends_at ? GC_MONITOR_TICK_MS : GC_MONITOR_IDLE_TICK_MS;

    if (watchdog.ends_at && gc_net_clock() >= watchdog.ends_at)
        end_process();
    for (struct gc_comm_entry **place = &watchdog.entries; *place && !watchdog.ends_at;) {
        struct gc_comm_entry *entry = *place;
        int due;

        /* A report that is on its way out must reach the others first, and a thread inside MPI may never come out. */
        if (entry->leaving && entry->monitor.role != GC_TELLING && !atomic_load(&entry->monitor.fault->in_mpi)) {
            remove_entry(place);
            continue;
        }
        due = entry->monitor.fault->alert ? gc_monitor_tend(&entry->monitor) : GC_MONITOR_TICK_MS;
        pause = due < pause ? due : pause;
        gc_status_server_tend(&entry->status_server);
        place = &entry->next;
    }
    tend_neighbours();
    return watchdog.entries ? pause : GC_NET_IDLE;
}

static void forget(void)
{
    for (; watchdog.entries; watchdog.entries = watchdog.entries->next)
        watchdog.entries->left = true;
    watchdog.listener = NULL;
    watchdog.neighbours = NULL;
    watchdog.ends_at = 0;
}

static gpucoll_status_t start(struct gc_address *own)
{
    gpucoll_status_t status = gc_net_start(&service);

    if (!status)
        status = gc_address_make(own);
    if (!status)
        status = gc_listener_open(own, &gc_watchdog_protocol, hear, NULL, &watchdog.listener);
    if (!status)
        gc_listener_open_plain(GC_STATUS_SOCKET, (uint64_t)own->pid, serve_status);
    return status;
}

gpucoll_status_t gc_watchdog_start(struct gc_address *own)
{
    gpucoll_status_t status = GPUCOLL_OK;

    gc_net_lock();
    if (watchdog.listener)
        *own = *gc_listener_address(watchdog.listener);
    else
        status = start(own);
    gc_net_unlock();
    return status;
}

/* With no port, the neighbours cannot connect, and all ranks hear of that. */
void gc_watchdog_open_port(struct gc_address *own)
{
    gc_net_lock();
    if (gc_listener_open_port(watchdog.listener))
        gc_log(GC_LOG_WARN, "%s", gpucoll_last_error());
    *own = *gc_listener_address(watchdog.listener);
    gc_net_unlock();
}

static struct gc_neighbour *hold_neighbour(const struct gc_address *address)
{
    struct gc_neighbour *neighbour = watchdog.neighbours;

    while (neighbour && neighbour->address.name != address->name)
        neighbour = neighbour->next;
    if (!neighbour && (neighbour = malloc(sizeof *neighbour)) != NULL) {
        *neighbour = (struct gc_neighbour){*address, hear_neighbour, .next = watchdog.neighbours};
        watchdog.neighbours = neighbour;
    }
    if (neighbour)
        neighbour->holders++;
    return neighbour;
}

/* The watchdog is tended at every tick, for as long as there is an entry. */
static gpucoll_status_t await_connection(const struct gc_monitor *monitor, const struct gc_neighbour *neighbour,
                                         int rank)
{
    if (!neighbour)
        return gc_fail_errno(ENOMEM, "watch a communicator");
    wake();
    while (
        !neighbour->welcomes &&
        (!neighbour->tried_at || (neighbour->connection && gc_net_clock() < neighbour->tried_at + CONNECT_PATIENCE_MS)))
        gc_net_wait();
    if (neighbour->welcomes)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot connect to rank %d on %s.", rank, monitor->addresses[rank].host);
}

static gpucoll_status_t join_side(struct gc_monitor *monitor, int side)
{
    const int rank = gc_ring_rank(monitor, side);

    monitor->sides[side].neighbour = hold_neighbour(&monitor->addresses[rank]);
    return await_connection(monitor, monitor->sides[side].neighbour, rank);
}

gpucoll_status_t gc_watchdog_join_tree(struct gc_comm_entry *entry)
{
    struct gc_tree *tree = &entry->monitor.tree;
    int ranks[GC_TREE_EDGES];
    const int count = gc_tree_neighbours(entry->monitor.rank, entry->monitor.ranks, ranks);
    gpucoll_status_t status = GPUCOLL_OK;

    gc_net_lock();
    for (int i = tree->edge_count; !status && i < count; i++) {
        struct gc_neighbour *neighbour = hold_neighbour(&entry->addresses[ranks[i]]);

        if (neighbour)
            tree->edges[tree->edge_count++] = (struct gc_edge){.rank = ranks[i], .neighbour = neighbour};
        status = await_connection(&entry->monitor, neighbour, ranks[i]);
    }
    gc_net_unlock();
    return status;
}

gpucoll_status_t gc_watchdog_join(struct gc_comm_entry *entry)
{
    gpucoll_status_t status = GPUCOLL_OK;

    gc_net_lock();
    entry->monitor.actions = &actions;
    entry->next = watchdog.entries;
    watchdog.entries = entry;
    if (entry->monitor.ranks > 1)
        status = join_side(&entry->monitor, 1);
    if (entry->monitor.ranks > 2 && !status)
        status = join_side(&entry->monitor, 0);
    gc_net_unlock();
    return status;
}

void gc_watchdog_arm(struct gc_comm_entry *entry)
{
    gc_net_lock();
    entry->monitor.fault->alert = wake;
    wake();
    gc_net_unlock();
}

void gc_watchdog_name_gpu(struct gc_comm_entry *entry, const char *bus_id)
{
    if (!entry)
        return;
    gc_net_lock();
    snprintf(entry->monitor.gpu, sizeof entry->monitor.gpu, "%s", bus_id);
    gc_net_unlock();
}

void gc_watchdog_release(struct gc_comm_entry *entry)
{
    if (!entry)
        return;
    if (entry->addresses) {
        gc_net_lock();
        entry->leaving = true;
        wake();
        while (!entry->left)
            gc_net_wait();
        entry->monitor.fault->alert = NULL;
        gc_net_unlock();
    }
    free(entry->addresses);
    free(entry);
}
