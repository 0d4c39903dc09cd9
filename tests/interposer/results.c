/* Results, for every way in which MPI lets a call be written. */
#include <complex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

/* One negative term tells signed from unsigned. With up to 4 ranks, no signed type overflows. */
static int term(int from, int i)
{
    return from == i % ranks ? -2 : 1 + (from + i) % 3;
}

#define REDUCE(T, handle)                                                                \
    do {                                                                                 \
        T in[FEW], sum[FEW], product[FEW], least[FEW], most[FEW];                        \
        for (int i = 0; i < FEW; i++)                                                    \
            in[i] = (T)term(rank, i);                                                    \
        MPI_Allreduce(in, sum, FEW, handle, MPI_SUM, WORLD);                             \
        MPI_Allreduce(in, product, FEW, handle, MPI_PROD, WORLD);                        \
        MPI_Allreduce(in, least, FEW, handle, MPI_MIN, WORLD);                           \
        MPI_Allreduce(in, most, FEW, handle, MPI_MAX, WORLD);                            \
        for (int i = 0; i < FEW; i++) {                                                  \
            T s = 0, p = 1, low = in[i], high = in[i];                                   \
            for (int from = 0; from < ranks; from++) {                                   \
                const T x = (T)term(from, i);                                            \
                s += x, p *= x, low = x < low ? x : low, high = x > high ? x : high;     \
            }                                                                            \
            CHECK(sum[i] == s && product[i] == p && least[i] == low && most[i] == high); \
        }                                                                                \
    } while (0)

static void try_logic(void)
{
    const int mine = rank == 1 ? 0 : 6 << rank;
    const bool flags[] = {true, rank == 1, false};
    int results[6], expected[6] = {-1, 0, 0, 1, 0, 0};
    bool all[3], any[3], odd[3];
    unsigned char byte = (unsigned char)(1 << rank);

    for (int from = 0; from < ranks; from++) {
        const int x = from == 1 ? 0 : 6 << from;

        expected[0] &= x, expected[1] |= x, expected[2] ^= x;
        expected[3] &= x != 0, expected[4] |= x != 0, expected[5] ^= x != 0;
    }
    for (int i = 0; i < LENGTH(results); i++)
        MPI_Allreduce(&mine, &results[i], 1, MPI_INT,
                      (MPI_Op[]){MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR}[i], WORLD);
    CHECK(memcmp(results, expected, sizeof results) == 0);
    MPI_Allreduce(flags, all, 3, MPI_C_BOOL, MPI_LAND, WORLD);
    MPI_Allreduce(flags, any, 3, MPI_C_BOOL, MPI_LOR, WORLD);
    MPI_Allreduce(flags, odd, 3, MPI_C_BOOL, MPI_LXOR, WORLD);
    CHECK(all[0] && !all[1] && !all[2] && any[0] && any[1] && !any[2] && odd[0] == ranks % 2 && odd[1] && !odd[2]);
    MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_BYTE, MPI_BOR, WORLD);
    CHECK(byte == (1 << ranks) - 1);
}

#define LOCATE(T, handle)                                                                                  \
    do {                                                                                                   \
        struct {                                                                                           \
            T value;                                                                                       \
            int index;                                                                                     \
        } in[] = {{(T)-rank, rank}, {1, 9 - rank}}, least[2], most[2];                                     \
        MPI_Allreduce(in, least, 2, handle, MPI_MINLOC, WORLD);                                            \
        MPI_Allreduce(in, most, 2, handle, MPI_MAXLOC, WORLD);                                             \
        CHECK(least[0].value == 1 - ranks && least[0].index == ranks - 1 && least[1].index == 10 - ranks); \
        CHECK(most[0].value == 0 && most[0].index == 0 && most[1].index == 10 - ranks);                    \
    } while (0)

static void try_locations(void)
{
    struct {
        double value;
        int index, in_the_padding;
    } best = {rank, rank, -rank};

    LOCATE(int, MPI_2INT);
    LOCATE(long, MPI_LONG_INT);
    LOCATE(float, MPI_FLOAT_INT);
    LOCATE(double, MPI_DOUBLE_INT);
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    CHECK(best.index == ranks - 1 && best.in_the_padding == -rank);
}

void case_reductions(void)
{
    double complex z = rank + 2.0 * I, turn = I;
    float complex w = 1.0F - (float)rank * I;

    REDUCE(signed char, MPI_SIGNED_CHAR);
    REDUCE(unsigned char, MPI_UNSIGNED_CHAR);
    REDUCE(short, MPI_SHORT);
    REDUCE(uint16_t, MPI_UINT16_T);
    REDUCE(int, MPI_INT);
    REDUCE(unsigned, MPI_UNSIGNED);
    REDUCE(long long, MPI_LONG_LONG);
    REDUCE(unsigned long, MPI_UNSIGNED_LONG);
    REDUCE(float, MPI_FLOAT);
    REDUCE(double, MPI_DOUBLE);
    MPI_Allreduce(MPI_IN_PLACE, &z, 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &w, 1, MPI_C_FLOAT_COMPLEX, MPI_SUM, WORLD);
    CHECK(creal(z) == 0.5 * ranks * (ranks - 1) && cimag(z) == 2 * ranks);
    CHECK(crealf(w) == (float)ranks && cimagf(w) == -0.5 * ranks * (ranks - 1));
    MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, WORLD);
    CHECK(turn == (ranks == 2 ? -1 : ranks == 3 ? -I : 1));
    try_logic();
    try_locations();
}

static void try_sizes(bool gaps)
{
    static const int counts[] = {FEW, SOME, MANY};

    for (int i = 0; i < 2 * LENGTH(counts); i++)
        try_all(&(struct trial){counts[i / 2], MPI_SUM, .in_place = i % 2, .gaps = gaps});
}

void case_collectives(void)
{
    try_sizes(false);
    MPI_Barrier(WORLD);
}

/* To rank 0 in place, and then to rank 1. */
void case_large_gather(void)
{
    enum { COUNT = 2 << 20 };
    const int counts[RANKS_MAX] = {COUNT, COUNT, COUNT, COUNT}, offsets[RANKS_MAX] = {0, COUNT, 2 * COUNT, 3 * COUNT};

    for (int call = 0; call < 4; call++) {
        const struct buffer mine = create(COUNT, 0, false), all = create(COUNT * ranks, 0, false);
        const int root = call / 2;
        const void *send = rank == 0 && root == 0 ? MPI_IN_PLACE : mine.at;

        if (call % 2)
            MPI_Gatherv(send, COUNT, MPI_INT, all.at, counts, offsets, MPI_INT, root, WORLD);
        else
            MPI_Gather(send, COUNT, MPI_INT, all.at, COUNT, MPI_INT, root, WORLD);
        for (int i = 0; rank == root && i < COUNT * ranks; i++)
            CHECK(all.at[i] == input(i / COUNT, i % COUNT));
        destroy(&all);
        destroy(&mine);
    }
}

/* Rank 1 names the type in another way, and has its numbers at odd addresses. */
void case_spellings(void)
{
    for (int count = FEW; count <= MANY; count += MANY - FEW) {
        char *memory = allocate(2 * sizeof(int) * (size_t)count + 1), *send = memory + (rank == 1);
        char *recv = send + sizeof(int) * (size_t)count;

        for (int i = 0; i < count; i++)
            memcpy(send + sizeof(int) * (size_t)i, &(int){input(rank, i)}, sizeof(int));
        MPI_Allreduce(send, recv, count, rank == 1 ? MPI_INT32_T : MPI_INT, MPI_SUM, WORLD);
        MPI_Allreduce(MPI_IN_PLACE, send, count, rank == 1 ? MPI_INT32_T : MPI_INT, MPI_SUM, WORLD);
        for (int i = 0; i < 2 * count; i++)
            CHECK(memcmp(send + sizeof(int) * (size_t)i, &(int){total(i % count)}, sizeof(int)) == 0);
        free(memory);
    }
}

/* Rank 1 sends from MPI_BOTTOM, with a type that has no gaps but is out of order. */
static void try_reversed(void)
{
    int pair[] = {input(rank, rank == 1), input(rank, rank != 1)}, *all = allocate(sizeof pair * (size_t)ranks);
    MPI_Aint addresses[2];
    MPI_Datatype reversed;

    MPI_Get_address(&pair[1], &addresses[0]);
    MPI_Get_address(&pair[0], &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &reversed);
    MPI_Type_commit(&reversed);
    MPI_Allgather(rank == 1 ? MPI_BOTTOM : pair, 1, rank == 1 ? reversed : MPI_2INT, all, 2, MPI_INT, WORLD);
    for (int i = 0; i < 2 * ranks; i++)
        CHECK(all[i] == input(i / 2, i % 2));
    MPI_Type_free(&reversed);
    free(all);
}

/* A predefined type can have a gap too. */
static void try_padded(void)
{
    struct {
        short value;
        int index;
    } *all = allocate(sizeof *all * (size_t)ranks);

    all[rank].value = (short)-rank;
    all[rank].index = input(rank, 0);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_SHORT_INT, WORLD);
    for (int from = 0; from < ranks; from++)
        CHECK(all[from].value == -from && all[from].index == input(from, 0));
    free(all);
}

void case_layouts(void)
{
    try_sizes(true);
    try_reversed();
    try_padded();
}

/* MPI forbids sending less than is received, but programs do it with strings, and its libraries let them. */
void case_short_counts(void)
{
    int mine[] = {input(rank, 0), input(rank, 1)}, all[RANKS_MAX][2], counts[RANKS_MAX], offsets[RANKS_MAX];

    MPI_Allgather(mine, rank == 1 ? 1 : 2, MPI_INT, all, 2, MPI_INT, WORLD);
    for (int from = 0; from < ranks; from++) {
        CHECK(all[from][0] == input(from, 0) && (from == 1 || all[from][1] == input(from, 1)));
        counts[from] = 2;
        offsets[from] = 2 * from;
        all[from][0] = 0;
    }
    MPI_Allgatherv(mine, rank == 1 ? 1 : 2, MPI_INT, all, counts, offsets, MPI_INT, WORLD);
    for (int from = 0; from < ranks; from++)
        CHECK(all[from][0] == input(from, 0));
}
