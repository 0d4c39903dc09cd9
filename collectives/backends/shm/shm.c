/* Setting up the shm back end, and choosing an algorithm. shm.h has the protocol. */
#include "collectives/backends/shm/shm.h"

#include <stdlib.h>

enum { LEAST_ZERO_COPY_BYTES = 16 << 10 }; /* below this, two copies cost less than two more steps */

gpucoll_status_t gc_shm_run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_shm *self = (struct gc_shm *)engine;

    if (gc_call_is_list(call))
        return call->kind == GC_P2P_BATCH ? gc_shm_p2p(self, call) : gc_shm_uneven(self, call);
    if (gc_shm_has_tree(self) && gc_shm_fits_table(call))
        return gc_shm_table(self, call);
    /* Where ranks read each other's buffers, an in-place all-to-all or scan would overwrite what is still to be read.
     */
    if (call->regions && gc_call_block(call) >= LEAST_ZERO_COPY_BYTES && !call->in_place && !gc_call_scans(call))
        return gc_shm_zero_copy(self, call);
    return gc_shm_run_private(self, call);
}

static void close_shm(struct gc_engine *engine)
{
    struct gc_shm *self = (struct gc_shm *)engine;

    gc_shm_segment_close(&self->segment);
    free(self->comm_ranks);
    free(self->signatures);
    free((void *)self->targets);
    free((void *)self->sources);
    free(self->peers);
    free(self);
}

/* One rank reads the topology for all, which takes time for each CPU. Without it, the tree goes by rank. */
static gpucoll_status_t make_tree(struct gc_shm *self, const struct gc_team *team)
{
    const size_t bytes = (size_t)team->size * sizeof(struct gc_cpu_place);
    struct gc_cpu_place *places = gc_team_calloc(team, bytes);
    gpucoll_status_t status = GPUCOLL_ERR_MEMORY;
    cpu_set_t own, *bindings;

    if (sched_getaffinity(0, sizeof own, &own) != 0)
        memset(&own, 0xff, sizeof own);
    bindings = gc_team_gather(team, &own, sizeof own);
    if (places && bindings) {
        if (team->rank == 0 && gc_cpu_places_find(NULL, bindings, team->size, places) != GPUCOLL_OK)
            gc_log(GC_LOG_INFO, "not grouping ranks by their caches: %s", gpucoll_last_error());
        status = gc_team_broadcast(team, places, bytes, 0);
    }
    if (!status)
        status = gc_team_agree(team, gc_shm_tree_make(&self->tree, places, team->rank, team->size));
    free(bindings);
    free(places);
    return status;
}

static gpucoll_status_t open_memory(struct gc_shm *self, const struct gc_team *team)
{
    gpucoll_status_t status = gc_shm_has_tree(self) ? make_tree(self, team) : GPUCOLL_OK;

    gc_shm_choose_sizes(self);
    if (!status && !self->is_crowded)
        status = gc_shm_try_single_copy(self, team);
    if (!status)
        status = gc_shm_segment_open(&self->segment, team, gc_shm_step_bytes(self, self->rank),
                                     (size_t)(self->ranks - 1) * gc_shm_ring_bytes(self));
    if (!status)
        gc_shm_lay_out(self);
    return status;
}

static gpucoll_status_t open_shm(const struct gc_team *team, struct gc_engine **engine)
{
    struct gc_shm *self = gc_team_calloc(team, sizeof *self);
    const size_t ranks = (size_t)team->size;
    gpucoll_status_t status = GPUCOLL_ERR_MEMORY;

    if (!self)
        return status;
    *self = (struct gc_shm){
        .engine = {.run = gc_shm_run,
                   .close = close_shm,
                   .kinds = GC_EVEN_KINDS | 1 << GC_ALLGATHERV | 1 << GC_REDUCE_SCATTERV | 1 << GC_P2P_BATCH},
        .next = 1,
        .rank = team->rank,
        .ranks = team->size,
        .fault = team->fault,
    };
    self->peers = gc_team_calloc(team, ranks * sizeof *self->peers);
    self->sources = gc_team_calloc(team, ranks * sizeof *self->sources);
    self->targets = gc_team_calloc(team, ranks * sizeof *self->targets);
    self->signatures = gc_team_calloc(team, ranks * sizeof *self->signatures);
    self->comm_ranks = gc_team_copy_members(team);
    self->is_crowded = gc_team_any(team, gc_wait_is_crowded());
    if (self->peers && self->sources && self->targets && self->signatures && self->comm_ranks)
        status = open_memory(self, team);
    if (status)
        close_shm(&self->engine);
    else
        *engine = &self->engine;
    return status;
}

const struct gc_backend gc_shm_backend = {.name = "shm", .space = GC_HOST, .scope = GC_SAME_HOST, .open = open_shm};
