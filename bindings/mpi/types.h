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
    uint8_t name;           /* for gm_type_name(); never 0 */
    enum gm_family family;
    bool predefined;
    bool dense; /* an array of it is its packed form: no gaps, and in order */
};

/* False if `handle` is not a datatype. */
bool gm_type_describe(MPI_Datatype handle, struct gm_type *type);

/* Asking MPI for a size would be half of what we add to a small message, so most predefined types are here. */
extern struct gm_type_size {
    MPI_Datatype handle;
    MPI_Count size;
} gm_type_sizes[UINT8_MAX + 1];

/* Fill that table, at the end of MPI_Init. */
void gm_types_begin(void);

static inline struct gm_type_size *gm_type_size_entry(MPI_Datatype handle)
{
    return &gm_type_sizes[gm_hash((uintptr_t)handle, 8)];
}

/* The bytes of data in an array. 0 if its count or type is for MPI to refuse. */
static inline MPI_Count gm_array_bytes(MPI_Count count, MPI_Datatype handle)
{
    const struct gm_type_size *entry = gm_type_size_entry(handle);
    MPI_Count size = 0;

    if (count <= 0)
        return 0;
    if (entry->handle == handle)
        return count * entry->size;
    if (handle && handle != MPI_DATATYPE_NULL)
        PMPI_Type_size_x(handle, &size);
    return count * size;
}

/* 0 for a null type, which is for MPI to refuse. */
static inline MPI_Count gm_type_extent(MPI_Datatype handle)
{
    MPI_Count lower, extent = 0;

    if (handle && handle != MPI_DATATYPE_NULL)
        PMPI_Type_get_extent_x(handle, &lower, &extent);
    return extent;
}

/* Any number is safe to pass to these two. They return NULL for 0. */
const char *gm_type_name(unsigned number);
const char *gm_op_name(unsigned number);

/* From 1 to 15 for a predefined operation; else 0. */
unsigned gm_op_number(MPI_Op op);

/* Set the type and op of `native`. False if MPI or gpucoll has no such reduction. */
bool gm_type_reduction(const struct gm_type *type, MPI_Op op, struct gm_native_call *native);

#endif
