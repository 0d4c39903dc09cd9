/*
 * Gathers and reductions of a few bytes among many ranks. Each rank puts its bytes in one dense table before it posts
 * the step, so a reader takes a line for several ranks.
 *
 * Where the table is still too long for every rank to read, a few ranks fold it in place, each its own stretch. Rank
 * order makes that a chain: a link waits for the baton of the one before (acquire), goes on from that one's last entry,
 * and passes its own baton on (release). The last link tells all neighbourhoods instead.
 */
#include "collectives/backends/shm/shm.h"

enum { SHORT_TABLE_BYTES = 16 * GC_CACHE_LINE, STRETCH_BYTES = 12 * GC_CACHE_LINE };

_Static_assert(STRETCH_BYTES / GC_SHM_INLINE_BYTES >= GC_SHM_FLAT_RANKS, "layout.c has no more batons");

struct chain {
    const struct gc_shm *shm;
    const struct gc_shm_meeting *meeting;
    struct gc_call call; /* on partial results */
    uint32_t step;
    int stretch; /* in ranks */
};

bool gc_shm_fits_table(const struct gc_call *call)
{
    const struct gc_flow flow = gc_kinds[call->kind].flow;

    return call->count && flow.from != GC_ROOT && flow.to != GC_EACH &&
           call->count * gc_types[gc_partial_type(call)].size <= GC_SHM_INLINE_BYTES;
}

static char *entry(const struct gc_shm_meeting *meeting, const struct gc_call *call, int rank)
{
    return meeting->table + (size_t)rank * gc_call_block(call);
}

static gpucoll_status_t await_fold(const struct chain *chain, struct gc_shm_signal *signal, int link)
{
    const struct gc_shm *shm = chain->shm;
    struct gc_wait wait = {shm->fault, &signal->folded, &signal->sleepers,
                           .absent = &shm->comm_ranks[(ptrdiff_t)link * chain->stretch]};
    gpucoll_status_t status = GPUCOLL_OK;

    for (uint32_t seen; !status && (seen = atomic_load_explicit(&signal->folded, memory_order_acquire)) != chain->step;)
        status = gc_backoff(&wait, seen);
    return status;
}

static void signal_fold(struct gc_shm_signal *signals, int count, uint32_t step)
{
    for (int i = 0; i < count; i++) {
        atomic_store_explicit(&signals[i].folded, step, memory_order_release);
        gc_wake(&signals[i].folded, &signals[i].sleepers);
    }
}

/* Leave in the last entry of this rank's stretch, or for a scan in every one, the result of all ranks up to there. */
static gpucoll_status_t fold_stretch(const struct chain *chain, int link)
{
    const struct gc_shm *shm = chain->shm;
    const int first = shm->rank - (link > 0),
              end = (int)gc_min((size_t)shm->rank + (size_t)chain->stretch, (size_t)shm->ranks);
    struct gc_shm_signal *batons = chain->meeting->batons;
    const gpucoll_status_t status = link > 0 ? await_fold(chain, &batons[link - 1], link - 1) : GPUCOLL_OK;

    if (status)
        return status;
    for (int i = 0; i < end - first; i++)
        shm->sources[i] = shm->targets[i] = entry(chain->meeting, &chain->call, first + i);
    if (gc_call_scans(&chain->call))
        gc_shm_combine_prefixes(shm, &chain->call, end - first, gc_call_block(&chain->call));
    else
        gc_shm_combine(shm, &chain->call, shm->targets[end - first - 1], end - first, gc_call_block(&chain->call),
                       false);
    /* Or it would be taken for a new one when the numbers wrap. */
    if (link > 0)
        atomic_store_explicit(&batons[link - 1].folded, chain->step - 1, memory_order_relaxed);
    if (end < shm->ranks)
        signal_fold(&batons[link], 1, chain->step);
    else
        signal_fold(chain->meeting->releases, shm->tree.releases, chain->step);
    return GPUCOLL_OK;
}

static gpucoll_status_t reduce_by_chain(struct gc_shm *self, const struct gc_call *call, bool receives)
{
    struct chain chain = {self, &self->meetings[self->next % GC_SHM_DEPTH], gc_call_on_partials(call),
                          .step = self->next};
    const int sources = gc_call_sources(call, self->rank, self->ranks);
    gpucoll_status_t status;

    chain.stretch = (int)(STRETCH_BYTES / gc_call_block(&chain.call));
    gc_convert(entry(chain.meeting, &chain.call, self->rank), chain.call.type, call->send, call->type, call->count, 1);
    status = gc_shm_meet(self, call->signature);
    if (!status && self->rank % chain.stretch == 0)
        status = fold_stretch(&chain, self->rank / chain.stretch);
    if (status || !receives)
        return status;
    status = await_fold(&chain, &chain.meeting->releases[self->tree.release], (self->ranks - 1) / chain.stretch);
    if (!status)
        gc_convert(call->recv, call->type, entry(chain.meeting, &chain.call, sources - 1), chain.call.type, call->count,
                   call->op == GPUCOLL_AVG ? sources : 1);
    return status;
}

gpucoll_status_t gc_shm_table(struct gc_shm *self, const struct gc_call *call)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const struct gc_shm_meeting *meeting = &self->meetings[self->next % GC_SHM_DEPTH];
    const size_t bytes = (size_t)self->ranks * shape.block;
    const int sources = gc_call_sources(call, self->rank, self->ranks);
    gpucoll_status_t status;

    /* Where ranks take turns on the CPUs, each link would cost them all one. */
    if (gc_call_reduces(call) && bytes > SHORT_TABLE_BYTES && !self->is_crowded)
        return reduce_by_chain(self, call, shape.receives);
    memcpy(entry(meeting, call, self->rank), call->send, shape.block);
    status = gc_shm_meet(self, call->signature);
    if (status || !shape.receives)
        return status;
    if (!gc_call_reduces(call)) {
        memcpy(call->recv, meeting->table, bytes);
        return GPUCOLL_OK;
    }
    for (int rank = 0; rank < sources; rank++)
        self->sources[rank] = entry(meeting, call, rank);
    gc_shm_combine(self, call, call->recv, sources, shape.block, false);
    return GPUCOLL_OK;
}
