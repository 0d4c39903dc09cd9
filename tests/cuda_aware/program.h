/* A plain CUDA-aware MPI program, which knows nothing of gpucoll. */
#ifndef CUDA_AWARE_PROGRAM_H
#define CUDA_AWARE_PROGRAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CHECK(condition) ((condition) ? (void)0 : fail("%s:%d: %s", __FILE__, __LINE__, #condition))

enum { MAX_RANKS = 4, KIB = 1 << 10, MIB = 1 << 20 };

/* For the places that avoid a bug of one family. */
#ifdef OPEN_MPI
enum { ON_OPEN_MPI = true, ON_OPEN_MPI_5 = OMPI_MAJOR_VERSION >= 5, ON_MPICH = false };
#else
enum { ON_OPEN_MPI = false, ON_OPEN_MPI_5 = false, ON_MPICH = true };
#endif

extern int rank, ranks;

/* Each makes one draw. */
#define DRAWN_CASES(X) X(messages) X(exchanges) X(cancels) X(collectives) X(reductions) X(packing) X(errors)

/* clang-format off */
#define FIXED_CASES(X) \
    X(truncation) X(order) X(probes) X(freed_receives) X(freed_comm) X(many_requests) X(overlap) X(progress) \
    X(streams)
/* clang-format on */

/* These run only when named, since each changes how the process starts or ends. */
#define LONE_CASES(X) X(late_cuda) X(reset) X(threads)

#define X(name) void case_##name(void);
DRAWN_CASES(X)
FIXED_CASES(X)
LONE_CASES(X)
#undef X

/* It prints the notes too, and ends the job. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Describe the current step, for the report of a failure. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
void forget_notes(void);

void *allocate(size_t bytes);
int error_class(int error);

#endif
