/*
 * Runs a device call on a host engine, through a ring of pinned slots, in stream order.
 *
 * The caller puts all the GPU's work in the stream. For each piece: copy it to a slot, write READY to the slot's flag,
 * wait for DONE, copy the result back. A worker, which makes no CUDA call, waits for READY (acquire), runs the host
 * collective in place in the slot, and writes DONE (release). A slot is reused only after its copy back, which the
 * stream orders. Every value is constant and the stream itself tells the worker what the call is, so a graph can
 * replay all of it. After a fault the worker sets `aborted`, which ends every wait on that flag.
 *
 * A piece of an exchange is a hop: a send and a receive of the same distance, in the two halves of a slot. All ranks
 * take the first hop of every distance, then the second, and so on, so that none waits for a hop that comes later.
 */
#include <stdlib.h>
#include <string.h>

#include "collectives/engine.h"
#include "runtime/memops.h"
#include "runtime/region.h"
#include "runtime/worker.h"

enum {
    SLOTS = 4,
    SLOT_BYTES = 2 << 20,
    LEAST_PIECE_BYTES = 128 << 10, /* smaller pieces cost more in hand-overs than their overlap gains */
    CONTROL_BYTES = 64 << 10,      /* whole pages on any machine */
    HOP_BYTES = SLOT_BYTES / 2,
    PITCH_MAX = INT32_MAX,
    READY = 1,
    DONE = 2,
};

/* The start of the pinned memory. */
struct control {
    struct flag {
        _Alignas(64) _Atomic uint32_t state;
        _Atomic uint32_t aborted;
    } flags[SLOTS];
    uint64_t count, signature; /* of the call in hand */
    union form {
        struct {
            uint8_t kind, type, op, unused;
            int32_t root;
        };
        uint64_t bits;
    } form;
    struct hop {
        union leg {
            struct {
                int32_t peer; /* -1 if this half is not used */
                uint32_t bytes : 31, last : 1;
            };
            uint64_t bits;
        } legs[2]; /* the send, then the receive */
        uint64_t tags[2];
    } hops[SLOTS];
};

struct staging {
    struct gc_engine engine;
    struct gc_engine *host;
    struct gc_health *health;
    int rank, ranks;
    struct gc_region region; /* shared, so that the host engine can work on the slots where they lie */
    struct control *control;
    gc_CUdeviceptr mapped;   /* the GPU's address of `control` */
    struct gc_worker worker; /* not started if the caller's thread does its work */
};

/* How a call is cut up. The caller and the worker each work it out. */
struct cut {
    struct gc_shape shape;
    size_t piece, pieces; /* elements of each block at a time */
};

static struct cut cut_up(const struct staging *self, const struct gc_call *call)
{
    struct cut cut = {.shape = gc_call_shape(call, self->rank, self->ranks)};
    const size_t blocks = (size_t)cut.shape.blocks, quarter = blocks * cut.shape.block / SLOTS;
    const size_t bytes = gc_min(quarter < LEAST_PIECE_BYTES ? LEAST_PIECE_BYTES : quarter, SLOT_BYTES) / blocks;

    cut.piece = (bytes < 64 ? 16 : bytes / 64 * 64) / gc_types[call->type].size;
    cut.pieces = call->count ? (call->count + cut.piece - 1) / cut.piece : 1;
    return cut;
}

static char *slot_of(const struct staging *self, size_t index)
{
    return self->region.base + CONTROL_BYTES + index % SLOTS * SLOT_BYTES;
}

/* The host's call for one piece. */
static struct gc_call host_call(const struct staging *self, const struct gc_call *call, const struct cut *cut,
                                size_t index)
{
    struct gc_call piece =
        gc_call_in_place(call, self->rank, slot_of(self, index), gc_min(cut->piece, call->count - index * cut->piece));

    piece.regions = &self->region;
    piece.stream = GPUCOLL_HOST;
    piece.captured = false;
    return piece;
}

static gpucoll_status_t await_piece(struct staging *self, size_t index)
{
    struct gc_wait wait = {.health = self->health};
    gpucoll_status_t status = gc_health_check(self->health);

    while (!status && atomic_load_explicit(&self->control->flags[index % SLOTS].state, memory_order_acquire) != READY)
        status = gc_pause(&wait, 0);
    return status;
}

static gpucoll_status_t serve_piece(struct staging *self, const struct gc_call *call, const struct cut *cut,
                                    size_t index)
{
    const struct gc_call piece = host_call(self, call, cut, index);
    gpucoll_status_t status = await_piece(self, index);

    if (!status)
        status = self->host->run(self->host, &piece);
    if (!status)
        atomic_store_explicit(&self->control->flags[index % SLOTS].state, DONE, memory_order_release);
    return status;
}

static gpucoll_status_t serve_hop(struct staging *self, size_t index, bool *last)
{
    const struct hop *hop = &self->control->hops[index % SLOTS];
    struct gc_transfer transfers[2];
    struct gc_call call = {.kind = GC_EXCHANGE, .transfers = transfers, .stream = GPUCOLL_HOST};
    gpucoll_status_t status = await_piece(self, index);

    if (status)
        return status;
    for (size_t half = 0; half < 2; half++)
        if (hop->legs[half].peer >= 0)
            transfers[call.transfer_count++] =
                (struct gc_transfer){slot_of(self, index) + half * HOP_BYTES, hop->legs[half].bytes, hop->tags[half],
                                     hop->legs[half].peer, .sends = half == 0};
    *last = hop->legs[0].last;
    status = self->host->run(self->host, &call);
    if (!status)
        atomic_store_explicit(&self->control->flags[index % SLOTS].state, DONE, memory_order_release);
    return status;
}

/* Raise first, so that whoever sees the stream run on also sees why. */
static gpucoll_status_t give_up(struct staging *self, gpucoll_status_t status)
{
    status = gc_health_raise(self->health, status);
    for (int slot = 0; slot < SLOTS; slot++)
        atomic_store(&self->control->flags[slot].aborted, 1);
    return status;
}

static void serve(void *context)
{
    struct staging *self = context;
    gpucoll_status_t status = await_piece(self, 0);

    if (!status && self->control->form.kind == GC_EXCHANGE) {
        bool last = false;

        for (size_t index = 0; !status && !last; index++)
            status = serve_hop(self, index, &last);
    } else if (!status) {
        const union form form = self->control->form;
        const struct gc_call call = {.kind = form.kind,
                                     .type = form.type,
                                     .op = form.op,
                                     .root = form.root,
                                     .count = self->control->count,
                                     .signature = self->control->signature};
        const struct cut cut = cut_up(self, &call);

        for (size_t index = 0; !status && index < cut.pieces; index++)
            status = serve_piece(self, &call, &cut, index);
    }
    if (status)
        give_up(self, status);
}

/* Copy `rows` rows between the device and a slot, on a copy engine. */
static gpucoll_status_t copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t bytes,
                                  int rows, gpucoll_stream_t stream)
{
    const gc_CUDA_MEMCPY2D copy = {
        .srcMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .srcDevice = gc_address(from),
        .srcPitch = from_pitch,
        .dstMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .dstDevice = gc_address(to),
        .dstPitch = to_pitch,
        .WidthInBytes = bytes,
        .Height = (size_t)rows,
    };
    gpucoll_status_t status = GPUCOLL_OK;

    if (bytes == 0 || rows == 0)
        return GPUCOLL_OK;
    if (rows == 1 || to_pitch == from_pitch)
        return GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes * (size_t)rows, stream);
    if (to_pitch <= PITCH_MAX && from_pitch <= PITCH_MAX)
        return GC_CU(cuMemcpy2DAsync, &copy, stream);
    for (size_t row = 0; !status && row < (size_t)rows; row++)
        status =
            GC_CU(cuMemcpyAsync, gc_address(to + row * to_pitch), gc_address(from + row * from_pitch), bytes, stream);
    return status;
}

static gc_CUdeviceptr mapped(const struct staging *self, const volatile void *field)
{
    return self->mapped + ((uintptr_t)field - (uintptr_t)self->control);
}

/* This leaves the last write in `batch`, to go with the wait that may follow it. */
static gpucoll_status_t send_piece(struct staging *self, const struct gc_call *call, const struct cut *cut,
                                   size_t index, struct gc_memops *batch)
{
    const struct gc_call piece = host_call(self, call, cut, index);
    const size_t bytes = gc_call_block(&piece), offset = index * cut->piece * gc_types[call->type].size;
    gpucoll_status_t status = gc_memops_flush(batch, call->stream);

    if (!status)
        status = copy_rows((char *)piece.send, bytes, gc_offset(call->send, offset), cut->shape.block, bytes,
                           cut->shape.sends, call->stream);
    if (index == 0) {
        const union form form = {.kind = call->kind, .type = call->type, .op = call->op, .root = call->root};

        gc_memops_write64(batch, mapped(self, &self->control->form), form.bits);
        gc_memops_write64(batch, mapped(self, &self->control->count), call->count);
        gc_memops_write64(batch, mapped(self, &self->control->signature), call->signature);
    }
    gc_memops_write32(batch, mapped(self, &self->control->flags[index % SLOTS]), READY);
    return status;
}

static gpucoll_status_t receive_piece(struct staging *self, const struct gc_call *call, const struct cut *cut,
                                      size_t index, struct gc_memops *batch)
{
    const struct gc_call piece = host_call(self, call, cut, index);
    const size_t bytes = gc_call_block(&piece), offset = index * cut->piece * gc_types[call->type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    if (!self->worker.served) {
        status = gc_memops_flush(batch, call->stream);
        if (!status)
            status = serve_piece(self, call, cut, index);
    }
    gc_memops_wait_flag(batch, mapped(self, &self->control->flags[index % SLOTS]), DONE);
    if (!status)
        status = gc_memops_flush(batch, call->stream);
    if (!status)
        status = copy_rows(gc_offset(call->recv, offset), cut->shape.block, piece.recv, bytes, bytes,
                           cut->shape.receives, call->stream);
    return status;
}

static gpucoll_status_t run_pieces(struct staging *self, const struct gc_call *call, struct gc_memops *batch)
{
    const struct cut cut = cut_up(self, call);
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t sent = 0, received = 0; !status && received < cut.pieces;) {
        if (sent < cut.pieces && sent < received + SLOTS)
            status = send_piece(self, call, &cut, sent++, batch);
        else
            status = receive_piece(self, call, &cut, received++, batch);
    }
    return status;
}

/* Where an exchange has got to. */
struct journey {
    const struct gc_call *call;
    struct gc_round round;
    int left;                          /* transfers that are not over */
    struct gc_transfer awaited[SLOTS]; /* the receive of each hop in flight */
};

static void next_hop(const struct staging *self, struct journey *journey, struct gc_transfer halves[2])
{
    struct gc_transfer *heads[2] = {gc_round_next(&journey->round)};
    struct gc_round ahead;

    if (!heads[0]) {
        journey->round.next = journey->call->transfers;
        heads[0] = gc_round_next(&journey->round);
    }
    ahead = journey->round;
    heads[1] = gc_round_next(&ahead);
    if (heads[1] && gc_transfer_distance(heads[1], self->rank, self->ranks) ==
                        gc_transfer_distance(heads[0], self->rank, self->ranks))
        journey->round = ahead;
    else
        heads[1] = NULL;
    halves[0] = halves[1] = (struct gc_transfer){.peer = -1};
    for (int i = 0; i < 2 && heads[i]; i++) {
        halves[!heads[i]->sends] = gc_transfer_cut(heads[i], HOP_BYTES);
        journey->left -= heads[i]->over;
    }
}

static gpucoll_status_t send_hop(struct staging *self, struct journey *journey, size_t index, struct gc_memops *batch)
{
    const struct hop *hop = &self->control->hops[index % SLOTS];
    gpucoll_stream_t stream = journey->call->stream;
    gpucoll_status_t status = gc_memops_flush(batch, stream);
    struct gc_transfer halves[2];

    next_hop(self, journey, halves);
    journey->awaited[index % SLOTS] = halves[1];
    if (!status)
        status = copy_rows(slot_of(self, index), 0, halves[0].buffer, 0, halves[0].bytes, 1, stream);
    if (index == 0)
        gc_memops_write64(batch, mapped(self, &self->control->form), (union form){.kind = GC_EXCHANGE}.bits);
    for (int half = 0; half < 2; half++) {
        const union leg leg = {.peer = halves[half].peer, .bytes = halves[half].bytes, .last = journey->left == 0};

        gc_memops_write64(batch, mapped(self, &hop->legs[half]), leg.bits);
        if (leg.peer >= 0)
            gc_memops_write64(batch, mapped(self, &hop->tags[half]), halves[half].tag);
    }
    gc_memops_write32(batch, mapped(self, &self->control->flags[index % SLOTS]), READY);
    return status;
}

static gpucoll_status_t receive_hop(struct staging *self, const struct journey *journey, size_t index,
                                    struct gc_memops *batch)
{
    const struct gc_transfer *awaited = &journey->awaited[index % SLOTS];
    gpucoll_stream_t stream = journey->call->stream;
    gpucoll_status_t status = self->worker.served ? GPUCOLL_OK : gc_memops_flush(batch, stream);

    if (!status && !self->worker.served)
        status = serve_hop(self, index, &(bool){false});
    gc_memops_wait_flag(batch, mapped(self, &self->control->flags[index % SLOTS]), DONE);
    if (!status)
        status = gc_memops_flush(batch, stream);
    return status ? status
                  : copy_rows(awaited->buffer, 0, slot_of(self, index) + HOP_BYTES, 0, awaited->bytes, 1, stream);
}

static gpucoll_status_t run_hops(struct staging *self, const struct gc_call *call, struct gc_memops *batch)
{
    struct journey journey = {
        call, {call->transfers, call->transfers + call->transfer_count}, .left = call->transfer_count};
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t sent = 0, received = 0; !status && (journey.left || received < sent);) {
        if (journey.left && sent < received + SLOTS)
            status = send_hop(self, &journey, sent++, batch);
        else
            status = receive_hop(self, &journey, received++, batch);
    }
    return status;
}

static void issue(void *worker)
{
    gc_worker_issue(worker);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct staging *self = (struct staging *)engine;
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    if (call->captured && !self->worker.served)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "a graph cannot capture this call: it goes through MPI here, which our threads may not call.\n"
                       "Start MPI with MPI_THREAD_MULTIPLE, or let gpucoll_init start it.");
    /* The worker comes first: the driver blocks a caller that has many operations behind a wait. */
    if (call->captured)
        status = GC_CU(cuLaunchHostFunc, call->stream, issue, &self->worker);
    else if (self->worker.served)
        issue(&self->worker);
    batch.count = 0;
    if (!status)
        status = call->kind == GC_EXCHANGE ? run_hops(self, call, &batch) : run_pieces(self, call, &batch);
    return status ? give_up(self, status) : GPUCOLL_OK;
}

static void close_staging(struct gc_engine *engine)
{
    struct staging *self = (struct staging *)engine;

    gc_worker_stop(&self->worker);
    gc_engine_close(self->host);
    if (self->mapped)
        gc_cuda.cuMemHostUnregister(self->control);
    gc_region_release(&self->region);
    free(self);
}

gpucoll_status_t gc_staging_open(const struct gc_team *team, bool threaded, struct gc_engine **engine)
{
    struct staging *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct staging){
        .engine = {.run = run, .close = close_staging, .kinds = (*engine)->kinds & (GC_EVEN_KINDS | 1 << GC_EXCHANGE)},
        .host = *engine,
        .health = team->health,
        .rank = team->rank,
        .ranks = team->size,
        .region = {.id = 1, .space = GC_HOST, .bytes = CONTROL_BYTES + SLOTS * SLOT_BYTES},
        .worker = {.serve = serve, .context = self, .health = team->health},
    };
    *engine = &self->engine;
    status = gc_region_open(&self->region, team);
    if (!status) {
        self->control = memset(self->region.base, 0, sizeof *self->control);
        status = gc_gpu_pin(self->control, self->region.bytes, &self->mapped);
        if (!status && threaded)
            status = gc_worker_start(&self->worker, "gpucoll-stage");
        status = gc_team_agree(team, status);
    }
    if (status)
        close_staging(*engine);
    return status;
}
