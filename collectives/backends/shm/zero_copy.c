/*
 * The algorithms for buffers that every rank of the host can reach. One step says where each rank's buffers lie, the
 * ranks work on them where they are, and a second step says that all have finished.
 */
#include "collectives/backends/shm/shm.h"

struct buffer_desc {
    struct location {
        uint64_t region; /* 0 if the buffer lies in none */
        uint64_t offset;
    } send, recv;
};

static struct location locate(const struct gc_call *call, const void *buffer, size_t bytes)
{
    const struct gc_registered_buffer *region = bytes ? gc_registered_buffer_find(call->regions, buffer, bytes) : NULL;

    if (!region || !region->segment.base)
        return (struct location){0};
    return (struct location){region->id, (uintptr_t)buffer - (uintptr_t)region->base};
}

static char *address_of(const struct gc_call *call, int rank, struct location location)
{
    const struct gc_registered_buffer *region =
        location.region ? gc_registered_buffer_with_id(call->regions, (uint32_t)location.region) : NULL;

    return region ? region->segment.parts[rank] + location.offset : NULL;
}

/* A reduction to whole buffers is divided among the ranks, which push their parts. Everything else is pulled. */
static bool pushes(struct gc_flow flow)
{
    return flow.from == GC_ALL && flow.to != GC_EACH;
}

/* Fill self->sources and self->targets. False, on all ranks, if a buffer that is needed is not shared. */
static bool read_descs(const struct gc_shm *self, const struct gc_call *call, struct gc_flow flow,
                       const struct buffer_desc *own, uint32_t step)
{
    for (int rank = 0; rank < self->ranks; rank++) {
        struct buffer_desc desc;

        memcpy(&desc, rank == self->rank ? (const void *)own : gc_shm_slot(self, rank, step)->inline_data, sizeof desc);
        self->sources[rank] = address_of(call, rank, desc.send);
        self->targets[rank] = address_of(call, rank, desc.recv);
        if (!self->sources[rank] && (flow.from < 0 || flow.from == rank))
            return false;
        if (!self->targets[rank] && pushes(flow) && (flow.to < 0 || flow.to == rank))
            return false;
    }
    return true;
}

/* Combine `bytes` of every source, from `offset`. */
static void combine(const struct gc_shm *self, const struct gc_call *call, size_t offset, size_t bytes,
                    struct gc_reduction reduction)
{
    for (int rank = 0; rank < self->ranks; rank++)
        self->sources[rank] = gc_offset(self->sources[rank], offset);
    reduction.from = self->sources;
    reduction.sources = self->ranks;
    reduction.keeps_mode = self->fault->settings->mpi_arithmetic;
    reduction.count = bytes / gc_types[call->type].size;
    gc_reduce_loop_for(call->type, call->op)(&reduction);
}

static void push(const struct gc_shm *self, const struct gc_call *call, const struct gc_shape *shape, bool bypass)
{
    const size_t ranks = (size_t)self->ranks, part = gc_round_up((shape->block + ranks - 1) / ranks, GC_CACHE_LINE);
    const size_t start = gc_min((size_t)self->rank * part, shape->block);
    const bool to_all = shape->flow.to == GC_ALL;

    for (int rank = 0; rank < self->ranks; rank++)
        self->targets[rank] = gc_offset(self->targets[rank], start);
    combine(self, call, start, gc_min(part, shape->block - start),
            (struct gc_reduction){.to = self->targets + (to_all ? 0 : shape->flow.to),
                                  .targets = to_all ? self->ranks : 1,
                                  .bypass = bypass});
}

static void pull(const struct gc_shm *self, const struct gc_call *call, const struct gc_shape *shape, bool bypass)
{
    const size_t offset = shape->flow.to == GC_EACH ? (size_t)self->rank * shape->block : 0;

    if (shape->flow.from == GC_ALL) {
        combine(self, call, offset, shape->block,
                (struct gc_reduction){.to = &call->recv, .targets = 1, .bypass = bypass});
    } else if (shape->flow.from != GC_EACH) {
        gc_shm_copy(call->recv, gc_offset(self->sources[shape->flow.from], offset), shape->block, bypass);
    } else {
        /* Each rank starts with its own block, so that they do not all read the same memory at once. */
        for (int i = 0; i < self->ranks; i++) {
            const int rank = (self->rank + i) % self->ranks;

            gc_shm_copy(gc_offset(call->recv, (size_t)rank * shape->block), gc_offset(self->sources[rank], offset),
                        shape->block, bypass);
        }
    }
}

gpucoll_status_t gc_shm_zero_copy(struct gc_shm *self, const struct gc_call *call)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const struct buffer_desc desc = {locate(call, call->send, (size_t)shape.sends * shape.block),
                                     locate(call, call->recv, (size_t)shape.receives * shape.block)};
    const bool bypass = gc_shm_bypasses(self, call, &shape);
    const uint32_t step = self->next;
    gpucoll_status_t status;

    memcpy(gc_shm_slot(self, self->rank, step)->inline_data, &desc, sizeof desc);
    status = gc_shm_meet(self, call->signature);
    if (status)
        return status;
    if (!read_descs(self, call, shape.flow, &desc, step))
        return gc_shm_run_private(self, call);
    if (pushes(shape.flow))
        push(self, call, &shape, bypass);
    else if (shape.receives)
        pull(self, call, &shape, bypass);
    return gc_shm_meet(self, call->signature);
}
