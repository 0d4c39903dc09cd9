/* What reports call a rank's latest call, in the program's own terms. The watchdog's thread reads it at any time. */
#ifndef GM_LABEL_H
#define GM_LABEL_H

#include <stdatomic.h>

#include "bindings/mpi/shape.h"

enum { GM_INIT = GM_KINDS, GM_FINALIZE };

/* The names are constants, so a label that is read while it changes is still safe to print. */
struct gm_label {
    int kind; /* an enum gm_kind, or one of those two */
    int root;
    const char *op;
    struct gm_amount {
        MPI_Count count;  /* in a block, or in all of an uneven buffer */
        const char *type; /* NULL if the rank does not pass this buffer */
    } send, recv;
    bool is_nonblocking;
};

struct gm_shared_label {
    atomic_int kind, root;
    const char *_Atomic op, *_Atomic send_type, *_Atomic recv_type;
    _Atomic MPI_Count send_count, recv_count;
    atomic_bool is_nonblocking;
};

struct gm_label gm_label_of(const struct gm_call *call, const struct gm_shape *shape);

static inline void gm_label_share(struct gm_shared_label *shared, const struct gm_label *label)
{
    atomic_store_explicit(&shared->kind, label->kind, memory_order_relaxed);
    atomic_store_explicit(&shared->root, label->root, memory_order_relaxed);
    atomic_store_explicit(&shared->op, label->op, memory_order_relaxed);
    atomic_store_explicit(&shared->send_type, label->send.type, memory_order_relaxed);
    atomic_store_explicit(&shared->recv_type, label->recv.type, memory_order_relaxed);
    atomic_store_explicit(&shared->send_count, label->send.count, memory_order_relaxed);
    atomic_store_explicit(&shared->recv_count, label->recv.count, memory_order_relaxed);
    atomic_store_explicit(&shared->is_nonblocking, label->is_nonblocking, memory_order_relaxed);
}

/* Write "MPI_Allreduce count=4 MPI_DOUBLE MPI_SUM" or the like, for the gm_shared_label at `context`. */
void gm_label_print(const void *context, char *text, size_t size);

#endif
