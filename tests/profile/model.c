#include "tests/profile/model.h"

#include <stdio.h>
#include <stdlib.h>

enum { EPOCH = 1000000000, LATENCY = 10000 };

struct model_rank {
    struct gc_sender *sender;
    int64_t now, skew;
    struct gc_totals totals[MODEL_COMMS];
    struct gc_wire_message events;
};

static void hear(struct model *model, const struct model_rank *rank, const struct gc_wire_message *message)
{
    gc_intake_hear(&model->intake, rank->sender, message, rank->now + LATENCY);
}

static void begin_round(struct model *model, const struct model_rank *rank)
{
    const int64_t own = rank->now + rank->skew;

    hear(model, rank, &(struct gc_wire_message){GC_WIRE_BEGIN, 1, .begin = {own, rank->now - LATENCY, own}});
}

void model_open(struct model *model, int size, int per_host, int64_t skew)
{
    gc_intake_open(&model->intake, 1);
    model->ranks = gc_profile_alloc((size_t)size, sizeof *model->ranks);
    model->size = size;
    model->traits = 0;
    for (int i = 0; i < size; i++) {
        struct model_rank *rank = &model->ranks[i];
        struct gc_hello hello = {GC_WIRE_VERSION, 1 + (uint64_t)(i / per_host), 1000 + i, .command = "./solver"};

        snprintf(hello.host, sizeof hello.host, "node%03d", i / per_host);
        rank->now = EPOCH;
        rank->skew = i / per_host * skew;
        rank->events.kind = GC_WIRE_EVENTS;
        rank->sender = gc_intake_greet(&model->intake, &hello, EPOCH);
        begin_round(model, rank);
    }
}

static uint64_t id_of(const struct model_comm *comm)
{
    return (uint64_t)comm->first * MODEL_COMMS + (uint64_t)comm->slot + 1;
}

void model_declare(struct model *model, const struct model_comm *comm, const char *name, const char *call, int line)
{
    struct gc_wire_message declared = {GC_WIRE_COMM, 1,
                                       .comm = {(uint32_t)comm->slot, 0, comm->size, 1, .membership = id_of(comm)}};
    struct gc_wire_message tally = {GC_WIRE_TALLY, 1,
                                    .tally = {(uint32_t)comm->slot, (uint32_t)comm->slot, .route = "shm",
                                              .place = {.line = (uint64_t)line, "solve", "solver.c"}}};

    snprintf(declared.comm.name, sizeof declared.comm.name, "%s", name);
    snprintf(declared.comm.members, sizeof declared.comm.members, comm->stride == 1 ? "%d-%d" : "%d,...,%d",
             comm->first, comm->first + (comm->size - 1) * comm->stride);
    snprintf(tally.tally.call, sizeof tally.tally.call, "%s", call);
    for (int i = 0; i < comm->size; i++) {
        declared.comm.rank = comm->first + i * comm->stride;
        hear(model, &model->ranks[declared.comm.rank], &declared);
        hear(model, &model->ranks[declared.comm.rank], &tally);
    }
}

void model_work(struct model *model, int rank, int64_t time)
{
    model->ranks[rank].now += time;
}

static void send_events(struct model *model, struct model_rank *rank)
{
    if (rank->events.count)
        hear(model, rank, &rank->events);
    rank->events.count = 0;
}

static void record(struct model *model, struct model_rank *rank, const struct model_comm *comm, struct gc_event event)
{
    event.start = rank->now + rank->skew;
    event.end = event.kind == GC_SPAN ? event.end + rank->skew : event.start;
    event.communicator = id_of(comm);
    event.bytes = MODEL_BYTES;
    event.tally = (uint16_t)comm->slot;
    if (rank->events.count == GC_WIRE_ITEMS)
        send_events(model, rank);
    rank->events.events[rank->events.count++] = event;
}

/* It comes to a call now, which shows as `first` unless that is a span, and leaves it at `end`. */
static void call(struct model *model, struct model_rank *rank, const struct model_comm *comm, struct gc_event first,
                 int64_t end)
{
    struct gc_totals *totals = &rank->totals[comm->slot];

    if (first.kind != GC_SPAN)
        record(model, rank, comm, first);
    first.kind = GC_SPAN;
    first.end = end;
    record(model, rank, comm, first);
    totals->tally = (uint32_t)comm->slot;
    totals->traits = model->traits;
    totals->count++;
    totals->bytes += MODEL_BYTES;
    totals->nanoseconds += (uint64_t)(end - rank->now);
    rank->now = end;
}

void model_collect(struct model *model, struct model_comm *comm)
{
    const struct gc_event arrival = {
        .call = ++comm->calls, .peer = GC_ANY_PEER, .kind = GC_ARRIVAL, .flags = GC_COLLECTS | GC_SYNCHRONIZES};
    int64_t last = 0;

    for (int i = 0; i < comm->size; i++)
        if (model->ranks[comm->first + i * comm->stride].now > last)
            last = model->ranks[comm->first + i * comm->stride].now;
    for (int i = 0; i < comm->size; i++)
        call(model, &model->ranks[comm->first + i * comm->stride], comm, arrival, last + MODEL_TRANSFER);
}

void model_pass(struct model *model, const struct model_comm *comm, int from, int to)
{
    struct model_rank *sender = &model->ranks[from], *receiver = &model->ranks[to];
    const int64_t last = sender->now > receiver->now ? sender->now : receiver->now;

    call(model, sender, comm, (struct gc_event){.peer = to, .kind = GC_POST, .flags = GC_SENDS}, sender->now + 1);
    call(model, receiver, comm, (struct gc_event){.peer = from, .kind = GC_POST, .flags = GC_RECEIVES},
         last + MODEL_TRANSFER);
}

void model_exchange(struct model *model, const struct model_comm *world)
{
    int64_t left = 0;

    for (int i = 0; i < model->size; i++) {
        struct model_rank *rank = &model->ranks[i];
        const int64_t right = i + 1 < model->size ? rank[1].now : 0, other = left > right ? left : right;

        for (int peer = i > 0 ? i - 1 : 1; peer <= i + 1 && peer < model->size; peer += 2)
            record(model, rank, world, (struct gc_event){.peer = peer, .kind = GC_POST, .flags = GC_SENDS});
        left = rank->now;
        call(model, rank, world, (struct gc_event){.peer = GC_ANY_PEER, .kind = GC_SPAN, .flags = GC_RECEIVES},
             (other > left ? other : left) + MODEL_TRANSFER);
    }
}

static void tell(struct model *model, bool is_last)
{
    for (struct model_rank *rank = model->ranks; rank < model->ranks + model->size; rank++) {
        struct gc_wire_message totals = {.kind = GC_WIRE_TOTALS};

        for (int slot = 0; slot < MODEL_COMMS; slot++)
            if (rank->totals[slot].count)
                totals.totals[totals.count++] = rank->totals[slot];
        begin_round(model, rank);
        hear(model, rank, &totals);
        send_events(model, rank);
        hear(model, rank, &(struct gc_wire_message){GC_WIRE_END, 1, .end = {rank->now + rank->skew, 0, is_last}});
    }
    gc_intake_advance(&model->intake);
}

void model_tell(struct model *model)
{
    tell(model, false);
}

void model_finish(struct model *model)
{
    tell(model, true);
    gc_intake_finish(&model->intake);
}

void model_free(struct model *model)
{
    gc_intake_free(&model->intake);
    free(model->ranks);
}
