/* Setting a hierarchy up, and its basic collectives. */
#include "collectives/algorithms/hierarchy.h"

#include <stdlib.h>

#include "collectives/algorithms/lanes.h"

enum { LEAST_SLOT_BYTES = 64 };

/* The subteams compare a small call only as they combine it, so until then it stays out of the program's buffer. */
static gpucoll_status_t allreduce(struct gc_hierarchy *self, const struct gc_call *call)
{
    void *partial = gc_call_block(call) <= GC_CARRIED_BYTES ? self->workspace.scratch : call->recv;
    gpucoll_status_t status = GPUCOLL_OK;

    gc_hierarchy_step(&status, self->inner, gc_call_step(call, GC_REDUCE, call->send, partial, call->count, 0));
    gc_hierarchy_step(&status, self->outer, gc_call_step(call, GC_ALLREDUCE, partial, partial, call->count, 0));
    gc_hierarchy_step(&status, self->inner, gc_call_step(call, GC_BROADCAST, partial, call->recv, call->count, 0));
    return status;
}

static gpucoll_status_t broadcast(struct gc_hierarchy *self, const struct gc_call *call)
{
    const struct gc_hierarchy_place root = gc_hierarchy_locate(self, call->root);
    gpucoll_status_t status = GPUCOLL_OK;

    if (root.subteam == self->subteam)
        gc_hierarchy_step(&status, self->inner,
                          gc_call_step(call, GC_BROADCAST, call->send, call->recv, call->count, root.member));
    gc_hierarchy_step(&status, self->outer,
                      gc_call_step(call, GC_BROADCAST, call->recv, call->recv, call->count, root.subteam));
    if (root.subteam != self->subteam)
        gc_hierarchy_step(&status, self->inner,
                          gc_call_step(call, GC_BROADCAST, call->recv, call->recv, call->count, 0));
    return status;
}

/* Only the root has a buffer for the result, so the partial ones lie in scratch. */
static gpucoll_status_t reduce(struct gc_hierarchy *self, const struct gc_call *call)
{
    const struct gc_hierarchy_place root = gc_hierarchy_locate(self, call->root);
    const size_t size = gc_types[call->type].size, piece = gc_workspace_fit(&self->workspace, 1, call->type);
    char *partial = self->workspace.scratch;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done);
        char *result = self->rank == call->root ? gc_offset(call->recv, done * size) : partial;

        gc_hierarchy_step(&status, self->inner,
                          gc_call_step(call, GC_REDUCE, gc_offset(call->send, done * size), result, count, 0));
        gc_hierarchy_step(&status, self->outer, gc_call_step(call, GC_REDUCE, result, result, count, root.subteam));
        if (root.subteam == self->subteam && root.member > 0)
            gc_hierarchy_step(&status, self->inner, gc_call_step(call, GC_BROADCAST, result, result, count, 0));
    }
    return status;
}

static gpucoll_status_t barrier(struct gc_hierarchy *self, const struct gc_call *call)
{
    gpucoll_status_t status = GPUCOLL_OK;

    gc_hierarchy_step(&status, self->inner, gc_call_barrier(call));
    gc_hierarchy_step(&status, self->outer, gc_call_barrier(call));
    gc_hierarchy_step(&status, self->inner, gc_call_barrier(call));
    return status;
}

static char *own_slots(const struct gc_hierarchy *self, const struct gc_call *call, char *slots, size_t count)
{
    return slots + (size_t)self->subteam * (size_t)self->width * count * gc_types[call->type].size;
}

gpucoll_status_t gc_hierarchy_copy_slots(const struct gc_hierarchy *self, const struct gc_call *call,
                                         const char *blocks, size_t count, bool back)
{
    const size_t block = gc_call_block(call), pitch = count * gc_types[call->type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    for (int first = 0, end; !status && first < self->ranks; first = end) {
        const struct gc_rows theirs = {blocks + (size_t)first * block, block, call->type};
        const struct gc_rows ours = {self->workspace.scratch + (size_t)self->slots[first] * pitch, pitch, call->type};

        for (end = first + 1; end < self->ranks && self->slots[end] == self->slots[end - 1] + 1;)
            end++;
        status = gc_workspace_move(&self->workspace, back ? theirs : ours, back ? ours : theirs, end - first, count, 1,
                                   call->stream);
    }
    return status;
}

static size_t piece_of(const struct gc_hierarchy *self, const struct gc_call *call)
{
    return gc_workspace_fit(&self->workspace, gc_hierarchy_slot_count(self), call->type);
}

static gpucoll_status_t gather_into(struct gc_hierarchy *self, const struct gc_call *call, const void *send,
                                    char *slots, size_t count)
{
    char *ours = own_slots(self, call, slots, count);
    const size_t per_subteam = (size_t)self->width * count;
    gpucoll_status_t status = GPUCOLL_OK;

    gc_hierarchy_step(&status, self->inner, gc_call_step(call, GC_GATHER, send, ours, count, 0));
    gc_hierarchy_step(&status, self->outer, gc_call_step(call, GC_ALLGATHER, ours, slots, per_subteam, 0));
    gc_hierarchy_step(&status, self->inner,
                      gc_call_step(call, GC_BROADCAST, slots, slots, (size_t)self->subteams * per_subteam, 0));
    return status;
}

static gpucoll_status_t allgather(struct gc_hierarchy *self, const struct gc_call *call)
{
    const size_t size = gc_types[call->type].size, piece = piece_of(self, call);
    gpucoll_status_t status = GPUCOLL_OK;

    if (self->regular)
        return gather_into(self, call, call->send, call->recv, call->count);
    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done);

        status = gather_into(self, call, gc_offset(call->send, done * size), self->workspace.scratch, count);
        if (!status)
            status = gc_hierarchy_copy_slots(self, call, gc_offset(call->recv, done * size), count, true);
    }
    return status;
}

static gpucoll_status_t reduce_scatter(struct gc_hierarchy *self, const struct gc_call *call)
{
    const size_t size = gc_types[call->type].size, piece = piece_of(self, call);
    char *slots = self->workspace.scratch;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        const size_t count = gc_min(piece, call->count - done), per_subteam = (size_t)self->width * count;
        const bool in_slots = self->regular && count == call->count;
        char *ours = own_slots(self, call, slots, count);

        if (!in_slots)
            status = gc_hierarchy_copy_slots(self, call, gc_offset(call->send, done * size), count, false);
        gc_hierarchy_step(&status, self->inner,
                          gc_call_step(call, GC_REDUCE, in_slots ? call->send : slots, slots,
                                       (size_t)self->subteams * per_subteam, 0));
        gc_hierarchy_step(&status, self->outer, gc_call_step(call, GC_REDUCE_SCATTER, slots, ours, per_subteam, 0));
        gc_hierarchy_step(&status, self->inner,
                          gc_call_step(call, GC_SCATTER, ours, gc_offset(call->recv, done * size), count, 0));
    }
    return status;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    static gpucoll_status_t (*const algorithms[GC_KIND_COUNT])(struct gc_hierarchy *, const struct gc_call *) = {
        [GC_ALLREDUCE] = allreduce,
        [GC_REDUCE_SCATTER] = reduce_scatter,
        [GC_ALLGATHER] = allgather,
        [GC_BROADCAST] = broadcast,
        [GC_BARRIER] = barrier,
        [GC_REDUCE] = reduce,
        [GC_GATHER] = gc_hierarchy_exchange,
        [GC_SCATTER] = gc_hierarchy_exchange,
        [GC_ALLTOALL] = gc_hierarchy_exchange,
    };
    struct gc_hierarchy *self = (struct gc_hierarchy *)engine;

    if (self->lanes && gc_lanes_take(self->lanes, call))
        return gc_lanes_run(self->lanes, call);
    return algorithms[call->count ? call->kind : GC_BARRIER](self, call);
}

static struct gc_requirements requirements(const struct gc_call *call, int ranks)
{
    (void)ranks;
    return (struct gc_requirements){.type = gc_partial_type(call), .sums_only = true};
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    struct gc_hierarchy *self = (struct gc_hierarchy *)engine;
    gpucoll_status_t status = gc_engine_check(self->inner);

    return status ? status : gc_engine_check(self->outer);
}

static void halt(struct gc_engine *engine)
{
    struct gc_hierarchy *self = (struct gc_hierarchy *)engine;

    gc_engine_halt(self->inner);
    gc_engine_halt(self->outer);
}

static void close_hierarchy(struct gc_engine *engine)
{
    struct gc_hierarchy *self = (struct gc_hierarchy *)engine;

    gc_lanes_close(self->lanes);
    gc_engine_close(self->outer);
    gc_engine_close(self->inner);
    gc_workspace_close(&self->workspace);
    free(self->messages);
    free(self->slots);
    free(self);
}

static gpucoll_status_t assign_slots(struct gc_hierarchy *self, const struct gc_team *team,
                                     const struct gc_team *subteam)
{
    const int leader = gc_team_member(subteam, 0), is_leader = subteam->rank == 0;
    int *leaders = gc_team_gather(team, &leader, sizeof leader), slot;

    if (!leaders)
        return GPUCOLL_ERR_MEMORY;
    /* Subteams are numbered as the outer engine numbers their leaders. */
    for (int rank = 0; gc_team_member(team, rank) != leader; rank++)
        self->subteam += leaders[rank] == gc_team_member(team, rank);
    free(leaders);
    self->subteams = gc_team_reduce(team, is_leader, GC_TEAM_SUM);
    self->width = gc_team_reduce(team, subteam->size, GC_TEAM_MAX);
    slot = self->subteam * self->width + subteam->rank;
    self->regular = gc_team_all(team, slot == team->rank && subteam->size == self->width);
    self->slots = gc_team_gather(team, &slot, sizeof slot);
    return self->slots ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

/* Where NCCL carries the leaders' messages, the collectives that are built from messages need not leave the GPU. */
static gpucoll_status_t offer_exchanges(struct gc_hierarchy *self, const struct gc_team *team)
{
    if (!gc_team_all(team, !self->outer || (self->outer->native && gc_engine_runs(self->outer, GC_P2P_BATCH))))
        return GPUCOLL_OK;
    self->engine.kinds |= 1 << GC_GATHER | 1 << GC_SCATTER | 1 << GC_ALLTOALL;
    self->messages = gc_team_calloc(team, 2 * gc_hierarchy_slot_count(self) * sizeof *self->messages);
    return self->messages ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

static gpucoll_status_t open_workspace(struct gc_hierarchy *self, const struct gc_team *team, enum gc_space space)
{
    const size_t least = self->messages ? gc_hierarchy_alltoall_slots(self) * LEAST_SLOT_BYTES : 0;

    return gc_workspace_open(&self->workspace, team->gpu, space, gc_hierarchy_slot_count(self),
                             least > GC_WORKSPACE_BYTES ? least : GC_WORKSPACE_BYTES);
}

gpucoll_status_t gc_hierarchy_open(const struct gc_team *team, const struct gc_team *subteam, enum gc_space space,
                                   struct gc_engine *outer, const struct gc_backend *carrier, struct gc_engine **engine)
{
    struct gc_hierarchy *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(outer);
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct gc_hierarchy){
        .engine = {run, check, halt, close_hierarchy, GC_BASIC_KINDS, .blocking = outer ? outer->blocking : 0},
        .inner = *engine,
        .outer = outer,
        .rank = team->rank,
        .ranks = team->size};
    *engine = &self->engine;
    status = assign_slots(self, team, subteam);
    if (!status)
        status = offer_exchanges(self, team);
    if (!status)
        status = gc_team_agree(team, open_workspace(self, team, space));
    if (!status)
        status = gc_workspace_load_kernels(&self->workspace, team);
    if (!status && carrier && gc_team_all(team, subteam->size > 1))
        status = gc_lanes_open(self, team, subteam, carrier, &self->lanes);
    if (status) {
        close_hierarchy(*engine);
        return status;
    }
    return gc_type_adapter_open(team, space, requirements, engine);
}
