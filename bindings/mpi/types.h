/* MPI's datatypes and operations, in gpucoll's terms. */
#ifndef GM_TYPES_H
#define GM_TYPES_H

#include "bindings/mpi/call.h"

enum gm_family { GM_OTHER, GM_SIGNED, GM_UNSIGNED, GM_REAL, GM_COMPLEX };

struct gm_type {
    MPI_Count size, extent; /* an element's bytes of data, and the step to the next */
    MPI_Count first, span;  /* where its data start, and how far they reach from there */
    enum gm_family family;
    bool predefined;
    bool dense; /* an array of it is its packed form: no gaps, and in order */
};

/* False if `handle` is not a datatype. */
bool gm_type_describe(MPI_Datatype handle, struct gm_type *type);

/* Fill in the type, op and count of `plain` for a block of `bytes`. False if gpucoll has no such reduction. */
bool gm_type_reduction(const struct gm_type *type, MPI_Op op, size_t bytes, struct gm_plain_call *plain);

#endif
