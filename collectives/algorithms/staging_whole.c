/*
 * Staging a batch of the program's messages in one step. staging.h has the protocol.
 *
 * A peer may finish one message before it begins another, and a stream cannot choose its next copy by what has come. So
 * all the sends go to pinned memory first, behind a table of the transfers, and the host engine moves them in any
 * order.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "collectives/algorithms/staging.h"

enum { ALIGNMENT = 64 };

struct entry {
    uint64_t tag;
    union extent {
        struct {
            uint64_t bytes : 40, peer : 23, sends : 1;
        };
        uint64_t bits;
    } extent;
};

bool gc_staging_goes_whole(const struct gc_call *call)
{
    struct gc_round round = gc_call_round(call);

    gc_round_next(&round);
    return call->is_p2p && gc_round_next(&round);
}

static size_t table_bytes(size_t count)
{
    return gc_round_up(count * sizeof(struct entry), ALIGNMENT);
}

static gpucoll_status_t list_pieces(struct gc_transfers *pieces, struct gc_transfer transfer)
{
    const gpucoll_status_t status = gc_transfers_reserve(pieces, (int)(transfer.bytes / GC_STAGING_PIECE_BYTES) + 1);

    while (!status && !transfer.over)
        pieces->items[pieces->count++] = gc_transfer_cut(&transfer, GC_STAGING_PIECE_BYTES);
    return status;
}

gpucoll_status_t gc_staging_serve_whole(struct gc_staging *self)
{
    const struct entry *table = (struct entry *)self->control->area;
    char *place = self->control->area + table_bytes(self->control->count);
    gpucoll_status_t status = GPUCOLL_OK;

    self->pieces.count = 0;
    for (size_t i = 0; !status && i < self->control->count; i++) {
        const union extent extent = table[i].extent;

        status = list_pieces(
            &self->pieces, (struct gc_transfer){place, extent.bytes, table[i].tag, extent.peer, .sends = extent.sends});
        place += gc_round_up(extent.bytes, ALIGNMENT);
    }
    return status
               ? status
               : gc_staging_run_step(self, 0,
                                     &(struct gc_call){GC_P2P_BATCH, .transfers = self->pieces.items,
                                                       .transfer_count = self->pieces.count, .stream = GPUCOLL_HOST});
}

static gpucoll_status_t add_area(struct gc_staging *self, size_t bytes)
{
    struct gc_staging_area *area = malloc(sizeof *area);
    char *base = area ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    gpucoll_status_t status;
    int mode;

    if (base == MAP_FAILED) {
        free(area);
        return gc_fail(GPUCOLL_ERR_MEMORY, "there is no memory to stage a group of %zu bytes.\nUse smaller groups.",
                       bytes);
    }
    mode = gc_gpu_ignore_captures();
    status = gc_gpu_pin(base, bytes, &area->on_device);
    gc_gpu_heed_captures(mode);
    if (status) {
        munmap(base, bytes);
        free(area);
        return status;
    }
    *area = (struct gc_staging_area){base, area->on_device, bytes, self->area};
    self->area = area;
    return GPUCOLL_OK;
}

void gc_staging_free_areas(struct gc_staging *self)
{
    for (struct gc_staging_area *area; (area = self->area) != NULL; free(area)) {
        GC_CU_RELEASE(self->region.gpu, cuMemHostUnregister, area->base);
        munmap(area->base, area->bytes);
        self->area = area->smaller;
    }
}

static gpucoll_status_t find_area(struct gc_staging *self, const struct gc_call *call, struct gc_staging_area *area)
{
    size_t bytes = table_bytes((size_t)call->transfer_count);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int i = 0; i < call->transfer_count; i++)
        bytes += gc_round_up(call->transfers[i].bytes, ALIGNMENT);
    *area = (struct gc_staging_area){gc_staging_slot(self, 0), gc_staging_address(self, gc_staging_slot(self, 0)),
                                     .bytes = (size_t)GC_STAGING_SLOTS * GC_STAGING_SLOT_BYTES};
    if (bytes <= area->bytes)
        return GPUCOLL_OK;
    if (!self->area || bytes > self->area->bytes)
        status = add_area(self, self->area && bytes < 2 * self->area->bytes ? 2 * self->area->bytes : bytes);
    if (!status)
        *area = *self->area;
    return status;
}

static gpucoll_status_t copy_all(const struct gc_call *call, char *area, bool sends)
{
    char *place = area + table_bytes((size_t)call->transfer_count);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int i = 0; !status && i < call->transfer_count; i++) {
        const struct gc_transfer *transfer = &call->transfers[i];

        if (transfer->sends == sends)
            status = gc_staging_copy(sends ? place : transfer->buffer, sends ? transfer->buffer : place,
                                     transfer->bytes, call->stream);
        place += gc_round_up(transfer->bytes, ALIGNMENT);
    }
    return status;
}

static gpucoll_status_t describe(const struct gc_staging *self, const struct gc_call *call,
                                 const struct gc_staging_area *area, struct gc_memops *batch)
{
    gpucoll_status_t status = GPUCOLL_OK;

    gc_memops_write64(batch, gc_staging_address(self, &self->control->header),
                      (union gc_staging_header){.kind = GC_P2P_BATCH, .is_whole = true}.bits);
    gc_memops_write64(batch, gc_staging_address(self, &self->control->count), (uint64_t)call->transfer_count);
    gc_memops_write64(batch, gc_staging_address(self, (void *)&self->control->area), (uintptr_t)area->base);
    for (int i = 0; !status && i < call->transfer_count; i++) {
        const struct gc_transfer *transfer = &call->transfers[i];
        const gc_CUdeviceptr entry = area->on_device + (size_t)i * sizeof(struct entry);
        const union extent extent = {
            .bytes = transfer->bytes, .peer = (uint64_t)transfer->peer, .sends = transfer->sends};

        gc_memops_write64(batch, entry + offsetof(struct entry, tag), transfer->tag);
        gc_memops_write64(batch, entry + offsetof(struct entry, extent), extent.bits);
        if (batch->count + 2 > GC_MEMOPS_MAX)
            status = gc_memops_flush(batch, call->stream);
    }
    return status;
}

static gpucoll_status_t hand_over(struct gc_staging *self, const struct gc_call *call, struct gc_memops *batch)
{
    const gc_CUdeviceptr flag = gc_staging_address(self, gc_staging_flag(self, 0));
    gpucoll_status_t status = GPUCOLL_OK;

    gc_memops_write32(batch, flag, GC_STAGING_READY);
    if (gc_staging_caller_serves(self, call)) {
        status = gc_memops_flush(batch, call->stream);
        if (!status)
            status = gc_staging_await(self, 0);
        if (!status)
            status = gc_staging_serve_whole(self);
    }
    gc_memops_wait_flag(batch, flag, GC_STAGING_DONE);
    return status ? status : gc_memops_flush(batch, call->stream);
}

gpucoll_status_t gc_staging_enqueue_whole(struct gc_staging *self, const struct gc_call *call, struct gc_memops *batch)
{
    struct gc_staging_area area;
    gpucoll_status_t status = find_area(self, call, &area);

    if (!status)
        status = copy_all(call, area.base, true);
    if (!status)
        status = describe(self, call, &area, batch);
    if (!status)
        status = hand_over(self, call, batch);
    return status ? status : copy_all(call, area.base, false);
}
