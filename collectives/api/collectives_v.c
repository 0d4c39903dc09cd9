/* The uneven collectives. Each becomes a list of its blocks, so that nothing later needs the program's arrays. */
#include <string.h>

#include "collectives/api/submit.h"

/* One buffer of a call, as the program gives it. */
struct side {
    const void *buffer;
    const size_t *counts, *offsets; /* if it has a block for each rank */
    size_t count;                   /* if it is one block */
};

/* The blocks of one side, by the rank at their other end. Those that do not take part are marked as over. */
struct table {
    struct gc_transfer *blocks;
    struct gc_transfer hull; /* from the lowest byte of any to the highest */
    bool rising;             /* each lies above the one before */
};

static void widen(struct table *table, const struct gc_transfer *block)
{
    const uintptr_t start = (uintptr_t)block->buffer, low = (uintptr_t)table->hull.buffer,
                    high = low + table->hull.bytes;

    if (block->bytes == 0)
        return;
    table->rising &= start >= high;
    if (!table->hull.bytes || start < low)
        table->hull.buffer = block->buffer;
    table->hull.bytes = (start + block->bytes > high ? start + block->bytes : high) - (uintptr_t)table->hull.buffer;
}

/* Fill the table of the side that `sends`, or of the other. */
static gpucoll_status_t tabulate(gpucoll_comm_t comm, const struct gc_call *call, const struct side *side, bool sends,
                                 struct table *table)
{
    const char *function = gc_kinds[call->kind].name, *name = sends ? "send" : "recv";
    const struct gc_shape shape = gc_call_shape(call, comm->team.rank, comm->team.size);
    const int others = sends ? shape.flow.to : shape.flow.from;
    const size_t size = gc_types[call->type].size, most = PTRDIFF_MAX / size;
    const bool used = sends ? shape.sends : shape.receives, split = others == GC_EACH;
    size_t next = 0;

    if (used && split && !side->counts)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: the counts of %s are NULL.\nPass an array with one for each rank.",
                       function, name);
    for (int rank = 0; rank < comm->team.size; rank++) {
        struct gc_transfer *block = &table->blocks[rank];
        size_t count, offset;

        *block = (struct gc_transfer){.peer = rank, .sends = sends, .over = !used || (others >= 0 && others != rank)};
        if (block->over)
            continue;
        count = split ? side->counts[rank] : side->count;
        offset = !split || !count ? 0 : side->offsets ? side->offsets[rank] : next;
        if (count > most || offset > most - count)
            return gc_call_overflow(function, count > offset ? count : offset, call->type);
        next += count;
        block->buffer = gc_offset(side->buffer, offset * size);
        block->bytes = count * size;
        block->tag = gc_call_tag(call, count);
        widen(table, block);
    }
    return gc_admit_buffer(comm, call->stream, function, name, side->buffer, call->type, table->hull.bytes);
}

static bool meets_any(const struct gc_transfer *block, const struct gc_transfer *others, int count)
{
    for (int i = 0; i < count; i++)
        if (gc_transfers_overlap(block, &others[i]))
            return true;
    return false;
}

static gpucoll_status_t check_overlap(gpucoll_comm_t comm, const struct gc_call *call, const struct table *in,
                                      const struct table *out)
{
    const int own = comm->team.rank;
    const bool reduces = gc_call_reduces(call), in_place = in->blocks[own].buffer == out->blocks[own].buffer;

    for (int rank = 0; rank < comm->team.size; rank++) {
        const struct gc_transfer *block = &out->blocks[rank];
        const bool replaces_input = call->in_place || (in_place && (rank == own || reduces));

        if ((!reduces && !out->rising && meets_any(block, out->blocks, rank)) ||
            (!replaces_input && gc_transfers_overlap(block, &in->hull) &&
             meets_any(block, in->blocks, comm->team.size)))
            return gc_fail(GPUCOLL_ERR_ARGUMENT,
                           "%s: block %d of recv and another block of send or recv overlap.\n"
                           "Check the counts and offsets, which are in elements.",
                           gc_kinds[call->kind].name, reduces ? own : rank);
    }
    return GPUCOLL_OK;
}

static void list_in_order(gpucoll_comm_t comm, struct gc_call *call, const struct table *in, const struct table *out)
{
    const int ranks = comm->team.size;

    for (int distance = 0, to = comm->team.rank, from = to; distance < ranks; distance++) {
        if (!in->blocks[to].over)
            call->transfers[call->transfer_count++] = in->blocks[to];
        if (!out->blocks[from].over)
            call->transfers[call->transfer_count++] = out->blocks[from];
        to = to + 1 == ranks ? 0 : to + 1;
        from = (from == 0 ? ranks : from) - 1;
    }
}

static bool same_array(const size_t *a, const size_t *b, int ranks)
{
    return a == b || (a && b && memcmp(a, b, (size_t)ranks * sizeof *a) == 0);
}

/* Settle what only the number of ranks can. All of them know the counts of a call in which only one side has any. */
static void complete(gpucoll_comm_t comm, struct gc_call *call, struct side *send, struct side *recv)
{
    const size_t *known = call->kind == GC_ALLGATHERV        ? recv->counts
                          : call->kind == GC_REDUCE_SCATTERV ? send->counts
                                                             : NULL;

    call->count = GC_HASHED;
    for (int rank = 0; known && rank < comm->team.size; rank++)
        gc_call_hash(call, known[rank]);
    if (known)
        send->count = recv->count = known[comm->team.rank];
    call->in_place = call->kind == GC_ALLTOALLV && send->buffer == recv->buffer &&
                     same_array(send->counts, recv->counts, comm->team.size) &&
                     same_array(send->offsets, recv->offsets, comm->team.size);
}

static gpucoll_status_t describe(gpucoll_comm_t comm, struct gc_call *call, struct side *send, struct side *recv)
{
    const size_t ranks = (size_t)comm->team.size;
    struct table in = {comm->list.items, .rising = true}, out = {comm->list.items + ranks, .rising = true};
    const struct gc_transfer *own_in = &in.blocks[comm->team.rank], *own_out = &out.blocks[comm->team.rank];
    const size_t size = gc_types[call->type].size;
    gpucoll_status_t status;

    complete(comm, call, send, recv);
    status = tabulate(comm, call, send, true, &in);
    if (!status)
        status = tabulate(comm, call, recv, false, &out);
    if (status)
        return status;
    if (own_in->bytes != own_out->bytes)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: rank %d sends itself a count of %zu, and receives %zu.\nPass the same for both.",
                       gc_kinds[call->kind].name, comm->team.rank, own_in->bytes / size, own_out->bytes / size);
    if (gc_call_reduces(call)) {
        call->recv = (void *)recv->buffer;
        call->transfers = in.blocks;
        call->transfer_count = comm->team.size;
    } else {
        call->transfers = out.blocks + ranks;
        list_in_order(comm, call, &in, &out);
    }
    return check_overlap(comm, call, &in, &out);
}

static gpucoll_status_t submit(struct gc_call *call, struct side send, struct side recv, gpucoll_comm_t comm,
                               gpucoll_stream_t stream, gpucoll_request_t *request, gc_site caller)
{
    const char *function = gc_kinds[call->kind].name;
    enum gc_space space = GC_HOST;
    gpucoll_status_t status = gc_admit(comm, function, caller, stream, request, &space);

    call->stream = stream;
    if (!status)
        status = gc_call_check_form(call, function, comm->team.size);
    if (!status) {
        comm->list.count = 0;
        status = gc_transfers_reserve(&comm->list, 4 * comm->team.size); /* two tables, and the list */
    }
    if (!status)
        status = describe(comm, call, &send, &recv);
    return status ? gc_reject(comm, status) : gc_submit(comm, call, space, request);
}

gpucoll_status_t gpucoll_allgatherv(const void *send, void *recv, const size_t *counts, const size_t *offsets,
                                    gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                    gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLGATHERV, .type = type};

    return submit(&call, (struct side){.buffer = send}, (struct side){recv, counts, .offsets = offsets}, comm, stream,
                  request, GC_CALLER);
}

gpucoll_status_t gpucoll_reduce_scatterv(const void *send, void *recv, const size_t *counts, const size_t *offsets,
                                         gpucoll_type_t type, gpucoll_op_t op, gpucoll_comm_t comm,
                                         gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_REDUCE_SCATTERV, .type = type, .op = op};

    return submit(&call, (struct side){send, counts, .offsets = offsets}, (struct side){.buffer = recv}, comm, stream,
                  request, GC_CALLER);
}

gpucoll_status_t gpucoll_gatherv(const void *send, size_t send_count, void *recv, const size_t *recv_counts,
                                 const size_t *recv_offsets, gpucoll_type_t type, int root, gpucoll_comm_t comm,
                                 gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_GATHERV, .type = type, .root = root};

    return submit(&call, (struct side){send, .count = send_count},
                  (struct side){recv, recv_counts, .offsets = recv_offsets}, comm, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_scatterv(const void *send, const size_t *send_counts, const size_t *send_offsets, void *recv,
                                  size_t recv_count, gpucoll_type_t type, int root, gpucoll_comm_t comm,
                                  gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_SCATTERV, .type = type, .root = root};

    return submit(&call, (struct side){send, send_counts, .offsets = send_offsets},
                  (struct side){recv, .count = recv_count}, comm, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_alltoallv(const void *send, const size_t *send_counts, const size_t *send_offsets, void *recv,
                                   const size_t *recv_counts, const size_t *recv_offsets, gpucoll_type_t type,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLTOALLV, .type = type};

    return submit(&call, (struct side){send, send_counts, .offsets = send_offsets},
                  (struct side){recv, recv_counts, .offsets = recv_offsets}, comm, stream, request, GC_CALLER);
}
