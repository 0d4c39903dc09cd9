/* Where the bytes of a datatype lie, and copying them to and from their packed form. Any thread may call these. */
#ifndef GM_LAYOUT_H
#define GM_LAYOUT_H

#include "bindings/mpi/types.h"

struct gm_layout {
    MPI_Count size, extent;
    MPI_Count first, span; /* where an element's data start, and how far they reach from there */
    bool is_dense;         /* from `first` on, an array of it is its packed form */
    int basic_size;        /* of every basic element; 0 if they differ, or if any is MPI_PACKED */
    /* layout.c keeps the rest behind this. */
};

/*
 * The layout of `type`, which is worked out once, and stays valid until it is released, even if the program frees the
 * type. Returns an MPI code, and calls no error handler. MPI_ERR_TYPE leaves the call for MPI to refuse.
 */
int gm_layout_acquire(MPI_Datatype type, const struct gm_layout **layout);
void gm_layout_release(const struct gm_layout *layout);

/* The GPU that holds any of the data of `count` elements at `address`, or GM_HOST, as for an invalid type. */
int gm_layout_locate(const void *address, MPI_Count count, MPI_Datatype type);

/*
 * Copy the first `bytes` of the packed form of the array at `address`, which may end within an element. No other byte
 * of the array is touched. `device` is what gm_layout_locate() gave for the array. `packed` is host memory of any kind,
 * or device memory. If either is on a GPU, its context is current. The copy comes after the work in the default
 * streams, and has ended on return. False on failure, which has been logged.
 */
bool gm_layout_pack(const struct gm_layout *layout, const void *address, int device, void *packed, size_t bytes);
bool gm_layout_unpack(const struct gm_layout *layout, void *address, int device, const void *packed, size_t bytes);

/* At MPI_Finalize, before MPI's part. */
void gm_layouts_free(void);

#endif
