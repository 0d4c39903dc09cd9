#include "collectives/backends/mpi/p2p.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/mpi/loader.h"

enum { CHUNK_MAX = 1 << 30 }; /* counts are ints */

struct gc_mpi_chunk {
    gc_mpi_request request;
    int peer;
    bool sends;
};

/*
 * MPI promises only 15 bits of tag. The collective and the type go in as they are, and the rest as a hash: the size of
 * each piece is compared too.
 */
static int short_tag(const struct gc_mpi_p2p *self, uint64_t tag)
{
    const uint64_t hash = tag * UINT64_C(0x9e3779b97f4a7c15) >> (64 - self->tag_bits + GC_SIGN_OP);

    return (int)(hash << GC_SIGN_OP | gc_sign_field(tag, GC_SIGN_KIND, GC_SIGN_OP));
}

static gpucoll_status_t reserve(struct gc_mpi_p2p *self, const struct gc_call *call)
{
    struct gc_mpi_chunk *chunks;
    size_t room = 0;

    for (int i = 0; i < call->transfer_count; i++)
        room += call->transfers[i].bytes / CHUNK_MAX + 1;
    if (room <= self->room)
        return GPUCOLL_OK;
    chunks = realloc(self->chunks, room * sizeof *chunks);
    if (!chunks)
        return gc_fail_errno(ENOMEM, "list the messages of a call");
    self->chunks = chunks;
    self->room = room;
    return GPUCOLL_OK;
}

/* The short tag cannot be read back, so the size is all that is known of the send. */
static gpucoll_status_t refuse(const struct gc_mpi_p2p *self, const struct gc_transfer *piece, int bytes)
{
    const char *rest = bytes == CHUNK_MAX              ? " or more"
                       : (size_t)bytes == piece->bytes ? " of another type or call"
                                                       : "";
    struct gc_fault *fault = self->task.fault;
    char expected[96];

    gc_fault_note_message(fault, piece->peer, fault->rank);
    gc_call_describe(piece->tag, expected, sizeof expected);
    return gc_fail(GPUCOLL_ERR_MISMATCH,
                   "ranks disagree in a message on communicator %s:\n  %s sends  %d bytes%s\n  %s expects  %s\n"
                   "Give each message the same count and type at both ends, in the same order.",
                   gc_roster_title(&fault->roster).text, gc_roster_who(&fault->roster, piece->peer).text, bytes, rest,
                   gc_roster_who(&fault->roster, fault->rank).text, expected);
}

static gpucoll_status_t post(struct gc_mpi_p2p *self, struct gc_transfer *transfer)
{
    const struct gc_transfer piece = gc_transfer_cut(transfer, CHUNK_MAX);
    struct gc_mpi_chunk *chunk = &self->chunks[self->count++];
    const int bytes = (int)piece.bytes, tag = short_tag(self, piece.tag);

    *chunk = (struct gc_mpi_chunk){0, piece.peer, piece.sends};
    if (piece.sends)
        return gc_mpi_check(gc_mpi.isend(piece.buffer, bytes, piece.peer, tag, self->comm, &chunk->request),
                            "MPI_Isend");
    return gc_mpi_check(gc_mpi.irecv(piece.buffer, bytes, piece.peer, tag, self->comm, &chunk->request), "MPI_Irecv");
}

/* A message is looked at before it is received, since Open MPI can write a long one past the end of a short buffer. */
static gpucoll_status_t admit(struct gc_mpi_p2p *self, struct gc_transfer *transfer)
{
    struct gc_mpi_envelope seen;
    const int error = gc_mpi.iprobe(transfer->peer, self->comm, &seen);

    if (!seen.found)
        return gc_mpi_check(error, "MPI_Iprobe");
    if (seen.tag != short_tag(self, transfer->tag) ||
        (size_t)seen.bytes != gc_min(transfer->bytes - transfer->done, CHUNK_MAX))
        return refuse(self, transfer, seen.bytes);
    return post(self, transfer);
}

/* And the receives, where they need no look. */
static gpucoll_status_t post_sends(struct gc_mpi_p2p *self)
{
    const struct gc_call *call = self->call;
    gpucoll_status_t status = GPUCOLL_OK;

    for (struct gc_transfer *next = call->transfers; next < call->transfers + call->transfer_count; next++)
        while (!status && (next->sends || self->is_trusted) && !next->over)
            status = post(self, next);
    self->has_sent = true;
    return status;
}

/* With every send posted, only receives are left in the list. `done` is whether none was. */
static gpucoll_status_t admit_round(struct gc_mpi_p2p *self, bool *done)
{
    struct gc_round round = gc_call_round(self->call);
    struct gc_transfer *head = gc_round_next(&round);
    gpucoll_status_t status = GPUCOLL_OK;

    *done = !head;
    if (head)
        atomic_store_explicit(&self->task.absent, head->peer, memory_order_relaxed);
    for (; !status && head; head = gc_round_next(&round))
        status = admit(self, head);
    return status;
}

/* Testing one request moves them all. */
static gpucoll_status_t test_chunks(struct gc_mpi_p2p *self)
{
    int error = 0;

    for (bool done = true; !error && done && self->ended < self->count; self->ended += done) {
        struct gc_mpi_chunk *chunk = &self->chunks[self->ended];

        atomic_store_explicit(&self->task.absent, chunk->peer, memory_order_relaxed);
        error = gc_mpi.test(&chunk->request, &done);
    }
    return gc_mpi_check(error, "a message");
}

static void cancel(struct gc_mpi_task *task)
{
    struct gc_mpi_p2p *self = (struct gc_mpi_p2p *)task;

    for (struct gc_mpi_chunk *chunk = self->chunks; chunk < self->chunks + self->count; chunk++)
        gc_mpi.request_free(&chunk->request, !chunk->sends);
}

static enum gc_progress advance(struct gc_mpi_task *task)
{
    struct gc_mpi_p2p *self = (struct gc_mpi_p2p *)task;
    const size_t before = self->count + self->ended;
    bool admitted = false;

    if (!self->has_sent)
        task->status = post_sends(self);
    if (!task->status)
        task->status = admit_round(self, &admitted);
    if (!task->status && admitted)
        task->status = test_chunks(self);
    if (task->status)
        cancel(task);
    if (task->status || (admitted && self->ended == self->count))
        return GC_ENDED;
    return self->count + self->ended > before ? GC_PROGRESSED : GC_NO_PROGRESS;
}

static gpucoll_status_t begin(struct gc_mpi_p2p *self, const struct gc_call *call)
{
    self->call = call;
    self->count = self->ended = 0;
    self->has_sent = false;
    self->is_trusted = call->deferrable && call->compared;
    return reserve(self, call);
}

gpucoll_status_t gc_mpi_p2p_run(struct gc_mpi_p2p *self, const struct gc_call *call)
{
    const gpucoll_status_t status = begin(self, call);

    if (status)
        return status;
    if (!self->is_trusted)
        return gc_mpi_task_run(&self->task, call->is_p2p ? self->task.fault->stalled : NULL);
    self->is_pending = gc_mpi_task_is_delegated() || advance(&self->task) != GC_ENDED;
    return self->is_pending ? GPUCOLL_OK : self->task.status;
}

gpucoll_status_t gc_mpi_p2p_flush(struct gc_mpi_p2p *self)
{
    if (!self->is_pending)
        return GPUCOLL_OK;
    self->is_pending = false;
    return gc_mpi_task_run(&self->task, NULL);
}

void gc_mpi_p2p_open(struct gc_mpi_p2p *self, gc_mpi_comm comm, struct gc_fault *fault)
{
    *self = (struct gc_mpi_p2p){.task = {advance, cancel, .fault = fault}, .comm = comm};
    self->tag_bits = 31 - __builtin_clz((unsigned)gc_mpi.greatest_tag() + 1);
}

void gc_mpi_p2p_close(struct gc_mpi_p2p *self)
{
    free(self->chunks);
}
