/* A call in the program's own terms, in two words, which the watchdog's thread puts into text when it must. */
#ifndef GM_LABEL_H
#define GM_LABEL_H

#include <stdatomic.h>

#include "bindings/mpi/shape.h"

/* A first word that is one of these stands alone, but for GM_NAMED, whose second is the address of the call's name. */
enum { GM_INIT = GM_KINDS, GM_FINALIZE, GM_NAMED };

void gm_label_of(const struct gm_call *call, const struct gm_shape *shape, bool is_nonblocking, uint64_t label[2]);

/* Write "MPI_Allreduce count=4 MPI_DOUBLE MPI_SUM" or the like. */
void gm_label_print(const uint64_t label[2], char *text, size_t size);

/* The latest call that a pool entry serves. It is never GM_NAMED, so it is safe to print while it changes. */
struct gm_shared_label {
    _Atomic uint64_t words[2];
    _Atomic gpucoll_site_t site;
};

static inline void gm_label_share(struct gm_shared_label *shared, const uint64_t label[2], gpucoll_site_t site)
{
    atomic_store_explicit(&shared->words[0], label[0], memory_order_relaxed);
    atomic_store_explicit(&shared->words[1], label[1], memory_order_relaxed);
    atomic_store_explicit(&shared->site, site, memory_order_relaxed);
}

gpucoll_label_fn gm_shared_label_print;

#endif
