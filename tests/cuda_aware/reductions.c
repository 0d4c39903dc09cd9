/* Drawn reductions. Their inputs are small whole numbers, so every order gives the same bits. */
#include <stdlib.h>
#include <string.h>

#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/completion.h"

enum kind { ALLREDUCE, REDUCE, SCATTER_BLOCK, SCATTER, SCAN, EXSCAN, LOCAL, KINDS };

struct reduction {
    enum kind kind;
    const struct comm *comm;
    MPI_Datatype base;
    MPI_Op op;
    bool user_op, in_place, is_root, is_leaf;
    int root, count, total, result; /* the argument, and the elements of the input and of this rank's result */
    int counts[MAX_RANKS];
    MPI_Count wide_counts[MAX_RANKS];
    struct operand send, recv;
};

/* Each word is a map x -> ax + b on 16 bits, and composing maps is associative but not commutative. */
static unsigned compose(unsigned f, unsigned g)
{
    return (f >> 16) * (g >> 16) << 16 | (((f >> 16) * g + f) & 0xffff);
}

static unsigned *pack_words(const void *from, int count, MPI_Datatype type, int bytes)
{
    unsigned *words = allocate(bytes);

    PMPI_Pack(from, count, type, words, bytes, &(int){0}, MPI_COMM_SELF);
    return words;
}

static void apply(const void *in, void *inout, int count, MPI_Datatype type, bool commutes)
{
    unsigned *left, *right;
    int bytes;

    MPI_Type_size(type, &bytes);
    bytes *= count;
    left = pack_words(in, count, type, bytes);
    right = pack_words(inout, count, type, bytes);
    for (size_t i = 0; i < bytes / sizeof(unsigned); i++)
        right[i] = commutes ? left[i] + right[i] : compose(left[i], right[i]);
    PMPI_Unpack(right, bytes, &(int){0}, inout, count, type, MPI_COMM_SELF);
    free(left);
    free(right);
}

static void user_sum(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(in, inout, *count, *type, true);
}

static void user_compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(in, inout, *count, *type, false);
}

static void draw_op(struct reduction *r)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BXOR, MPI_LOR, MPI_MINLOC, MPI_MAXLOC};
    const struct {
        MPI_Datatype base;
        int first, ops;
    } choices[] = {{MPI_INT, 0, 7},        {MPI_LONG_LONG, 0, 7}, {MPI_UNSIGNED_CHAR, 0, 7},    {MPI_FLOAT, 0, 4},
                   {MPI_DOUBLE, 0, 4},     {MPI_DOUBLE, 0, 1},    {MPI_C_DOUBLE_COMPLEX, 0, 1}, {MPI_2INT, 7, 2},
                   {MPI_DOUBLE_INT, 7, 2}, {MPI_UNSIGNED, 0, 1},  {MPI_UNSIGNED, 0, 2},         {MPI_UNSIGNED, 1, 1}};
    const int choice = shared(LENGTH(choices)), op = choices[choice].first + shared(choices[choice].ops);

    r->base = choices[choice].base;
    r->op = ops[op];
    r->user_op = r->base == MPI_UNSIGNED;
    if (r->user_op)
        MPI_Op_create(op ? user_compose : user_sum, !op, &r->op);
    note(", %sop %d", r->user_op ? "user " : "", op);
}

/* It starts at 0, since both MPIs overrun their temporary buffers for a type that does not. */
static MPI_Datatype draw_user_type(int words)
{
    const int block = draw_divisor(shared, words), stride = block + shared(3);
    MPI_Datatype type;

    note(" vector(%d, %d, %d)", words / block, block, stride);
    MPI_Type_vector(words / block, block, stride, MPI_UNSIGNED, &type);
    MPI_Type_commit(&type);
    return type;
}

static void put_number(char *at, MPI_Datatype base, int number, int other)
{
    const struct {
        double value;
        int index, padding;
    } pair = {number, other, 0};

    if (base == MPI_UNSIGNED_CHAR)
        *at = (char)number;
    else if (base == MPI_INT || base == MPI_2INT)
        memcpy(at, (int[]){number, other}, base == MPI_INT ? sizeof(int) : 2 * sizeof(int));
    else if (base == MPI_LONG_LONG)
        memcpy(at, &(long long){number}, sizeof(long long));
    else if (base == MPI_FLOAT)
        memcpy(at, &(float){(float)number}, sizeof(float));
    else if (base == MPI_DOUBLE_INT)
        memcpy(at, &pair, sizeof(pair));
    else
        memcpy(at, (double[]){number, other}, base == MPI_DOUBLE ? sizeof(double) : 2 * sizeof(double));
}

static struct operand create_input(const char *name, const struct reduction *r, MPI_Datatype type, int count)
{
    struct operand operand = create_operand(name, type, count);
    const MPI_Aint extent = extent_of(type);
    const int salt = own(1 << 30);

    for (int i = 0; i < count && !r->user_op; i++) {
        const uint64_t noise = mix(salt, i);

        put_number(operand.copy + operand.origin + i * extent, r->base, (int)(noise % 4), (int)(noise >> 58));
    }
    write_memory(&operand.memory, operand.copy);
    return operand;
}

/* The groups of an intercommunicator must scatter the same total, which a multiple of both their sizes allows. */
static void draw_counts(struct reduction *r, int elements)
{
    const struct comm *comm = r->comm;
    const bool scatters = r->kind == SCATTER || r->kind == SCATTER_BLOCK;
    const int salt = shared(1 << 30);
    int left;

    r->count = r->result = r->total = elements;
    if (!scatters)
        return;
    r->count = comm->inter ? elements * comm->peers : elements;
    left = r->total = r->count * comm->size;
    for (int i = 0; i < comm->size; i++) {
        const int share = r->kind == SCATTER ? r->count * (int)(mix(salt, i) % 4) / 3 : r->count;

        r->wide_counts[i] = r->counts[i] = i == comm->size - 1 ? left : share;
        left -= r->counts[i];
    }
    r->result = r->counts[comm->rank];
}

static void call(const struct reduction *r, MPI_Request *request)
{
    const void *send = r->in_place ? MPI_IN_PLACE : r->kind == REDUCE && !r->is_leaf ? NULL : r->send.at;
    const void *counts = large_counts ? (const void *)r->wide_counts : r->counts;
    void *recv = r->kind == REDUCE && !r->is_root ? NULL : r->recv.at;
    MPI_Datatype type = r->recv.type;
    MPI_Comm comm = r->comm->handle;

    if (r->kind == ALLREDUCE)
        EITHER(Allreduce, Iallreduce, request, send, recv, r->count, type, r->op, comm);
    else if (r->kind == REDUCE)
        EITHER(Reduce, Ireduce, request, send, recv, r->count, type, r->op, r->root, comm);
    else if (r->kind == SCATTER_BLOCK)
        EITHER(Reduce_scatter_block, Ireduce_scatter_block, request, send, recv, r->count, type, r->op, comm);
    else if (r->kind == SCATTER)
        EITHER(Reduce_scatter, Ireduce_scatter, request, send, recv, counts, type, r->op, comm);
    else if (r->kind == SCAN)
        EITHER(Scan, Iscan, request, send, recv, r->count, type, r->op, comm);
    else if (r->kind == EXSCAN)
        EITHER(Exscan, Iexscan, request, send, recv, r->count, type, r->op, comm);
    else
        SIZED(Reduce_local, send, recv, r->count, type, r->op);
}

/* MPI leaves open the first rank's result of MPI_Exscan, and what follows the result of a reduce-scatter in place. */
static void blank_undefined(struct reduction *r)
{
    const int first = r->kind == EXSCAN && r->comm->rank == 0 ? 0 : r->result, count = r->recv.count - first;
    int bytes;
    char *zeros;

    if (count == 0)
        return;
    MPI_Type_size(r->recv.type, &bytes);
    bytes *= count;
    zeros = memset(allocate(bytes), 0, bytes);
    PMPI_Unpack(zeros, bytes, &(int){0}, r->recv.copy + r->recv.origin + first * extent_of(r->recv.type), count,
                r->recv.type, MPI_COMM_SELF);
    free(zeros);
}

static void run(struct reduction *r)
{
    struct pending pending = {.operands = {&r->send, &r->recv}};
    const bool blocking = shared(2) || r->kind == LOCAL;

    note(" %s", blocking ? "blocking" : "non-blocking");
    call(r, blocking ? NULL : &pending.request);
    if (r->user_op)
        MPI_Op_free(&r->op);
    if (blocking) {
        take_back(&r->send);
        take_back(&r->recv);
    } else {
        complete((struct pending *[]){&pending}, 1);
    }
    blank_undefined(r);
    record_operand(&r->send);
    record_operand(&r->recv);
}

void case_reductions(void)
{
    static const char *const names[KINDS] = {"Allreduce", "Reduce", "Reduce_scatter_block", "Reduce_scatter",
                                             "Scan",      "Exscan", "Reduce_local"};
    struct reduction r = {.kind = shared(KINDS)};
    struct signature signature;
    MPI_Datatype type;
    int each;

    r.comm = draw_comm(r.kind < SCAN ? ANY_COMM : INTRA_COMM);
    r.root = draw_root(r.comm, &r.is_root, &r.is_leaf);
    r.in_place = shared(3) == 0 && !r.comm->inter && r.kind != LOCAL && (r.kind != REDUCE || r.is_root);
    note(", %s, root %d%s", names[r.kind], r.root, r.in_place ? ", in place" : "");
    draw_op(&r);
    signature = draw_signature(r.base, draw_bytes());
    each = r.user_op ? draw_divisor(shared, signature.grain) : 1;
    type = r.user_op ? draw_user_type(each) : r.base;
    draw_counts(&r, signature.grains * (signature.grain / each));
    r.send = create_input("send", &r, type, r.total);
    r.recv = create_input("recv", &r, type, r.in_place ? r.total : r.result);
    run(&r);
    r.send.type = MPI_DATATYPE_NULL;
    free_operand(&r.send);
    free_operand(&r.recv);
}
