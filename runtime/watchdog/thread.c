#include "runtime/watchdog/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/net/listener.h"
#include "runtime/net/status_socket.h"
#include "runtime/watchdog/reporter.h"
#include "runtime/watchdog/survey.h"

enum {
    CONNECT_PATIENCE_MS = 5000,
    FAILED_COMMS_MAX = 256,
    IDLE_WATCHES_PER_TICK = 16, /* a program may have thousands */
    AUDIT_DELAY_MS = 500,       /* for the digests to go round */
    HALT_NS = 20000000,         /* for kernels to see that they are to stop */
};

/* A communicator that was destroyed after a fault, which a rank that was stopped meanwhile may yet ask about. */
struct failed_comm {
    uint64_t id;
    gpucoll_status_t failure;
};

static struct {
    struct gc_listener *listener;
    struct gc_neighbour *neighbours;
    struct failed_comm failed_comms[FAILED_COMMS_MAX]; /* the latest */
    size_t failed_comm_count;
    void (*revive)(uint64_t id);
    uint64_t turn;     /* in which each watched communicator is tended once */
    int64_t audits_at; /* or 0 */
} watchdog;

static int tend(void);
static void forget(void);

static struct gc_service service = {.tend = tend, .forget = forget};

static void wake(void)
{
    gc_net_wake(&service);
}

static _Noreturn void end_process(void)
{
    bool drains = false;

    for (const struct gc_comm_entry *entry = gc_comm_entries_newest(); entry; entry = entry->next)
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

static struct gc_monitor *find_monitor(const struct gc_message *message)
{
    struct gc_comm_entry *entry = gc_comm_entries_find(message->communicator, message->to);

    if (!entry && watchdog.revive && (message->kind == GC_QUESTION || message->kind == GC_REPORT)) {
        watchdog.revive(message->communicator);
        entry = gc_comm_entries_find(message->communicator, message->to);
    }
    return entry ? &entry->monitor : NULL;
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_monitor *monitor = message ? find_monitor(message) : NULL;

    (void)context;
    if (!message)
        gc_surveys_drop(connection);
    else if (message->kind == GC_CLAIM || message->kind == GC_STACK_QUESTION)
        gc_reporter_hear(connection, message);
    else if (message->kind == GC_HOLDUP_QUESTION)
        gc_survey_hop(monitor, connection, &message->holdup);
    else if (monitor)
        gc_monitor_hear(monitor, connection, message);
    else
        gc_monitor_reply_unknown(connection, message, fault_of(message->communicator));
    if (message && (message->kind == GC_HISTORY || message->kind == GC_SUBTREE_STATE || message->kind == GC_EXCERPT))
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

static void serve_status(struct gc_connection *connection)
{
    struct gc_comm_entry *largest = gc_comm_entries_largest();

    gc_survey_status(largest ? &largest->monitor : NULL, connection);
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

static void remove_entry(struct gc_comm_entry *entry)
{
    const gpucoll_status_t failure = atomic_load(&entry->monitor.fault->status);

    if (failure)
        watchdog.failed_comms[watchdog.failed_comm_count++ % FAILED_COMMS_MAX] =
            (struct failed_comm){entry->monitor.id, failure};
    gc_surveys_end(&entry->monitor);
    gc_reporter_end(entry);
    gc_monitor_end(&entry->monitor);
    gc_matching_end(&entry->monitor);
    for (int i = 0; i < 2; i++)
        if (entry->monitor.sides[i].neighbour)
            entry->monitor.sides[i].neighbour->holders--;
    for (int i = 0; i < entry->monitor.tree.edge_count; i++)
        entry->monitor.tree.edges[i].neighbour->holders--;
    gc_comm_entries_remove(entry);
    if (entry->dispose)
        entry->dispose(entry);
}

static bool is_busy(const struct gc_comm_entry *entry)
{
    const struct gc_monitor *monitor = &entry->monitor;

    return entry->reporter || monitor->poll_all || monitor->alarmed_at || monitor->divergence.call;
}

static bool is_in_call(const struct gc_monitor *monitor)
{
    const struct gc_calls *calls = monitor->journal->calls;

    return monitor->stall.call || atomic_load(&monitor->fault->pending) ||
           atomic_load(&calls[GC_HOST_CALLS].finished) < atomic_load(&calls[GC_HOST_CALLS].started) ||
           atomic_load(&calls[GC_SETUPS].finished) < atomic_load(&calls[GC_SETUPS].started);
}

static bool is_out_of_step(const struct gc_monitor *monitor)
{
    return monitor->sides[1].heard.started[GC_HOST_CALLS] <
           atomic_load(&monitor->journal->calls[GC_HOST_CALLS].started);
}

/* Returns whether to tend a watched communicator now. `spare` counts down the turns that idle ones get in this tick. */
static bool prepare_watch(struct gc_comm_entry *entry, int *spare)
{
    struct gc_monitor *monitor = &entry->monitor;

    if (!watchdog.audits_at && !is_busy(entry) && !is_in_call(monitor) &&
        (entry->turn == watchdog.turn || (*spare)-- <= 0))
        return false;
    entry->turn = watchdog.turn;
    for (int side = monitor->ranks > 2 ? 0 : 1; side < 2 && monitor->ranks > 1; side++)
        if (!monitor->sides[side].neighbour)
            monitor->sides[side].neighbour = hold_neighbour(gc_monitor_address(monitor, gc_ring_rank(monitor, side)));
    if (watchdog.audits_at && gc_net_clock() >= watchdog.audits_at && !monitor->alarmed_at && is_out_of_step(monitor))
        monitor->alarmed_at = gc_net_clock();
    return true;
}

/* Returns in how many milliseconds more will be due. */
static int tend_entry(struct gc_comm_entry *entry, int *spare)
{
    int due;

    /* A report that is on its way out must reach the others first, and a thread inside MPI may never come out. */
    if (entry->leaving && entry->monitor.role != GC_TELLING && !atomic_load(&entry->monitor.fault->in_mpi)) {
        remove_entry(entry);
        return GC_MONITOR_IDLE_TICK_MS;
    }
    if (!entry->monitor.fault->alert)
        return GC_MONITOR_TICK_MS;
    if (entry->monitor.kind == GC_WATCHED_CALLS && !prepare_watch(entry, spare))
        return GC_MONITOR_IDLE_TICK_MS;
    due = gc_monitor_tend(&entry->monitor);
    gc_reporter_tend(entry);
    return due;
}

static int tend(void)
{
    int pause = gc_reporter_ends_at() ? GC_MONITOR_TICK_MS : GC_MONITOR_IDLE_TICK_MS, spare = IDLE_WATCHES_PER_TICK;

    if (gc_reporter_ends_at() && gc_net_clock() >= gc_reporter_ends_at())
        end_process();
    for (struct gc_comm_entry *entry = gc_comm_entries_newest(), *next; entry && !gc_reporter_ends_at(); entry = next) {
        int due;

        next = entry->next;
        due = tend_entry(entry, &spare);
        pause = due < pause ? due : pause;
    }
    watchdog.turn += spare >= 0;
    gc_surveys_tend();
    tend_neighbours();
    return gc_comm_entries_newest() ? pause : GC_NET_IDLE;
}

static void forget(void)
{
    gc_comm_entries_forget();
    gc_reporter_forget();
    gc_surveys_forget();
    watchdog.listener = NULL;
    watchdog.neighbours = NULL;
    watchdog.revive = NULL;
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
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot connect to %s.", gc_roster_who(&monitor->fault->roster, rank).text);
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
    entry->monitor.actions = &gc_reporter_actions;
    entry->left = !gc_comm_entries_add(entry);
    if (entry->left)
        status = gc_fail_errno(ENOMEM, "watch a communicator");
    if (entry->monitor.ranks > 1 && !status)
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

bool gc_watchdog_add(struct gc_comm_entry *entry)
{
    const bool is_first = !gc_comm_entries_newest();

    entry->monitor.actions = &gc_reporter_actions;
    entry->monitor.fault->alert = wake;
    entry->turn = watchdog.turn - 1;
    if (!gc_comm_entries_add(entry))
        return false;
    if (is_first)
        wake();
    return true;
}

/* Only the thread may touch a connection. */
void gc_watchdog_abandon(struct gc_comm_entry *entry)
{
    entry->leaving = true;
    if (!entry->left && !is_busy(entry) && !gc_surveys_need(&entry->monitor))
        remove_entry(entry);
}

void gc_watchdog_set_reviver(void (*revive)(uint64_t id))
{
    watchdog.revive = revive;
}

void gc_watchdog_audit(void)
{
    watchdog.audits_at = gc_net_clock() + AUDIT_DELAY_MS;
    wake();
}
