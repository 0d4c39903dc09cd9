/* The bits of floating-point reductions, whoever serves them. Expected values come from scalar code. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

enum kind { ALLREDUCE, REDUCE, SCAN, EXSCAN, SCATTER_EVEN, SCATTER_UNEVEN, KINDS };

/* Elements in all. Each divides by any number of ranks, and the last needs several pieces and a negotiation. */
enum { TINY = 12, MEDIUM = 4800, LARGE = 96000 };

struct reduction {
    enum kind kind;
    int count;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
    bool in_place;
};

/* This rank gets `count` elements from `first` on, in which the first `sources` ranks have a part. */
struct share {
    int first, count, sources;
};

static struct share scatter_unevenly(const struct reduction *call, const void *send, void *recv)
{
    int counts[RANKS_MAX] = {0}, first = 0;

    counts[0] = 1;
    counts[ranks - 1] = call->count - 1;
    MPI_Reduce_scatter(send, recv, counts, call->type, call->op, call->comm);
    for (int before = 0; before < rank; before++)
        first += counts[before];
    return (struct share){first, counts[rank], ranks};
}

static struct share make(const struct reduction *call, const void *send, void *recv)
{
    const int count = call->count, block = count / ranks;

    switch (call->kind) {
    case ALLREDUCE:
        MPI_Allreduce(send, recv, count, call->type, call->op, call->comm);
        return (struct share){0, count, ranks};
    case REDUCE:
        MPI_Reduce(send, recv, count, call->type, call->op, 1, call->comm);
        return (struct share){0, rank == 1 ? count : 0, ranks};
    case SCAN:
        MPI_Scan(send, recv, count, call->type, call->op, call->comm);
        return (struct share){0, count, rank + 1};
    case EXSCAN:
        MPI_Exscan(send, recv, count, call->type, call->op, call->comm);
        return (struct share){0, rank ? count : 0, rank};
    case SCATTER_EVEN:
        MPI_Reduce_scatter_block(send, recv, block, call->type, call->op, call->comm);
        return (struct share){rank * block, block, ranks};
    default:
        return scatter_unevenly(call, send, recv);
    }
}

/* Replace the input in `data` by the result. */
static struct share reduce(const struct reduction *call, void *data, size_t size, bool on_device)
{
    const int ints = (int)((size_t)call->count * size / sizeof(int));
    const struct buffer send = create(ints, 0, on_device), recv = create(ints, 0, on_device);
    const bool in_place = call->in_place && (call->kind != REDUCE || rank == 1);
    struct share share;

    fill(in_place ? &recv : &send, data);
    share = make(call, in_place ? MPI_IN_PLACE : send.at, recv.at);
    memcpy(data, look_at(&recv), recv.bytes);
    destroy(&recv);
    destroy(&send);
    return share;
}

/* Each reduction at each size: as the first call of a communicator, and on one that is set up. */
static void try_each(void (*check)(struct reduction call))
{
    static const int counts[] = {TINY, MEDIUM, LARGE};

    for (int size = 0; size < LENGTH(counts); size++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            MPI_Comm fresh = copy_of_world();

            check((struct reduction){kind, counts[size], .comm = fresh});
            check((struct reduction){kind, counts[size], .comm = WORLD});
            MPI_Comm_free(&fresh);
        }
    }
}

/* In each element another rank has the NaN, or none has. */
static double with_nans(int from, int i)
{
    return i % (ranks + 1) == from ? (double)NAN : (from + i / 2) % 3 - 1;
}

static int winner(int i, int sources, bool is_min)
{
    int best = 0;

    for (int from = 1; from < sources; from++)
        if (isnan(with_nans(from, i)) ||
            (is_min ? with_nans(from, i) < with_nans(best, i) : with_nans(from, i) > with_nans(best, i)))
            best = from;
    return best;
}

static bool is_same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

#define DEFINE_CHECK(name, value_t, index_t, handle, has_index)                                  \
    static void check_##name(struct reduction call, bool is_min)                                 \
    {                                                                                            \
        struct element {                                                                         \
            value_t value;                                                                       \
            index_t index;                                                                       \
        } one;                                                                                   \
        const size_t size = (has_index) ? sizeof one : sizeof one.value;                         \
        char *data = allocate((size_t)call.count * size);                                        \
        struct share share;                                                                      \
                                                                                                 \
        memset(&one, 0, sizeof one);                                                             \
        for (int i = 0; i < call.count; i++) {                                                   \
            one.value = (value_t)with_nans(rank, i);                                             \
            one.index = (index_t)rank;                                                           \
            memcpy(data + (size_t)i * size, &one, size);                                         \
        }                                                                                        \
        call.type = handle;                                                                      \
        call.op = (has_index) ? (is_min ? MPI_MINLOC : MPI_MAXLOC) : is_min ? MPI_MIN : MPI_MAX; \
        share = reduce(&call, data, size, has_cuda());                                           \
        for (int i = 0; i < share.count; i++) {                                                  \
            const int best = winner(share.first + i, share.sources, is_min);                     \
                                                                                                 \
            memcpy(&one, data + (size_t)i * size, size);                                         \
            CHECK(is_same((double)one.value, with_nans(best, share.first + i)));                 \
            CHECK(!(has_index) || (int)one.index == best);                                       \
        }                                                                                        \
        free(data);                                                                              \
    }

DEFINE_CHECK(float, float, int, MPI_FLOAT, false)
DEFINE_CHECK(double, double, int, MPI_DOUBLE, false)
DEFINE_CHECK(long_double, long double, int, MPI_LONG_DOUBLE, false)
DEFINE_CHECK(float_int, float, int, MPI_FLOAT_INT, true)
DEFINE_CHECK(double_int, double, int, MPI_DOUBLE_INT, true)
DEFINE_CHECK(two_doubles, double, double, MPI_2DOUBLE_PRECISION, true)

static void check_nans(struct reduction call)
{
    for (int is_min = 0; is_min < 2; is_min++) {
        check_float(call, is_min);
        check_double(call, is_min);
        check_float_int(call, is_min);
        if (call.count == LARGE)
            continue;
        check_double_int(call, is_min);
        check_long_double(call, is_min);
        check_two_doubles(call, is_min);
    }
}

/* Long enough for gpucoll's loops to align their stores. */
static void check_misaligned_nans(void)
{
    char *memory = allocate(MEDIUM * sizeof(double) + 4), *data = memory + 4;
    MPI_Comm fresh = copy_of_world();
    double value;

    for (int i = 0; i < MEDIUM; i++) {
        value = with_nans(rank, i);
        memcpy(data + (size_t)i * sizeof value, &value, sizeof value);
    }
    MPI_Allreduce(MPI_IN_PLACE, data, MEDIUM, MPI_DOUBLE, MPI_MAX, fresh);
    for (int i = 0; i < MEDIUM; i++) {
        memcpy(&value, data + (size_t)i * sizeof value, sizeof value);
        CHECK(is_same(value, with_nans(winner(i, ranks, false), i)));
    }
    MPI_Comm_free(&fresh);
    free(memory);
}

void case_nans(void)
{
    check_misaligned_nans();
    try_each(check_nans);
}

/* Any other order of three or four of these gives another sum in some element. */
static double term(int from, int i)
{
    static const double terms[] = {1e16, 1, -1e16, 3, 0.1};

    return terms[(from + i) % LENGTH(terms)];
}

static double *sum_terms(struct reduction call, bool on_device, struct share *share)
{
    double *data = allocate((size_t)call.count * sizeof *data);

    for (int i = 0; i < call.count; i++)
        data[i] = term(rank, i);
    call.type = MPI_DOUBLE;
    call.op = MPI_SUM;
    *share = reduce(&call, data, sizeof *data, on_device);
    return data;
}

static void check_rank_order(struct reduction call)
{
    for (int in_place = 0; in_place < 2; in_place++) {
        struct share share;
        double *sums;

        call.in_place = in_place;
        sums = sum_terms(call, has_cuda(), &share);
        for (int i = 0; i < share.count; i++) {
            double expected = term(0, share.first + i);

            for (int from = 1; from < share.sources; from++)
                expected += term(from, share.first + i);
            CHECK(sums[i] == expected);
        }
        free(sums);
    }
}

void case_rank_order(void)
{
    long double wide[5];

    try_each(check_rank_order);
    for (int i = 0; i < LENGTH(wide); i++)
        wide[i] = (long double)term(rank, i) * term(rank, i) * term(rank, i);
    MPI_Allreduce(MPI_IN_PLACE, wide, LENGTH(wide), MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    for (int i = 0; i < LENGTH(wide); i++) {
        long double expected = 0;

        for (int from = 0; from < ranks; from++)
            expected += (long double)term(from, i) * term(from, i) * term(from, i);
        CHECK(wide[i] == expected);
    }
}

/* The calls reach past the set-up. With CUDA they change memory, so that negotiation stops and starts again. */
static void check_same_bits(struct reduction call)
{
    const int calls = call.comm == WORLD ? 0 : call.count == TINY ? 520 : call.count == MEDIUM ? 260 : 24;
    struct share share;
    double *first = sum_terms(call, false, &share);

    for (int i = 0; i < calls; i++) {
        double *again = sum_terms(call, has_cuda() && i > calls * 3 / 4, &share);

        CHECK(memcmp(again, first, (size_t)share.count * sizeof *first) == 0);
        free(again);
    }
    free(first);
}

void case_same_bits(void)
{
    try_each(check_same_bits);
}

/* Calls that may be taken between hosts. */
void case_across(void)
{
    enum { COUNT = 24 * 32768 };
    MPI_Comm copy = copy_of_world();

    for (int on_copy = 0; on_copy < 2; on_copy++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            const struct reduction call = {kind, COUNT, .comm = on_copy ? copy : WORLD, .in_place = on_copy};
            struct share share;
            double *first = sum_terms(call, false, &share), *again = sum_terms(call, false, &share);

            CHECK(memcmp(again, first, (size_t)share.count * sizeof *first) == 0);
            free(again);
            free(first);
            check_double(call, kind % 2);
        }
    }
    MPI_Comm_free(&copy);
    /* These blocks are too small to set a new copy up at once. The first calls are MPI's, so the rest must be too. */
    copy = copy_of_world();
    check_same_bits((struct reduction){SCATTER_EVEN, COUNT, .comm = copy});
    MPI_Comm_free(&copy);
}

/* A comparison of the numbers would itself take a subnormal for zero. */
static uint64_t bits_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The sum of `first` on rank 0 and `others` on rank 1 must be `expected` in every element. */
static void expect_sum(struct reduction call, double first, double others, double expected)
{
    double *data = allocate((size_t)call.count * sizeof *data);
    struct share share;

    for (int i = 0; i < call.count; i++)
        data[i] = rank ? others : first;
    call.type = MPI_DOUBLE;
    call.op = MPI_SUM;
    share = reduce(&call, data, sizeof *data, has_cuda());
    for (int i = 0; share.sources == 2 && i < share.count; i++)
        CHECK(bits_of(data[i]) == bits_of(expected));
    free(data);
}

static bool was_raised_anywhere(int exceptions)
{
    int raised = fetestexcept(exceptions);

    feclearexcept(FE_ALL_EXCEPT);
    PMPI_Allreduce(MPI_IN_PLACE, &raised, 1, MPI_INT, MPI_BOR, WORLD);
    return raised;
}

static void check_modes(struct reduction call)
{
    fesetround(FE_UPWARD);
    expect_sum(call, 1, 0x1p-80, 1 + DBL_EPSILON);
    fesetround(FE_DOWNWARD);
    expect_sum(call, 1, -0x1p-80, 1 - DBL_EPSILON / 2);
    /* The ranks must still agree on who serves it. */
    fesetround(rank == 1 ? FE_TOWARDZERO : FE_TONEAREST);
    expect_sum(call, 1, 0x1p-80, 1);
    fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); /* as -ffast-math does */
    expect_sum(call, DBL_TRUE_MIN, DBL_TRUE_MIN, 0);
    fesetenv(FE_DFL_ENV);
#endif
    if (has_cuda() || call.kind == EXSCAN)
        return;
    expect_sum(call, 1, 2, 3);
    CHECK(!was_raised_anywhere(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW));
    expect_sum(call, DBL_MAX, DBL_MAX, INFINITY);
    CHECK(was_raised_anywhere(FE_OVERFLOW));
}

/* For two ranks, whose sum has one order. */
void case_modes(void)
{
    CHECK(ranks == 2);
    try_each(check_modes);
}

static void report_trap(int number)
{
    static const char text[] = "the sum has trapped\n";

    (void)number;
    _exit(write(STDOUT_FILENO, text, sizeof text - 1) > 0 ? 3 : 4);
}

/* Only the last call may trap. Many ARM processors cannot. */
void case_trap(void)
{
    double value = 1;

    if (feenableexcept(FE_OVERFLOW | FE_INVALID) == -1)
        report_trap(SIGFPE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    signal(SIGFPE, report_trap);
    value = DBL_MAX;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}
