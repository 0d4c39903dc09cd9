#include "tests/faults/simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/call.h"

enum { LEAST_DELAY_US = 50, DELAY_SPREAD_US = 200, SEND_US = 20, LAST_WORDS_US = 300000 };

enum life { RUNNING, STOPPED, DEAD };

struct process {
    struct gc_watch watch;
    struct gc_health health;
    struct gc_neighbour neighbours[2];
    enum life life;
    struct gc_link *links; /* the open ones */
    int link_count;
    int64_t busy_until, tends_at;
};

struct gc_link {
    struct process *owner;
    struct gc_link *far, *next;
    gc_hear_fn *hear;
    void *context;
    int delay;
    bool is_open;
};

struct connection {
    struct gc_link ends[2];
    struct connection *older;
};

struct event {
    int64_t at, serial;
    enum { TEND, EXIT, CONNECT, DELIVER, BREAK } kind;
    struct process *process;
    struct gc_link *link;
    struct gc_message *message; /* no longer than its kind needs */
};

static struct {
    int ranks;
    struct process *processes, *current;
    struct gc_address *addresses;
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

static void transmit(const struct gc_link *link, struct event event)
{
    struct process *sender = link->owner;

    sender->busy_until = (sender->busy_until > sim.now ? sender->busy_until : sim.now) + SEND_US;
    event.at = sender->busy_until + link->delay;
    event.link = link->far;
    event.process = link->far->owner;
    schedule(event);
}

static void open_end(struct gc_link *link)
{
    struct process *owner = link->owner;

    link->is_open = true;
    link->next = owner->links;
    owner->links = link;
    if (++owner->link_count > sim.tally.most_links)
        sim.tally.most_links = owner->link_count;
}

static void serve(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct process *process = context;

    if (message && message->kind != GC_WELCOME)
        gc_watch_hear(&process->watch, link, message);
    if (message && message->kind == GC_HISTORY)
        tend_at(process, sim.now);
}

static void hear_neighbour(void *context, struct gc_link *link, const struct gc_message *message)
{
    serve(context, link, message);
    if (!message)
        tend_at(context, sim.now);
}

int64_t gc_link_clock(void)
{
    return sim.now / 1000 + 1;
}

struct gc_link *gc_link_open(const struct gc_address *to, gc_hear_fn *hear, void *context)
{
    struct connection *connection = must(malloc(sizeof *connection));
    struct gc_link *ends = connection->ends;
    struct process *far = &sim.processes[to->name];
    const int delay = LEAST_DELAY_US + rand_r(&sim.seed) % DELAY_SPREAD_US;

    *connection = (struct connection){
        {{sim.current, &ends[1], NULL, hear, context, delay, false}, {far, &ends[0], NULL, serve, far, delay, false}},
        sim.connections};
    sim.connections = connection;
    open_end(ends);
    transmit(ends, (struct event){.kind = CONNECT});
    return ends;
}

void gc_link_send(struct gc_link *link, const struct gc_message *message)
{
    const size_t size = gc_message_size(message->kind);

    sim.tally.messages++;
    transmit(link, (struct event){.kind = DELIVER, .message = memcpy(must(malloc(size)), message, size)});
}

void gc_link_close(struct gc_link *link)
{
    struct gc_link **place = &link->owner->links;

    if (!link->is_open)
        return;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    link->is_open = false;
    link->owner->link_count--;
    transmit(link, (struct event){.kind = BREAK});
}

static void warn(struct gc_watch *watch, const char *text)
{
    (void)watch;
    sim.tally.warnings++;
    sim.tally.reported_at = gc_link_clock();
    snprintf(sim.tally.text, sizeof sim.tally.text, "%s", text);
}

static bool announce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    (void)watch;
    sim.tally.reports++;
    sim.tally.reported_at = gc_link_clock();
    memcpy(sim.tally.text, verdict->text, sizeof sim.tally.text);
    return true;
}

static void enforce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    sim.tally.ended[verdict->status]++;
    sim.tally.last_ended_at = gc_link_clock();
    if (watch->health->settings->on_fault == GC_ON_FAULT_ABORT)
        schedule((struct event){sim.now + LAST_WORDS_US, .kind = EXIT, .process = sim.current});
}

static void look_elsewhere(const struct gc_watch *watch, char note[static GC_NOTE_SIZE])
{
    (void)watch;
    note[0] = '\0';
}

static void tend(struct process *process)
{
    gc_neighbour_tend(&process->neighbours[0]);
    gc_neighbour_tend(&process->neighbours[1]);
    tend_at(process, sim.now + INT64_C(1000) * gc_watch_tend(&process->watch));
}

static void happen(const struct event *event)
{
    struct gc_link *link = event->link;
    struct gc_message message;

    sim.current = event->process;
    if (event->kind == CONNECT && sim.current->life == DEAD)
        transmit(link, (struct event){.kind = BREAK});
    if (sim.current->life != RUNNING)
        return;
    if (event->kind == TEND && event->at == sim.current->tends_at) {
        tend(sim.current);
    } else if (event->kind == EXIT) {
        sim_kill(sim.current->watch.rank);
    } else if (event->kind == CONNECT) {
        open_end(link);
        gc_message_begin(&message, GC_WELCOME, 0, 0);
        gc_link_send(link, &message);
    } else if (event->kind == DELIVER && link->is_open) {
        if (gc_message_parse(&message, event->message, gc_message_size(event->message->kind)) <= 0)
            abort();
        link->hear(link->context, link, &message);
    } else if (event->kind == BREAK && link->is_open) {
        gc_link_close(link);
        errno = ECONNRESET;
        link->hear(link->context, link, NULL);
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
    static const struct gc_vocabulary vocabulary = {gc_call_describe, gc_call_difference};
    static const struct gc_watch_actions actions = {warn, announce, enforce, look_elsewhere};
    struct process *process = &sim.processes[rank];

    process->health.settings = settings;
    process->watch = (struct gc_watch){.rank = rank,
                                       .ranks = sim.ranks,
                                       .addresses = sim.addresses,
                                       .journal = journal,
                                       .health = &process->health,
                                       .vocabulary = &vocabulary,
                                       .actions = &actions};
    for (int side = 0; side < 2; side++) {
        process->neighbours[side] = (struct gc_neighbour){sim.addresses[(rank + sim.ranks + 2 * side - 1) % sim.ranks],
                                                          hear_neighbour, .context = process};
        process->watch.sides[side].neighbour = &process->neighbours[side];
    }
    tend_at(process, rand_r(&sim.seed) % (GC_WATCH_TICK_MS * 1000));
}

void sim_begin(int ranks, const struct gc_settings *settings, struct gc_journal *journal)
{
    memset(&sim, 0, sizeof sim);
    sim.ranks = ranks;
    sim.seed = (unsigned)ranks;
    sim.processes = must(calloc((size_t)ranks, sizeof *sim.processes));
    sim.addresses = must(calloc((size_t)ranks, sizeof *sim.addresses));
    for (int rank = 0; rank < ranks; rank++) {
        sim.addresses[rank].name = (uint64_t)rank;
        snprintf(sim.addresses[rank].host, sizeof sim.addresses[rank].host, "node%d", rank / 8);
    }
    for (int rank = 0; rank < ranks; rank++)
        start(rank, settings, journal);
}

void sim_end(void)
{
    for (int rank = 0; rank < sim.ranks; rank++)
        gc_watch_end(sim_watch(rank));
    for (size_t i = 0; i < sim.event_count; i++)
        free(sim.events[i].message);
    for (struct connection *connection; (connection = sim.connections) != NULL; free(connection))
        sim.connections = connection->older;
    free(sim.events);
    free(sim.addresses);
    free(sim.processes);
}

struct gc_watch *sim_watch(int rank)
{
    return &sim.processes[rank].watch;
}

void sim_kill(int rank)
{
    struct process *process = &sim.processes[rank];

    process->life = DEAD;
    while (process->links)
        gc_link_close(process->links);
}

void sim_stop(int rank)
{
    sim.processes[rank].life = STOPPED;
}

void sim_send(int to, const struct gc_message *message)
{
    sim.current = &sim.processes[(to + 1) % sim.ranks];
    gc_link_send(gc_link_open(&sim.addresses[to], serve, sim.current), message);
}
