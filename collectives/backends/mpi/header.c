#include "collectives/backends/mpi/header.h"

#include <stdlib.h>
#include <string.h>

#include "collectives/reduce/cpu/reduce.h"
#include "runtime/bootstrap/mpi.h"
#include "runtime/mpi/loader.h"
#include "runtime/mpi/task.h"

enum { DELEGATED = 1, DIFFERS = 2 };
enum { STEPS_MAX = 33, NOBODY = GC_MPI_NO_PEER, EAGER_TESTS = 16 };

struct message {
    uint64_t signature;
    uint64_t flags;
    union {
        char data[GC_CARRIED_BYTES];
        struct evidence {
            uint64_t signatures[2];
            int ranks[2];
        } evidence; /* once it DIFFERS */
    };
};

struct step {
    int to, from;
    bool takes_result;      /* what comes is the result, and no part of it */
    gc_mpi_request receive; /* persistent, which saves a tenth of a small call */
};

struct gc_mpi_header {
    struct gc_mpi_task task;
    gc_mpi_comm comm;
    int rank;
    int *names; /* each rank's number in the communicator */
    struct step steps[STEPS_MAX], *end;

    const struct gc_call *call;
    struct step *step;
    size_t bytes; /* of data in `ours` */
    bool posted;
    gc_mpi_request send;
    struct message ours, theirs;
    struct gc_mpi_header *next; /* that was cancelled */
};

/* With r ranks more than a power of two, the first 2r pair up, and the second of each pair acts for both. */
static void plan_steps(struct gc_mpi_header *self, int ranks)
{
    const int core = 1 << (31 - __builtin_clz((unsigned)ranks)), extra = ranks - core, rank = self->rank;
    const bool paired = rank < 2 * extra;
    const int place = paired ? rank / 2 : rank - extra;

    self->end = self->steps;
    if (paired && rank % 2 == 0) {
        *self->end++ = (struct step){rank + 1, rank + 1, .takes_result = true};
        return;
    }
    if (paired)
        *self->end++ = (struct step){.to = NOBODY, .from = rank - 1};
    for (int bit = 1; bit < core; bit *= 2) {
        const int other = place ^ bit, partner = other < extra ? 2 * other + 1 : other + extra;

        *self->end++ = (struct step){.to = partner, .from = partner};
    }
    if (paired)
        *self->end++ = (struct step){.to = rank - 1, .from = NOBODY};
}

static void note_difference(struct gc_mpi_header *self, int from)
{
    const int own = from < self->rank;
    struct evidence *evidence = &self->ours.evidence;

    self->bytes = sizeof *evidence;
    if (self->theirs.flags & DIFFERS) {
        *evidence = self->theirs.evidence;
    } else {
        evidence->signatures[own] = self->ours.signature;
        evidence->signatures[!own] = self->theirs.signature;
        evidence->ranks[own] = self->names[self->rank];
        evidence->ranks[!own] = self->names[from];
    }
    self->ours.flags |= DIFFERS;
}

/* Both partners put the lower rank's data first, so they get the same bits. */
static void combine(struct gc_mpi_header *self, const struct step *step)
{
    const bool first = self->rank < step->from;
    const void *from[] = {first ? self->ours.data : self->theirs.data, first ? self->theirs.data : self->ours.data};
    void *to = self->ours.data;

    if (self->ours.flags & DIFFERS)
        return;
    if (self->theirs.flags & DIFFERS || self->theirs.signature != self->ours.signature)
        note_difference(self, step->from);
    else if (step->takes_result)
        memcpy(to, self->theirs.data, self->bytes);
    else if (self->bytes)
        gc_reduce_loop_for(self->call->type, self->call->op)(
            &(struct gc_reduction){.to = &to, .from = from, .count = self->call->count, .targets = 1, .sources = 2});
    self->ours.flags |= self->theirs.flags;
}

static int post(struct gc_mpi_header *self, struct step *step)
{
    const int bytes = (int)(offsetof(struct message, data) + self->bytes);
    const int error = gc_mpi.isend(&self->ours, bytes, step->to, 0, self->comm, &self->send);

    self->posted = true;
    return error ? error : gc_mpi.start(step->receive);
}

/* Goes on until the steps have ended, or one has been tested that many times in vain. */
static inline enum gc_progress take_steps(struct gc_mpi_header *self, int tests)
{
    for (; self->step < self->end; self->step++) {
        struct step *step = self->step;
        int error = self->posted ? 0 : post(self, step);
        bool done = false;

        for (int i = 0; i < tests && !error && !done; i++) {
            if (self->send)
                error = gc_mpi.test(&self->send, &done);
            if (!self->send && !error)
                error = gc_mpi.test(&step->receive, &done);
        }
        if (error) {
            self->task.status = gc_mpi_check(error, gc_kinds[self->call->kind].name);
            break;
        }
        if (!done) {
            atomic_store_explicit(&self->task.absent, self->names[step->from == NOBODY ? step->to : step->from],
                                  memory_order_relaxed);
            return GC_NO_PROGRESS;
        }
        self->posted = false;
        if (step->from != NOBODY)
            combine(self, step);
    }
    return GC_ENDED;
}

static enum gc_progress advance(struct gc_mpi_task *task)
{
    return take_steps((struct gc_mpi_header *)task, 1);
}

static void cancel(struct gc_mpi_task *task)
{
    struct gc_mpi_header *self = (struct gc_mpi_header *)task;

    gc_mpi.request_free(&self->send, false);
    gc_mpi.request_free(&self->step->receive, true);
}

gpucoll_status_t gc_mpi_header_run(struct gc_mpi_header *self, const struct gc_call *call, bool *delegated)
{
    const struct evidence *evidence = &self->ours.evidence;
    gpucoll_status_t status;

    self->call = call;
    self->step = self->steps;
    self->bytes = gc_call_block(call);
    self->ours.signature = call->signature;
    self->ours.flags = gc_mpi_task_is_delegated() ? DELEGATED : 0;
    if (self->bytes)
        memcpy(self->ours.data, call->send, self->bytes);
    status = !self->ours.flags && take_steps(self, EAGER_TESTS) == GC_ENDED ? self->task.status
                                                                            : gc_mpi_task_run(&self->task, NULL);
    if (status)
        return status;
    if (self->ours.flags & DIFFERS)
        return gc_call_mismatch(evidence->signatures, evidence->ranks, 2, self->task.fault);
    if (self->bytes)
        memcpy(call->recv, self->ours.data, self->bytes);
    *delegated = self->ours.flags & DELEGATED;
    return GPUCOLL_OK;
}

struct gc_mpi_header *gc_mpi_header_open(const struct gc_team *team)
{
    struct gc_mpi_header *self = gc_team_calloc(team, sizeof *self);
    int *names = self ? gc_team_copy_members(team) : NULL;

    if (!names) {
        free(self);
        return NULL;
    }
    self->task.advance = advance;
    self->task.cancel = cancel;
    self->task.fault = team->fault;
    self->rank = team->rank;
    self->names = names;
    plan_steps(self, team->size);
    self->comm = gc_team_make_mpi_comm(team);
    for (struct step *step = self->steps; step < self->end; step++)
        gc_mpi.recv_init(&self->theirs, sizeof self->theirs, step->from, 0, self->comm, &step->receive);
    return self;
}

void gc_mpi_header_close(struct gc_mpi_header *self)
{
    static _Atomic(struct gc_mpi_header *) cancelled;

    free(self->names);
    for (struct step *step = self->steps; step < self->end; step++)
        gc_mpi.request_free(&step->receive, false);
    gc_team_free_mpi_comm(self->comm, self->task.fault);
    /* After a fault MPI may still touch our messages. */
    if (atomic_load(&self->task.fault->status))
        self->next = atomic_exchange(&cancelled, self);
    else
        free(self);
}
