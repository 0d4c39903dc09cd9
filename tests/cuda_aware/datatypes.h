/* Drawn datatypes. A signature is a number of units of one base type, which each end lays out in its own way. */
#ifndef CUDA_AWARE_DATATYPES_H
#define CUDA_AWARE_DATATYPES_H

#include "tests/cuda_aware/program.h"

struct signature {
    MPI_Datatype base;
    int base_bytes;
    int grain, grains; /* the units are their product; a grain has many divisors */
};

/* Shared, and of about that many bytes. The base is drawn too if it is MPI_DATATYPE_NULL. */
struct signature draw_signature(MPI_Datatype base, int bytes);

int draw_divisor(int (*draw)(int), int number);

/* A committed type of that many units, none of which overlap. It may be the base itself. */
MPI_Datatype draw_type(MPI_Datatype base, int units);

MPI_Aint extent_of(MPI_Datatype type);

/* Free it unless it is a base. */
void release_type(MPI_Datatype *type);

#endif
