/* All the results of a scan in one pass, with the bits that a reduction of each rank's sources would give. */
#include "collectives/backends/shm/shm.h"

enum { TILE = 256 }; /* elements */

static void add(const struct gc_shm *self, const struct gc_call *call, void *to, const void *left, const void *right,
                size_t count)
{
    gc_reduce_loop_for(call->type, call->op)(&(struct gc_reduction){
        .to = &to,
        .from = (const void *[]){left, right},
        .count = count,
        .targets = 1,
        .sources = 2,
        .keeps_mode = self->fault->settings->mpi_arithmetic,
    });
}

/* A result that has been rounded or divided cannot be gone on from, so the running one is kept apart. */
static void combine_tile(const struct gc_shm *self, const struct gc_call *call, int rows, size_t offset, size_t count)
{
    const struct gc_call partial = gc_call_on_partials(call);
    uint64_t running[TILE], next[TILE];

    for (int row = 0; row < rows; row++) {
        gc_convert(row ? next : running, partial.type, gc_offset(self->sources[row], offset), call->type, count, 1);
        if (row)
            add(self, &partial, running, running, next, count);
        gc_convert(gc_offset(self->targets[row], offset), call->type, running, partial.type, count,
                   call->op == GPUCOLL_AVG ? row + 1 : 1);
    }
}

void gc_shm_combine_prefixes(const struct gc_shm *self, const struct gc_call *call, int rows, size_t bytes)
{
    const size_t size = gc_types[call->type].size, count = bytes / size;

    if (gc_partial_type(call) != call->type || call->op == GPUCOLL_AVG) {
        for (size_t done = 0; done < count; done += TILE)
            combine_tile(self, call, rows, done * size, gc_min(TILE, count - done));
        return;
    }
    gc_shm_copy(self->targets[0], self->sources[0], bytes, false);
    for (int row = 1; row < rows; row++)
        add(self, call, self->targets[row], self->targets[row - 1], self->sources[row], count);
}
