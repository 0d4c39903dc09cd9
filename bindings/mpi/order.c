#include "bindings/mpi/order.h"

#include <gpucoll_handles.h>

bool gm_order_matters(const struct gm_call *call, const struct gm_shape *shape)
{
    const enum gm_family family = shape->send.type.family;

    if (!gm_collectives[call->kind].reduces || !shape->block || (call->op != MPI_SUM && call->op != MPI_PROD))
        return false;
    /* Two operands commute, but MPI may multiply complex ones with fused instructions. */
    if (shape->ranks <= 2)
        return shape->ranks == 2 && family == GM_COMPLEX && call->op == MPI_PROD;
    return family == GM_REAL || family == GM_COMPLEX;
}

void gm_order_note_one_host(struct gm_order *order)
{
    if (order->is_agreed)
        return;
    order->is_agreed = order->is_one_host = true;
    order->is_reproducible = gpucoll_is_reproducible();
}

static void agree(struct gm_order *order, MPI_Comm comm)
{
    enum { HOST, NOT_HOST, REPRODUCIBLE, WORDS };
    const uint64_t host = gpucoll_host_id();
    uint64_t words[WORDS] = {host, ~host, (uint64_t)gpucoll_is_reproducible()};

    PMPI_Allreduce(MPI_IN_PLACE, words, WORDS, MPI_UINT64_T, MPI_BOR, comm);
    order->is_agreed = true;
    order->is_one_host = !(words[HOST] & words[NOT_HOST]);
    order->is_reproducible = words[REPRODUCIBLE];
}

static void agree_on_cuda(struct gm_order *order, MPI_Comm comm)
{
    int has_cuda = gm_cuda_is_loaded();

    PMPI_Allreduce(MPI_IN_PLACE, &has_cuda, 1, MPI_INT, MPI_LOR, comm);
    order->cuda_is_agreed = true;
    order->has_cuda = has_cuda;
}

bool gm_order_is_one_host(struct gm_order *order, MPI_Comm comm)
{
    if (!order->is_agreed)
        agree(order, comm);
    return order->is_one_host;
}

bool gm_order_is_by_rank(struct gm_order *order, MPI_Comm comm, struct gm_eligibility eligibility)
{
    if ((gm_order_is_one_host(order, comm) && eligibility.on_one_host) || order->is_reproducible)
        return true;
    if (!eligibility.on_device)
        return false;
    /* Only GPUs would need it, and a program without CUDA should keep MPI's algorithms. */
    if (!order->cuda_is_agreed)
        agree_on_cuda(order, comm);
    return order->has_cuda;
}
