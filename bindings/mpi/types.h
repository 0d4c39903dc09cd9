/* MPI's datatypes and operations, in gpucoll's terms. */
#ifndef GM_TYPES_H
#define GM_TYPES_H

#include "bindings/mpi/call.h"

/* From GM_COMPLEX on, an element is a pair. */
enum gm_family {
    GM_OTHER,
    GM_SIGNED,
    GM_UNSIGNED,
    GM_REAL,
    GM_BYTE,
    GM_LOGICAL,
    GM_COMPLEX,
    GM_INDEXED_SIGNED,
    GM_INDEXED_REAL,
    GM_TWO_REALS
};

struct gm_type {
    MPI_Count size, extent; /* an element's bytes of data, and the step to the next */
    MPI_Count first, span;  /* where its data start, and how far they reach from there */
    const char *name;
    enum gm_family family;
    bool predefined;
    bool dense; /* an array of it is its packed form: no gaps, and in order */
};

/* False if `handle` is not a datatype. */
bool gm_type_describe(MPI_Datatype handle, struct gm_type *type);

/* The name of a predefined operation, or NULL. */
const char *gm_op_name(MPI_Op op);

/* Set the type and op of `native`. False if MPI or gpucoll has no such reduction. */
bool gm_type_reduction(const struct gm_type *type, MPI_Op op, struct gm_native_call *native);

#endif
