/* Seeded numbers, and MPI datatypes made from them by every constructor. */
#ifndef INTERPOSER_DRAW_TYPE_H
#define INTERPOSER_DRAW_TYPE_H

#include <mpi.h>
#include <stdint.h>

void seed_draws(uint64_t seed);

/* From `low` to `high`, both included. */
int draw(int low, int high);

/* A type of up to `depth` nested constructors, whose blocks may overlap. It is not committed. */
MPI_Datatype draw_type(int depth);

/* Unless it is predefined. */
void free_type(MPI_Datatype type);

#endif
