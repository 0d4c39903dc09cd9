/* A plain MPI program, which knows nothing of gpucoll. Its cases check results; the scripts check who served them. */
#ifndef INTERPOSER_PROGRAM_H
#define INTERPOSER_PROGRAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))

/* Ints in a block: small, large but below a vote, and enough for a broadcast to be taken. */
enum { FEW = 5, SOME = 17000, MANY = 270001 };

enum { RANKS_MAX = 4 };

extern int rank, ranks;

_Noreturn void give_up(const char *what, const char *file, int line);

/* Zeroed. */
void *allocate(size_t bytes) __attribute__((returns_nonnull));

/* Element `i` of the input of rank `from`. */
static inline int input(int from, int i)
{
    return 1 + 1000 * from + i % 997;
}

static inline int total(int i)
{
    return ranks * (1 + i % 997) + 500 * ranks * (ranks - 1);
}

/* A user's operation that adds ints. */
MPI_Op create_sum(void);

/* A type of `count` ints with a gap of one int after each. */
MPI_Datatype create_spaced(int count);

void case_reductions(void);
void case_collectives(void);
void case_spellings(void);
void case_layouts(void);

void case_left_to_mpi(void);
void case_errors(void);
void case_mismatch(void);
void case_progress(void);
void case_communicators(void);
void case_threads(void);
void case_finalize(void);

void case_device(void);

#endif
