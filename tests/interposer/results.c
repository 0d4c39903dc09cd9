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

void case_reductions(void)
{
    double complex z = rank + 2.0 * I;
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
}

static void fill(int *buffer, int count)
{
    for (int i = 0; i < count; i++)
        buffer[i] = input(rank, i);
}

static void try_each(int count, bool in_place)
{
    const size_t bytes = sizeof(int) * (size_t)(count * ranks);
    int *recv = allocate(bytes + sizeof(int)), *apart = allocate(bytes), *send = in_place ? recv : apart;
    const void *argument = in_place ? MPI_IN_PLACE : send;
    const int root = count % ranks;

    fill(send, count);
    MPI_Allreduce(argument, recv, count, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i <= count; i++)
        CHECK(recv[i] == (i < count ? total(i) : 0));

    fill(send, count * ranks);
    MPI_Reduce_scatter_block(argument, recv, count, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < count; i++)
        CHECK(recv[i] == total(rank * count + i));

    fill(in_place ? recv + rank * count : send, count);
    MPI_Allgather(argument, in_place ? -1 : count, in_place ? MPI_DATATYPE_NULL : MPI_INT, recv, count, MPI_INT, WORLD);
    for (int i = 0; i < count * ranks; i++)
        CHECK(recv[i] == input(i / count, i % count));

    fill(recv, count);
    MPI_Bcast(recv, count, MPI_INT, root, WORLD);
    for (int i = 0; i < count; i++)
        CHECK(recv[i] == input(root, i));

    MPI_Barrier(WORLD);
    CHECK(recv[count * ranks] == 0);
    free(apart);
    free(recv);
}

void case_collectives(void)
{
    static const int counts[] = {FEW, SOME, MANY};

    for (int i = 0; i < 2 * LENGTH(counts); i++)
        try_each(counts[i / 2], i % 2);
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

/* Rank 1 alone has gaps between its ints. */
static void try_gaps(int count, bool in_place)
{
    const int step = rank == 1 ? 2 : 1, elements = rank == 1 ? 1 : count;
    MPI_Datatype spaced = create_spaced(count), type = rank == 1 ? spaced : MPI_INT;
    int *send = allocate(2 * sizeof(int) * (size_t)count), *recv = allocate(2 * sizeof(int) * (size_t)(count * ranks));
    int *own = in_place ? recv + rank * count * step : send;

    for (int i = 0; i < count; i++)
        own[i * step] = input(rank, i);
    MPI_Allgather(in_place ? MPI_IN_PLACE : send, elements, type, recv, elements, type, WORLD);
    for (int i = 0; i < count * ranks * step; i++)
        CHECK(recv[i] == (i % step ? 0 : input(i / step / count, i / step % count)));

    for (int i = 0; i < count; i++)
        send[i * step] = input(rank, i);
    MPI_Bcast(send, elements, type, in_place, WORLD);
    for (int i = 0; i < count * step; i++)
        CHECK(send[i] == (i % step ? 0 : input(in_place, i / step)));
    MPI_Type_free(&spaced);
    free(recv);
    free(send);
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
    static const int counts[] = {FEW, SOME, MANY};

    for (int i = 0; i < 2 * LENGTH(counts); i++)
        try_gaps(counts[i / 2], i % 2);
    try_reversed();
    try_padded();
}
