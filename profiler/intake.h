/* Takes the messages of runtime/profile/wire.h into a profile. It has no socket or clock, so a job can be simulated. */
#ifndef GC_PROFILER_INTAKE_H
#define GC_PROFILER_INTAKE_H

#include "profiler/clock.h"
#include "profiler/queue.h"
#include "profiler/waits.h"

/* One process. */
struct gc_sender {
    struct gc_hello hello;
    struct gc_host_clock *clock;
    int64_t complete_to;
    uint64_t lost;
    bool has_left; /* with a last word */
    const struct gc_profiled_comm *comms[GC_WIRE_COMMS];
    struct gc_share *shares[GC_WIRE_TALLIES];
    struct gc_batch *open_calls, *next_open_calls; /* as of its last whole round, and of this one */
    struct gc_sender *next, **place;
};

struct gc_intake {
    struct gc_profile profile;
    struct gc_queue queue;
    struct gc_waits waits;
    struct gc_sender *senders;
    struct gc_host_clock *clocks;
};

/* `clock` is the collector's own. */
void gc_intake_open(struct gc_intake *intake, uint64_t clock);

struct gc_sender *gc_intake_greet(struct gc_intake *intake, const struct gc_hello *hello, int64_t now);

/* Any message after the HELLO. */
void gc_intake_hear(struct gc_intake *intake, struct gc_sender *sender, const struct gc_wire_message *message,
                    int64_t now);

/* Its connection has closed. This frees it. */
void gc_intake_drop(struct gc_sender *sender);

/* Analyse what no event can come before any more. Call it now and then. */
void gc_intake_advance(struct gc_intake *intake);

/* Drop all senders, and analyse the rest. */
void gc_intake_finish(struct gc_intake *intake);

void gc_intake_free(struct gc_intake *intake);

#endif
