/* Host collectives over the MPI library. Its blocking calls are used, since the others bypass its tuned algorithms. */
#include <stdlib.h>
#include <string.h>

#include "collectives/engine.h"
#include "collectives/fold/float_mode.h"
#include "collectives/fold/fold.h"
#include "collectives/mpi/mail.h"
#include "runtime/mpi_share.h"

enum {
    MESSAGE_MAX = 1 << 30,         /* counts are ints */
    LEAST_PIECE = 1 << 20,         /* MPI reduces fastest in pieces that stay in the cache */
    PIECE_PER_RANK = 256 << 10,    /* and a ring cuts each piece again */
    WHOLE_SCATTER_MAX = 256 << 10, /* the adapter passes this much on in one piece */
};

struct mpi {
    struct gc_engine engine;
    struct gc_health *health;
    MPI_Comm comm;
    int rank;
    size_t piece;
    MPI_Datatype pairs[2]; /* elements of 8 and of 16 bytes, whatever their alignment */
    struct gc_mpi_mail mail;
    struct reduction {
        MPI_Datatype type;
        MPI_Op op;
        bool ours;
    } reductions[GC_TYPE_COUNT][GC_OP_COUNT]; /* the adapter turns AVG into SUM */
};

static __attribute__((noinline)) void combine(gpucoll_type_t type, gpucoll_op_t op, const void *in, void *inout,
                                              int count)
{
    const void *from[] = {in, inout};

    gc_fold_for(type,
                op)(&(struct gc_fold){.to = &inout, .from = from, .count = (size_t)count, .targets = 1, .sources = 2});
}

/* MPI passes no context to an operation, so each pair needs a function. */
#define DEFINE_OPERATION(OP, op, families, ID)                                     \
    static void op##_##ID(void *in, void *inout, int *count, MPI_Datatype *unused) \
    {                                                                              \
        (void)unused;                                                              \
        combine(GPUCOLL_##ID, GPUCOLL_##OP, in, inout, *count);                    \
    }
#define X(ID, name, bytes, family) GC_OPS(DEFINE_OPERATION, ID)
GC_TYPES(X) /* NOLINT(readability-non-const-parameter) */
#undef X

#define LIST_OPERATION(OP, op, families, ID, family) \
    [GPUCOLL_##ID][GPUCOLL_##OP] = (families) >> (family)&1 ? op##_##ID : NULL,
#define X(ID, name, bytes, family) GC_OPS(LIST_OPERATION, ID, family)
static MPI_User_function *const operations[GC_TYPE_COUNT][GC_OP_COUNT] = {GC_TYPES(X)};
#undef X

/*
 * MPI's own operation serves only where every implementation is right. Some saturate small integers, some compare
 * unsigned ones as signed, none has 16-bit floats, and what they make of a NaN in MIN and MAX depends on the order.
 */
static struct reduction make_reduction(const struct mpi *self, gpucoll_type_t type, gpucoll_op_t op)
{
    const struct gc_type_info *info = &gc_types[type];
    const bool wide = info->size == 8;
    struct reduction reduction = {.type = wide              ? MPI_UINT64_T
                                          : info->size == 4 ? MPI_UINT32_T
                                          : info->size == 2 ? MPI_UINT16_T
                                                            : MPI_UINT8_T};
    const bool ordinary = info->size >= 4 && gc_is_common(type, op);

    if (info->family >= GC_COMPLEX)
        reduction.type = self->pairs[!wide];
    if (ordinary && (op == GPUCOLL_SUM || op == GPUCOLL_PROD)) {
        if (info->family == GC_FLOAT)
            reduction.type = wide ? MPI_DOUBLE : MPI_FLOAT;
        reduction.op = op == GPUCOLL_SUM ? MPI_SUM : MPI_PROD;
    } else if (ordinary && info->family == GC_SIGNED) {
        reduction.type = wide ? MPI_INT64_T : MPI_INT32_T;
        reduction.op = op == GPUCOLL_MIN ? MPI_MIN : MPI_MAX;
    } else {
        MPI_Op_create(operations[type][op], true, &reduction.op);
        reduction.ours = true;
    }
    return reduction;
}

/* Any reduction in which every rank gives one block. */
static int reduce(const struct mpi *self, const struct gc_call *call)
{
    const struct reduction *reduction = &self->reductions[call->type][call->op];
    const size_t bytes = gc_call_block(call);
    const int shift = __builtin_ctzl(gc_types[call->type].size);
    const bool receives = call->kind != GC_REDUCE || call->root == self->rank;
    int result = MPI_SUCCESS;

    for (size_t done = 0; result == MPI_SUCCESS && done < bytes; done += self->piece) {
        const void *send = receives && call->send == call->recv ? MPI_IN_PLACE : gc_offset(call->send, done);
        void *recv = receives ? gc_offset(call->recv, done) : NULL;
        const int count = (int)(gc_min(self->piece, bytes - done) >> shift);

        if (call->kind == GC_ALLREDUCE)
            result = MPI_Allreduce(send, recv, count, reduction->type, reduction->op, self->comm);
        else if (call->kind == GC_REDUCE)
            result = MPI_Reduce(send, recv, count, reduction->type, reduction->op, call->root, self->comm);
        else if (call->kind == GC_SCAN)
            result = MPI_Scan(send, recv, count, reduction->type, reduction->op, self->comm);
        else
            result = MPI_Exscan(send, recv, count, reduction->type, reduction->op, self->comm);
    }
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

static int gather(const struct mpi *self, const struct gc_call *call)
{
    const size_t block = gc_call_block(call);
    const bool in_place = call->root == self->rank && call->send == gc_offset(call->recv, (size_t)self->rank * block);

    return MPI_Gather(in_place ? MPI_IN_PLACE : call->send, (int)block, MPI_BYTE, call->recv, (int)block, MPI_BYTE,
                      call->root, self->comm);
}

static int scatter(const struct mpi *self, const struct gc_call *call)
{
    const size_t block = gc_call_block(call);
    const bool in_place = call->root == self->rank && call->recv == gc_offset(call->send, (size_t)self->rank * block);

    return MPI_Scatter(call->send, (int)block, MPI_BYTE, in_place ? MPI_IN_PLACE : call->recv, (int)block, MPI_BYTE,
                       call->root, self->comm);
}

static int alltoall(const struct mpi *self, const struct gc_call *call)
{
    const int block = (int)gc_call_block(call);

    return MPI_Alltoall(call->send, block, MPI_BYTE, call->recv, block, MPI_BYTE, self->comm);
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
        [GC_ALLREDUCE] = reduce,    [GC_REDUCE_SCATTER] = reduce_scatter,
        [GC_ALLGATHER] = allgather, [GC_BROADCAST] = broadcast,
        [GC_BARRIER] = barrier,     [GC_REDUCE] = reduce,
        [GC_GATHER] = gather,       [GC_SCATTER] = scatter,
        [GC_ALLTOALL] = alltoall,   [GC_SCAN] = reduce,
        [GC_EXSCAN] = reduce,
    };
    const uint64_t mode = gc_float_mode(); /* MPI's own sums would follow it */
    int result;

    if (call->kind == GC_EXCHANGE)
        return gc_mpi_exchange(&((struct mpi *)engine)->mail, call);
    if (call->count == 0 && call->kind != GC_BARRIER)
        return GPUCOLL_OK;
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(GC_FLOAT_MODE_IEEE);
    result = collectives[call->kind]((struct mpi *)engine, call);
    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(mode);
    return result == MPI_SUCCESS ? GPUCOLL_OK : gc_mpi_check(result, gc_kinds[call->kind].name);
}

/*
 * MPI scatters a reduction in place to the start of the buffer, and only if every rank does. It swaps in place one peer
 * at a time, and may write the first rank's buffer in an exclusive scan. So those go through the adapter.
 */
static struct gc_terms terms(const struct gc_call *call, int ranks)
{
    const size_t total = gc_call_block(call) * (size_t)ranks;
    const bool has_blocks = gc_kinds[call->kind].flow.from == GC_EACH || gc_kinds[call->kind].flow.to == GC_EACH;
    const bool in_place = (uintptr_t)call->recv - (uintptr_t)call->send < total;

    return (struct gc_terms){
        .type = gc_partial_type(call),
        .packed = call->kind == GC_REDUCE_SCATTER
                      ? in_place || total > WHOLE_SCATTER_MAX
                      : call->kind == GC_EXSCAN || call->swaps || (has_blocks && total > MESSAGE_MAX),
        .sums_only = true,
    };
}

/* Where faults are to return, the watchdog must know of a call that cannot. */
static gpucoll_status_t run_in_sight(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_health *health = ((struct mpi *)engine)->health;
    gpucoll_status_t status;

    atomic_fetch_add(&health->in_mpi, 1);
    status = gc_health_check(health);
    if (!status)
        status = run(engine, call);
    atomic_fetch_sub(&health->in_mpi, 1);
    return status;
}

static void close_mpi(struct gc_engine *engine)
{
    struct mpi *self = (struct mpi *)engine;

    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GC_OP_COUNT; op++)
            if (self->reductions[type][op].ours)
                MPI_Op_free(&self->reductions[type][op].op);
    MPI_Type_free(&self->pairs[0]);
    MPI_Type_free(&self->pairs[1]);
    gc_mpi_mail_close(&self->mail);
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
        .engine = {.run = run, .close = close_mpi, .kinds = GC_EVEN_KINDS | 1 << GC_EXCHANGE},
        .rank = team->rank,
        .piece = piece < LEAST_PIECE ? LEAST_PIECE : gc_min(piece, MESSAGE_MAX),
    };
    MPI_Comm_dup(team->mpi, &self->comm);
    MPI_Comm_set_errhandler(self->comm, MPI_ERRORS_RETURN);
    self->mail = (struct gc_mpi_mail){.comm = self->comm, .health = team->health};
    for (int i = 0; i < 2; i++) {
        MPI_Type_contiguous(8 << i, MPI_BYTE, &self->pairs[i]);
        MPI_Type_commit(&self->pairs[i]);
    }
    for (int type = 0; type < GC_TYPE_COUNT; type++)
        for (int op = 0; op < GC_OP_COUNT; op++)
            if (operations[type][op] && op != GPUCOLL_AVG)
                self->reductions[type][op] = make_reduction(self, type, op);
    *engine = &self->engine;
    self->health = team->health;
    if (team->health->settings->on_fault == GC_ON_FAULT_RETURN)
        self->engine.run = run_in_sight;
    return GPUCOLL_OK;
}

const struct gc_backend gc_mpi_backend = {
    .name = "mpi", .space = GC_HOST, .scope = GC_ANYWHERE, .calls_mpi = true, .open = open_mpi, .terms = terms};
