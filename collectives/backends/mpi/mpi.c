/*
 * Host collectives over the MPI library. A barrier or a small all-reduce is one header, and the emulation layer puts a
 * barrier before any other call. The rest goes to MPI's blocking collectives, since the others bypass its tuned
 * algorithms, unless a rank must not block: the two kinds do not match each other.
 */
#include <stdlib.h>
#include <string.h>

#include "collectives/backends/engine.h"
#include "collectives/backends/mpi/header.h"
#include "collectives/backends/mpi/p2p.h"
#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/reduce.h"
#include "runtime/bootstrap/mpi.h"
#include "runtime/mpi/loader.h"

enum {
    MESSAGE_MAX = 1 << 30,         /* counts are ints */
    LEAST_PIECE = 1 << 20,         /* MPI reduces fastest in pieces that stay in the cache */
    PIECE_PER_RANK = 256 << 10,    /* and a ring cuts each piece again */
    WHOLE_SCATTER_MAX = 256 << 10, /* the type adapter passes this much on in one piece */
};

struct reduction {
    gc_mpi_type type;
    gc_mpi_op op, own_op; /* the first may be MPI's */
};

struct mpi {
    struct gc_engine engine;
    struct gc_fault *fault;
    struct gc_mpi_header *header;
    bool delegated; /* as the call's header said */
    gc_mpi_comm comm;
    int rank;
    size_t piece;
    gc_mpi_type pairs[2]; /* elements of 8 and of 16 bytes, whatever their alignment */
    struct gc_mpi_p2p p2p;
    struct nonblocking {
        struct gc_mpi_task task;
        const struct mpi *owner;
        const struct gc_call *call; /* NULL once it has been started */
        gc_mpi_request request;
    } nonblocking;
    struct reduction reductions[GC_TYPE_COUNT][GC_OP_COUNT]; /* the type adapter turns AVG into SUM */
};

static __attribute__((noinline)) void combine(gpucoll_type_t type, gpucoll_op_t op, const void *in, void *inout,
                                              int count)
{
    const void *from[] = {in, inout};

    gc_reduce_loop_for(type, op)(
        &(struct gc_reduction){.to = &inout, .from = from, .count = (size_t)count, .targets = 1, .sources = 2});
}

/* MPI passes no context to an operation, so each pair needs a function. */
#define DEFINE_OPERATION(OP, op, families, ID)                             \
    static void op##_##ID(void *in, void *inout, int *count, void *unused) \
    {                                                                      \
        (void)unused;                                                      \
        combine(GPUCOLL_##ID, GPUCOLL_##OP, in, inout, *count);            \
    }
#define X(ID, name, bytes, family) GC_OPS(DEFINE_OPERATION, ID)
GC_TYPES(X) /* NOLINT(readability-non-const-parameter) */
#undef X

#define LIST_OPERATION(OP, op, families, ID, family) \
    [GPUCOLL_##ID][GPUCOLL_##OP] = (families) >> (family)&1 ? op##_##ID : NULL,
#define X(ID, name, bytes, family) GC_OPS(LIST_OPERATION, ID, family)
static gc_mpi_user_function *const operations[GC_TYPE_COUNT][GC_OP_COUNT] = {GC_TYPES(X)};
#undef X

/*
 * MPI's own operation serves only where every implementation is right. Some saturate small integers, some compare
 * unsigned ones as signed, none has 16-bit floats, and what they make of a NaN in MIN and MAX depends on the order.
 */
static struct reduction make_reduction(const struct mpi *self, gpucoll_type_t type, gpucoll_op_t op)
{
    const struct gc_type_info *info = &gc_types[type];
    const bool wide = info->size == 8;
    const bool ordinary = info->size >= 4 && gc_is_common(type, op);
    struct reduction reduction = {.own_op = gc_mpi.op_create(operations[type][op])};

    reduction.op = reduction.own_op;
    reduction.type = info->family >= GC_COMPLEX ? self->pairs[!wide]
                                                : gc_mpi.type(GC_MPI_UINT8_T + __builtin_ctz((unsigned)info->size));
    if (ordinary && (op == GPUCOLL_SUM || op == GPUCOLL_PROD)) {
        if (info->family == GC_FLOAT)
            reduction.type = gc_mpi.type(wide ? GC_MPI_DOUBLE : GC_MPI_FLOAT);
        reduction.op = gc_mpi.op(op == GPUCOLL_SUM ? GC_MPI_SUM : GC_MPI_PROD);
    } else if (ordinary && info->family == GC_SIGNED) {
        reduction.type = gc_mpi.type(wide ? GC_MPI_INT64_T : GC_MPI_INT32_T);
        reduction.op = gc_mpi.op(op == GPUCOLL_MIN ? GC_MPI_MIN : GC_MPI_MAX);
    }
    return reduction;
}

/* A reduction that was started goes on in the program's MPI calls, whose floating-point mode only our own ignores. */
static void describe_reduction(const struct mpi *self, const struct gc_call *call, bool blocks,
                               struct gc_mpi_collective *out)
{
    const struct reduction *reduction = &self->reductions[call->type][call->op];
    const bool receives = call->kind != GC_REDUCE || call->root == self->rank;

    out->recv = receives ? call->recv : NULL;
    out->in_place = receives && call->send == call->recv;
    out->count = (int)call->count;
    out->type = reduction->type;
    out->op = blocks ? reduction->op : reduction->own_op;
}

static void describe_move(const struct mpi *self, const struct gc_call *call, struct gc_mpi_collective *out)
{
    const size_t own = (size_t)self->rank * gc_call_block(call);
    const bool has_all = call->kind == GC_ALLGATHER || call->root == self->rank;

    out->recv = call->kind == GC_BROADCAST && has_all ? (void *)call->send : call->recv;
    out->count = (int)gc_call_block(call);
    if (call->kind == GC_ALLGATHER || call->kind == GC_GATHER)
        out->in_place = has_all && call->send == gc_offset(call->recv, own);
    else if (call->kind == GC_SCATTER)
        out->in_place = has_all && call->recv == gc_offset(call->send, own);
}

/* It is started with `request`, or runs to its end if that is NULL. */
static int call_mpi(const struct mpi *self, const struct gc_call *call, gc_mpi_request *request)
{
    static const enum gc_mpi_collective_kind kinds[GC_KIND_COUNT] = {
        [GC_ALLREDUCE] = GC_MPI_ALLREDUCE, [GC_REDUCE_SCATTER] = GC_MPI_REDUCE_SCATTER,
        [GC_ALLGATHER] = GC_MPI_ALLGATHER, [GC_BROADCAST] = GC_MPI_BROADCAST,
        [GC_REDUCE] = GC_MPI_REDUCE,       [GC_GATHER] = GC_MPI_GATHER,
        [GC_SCATTER] = GC_MPI_SCATTER,     [GC_ALLTOALL] = GC_MPI_ALLTOALL,
        [GC_SCAN] = GC_MPI_SCAN,           [GC_EXSCAN] = GC_MPI_EXSCAN,
    };
    struct gc_mpi_collective collective = {kinds[call->kind], call->send, .root = call->root};

    if (gc_call_reduces(call))
        describe_reduction(self, call, !request, &collective);
    else
        describe_move(self, call, &collective);
    return gc_mpi.collective(&collective, self->comm, request);
}

static enum gc_progress advance(struct gc_mpi_task *task)
{
    struct nonblocking *self = (struct nonblocking *)task;
    int error = self->call ? call_mpi(self->owner, self->call, &self->request) : 0;
    bool done = false;

    self->call = NULL;
    if (!error)
        error = gc_mpi.test(&self->request, &done);
    task->status = gc_mpi_check(error, "a collective");
    return task->status || done ? GC_ENDED : GC_NO_PROGRESS;
}

static gpucoll_status_t run_piece(struct mpi *self, const struct gc_call *piece)
{
    const uint64_t mode = gc_float_mode(); /* MPI's own sums would follow it */
    int result;

    if (self->delegated) {
        self->nonblocking.call = piece;
        return gc_mpi_task_run(&self->nonblocking.task, NULL);
    }
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(GC_FLOAT_MODE_IEEE);
    result = call_mpi(self, piece, NULL);
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(mode);
    return gc_mpi_check(result, gc_kinds[piece->kind].name);
}

/* The type adapter cuts the calls that have a block for each rank. */
static gpucoll_status_t run_pieces(struct mpi *self, const struct gc_call *call)
{
    const size_t size = gc_types[call->type].size;
    const size_t most = (gc_call_reduces(call) && call->kind != GC_REDUCE_SCATTER ? self->piece : MESSAGE_MAX) / size;
    gpucoll_status_t status = gc_fault_check(self->fault);

    for (size_t done = 0; !status && done < call->count; done += most) {
        const struct gc_call piece =
            gc_call_step(call, call->kind, gc_offset(call->send, done * size), gc_offset(call->recv, done * size),
                         gc_min(most, call->count - done), call->root);

        status = run_piece(self, &piece);
    }
    if (!status && call->kind == GC_BROADCAST && call->root == self->rank && call->count && call->send != call->recv)
        memcpy(call->recv, call->send, gc_call_block(call));
    return status;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct mpi *self = (struct mpi *)engine;
    gpucoll_status_t status;

    if (call->kind == GC_BARRIER || (call->kind == GC_ALLREDUCE && gc_call_block(call) <= GC_CARRIED_BYTES))
        return gc_mpi_header_run(self->header, call, &self->delegated);
    if (call->kind == GC_P2P_BATCH)
        return gc_mpi_p2p_run(&self->p2p, call);
    /* Where faults are to return, the watchdog must know of a call that cannot. */
    atomic_fetch_add(&self->fault->in_mpi, 1);
    status = run_pieces(self, call);
    atomic_fetch_sub(&self->fault->in_mpi, 1);
    return status;
}

static gpucoll_status_t flush(struct gc_engine *engine)
{
    return gc_mpi_p2p_flush(&((struct mpi *)engine)->p2p);
}

/*
 * MPI scatters a reduction in place to the start of the buffer, and only if every rank does. It swaps in place one peer
 * at a time, and may write the first rank's buffer in an exclusive scan. So those go through the type adapter.
 */
static struct gc_requirements requirements(const struct gc_call *call, int ranks)
{
    const size_t total = gc_call_block(call) * (size_t)ranks;
    const bool has_blocks = gc_kinds[call->kind].flow.from == GC_EACH || gc_kinds[call->kind].flow.to == GC_EACH;
    const bool in_place = (uintptr_t)call->recv - (uintptr_t)call->send < total;

    return (struct gc_requirements){
        .type = gc_partial_type(call),
        .packed = call->kind == GC_REDUCE_SCATTER
                      ? in_place || total > WHOLE_SCATTER_MAX
                      : call->kind == GC_EXSCAN || call->in_place || (has_blocks && total > MESSAGE_MAX),
        .sums_only = true,
    };
}

static bool is_needed(int type, int op)
{
    return operations[type][op] && op != GPUCOLL_AVG;
}

static void close_mpi(struct gc_engine *engine)
{
    struct mpi *self = (struct mpi *)engine;

    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GC_OP_COUNT; op++)
            if (is_needed(type, op))
                gc_mpi.op_free(self->reductions[type][op].own_op);
    gc_mpi.type_free(self->pairs[0]);
    gc_mpi.type_free(self->pairs[1]);
    gc_mpi_p2p_close(&self->p2p);
    gc_mpi_header_close(self->header);
    gc_team_free_mpi_comm(self->comm, self->fault);
    free(self);
}

static gpucoll_status_t open_mpi(const struct gc_team *team, struct gc_engine **engine)
{
    struct mpi *self = gc_team_calloc(team, sizeof *self);
    const size_t piece = (size_t)team->size * PIECE_PER_RANK;
    struct gc_mpi_header *header = self ? gc_mpi_header_open(team) : NULL;

    if (!header) {
        free(self);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct mpi){
        .engine = {.run = run, .close = close_mpi, .kinds = GC_EVEN_KINDS | 1 << GC_P2P_BATCH, .flush = flush},
        .fault = team->fault,
        .header = header,
        .rank = team->rank,
        .nonblocking = {.task = {advance, .fault = team->fault}, .owner = self},
        .piece = piece < LEAST_PIECE ? LEAST_PIECE : gc_min(piece, MESSAGE_MAX),
    };
    self->comm = gc_team_make_mpi_comm(team);
    gc_mpi_p2p_open(&self->p2p, self->comm, team->fault);
    for (int i = 0; i < 2; i++)
        self->pairs[i] = gc_mpi.type_of_bytes(8 << i);
    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GC_OP_COUNT; op++)
            if (is_needed(type, op))
                self->reductions[type][op] = make_reduction(self, type, op);
    *engine = &self->engine;
    return GPUCOLL_OK;
}

static gpucoll_status_t match(const struct gc_team *team)
{
    if (gc_bootstrap_is_mpi(team->bootstrap))
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "the communicator was made without MPI.\n"
                   "Between hosts, use device buffers with a GPU for each rank, or start the job with gpurun or mpirun "
                   "and use gpucoll_init.");
}

const struct gc_backend gc_mpi_backend = {.name = "mpi",
                                          .space = GC_HOST,
                                          .scope = GC_ANYWHERE,
                                          .calls_mpi = true,
                                          .match = match,
                                          .open = open_mpi,
                                          .requirements = requirements};
