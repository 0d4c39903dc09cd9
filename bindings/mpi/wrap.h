/*
 * Standing in for an MPI function whose every call we must see. Fortran and the program's own wrappers call its PMPI_
 * name, so that is the one that does the work. A profiler that is loaded after us sees the call first.
 */
#ifndef GM_WRAP_H
#define GM_WRAP_H

#include "bindings/mpi/call.h"
#include "bindings/mpi/next.h"

/* The body follows. GM_MPI(name) is MPI's own definition. */
#define GM_WRAP(name, parameters, arguments)                           \
    static inline int serve_##name parameters;                         \
    GPUCOLL_API int MPI_##name parameters                              \
    {                                                                  \
        __typeof__(MPI_##name) *profiler = GM_PROFILER(MPI_##name);    \
        return profiler ? profiler arguments : serve_##name arguments; \
    }                                                                  \
    GPUCOLL_API int PMPI_##name parameters                             \
    {                                                                  \
        return serve_##name arguments;                                 \
    }                                                                  \
    static inline int serve_##name parameters

#define GM_MPI(name) GM_NEXT(PMPI_##name)

#endif
