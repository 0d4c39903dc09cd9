/* The answers of all ranks of a communicator: who waits for whom, and how to say what each is doing. */
#ifndef GC_WATCHDOG_SNAPSHOT_H
#define GC_WATCHDOG_SNAPSHOT_H

#include <stdio.h>

#include "runtime/base/fault.h"
#include "runtime/watchdog/message.h"

/* How to put calls into words. For our own it has the first three, and for those that we only watch, the last. */
struct gc_call_formatter {
    void (*describe)(uint64_t signature, char *text, size_t size);
    const char *(*difference)(uint64_t a, uint64_t b); /* the name of a field */
    /* Set this thread's error for a message whose ends have different tags. */
    gpucoll_status_t (*refuse)(uint64_t sent, int from, uint64_t expected, int to, struct gc_fault *fault);
    void (*label)(const uint64_t label[2], char *text, size_t size); /* from the call's origin */
};

struct gc_snapshot {
    const struct gc_roster *roster;
    int ranks;
    const struct gc_address *addresses; /* in the order of the roster's processes */
    const struct gc_answer *answers;
    const struct gc_call_formatter *formatter;
    uint64_t family;
    bool is_of_messages; /* it shows the job's waits for MPI's messages, on whatever communicator */
};

static inline bool gc_answer_is_waiting(const struct gc_answer *answer)
{
    return answer->presence == GC_PRESENT && answer->stall.call;
}

static inline bool gc_answer_is_closing(const struct gc_answer *answer)
{
    return answer->presence == GC_PRESENT && answer->last[GC_SETUPS] == GC_SETUP_DESTROY;
}

/* Whether it waits for nothing but the other ranks to finish too. */
static inline bool gc_answer_has_finished(const struct gc_answer *answer)
{
    return answer->is_finalizing && gc_answer_is_closing(answer) && answer->stall.sequence == GC_SETUPS;
}

/* Its last call in `sequence`, or in the other one if it has made none there. */
static inline struct gc_stall gc_answer_last_call(const struct gc_answer *answer, uint32_t sequence)
{
    if (sequence == GC_SETUPS || !answer->started[sequence])
        sequence = answer->started[GC_DEVICE_CALLS] ? GC_DEVICE_CALLS : GC_HOST_CALLS;
    return (struct gc_stall){answer->started[sequence], answer->last[sequence], .sequence = sequence};
}

/* The rank that has waited longest, or -1 if none waits. */
int gc_snapshot_longest_waiting(const struct gc_snapshot *snapshot);

/* Whether `waiter` needs `rank`, which has yet to make the call. */
bool gc_snapshot_is_absent(const struct gc_snapshot *snapshot, int rank, int waiter);

/* Whether that is so of any rank; with `refused`, because its own call was refused. */
bool gc_snapshot_has_absent(const struct gc_snapshot *snapshot, int waiter, bool refused);

/* Whether a rank that has answered has yet to make the call in which others differ. */
bool gc_snapshot_has_laggard(const struct gc_snapshot *snapshot, struct gc_divergence divergence);

/* A rank that has yet to begin its end of a device message of `rank`'s, or -1. With `closing`, in its destroy. */
int gc_snapshot_find_late_peer(const struct gc_snapshot *snapshot, int rank, bool closing);

/* Write "call 7: barrier", or the name of a set-up, and return `text`. */
const char *gc_describe_call(const struct gc_call_formatter *formatter, const struct gc_roster *roster,
                             struct gc_stall call, char text[static GC_NOTE_SIZE]);

enum { GC_LINE_SIZE = 3 * GC_NOTE_SIZE + 32 };

/* What is said of one rank. */
struct gc_line {
    char *text;
    struct gc_sources *sources;
};

void gc_line_add(struct gc_line *line, const char *format, ...) GC_PRINTF(2, 3);

/* Add " at solve (solver.c:88)", if the answer has a place. */
void gc_line_add_place(struct gc_line *line, const struct gc_answer *answer);

/* Adds what to say of `rank`, or nothing to leave it out. */
typedef void gc_say_fn(const struct gc_snapshot *snapshot, int rank, const void *context, struct gc_line *line);

/* What it is doing. The context is the uint32_t sequence of interest. */
gc_say_fn gc_say_state;

/* Write a line for each thing that is said, with the ranks that it is said of, and return `text`. */
const char *gc_snapshot_tabulate(const struct gc_snapshot *snapshot, gc_say_fn *say, const void *context, char *text,
                                 size_t size);

typedef bool gc_choose_fn(const struct gc_snapshot *snapshot, int rank, const void *context);

/* Write "rank 3 (node07, pid 4211)" or the like for the ranks that are chosen, and return `text`. */
const char *gc_snapshot_name(const struct gc_snapshot *snapshot, gc_choose_fn *is_chosen, const void *context,
                             char *text, size_t size);

/* The table of gpurun --status, with a line for each rank. */
void gc_snapshot_print(const struct gc_snapshot *snapshot, FILE *out);

#endif
