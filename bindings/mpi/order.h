/*
 * The order of a floating-point sum or product, which must not change with who serves a call.
 *
 * gpucoll reduces in rank order for us. So a call that it may ever take on a communicator goes in rank order every
 * time, and one that it never can is left in MPI's order, unless GPUCOLL_REPRODUCIBLE is set. Between hosts, one that
 * needs no rank order may be gpucoll's every time instead.
 */
#ifndef GM_ORDER_H
#define GM_ORDER_H

#include "bindings/mpi/shape.h"

/* What a communicator's ranks have agreed on, each part when it first mattered. Zeroed, nothing. */
struct gm_order {
    bool is_agreed, is_one_host, is_reproducible;
    bool cuda_is_agreed, has_cuda;
};

/* Which paths could take a call on a communicator that is set up. */
struct gm_eligibility {
    bool on_one_host, on_device;
};

/* Whether another order could give other bits. */
bool gm_order_matters(const struct gm_call *call, const struct gm_shape *shape);

/* Record what the set-up of a `shm` route has shown, and compared between the ranks. */
void gm_order_note_one_host(struct gm_order *order);

/* Collective. */
bool gm_order_is_one_host(struct gm_order *order, MPI_Comm comm);

/* Collective. Whether such a call goes in rank order. If not, it is MPI's. */
bool gm_order_is_by_rank(struct gm_order *order, MPI_Comm comm, struct gm_eligibility eligibility);

#endif
