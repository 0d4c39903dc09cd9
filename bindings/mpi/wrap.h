/*
 * Standing in for an MPI function whose every call we must see. Fortran and the program's own wrappers call its PMPI_
 * name, so that is the one that does the work. A profiler that is loaded after us sees the call first.
 */
#ifndef GM_WRAP_H
#define GM_WRAP_H

#include "bindings/mpi/call.h"
#include "bindings/mpi/next.h"
#include "bindings/mpi/site.h"

/* The body follows, and may use GM_SITE(). GM_MPI(name) is MPI's own definition. */
#define GM_WRAP(name, parameters, arguments) GM_WRAP_AS(MPI_##name, serve_##name, parameters, arguments)

/* The same by the function's whole name, which may be an extension's. */
#define GM_WRAP_AS(function, body, parameters, arguments)             \
    static inline __attribute__((always_inline)) int body parameters; \
    GPUCOLL_API int function parameters                               \
    {                                                                 \
        __typeof__(function) *profiler = GM_PROFILER(function);       \
        return profiler ? profiler arguments : body arguments;        \
    }                                                                 \
    GPUCOLL_API int P##function parameters                            \
    {                                                                 \
        return body arguments;                                        \
    }                                                                 \
    static inline int body parameters

/* Before a list in parentheses, this gives its members. */
#define LIST(...) __VA_ARGS__

#define GM_MPI(name) GM_NEXT(PMPI_##name)

/* The form of it that takes a gm_count. */
#if MPI_VERSION >= 4
#define GM_WIDE(name) GM_NEXT(PMPI_##name##_c)
#else
#define GM_WIDE(name) GM_NEXT(PMPI_##name)
#endif

#endif
