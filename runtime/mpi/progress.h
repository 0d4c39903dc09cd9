/* Sharing the MPI library with the program, within the thread level that the program chose. */
#ifndef GC_MPI_PROGRESS_H
#define GC_MPI_PROGRESS_H

#include "runtime/mpi/loader.h"

/* False too if none is loaded. */
bool gc_mpi_is_running(void);

/* Whether our own threads need not hand MPI calls to the program's. True too if none is loaded. */
bool gc_mpi_is_multithreaded(void);

/* Such as "MPI_THREAD_SINGLE". */
const char *gc_mpi_thread_level_name(void);

/* Whether this thread may call MPI. */
bool gc_mpi_may_call(void);

/*
 * For a thread that may call MPI, around calls that the program did not ask for: under MPI_THREAD_SERIALIZED, several
 * of its threads may be waiting in our code at once. False if another has the turn.
 */
bool gc_mpi_take_turn(void);
void gc_mpi_end_turn(void);

#endif
