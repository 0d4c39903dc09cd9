#include "tests/interposer/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, ranks;

void give_up(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: on rank %d, this is false: %s\n", file, line, rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);

    CHECK(memory);
    return memory;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) /* NOLINT(readability-non-const-parameter) */
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

MPI_Op create_sum(void)
{
    MPI_Op op;

    MPI_Op_create(add, true, &op);
    return op;
}

MPI_Datatype create_spaced(int count)
{
    MPI_Datatype vector, spaced;

    MPI_Type_vector(count, 1, 2, MPI_INT, &vector);
    MPI_Type_create_resized(vector, 0, (MPI_Aint)sizeof(int) * 2 * count, &spaced);
    MPI_Type_free(&vector);
    MPI_Type_commit(&spaced);
    return spaced;
}

MPI_Comm copy_of_world(void)
{
    MPI_Comm comm;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    return comm;
}

int main(int argc, char **argv)
{
#define CASE(name)         \
    {                      \
#name, case_##name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(reductions),
                 CASE(collectives),
                 CASE(spellings),
                 CASE(layouts),
                 CASE(large_gather),
                 CASE(short_counts),
                 CASE(left_to_mpi),
                 CASE(errors),
                 CASE(mismatch),
                 CASE(progress),
                 CASE(communicators),
                 CASE(threads),
                 CASE(finalize),
                 CASE(device),
                 CASE(cuda),
                 CASE(nans),
                 CASE(rank_order),
                 CASE(same_bits),
                 CASE(across),
                 CASE(modes),
                 CASE(trap),
                 CASE(pending_idup),
                 CASE(creating_thread),
                 CASE(other_op),
                 CASE(other_layout),
                 CASE(negotiation_or_call),
                 CASE(other_gather),
                 CASE(early_end),
                 CASE(late),
                 CASE(refusals),
                 CASE(fatal_refusal),
                 CASE(queries),
                 CASE(send_and_broadcast),
                 CASE(other_count),
                 CASE(buffered_sends),
                 CASE(rare_device_calls)};
    int level = MPI_THREAD_SINGLE;

    if (argc > 1 && strstr(argv[1], "thread"))
        level = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(argc > 1 && ranks > 1 && ranks <= RANKS_MAX);
    for (int word = 1; word < argc; word++) {
        int i = 0;

        while (i < LENGTH(cases) && strcmp(cases[i].name, argv[word]) != 0)
            i++;
        CHECK(i < LENGTH(cases));
        cases[i].run();
    }
    return MPI_Finalize();
}
