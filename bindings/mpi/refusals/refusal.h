/*
 * The calls that we do not serve on device buffers, and in which MPI would crash. They go to the error handler instead,
 * with a code of class MPI_ERR_BUFFER whose string names the call and the remedy. A CUDA-aware MPI keeps them.
 */
#ifndef GM_REFUSAL_H
#define GM_REFUSAL_H

#include "bindings/mpi/wrap.h"

struct gm_refusal {
    const char *call, *remedy;
    atomic_int code; /* 0 until the first use */
};

/* Each function has its own, and so its own code. */
#define GM_REFUSAL(function, remedy)                               \
    __extension__({                                                \
        static struct gm_refusal refusal = {#function, remedy, 0}; \
        &refusal;                                                  \
    })

/* The code to raise. The first use also logs it, since a file's error handler prints nothing by default. */
int gm_refusal_code(struct gm_refusal *refusal);

/* Whether these are on a GPU, and MPI cannot take them. */
bool gm_is_refused(const void *address, MPI_Count count, MPI_Datatype type);
bool gm_bytes_are_refused(const void *address, MPI_Count bytes);

/* For a collective call: if any rank `refuses`, raise the refusal on all, so that none waits. Returns an MPI code. */
int gm_refuse_together(MPI_Comm comm, bool refuses, struct gm_refusal *refusal);

/* The same for MPI_Win_create, which creation.c also wraps. */
int gm_check_window(MPI_Comm comm, const void *base, MPI_Aint bytes);

int gm_refuse_missing(const char *call);

/* Call MPI's own function. An older MPI than the one that we were built for may lack it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` has its own */
#define GM_PASS_ON(function, arguments)                      \
    __extension__({                                          \
        __typeof__(P##function) *mpi = GM_NEXT(P##function); \
        mpi ? mpi arguments : gm_refuse_missing(#function);  \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

/* Raise the error of a call that has no communicator, window or file, and return it. */
int gm_raise_without_handle(int code);

#endif
