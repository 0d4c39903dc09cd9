/*
 * Runs one engine inside each group of ranks, and another between the groups' first ranks, the leaders.
 *
 * Where a collective has a block for each rank, the leaders need equal shares. So in scratch every group gets as many
 * seats as the largest has ranks, and each rank's block lies in its seat.
 */
#include <stdlib.h>

#include "collectives/workspace.h"

struct hierarchy {
    struct gc_engine engine;
    struct gc_engine *inner, *outer; /* only leaders have the outer one */
    struct gc_workspace workspace;
    int rank, ranks, groups, width;
    int group;    /* this rank's */
    int *seats;   /* by rank: group * width + rank within the group */
    bool regular; /* every rank's seat is its rank, and none is empty */
};

/* Run one step on `engine`, unless an earlier one failed or this rank has no such engine. */
static void step(gpucoll_status_t *status, struct gc_engine *engine, struct gc_call call)
{
    if (!*status && engine)
        *status = engine->run(engine, &call);
}

static gpucoll_status_t allreduce(struct hierarchy *self, const struct gc_call *call)
{
    gpucoll_status_t status = GPUCOLL_OK;

    step(&status, self->inner, gc_call_step(call, GC_REDUCE, call->send, call->recv, call->count, 0));
    step(&status, self->outer, gc_call_step(call, GC_ALLREDUCE, call->recv, call->recv, call->count, 0));
    step(&status, self->inner, gc_call_step(call, GC_BROADCAST, call->recv, call->recv, call->count, 0));
    return status;
}

static gpucoll_status_t broadcast(struct hierarchy *self, const struct gc_call *call)
{
    const int group = self->seats[call->root] / self->width, member = self->seats[call->root] % self->width;
    gpucoll_status_t status = GPUCOLL_OK;

    if (group == self->group)
        step(&status, self->inner, gc_call_step(call, GC_BROADCAST, call->send, call->recv, call->count, member));
    step(&status, self->outer, gc_call_step(call, GC_BROADCAST, call->recv, call->recv, call->count, group));
    if (group != self->group)
        step(&status, self->inner, gc_call_step(call, GC_BROADCAST, call->recv, call->recv, call->count, 0));
    return status;
}

/* Only the root has a buffer for the result, so the partial ones lie in scratch. */
static gpucoll_status_t reduce(struct hierarchy *self, const struct gc_call *call)
{
    const int group = self->seats[call->root] / self->width, member = self->seats[call->root] % self->width;
    const size_t size = gc_types[call->type].size, piece = gc_workspace_fit(&self->workspace, 1, call->type);
    char *partial = self->workspace.scratch;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done);
        char *result = self->rank == call->root ? gc_offset(call->recv, done * size) : partial;

        step(&status, self->inner, gc_call_step(call, GC_REDUCE, gc_offset(call->send, done * size), result, count, 0));
        step(&status, self->outer, gc_call_step(call, GC_REDUCE, result, result, count, group));
        if (group == self->group && member > 0)
            step(&status, self->inner, gc_call_step(call, GC_BROADCAST, result, result, count, 0));
    }
    return status;
}

static gpucoll_status_t barrier(struct hierarchy *self, const struct gc_call *call)
{
    gpucoll_status_t status = GPUCOLL_OK;

    step(&status, self->inner, *call);
    step(&status, self->outer, *call);
    step(&status, self->inner, *call);
    return status;
}

static char *group_seats(const struct hierarchy *self, const struct gc_call *call, char *seats, size_t count)
{
    return seats + (size_t)self->group * (size_t)self->width * count * gc_types[call->type].size;
}

/* Copy `count` elements of each rank's block in `blocks` to its seat in scratch, or back. */
static gpucoll_status_t seat(const struct hierarchy *self, const struct gc_call *call, const char *blocks, size_t count,
                             bool back)
{
    const size_t block = gc_call_block(call), pitch = count * gc_types[call->type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    for (int first = 0, end; !status && first < self->ranks; first = end) {
        const struct gc_rows theirs = {blocks + (size_t)first * block, block, call->type};
        const struct gc_rows ours = {self->workspace.scratch + (size_t)self->seats[first] * pitch, pitch, call->type};

        for (end = first + 1; end < self->ranks && self->seats[end] == self->seats[end - 1] + 1;)
            end++;
        status = gc_workspace_move(&self->workspace, back ? theirs : ours, back ? ours : theirs, end - first, count, 1,
                                   call->stream);
    }
    return status;
}

static size_t piece_of(const struct hierarchy *self, const struct gc_call *call)
{
    return gc_workspace_fit(&self->workspace, (size_t)self->groups * (size_t)self->width, call->type);
}

static gpucoll_status_t gather_into(struct hierarchy *self, const struct gc_call *call, const void *send, char *seats,
                                    size_t count)
{
    char *ours = group_seats(self, call, seats, count);
    const size_t share = (size_t)self->width * count;
    gpucoll_status_t status = GPUCOLL_OK;

    step(&status, self->inner, gc_call_step(call, GC_GATHER, send, ours, count, 0));
    step(&status, self->outer, gc_call_step(call, GC_ALLGATHER, ours, seats, share, 0));
    step(&status, self->inner, gc_call_step(call, GC_BROADCAST, seats, seats, (size_t)self->groups * share, 0));
    return status;
}

static gpucoll_status_t allgather(struct hierarchy *self, const struct gc_call *call)
{
    const size_t size = gc_types[call->type].size, piece = piece_of(self, call);
    gpucoll_status_t status = GPUCOLL_OK;

    if (self->regular)
        return gather_into(self, call, call->send, call->recv, call->count);
    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done);

        status = gather_into(self, call, gc_offset(call->send, done * size), self->workspace.scratch, count);
        if (!status)
            status = seat(self, call, gc_offset(call->recv, done * size), count, true);
    }
    return status;
}

static gpucoll_status_t reduce_scatter(struct hierarchy *self, const struct gc_call *call)
{
    const size_t size = gc_types[call->type].size, piece = piece_of(self, call);
    char *seats = self->workspace.scratch;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done), share = (size_t)self->width * count;
        const bool seated = self->regular && count == call->count;
        char *ours = group_seats(self, call, seats, count);

        if (!seated)
            status = seat(self, call, gc_offset(call->send, done * size), count, false);
        step(&status, self->inner,
             gc_call_step(call, GC_REDUCE, seated ? call->send : seats, seats, (size_t)self->groups * share, 0));
        step(&status, self->outer, gc_call_step(call, GC_REDUCE_SCATTER, seats, ours, share, 0));
        step(&status, self->inner, gc_call_step(call, GC_SCATTER, ours, gc_offset(call->recv, done * size), count, 0));
    }
    return status;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    static gpucoll_status_t (*const algorithms[GC_KIND_COUNT])(struct hierarchy *, const struct gc_call *) = {
        [GC_ALLREDUCE] = allreduce, [GC_REDUCE_SCATTER] = reduce_scatter,
        [GC_ALLGATHER] = allgather, [GC_BROADCAST] = broadcast,
        [GC_BARRIER] = barrier,     [GC_REDUCE] = reduce,
    };
    struct hierarchy *self = (struct hierarchy *)engine;

    if (call->count == 0 && call->kind != GC_BARRIER)
        return self->inner->run(self->inner, &(struct gc_call){.kind = GC_BARRIER,
                                                               .signature = call->signature,
                                                               .stream = call->stream,
                                                               .captured = call->captured});
    return algorithms[call->kind](self, call);
}

static struct gc_terms terms(const struct gc_call *call, int ranks)
{
    (void)ranks;
    return (struct gc_terms){.type = gc_partial_type(call), .sums_only = true};
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    struct hierarchy *self = (struct hierarchy *)engine;
    gpucoll_status_t status = gc_engine_check(self->inner);

    return status ? status : gc_engine_check(self->outer);
}

static void halt(struct gc_engine *engine)
{
    struct hierarchy *self = (struct hierarchy *)engine;

    gc_engine_halt(self->inner);
    gc_engine_halt(self->outer);
}

static void close_hierarchy(struct gc_engine *engine)
{
    struct hierarchy *self = (struct hierarchy *)engine;

    gc_engine_close(self->outer);
    gc_engine_close(self->inner);
    gc_workspace_close(&self->workspace);
    free(self->seats);
    free(self);
}

static gpucoll_status_t assign_seats(struct hierarchy *self, const struct gc_team *team, const struct gc_team *group)
{
    int leads = group->rank == 0, seat;

    /* Groups are numbered as the outer engine numbers their leaders. */
    MPI_Scan(&leads, &self->group, 1, MPI_INT, MPI_SUM, team->mpi);
    self->group--;
    MPI_Bcast(&self->group, 1, MPI_INT, 0, group->mpi);
    self->groups = gc_team_reduce(team, leads, MPI_SUM);
    self->width = gc_team_reduce(team, group->size, MPI_MAX);
    seat = self->group * self->width + group->rank;
    self->regular = gc_team_reduce(team, seat == team->rank && group->size == self->width, MPI_LAND);
    self->seats = gc_team_gather(team, &seat, sizeof seat);
    return self->seats ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

gpucoll_status_t gc_hierarchy_open(const struct gc_team *team, const struct gc_team *group, enum gc_space space,
                                   struct gc_engine *outer, struct gc_engine **engine)
{
    struct hierarchy *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(outer);
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct hierarchy){.engine = {run, check, halt, close_hierarchy, .kinds = GC_BASIC_KINDS},
                               .inner = *engine,
                               .outer = outer,
                               .rank = team->rank,
                               .ranks = team->size};
    *engine = &self->engine;
    status = assign_seats(self, team, group);
    if (!status)
        status = gc_team_agree(team, gc_workspace_open(&self->workspace, space,
                                                       (size_t)self->groups * (size_t)self->width, GC_WORKSPACE_BYTES));
    if (!status)
        status = gc_workspace_equip(&self->workspace, team);
    if (status) {
        close_hierarchy(*engine);
        return status;
    }
    return gc_adapter_open(team, space, terms, engine);
}
