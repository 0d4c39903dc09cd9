/* A buffer argument of a drawn call: its memory, its count and its datatype. */
#ifndef CUDA_AWARE_OPERAND_H
#define CUDA_AWARE_OPERAND_H

#include "tests/cuda_aware/datatypes.h"
#include "tests/cuda_aware/draw.h"

struct operand {
    void *at;
    int count;
    MPI_Datatype type;
    const char *name;
    struct memory memory; /* with the guards */
    char *copy;           /* of that memory, on the host */
    size_t origin;        /* the offset in both that displacements start from */
};

/* It takes over the type. The memory is drawn, and filled with noise. */
struct operand create_operand(const char *name, MPI_Datatype type, int count);

/* With a drawn type, and room for the signature exactly, or for at least that. Either may be at MPI_BOTTOM. */
struct operand draw_exact(const char *name, const struct signature *signature);
struct operand draw_roomy(const char *name, const struct signature *signature);

/* As draw_exact(), but never at MPI_BOTTOM. */
struct operand draw_relative(const char *name, const struct signature *signature);

/* Now and then, describe the same memory by absolute addresses. */
void draw_bottom(struct operand *operand);

void refill(struct operand *operand);

/* Copy the memory and then overwrite it, as a program may once the call is complete. */
void take_back(struct operand *operand);

/* Record the copy that take_back() made. */
void record_operand(const struct operand *operand);
void free_operand(struct operand *operand);

/* The last three in one. */
void finish(struct operand *operand);

/* The type may be MPI_DATATYPE_NULL. */
void record_status(const MPI_Status *status, MPI_Datatype base, MPI_Datatype type);

#endif
