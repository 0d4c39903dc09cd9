/*
 * The definitions that ours hide from the program: MPI's own, and those of a profiler that is loaded after us.
 *
 * A call goes from our MPI_ function to the profiler's, and comes back by our PMPI_ function, which then serves it. So
 * the profiler sees what it would without us, and a rank that has one chooses as the others do. At any other time, a
 * PMPI_ function is MPI's own.
 */
#ifndef GM_NEXT_H
#define GM_NEXT_H

#include <stdatomic.h>
#include <stddef.h>

typedef void gm_function(void);

/* Zeroed until its first use, which may come before our constructors. */
struct gm_symbol {
    gm_function *_Atomic address;
    atomic_bool is_known;
};

/* The next definition of `name`, or NULL. With `mpi_name`, also NULL if that one's is in the same library. */
gm_function *gm_symbol_resolve(struct gm_symbol *symbol, const char *name, const char *mpi_name);

static inline gm_function *gm_symbol_find(struct gm_symbol *symbol, const char *name, const char *mpi_name)
{
    if (!atomic_load_explicit(&symbol->is_known, memory_order_acquire))
        return gm_symbol_resolve(symbol, name, mpi_name);
    return atomic_load_explicit(&symbol->address, memory_order_relaxed);
}

#define GM_FIND(function, mpi_name)                                           \
    __extension__({                                                           \
        static struct gm_symbol symbol;                                       \
        (__typeof__(function) *)gm_symbol_find(&symbol, #function, mpi_name); \
    })

/* MPI's own definition of a PMPI_ function. */
#define GM_NEXT(function) GM_FIND(function, NULL)

/* A profiler's definition of an MPI_ function, or NULL. */
#define GM_PROFILER(function) GM_FIND(function, "P" #function)

#endif
