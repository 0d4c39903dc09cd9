/* Host collectives over the MPI library. Its blocking calls are used, since the others bypass its tuned algorithms. */
#include <stdlib.h>
#include <string.h>

#include "collectives/engine.h"
#include "collectives/fold/fold.h"
#include "runtime/mpi_share.h"

enum {
    MESSAGE_MAX = 1 << 30,         /* counts are ints */
    LEAST_PIECE = 1 << 20,         /* MPI reduces fastest in pieces that stay in the cache */
    PIECE_PER_RANK = 256 << 10,    /* and a ring cuts each piece again */
    WHOLE_SCATTER_MAX = 256 << 10, /* the adapter passes this much on in one piece */
};

struct mpi {
    struct gc_engine engine;
    MPI_Comm comm;
    int rank;
    size_t piece;
    struct reduction {
        MPI_Datatype type;
        MPI_Op op;
        bool ours;
    } reductions[GC_TYPE_COUNT][GPUCOLL_AVG]; /* the adapter turns AVG into SUM */
};

static void combine(gpucoll_type_t type, gpucoll_op_t op, const void *in, void *inout, int count)
{
    const void *from[] = {in, inout};

    gc_fold_for(type,
                op)(&(struct gc_fold){.to = &inout, .from = from, .count = (size_t)count, .targets = 1, .sources = 2});
}

/* MPI passes no context to an operation, so each pair needs a function. */
#define OPERATION(ID, name, OP)                                                      \
    static void name##_##OP(void *in, void *inout, int *count, MPI_Datatype *unused) \
    {                                                                                \
        (void)unused;                                                                \
        combine(GPUCOLL_##ID, GPUCOLL_##OP, in, inout, *count);                      \
    }
#define X(ID, name, bytes, family) \
    OPERATION(ID, name, SUM) OPERATION(ID, name, PROD) OPERATION(ID, name, MIN) OPERATION(ID, name, MAX)
GC_TYPES(X) /* NOLINT(readability-non-const-parameter) */
#undef X

#define X(ID, name, bytes, family) [GPUCOLL_##ID] = {name##_SUM, name##_PROD, name##_MIN, name##_MAX},
static MPI_User_function *const operations[GC_TYPE_COUNT][GPUCOLL_AVG] = {GC_TYPES(X)};
#undef X

/*
 * MPI's own operation serves only where every implementation is right. Some saturate small integers, some compare
 * unsigned ones as signed, none has 16-bit floats, and what they make of a NaN in MIN and MAX depends on the order.
 */
static struct reduction make_reduction(gpucoll_type_t type, gpucoll_op_t op)
{
    const struct gc_type_info *info = &gc_types[type];
    const bool wide = info->size == 8;
    struct reduction reduction = {.type = wide              ? MPI_UINT64_T
                                          : info->size == 4 ? MPI_UINT32_T
                                          : info->size == 2 ? MPI_UINT16_T
                                                            : MPI_UINT8_T};

    if (info->size >= 4 && (op == GPUCOLL_SUM || op == GPUCOLL_PROD)) {
        if (info->family == GC_FLOAT)
            reduction.type = wide ? MPI_DOUBLE : MPI_FLOAT;
        reduction.op = op == GPUCOLL_SUM ? MPI_SUM : MPI_PROD;
    } else if (info->size >= 4 && info->family == GC_SIGNED) {
        reduction.type = wide ? MPI_INT64_T : MPI_INT32_T;
        reduction.op = op == GPUCOLL_MIN ? MPI_MIN : MPI_MAX;
    } else {
        MPI_Op_create(operations[type][op], true, &reduction.op);
        reduction.ours = true;
    }
    return reduction;
}

static int allreduce(const struct mpi *self, const struct gc_call *call)
{
    const struct reduction *reduction = &self->reductions[call->type][call->op];
    const size_t bytes = gc_call_block(call);
    const int shift = __builtin_ctzl(gc_types[call->type].size);
    int result = MPI_SUCCESS;

    for (size_t done = 0; result == MPI_SUCCESS && done < bytes; done += self->piece)
        result = MPI_Allreduce(call->send == call->recv ? MPI_IN_PLACE : gc_offset(call->send, done),
                               gc_offset(call->recv, done), (int)(gc_min(self->piece, bytes - done) >> shift),
                               reduction->type, reduction->op, self->comm);
    return result;
}

static int reduce_scatter(const struct mpi *self, const struct gc_call *call)
{
    const struct reduction *reduction = &self->reductions[call->type][call->op];

    return MPI_Reduce_scatter_block(call->send, call->recv, (int)call->count, reduction->type, reduction->op,
                                    self->comm);
}

static int allgather(const struct mpi *self, const struct gc_call *call)
{
    const size_t block = gc_call_block(call);
    const bool in_place = call->send == gc_offset(call->recv, (size_t)self->rank * block);

    return MPI_Allgather(in_place ? MPI_IN_PLACE : call->send, (int)block, MPI_BYTE, call->recv, (int)block, MPI_BYTE,
                         self->comm);
}

static int broadcast(const struct mpi *self, const struct gc_call *call)
{
    const size_t bytes = gc_call_block(call);
    const void *buffer = self->rank == call->root ? call->send : call->recv;
    int result = MPI_SUCCESS;

    for (size_t done = 0; result == MPI_SUCCESS && done < bytes; done += MESSAGE_MAX)
        result = MPI_Bcast(gc_offset(buffer, done), (int)gc_min(MESSAGE_MAX, bytes - done), MPI_BYTE, call->root,
                           self->comm);
    if (buffer != call->recv)
        memcpy(call->recv, buffer, bytes);
    return result;
}

static int barrier(const struct mpi *self, const struct gc_call *call)
{
    (void)call;
    return MPI_Barrier(self->comm);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    static int (*const collectives[GC_KIND_COUNT])(const struct mpi *, const struct gc_call *) = {
        [GC_ALLREDUCE] = allreduce, [GC_REDUCE_SCATTER] = reduce_scatter,
        [GC_ALLGATHER] = allgather, [GC_BROADCAST] = broadcast,
        [GC_BARRIER] = barrier,
    };
    int result;

    if (call->count == 0 && call->kind != GC_BARRIER)
        return GPUCOLL_OK;
    result = collectives[call->kind]((struct mpi *)engine, call);
    return result == MPI_SUCCESS ? GPUCOLL_OK : gc_mpi_check(result, gc_kinds[call->kind].name);
}

/* MPI scatters in place to the start of the buffer, and only if every rank does, so that goes through the adapter. */
static struct gc_terms terms(const struct gc_call *call, int ranks)
{
    const size_t total = gc_call_block(call) * (size_t)ranks;
    const bool in_place = (uintptr_t)call->recv - (uintptr_t)call->send < total;

    return (struct gc_terms){
        .type = gc_partial_type(call),
        .packed = call->kind == GC_REDUCE_SCATTER ? in_place || total > WHOLE_SCATTER_MAX
                                                  : call->kind == GC_ALLGATHER && total > MESSAGE_MAX,
        .sums_only = true,
    };
}

static void close_mpi(struct gc_engine *engine)
{
    struct mpi *self = (struct mpi *)engine;

    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GPUCOLL_AVG; op++)
            if (self->reductions[type][op].ours)
                MPI_Op_free(&self->reductions[type][op].op);
    MPI_Comm_free(&self->comm);
    free(self);
}

static gpucoll_status_t open_mpi(const struct gc_team *team, struct gc_engine **engine)
{
    struct mpi *self = gc_team_calloc(team, sizeof *self);
    const size_t piece = (size_t)team->size * PIECE_PER_RANK;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    *self = (struct mpi){
        .engine = {.run = run, .close = close_mpi},
        .rank = team->rank,
        .piece = piece < LEAST_PIECE ? LEAST_PIECE : gc_min(piece, MESSAGE_MAX),
    };
    MPI_Comm_dup(team->mpi, &self->comm);
    MPI_Comm_set_errhandler(self->comm, MPI_ERRORS_RETURN);
    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GPUCOLL_AVG; op++)
            self->reductions[type][op] = make_reduction(type, op);
    *engine = &self->engine;
    return GPUCOLL_OK;
}

const struct gc_backend gc_mpi_backend = {
    .name = "mpi", .space = GC_HOST, .scope = GC_ANYWHERE, .calls_mpi = true, .open = open_mpi, .terms = terms};
