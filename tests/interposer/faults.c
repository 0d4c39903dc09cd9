/* Wrong programs, whose reports must speak of their own calls. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD

/* Doubles in a gather that is taken. */
enum { GATHERED = 2 << 20 };

void case_other_op(void)
{
    double values[3] = {0};

    MPI_Allreduce(MPI_IN_PLACE, values, 3, MPI_DOUBLE, rank ? MPI_MAX : MPI_SUM, WORLD);
}

void case_other_count(void)
{
    int *numbers = allocate(SOME * sizeof *numbers);
    MPI_Request request;

    MPI_Iallreduce(MPI_IN_PLACE, numbers, SOME - rank, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(numbers);
}

/* Both travel as bytes, and one is packed. */
void case_other_layout(void)
{
    int in[2 * FEW] = {0}, out[FEW * RANKS_MAX];

    if (rank == 0)
        MPI_Allgather(in, 1, create_spaced(FEW), out, FEW, MPI_INT, WORLD);
    else
        MPI_Allgather(in, 3, MPI_INT, out, 3, MPI_INT, WORLD);
}

/* The small call is just what a negotiation would be. */
void case_negotiation_or_call(void)
{
    unsigned *words = allocate(MANY * sizeof *words);

    if (rank == 0)
        MPI_Bcast(words, MANY, MPI_UNSIGNED, 0, WORLD);
    else
        MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_UNSIGNED, MPI_BOR, WORLD);
    free(words);
}

/* Only the message between the two ranks shows this one. */
void case_other_gather(void)
{
    const int counts[RANKS_MAX] = {GATHERED, 7}, offsets[RANKS_MAX] = {0, GATHERED};
    double *in = allocate(GATHERED * sizeof *in), *out = allocate((GATHERED + 7) * sizeof *out);

    MPI_Gatherv(in, rank ? 8 : GATHERED, MPI_DOUBLE, out, counts, offsets, MPI_DOUBLE, 0, WORLD);
    free(out);
    free(in);
}

void case_early_end(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Barrier(WORLD);
}

/* Rank 0 waits in a negotiation until the file "cue" exists. */
void case_late(void)
{
    long *numbers = allocate(MANY * sizeof *numbers);

    MPI_Barrier(WORLD);
    while (rank == 1 && access("cue", F_OK) != 0)
        usleep(10000);
    MPI_Scan(MPI_IN_PLACE, numbers, MANY, MPI_LONG, MPI_SUM, WORLD);
    free(numbers);
}
