#include "tests/faults/simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/call/call.h"
#include "runtime/watchdog/holdup.h"

enum { LEAST_DELAY_US = 50, DELAY_SPREAD_US = 200, SEND_US = 20, LAST_WORDS_US = 300000 };

enum life { RUNNING, STOPPED, DEAD };

struct process {
    struct gc_monitor monitor;
    struct gc_fault fault;
    struct gc_neighbour neighbours[2 + GC_TREE_EDGES]; /* in the ring, and then in the tree */
    enum life life;
    struct gc_connection *connections; /* the open ones */
    int link_count;
    int64_t busy_until, tends_at;
};

struct gc_connection {
    struct process *owner;
    struct gc_connection *far, *next;
    gc_hear_fn *hear;
    void *context;
    int delay;
    bool is_open;
};

struct connection {
    struct gc_connection ends[2];
    struct connection *older;
};

struct event {
    int64_t at, serial;
    enum { TEND, EXIT, CONNECT, DELIVER, BREAK } kind;
    struct process *process;
    struct gc_connection *connection;
    struct gc_message *message; /* no longer than its kind needs */
};

static struct {
    int ranks;
    struct process *processes, *current;
    struct gc_address *addresses;
    struct gc_process *identities;
    struct connection *connections;
    struct event *events; /* a binary heap */
    size_t event_count, event_room;
    int64_t now, serial;
    unsigned seed;
    struct tally tally;
} sim;

static void *must(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->serial < b->serial;
}

static void schedule(struct event event)
{
    size_t place = sim.event_count++;

    if (place == sim.event_room)
        sim.events = must(reallocarray(sim.events, sim.event_room = 2 * place + 1, sizeof event));
    event.serial = sim.serial++;
    for (; place > 0 && precedes(&event, &sim.events[(place - 1) / 2]); place = (place - 1) / 2)
        sim.events[place] = sim.events[(place - 1) / 2];
    sim.events[place] = event;
}

static struct event take_event(void)
{
    const struct event first = sim.events[0], last = sim.events[--sim.event_count];
    size_t place = 0;

    for (size_t child; (child = 2 * place + 1) < sim.event_count; place = child) {
        child += child + 1 < sim.event_count && precedes(&sim.events[child + 1], &sim.events[child]);
        if (precedes(&last, &sim.events[child]))
            break;
        sim.events[place] = sim.events[child];
    }
    sim.events[place] = last;
    return first;
}

static void tend_at(struct process *process, int64_t at)
{
    process->tends_at = at;
    schedule((struct event){at, .kind = TEND, .process = process});
}

static void transmit(const struct gc_connection *connection, struct event event)
{
    struct process *sender = connection->owner;

    sender->busy_until = (sender->busy_until > sim.now ? sender->busy_until : sim.now) + SEND_US;
    event.at = sender->busy_until + connection->delay;
    event.connection = connection->far;
    event.process = connection->far->owner;
    schedule(event);
}

static void open_end(struct gc_connection *connection)
{
    struct process *owner = connection->owner;

    connection->is_open = true;
    connection->next = owner->connections;
    owner->connections = connection;
    if (++owner->link_count > sim.tally.most_links)
        sim.tally.most_links = owner->link_count;
}

static void serve(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct process *process = context;

    if (message && message->kind != GC_WELCOME)
        gc_monitor_hear(&process->monitor, connection, message);
    if (message && (message->kind == GC_HISTORY || message->kind == GC_SUBTREE_STATE || message->kind == GC_EXCERPT))
        tend_at(process, sim.now);
}

static void hear_neighbour(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;

    serve(context, connection, message);
    if (!message)
        tend_at(context, sim.now);
}

int64_t gc_net_clock(void)
{
    return sim.now / 1000 + 1;
}

struct gc_connection *gc_connection_open(const struct gc_address *to, const struct gc_protocol *protocol,
                                         gc_hear_fn *hear, void *context)
{
    struct connection *connection = must(malloc(sizeof *connection));
    struct gc_connection *ends = connection->ends;
    struct process *far = &sim.processes[to->name];
    const int delay = LEAST_DELAY_US + rand_r(&sim.seed) % DELAY_SPREAD_US;

    (void)protocol;
    *connection = (struct connection){
        {{sim.current, &ends[1], NULL, hear, context, delay, false}, {far, &ends[0], NULL, serve, far, delay, false}},
        sim.connections};
    sim.connections = connection;
    open_end(ends);
    transmit(ends, (struct event){.kind = CONNECT});
    return ends;
}

void gc_connection_send(struct gc_connection *connection, const void *message, size_t size)
{
    sim.tally.messages++;
    transmit(connection, (struct event){.kind = DELIVER, .message = memcpy(must(malloc(size)), message, size)});
}

void gc_connection_close(struct gc_connection *connection)
{
    struct gc_connection **place = &connection->owner->connections;

    if (!connection->is_open)
        return;
    while (*place != connection)
        place = &(*place)->next;
    *place = connection->next;
    connection->is_open = false;
    connection->owner->link_count--;
    transmit(connection, (struct event){.kind = BREAK});
}

/* Each process has one communicator, so no wait leads elsewhere. */
static void report_stall(struct gc_monitor *monitor, struct gc_poll_all *poll_all, int waiter, bool is_fault)
{
    const struct gc_snapshot snapshot = gc_monitor_snapshot(monitor, poll_all);
    struct gc_holdup holdup = {0};
    struct gc_report report;

    gc_holdup_follow(&holdup, &snapshot, waiter);
    gc_diagnose_stall(&snapshot, waiter, &holdup, "", &report);
    if (is_fault) {
        gc_monitor_decide(monitor, poll_all, &report);
        return;
    }
    gc_poll_all_free(poll_all);
    sim.tally.warnings++;
    sim.tally.reported_at = gc_net_clock();
    memcpy(sim.tally.text, report.text, sizeof sim.tally.text);
}

static void announce(struct gc_monitor *monitor)
{
    if (!monitor->report.printed) {
        sim.tally.reports++;
        sim.tally.reported_at = gc_net_clock();
        memcpy(sim.tally.text, monitor->report.text, sizeof sim.tally.text);
    }
    monitor->report.printed = true;
    gc_monitor_tell(monitor);
}

static void enforce(struct gc_monitor *monitor, const struct gc_report *report)
{
    sim.tally.ended[report->status]++;
    sim.tally.last_ended_at = gc_net_clock();
    if (monitor->fault->settings->on_fault == GC_ON_FAULT_ABORT)
        schedule((struct event){sim.now + LAST_WORDS_US, .kind = EXIT, .process = sim.current});
}

static gc_site describe_process(const struct gc_monitor *monitor, struct gc_answer *answer)
{
    (void)monitor, (void)answer;
    return NULL;
}

static void tend(struct process *process)
{
    for (int i = 0; i < 2 + process->monitor.tree.edge_count; i++)
        gc_neighbour_tend(&process->neighbours[i]);
    tend_at(process, sim.now + INT64_C(1000) * gc_monitor_tend(&process->monitor));
}

static void happen(const struct event *event)
{
    struct gc_connection *connection = event->connection;
    struct gc_message message;

    sim.current = event->process;
    if (event->kind == CONNECT && sim.current->life == DEAD)
        transmit(connection, (struct event){.kind = BREAK});
    if (sim.current->life != RUNNING)
        return;
    if (event->kind == TEND && event->at == sim.current->tends_at) {
        tend(sim.current);
    } else if (event->kind == EXIT) {
        sim_kill(sim.current->monitor.rank);
    } else if (event->kind == CONNECT) {
        open_end(connection);
        gc_message_begin(&message, GC_WELCOME, 0, 0);
        gc_message_send(connection, connection->far->owner->monitor.rank, &message);
    } else if (event->kind == DELIVER && connection->is_open) {
        if (gc_message_parse(&message, event->message, gc_message_size(event->message->kind)) <= 0)
            abort();
        connection->hear(connection->context, connection, &message);
    } else if (event->kind == BREAK && connection->is_open) {
        gc_connection_close(connection);
        errno = ECONNRESET;
        connection->hear(connection->context, connection, NULL);
    }
}

const struct tally *sim_run(int milliseconds)
{
    const int64_t end = sim.now + INT64_C(1000) * milliseconds;

    while (sim.event_count > 0 && sim.events[0].at < end) {
        const struct event event = take_event();

        sim.now = event.at;
        happen(&event);
        free(event.message); /* NOLINT(clang-analyzer-unix.Malloc): each event has its own */
    }
    sim.now = end;
    return &sim.tally;
}

static void start(int rank, const struct gc_settings *settings, struct gc_journal *journal)
{
    static const struct gc_call_formatter formatter = {gc_call_describe, gc_call_difference, .refuse = gc_call_refuse};
    static const struct gc_monitor_actions actions = {report_stall, announce, enforce, describe_process};
    struct process *process = &sim.processes[rank];

    process->fault.settings = settings;
    process->fault.roster = (struct gc_roster){settings->name, .size = sim.ranks, .processes = sim.identities};
    process->monitor = (struct gc_monitor){.rank = rank,
                                           .ranks = sim.ranks,
                                           .addresses = sim.addresses,
                                           .journal = journal,
                                           .fault = &process->fault,
                                           .formatter = &formatter,
                                           .actions = &actions};
    for (int side = 0; side < 2; side++) {
        process->neighbours[side] = (struct gc_neighbour){sim.addresses[(rank + sim.ranks + 2 * side - 1) % sim.ranks],
                                                          hear_neighbour, .context = process};
        process->monitor.sides[side].neighbour = &process->neighbours[side];
    }
    tend_at(process, rand_r(&sim.seed) % (GC_MONITOR_TICK_MS * 1000));
}

void sim_begin(int ranks, const struct gc_settings *settings, struct gc_journal *journal)
{
    memset(&sim, 0, sizeof sim);
    sim.ranks = ranks;
    sim.seed = (unsigned)ranks;
    sim.processes = must(calloc((size_t)ranks, sizeof *sim.processes));
    sim.addresses = must(calloc((size_t)ranks, sizeof *sim.addresses));
    sim.identities = must(calloc((size_t)ranks, sizeof *sim.identities));
    for (int rank = 0; rank < ranks; rank++) {
        sim.addresses[rank].name = (uint64_t)rank;
        sim.identities[rank] = (struct gc_process){rank, .pid = 1};
        snprintf(sim.identities[rank].host, sizeof sim.identities[rank].host, "node%d", rank / 8);
    }
    for (int rank = 0; rank < ranks; rank++)
        start(rank, settings, journal);
}

void sim_join_tree(int rank)
{
    struct process *process = &sim.processes[rank];
    struct gc_tree *tree = &process->monitor.tree;
    int ranks[GC_TREE_EDGES];

    tree->edge_count = gc_tree_neighbours(rank, sim.ranks, ranks);
    for (int i = 0; i < tree->edge_count; i++) {
        process->neighbours[2 + i] = (struct gc_neighbour){sim.addresses[ranks[i]], hear_neighbour, .context = process};
        tree->edges[i] = (struct gc_edge){.rank = ranks[i], .neighbour = &process->neighbours[2 + i]};
    }
}

void sim_wake(int rank)
{
    tend_at(&sim.processes[rank], sim.now);
}

void sim_end(void)
{
    for (int rank = 0; rank < sim.ranks; rank++)
        gc_monitor_end(sim_watch(rank));
    for (size_t i = 0; i < sim.event_count; i++)
        free(sim.events[i].message);
    for (struct connection *connection; (connection = sim.connections) != NULL; free(connection))
        sim.connections = connection->older;
    free(sim.events);
    free(sim.addresses);
    free(sim.identities);
    free(sim.processes);
}

struct gc_monitor *sim_watch(int rank)
{
    return &sim.processes[rank].monitor;
}

void sim_kill(int rank)
{
    struct process *process = &sim.processes[rank];

    process->life = DEAD;
    while (process->connections)
        gc_connection_close(process->connections);
}

void sim_stop(int rank)
{
    sim.processes[rank].life = STOPPED;
}

void sim_send(int to, const struct gc_message *message)
{
    sim.current = &sim.processes[(to + 1) % sim.ranks];
    gc_connection_send(gc_connection_open(&sim.addresses[to], &gc_watchdog_protocol, serve, sim.current), message,
                       gc_message_size(message->kind));
}
