#include "bindings/nccl/operators.h"

#include <stdlib.h>

#include "bindings/nccl/call.h"

const struct gn_factor *gn_operators_find(const struct gn_operators *operators, int op)
{
    return op >= ncclNumOps && op - ncclNumOps < operators->room && operators->factors[op - ncclNumOps].exists
               ? &operators->factors[op - ncclNumOps]
               : NULL;
}

void gn_operators_free(struct gn_operators *operators)
{
    free(operators->factors);
    *operators = (struct gn_operators){0};
}

static ncclResult_t add(struct gn_operators *operators, struct gn_factor factor, int *op)
{
    int slot = 0;

    while (slot < operators->room && operators->factors[slot].exists)
        slot++;
    if (slot == operators->room) {
        struct gn_factor *factors = realloc(operators->factors, ((size_t)slot + 1) * sizeof *factors);

        if (!factors)
            return gn_out_of_memory();
        *operators = (struct gn_operators){factors, slot + 1};
    }
    operators->factors[slot] = factor;
    *op = ncclNumOps + slot;
    return ncclSuccess;
}

ncclResult_t ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, ncclComm_t comm)
{
    struct gn_factor factor = {true, type, .on_device = residence == ncclScalarDevice ? scalar : NULL};
    ncclResult_t result;

    if (!gn_is_served(comm))
        return GN_FORWARD(ncclRedOpCreatePreMulSum, op, scalar, type, residence, comm);
    if (!op || !scalar || !gn_is_type(type))
        return gn_fail(ncclInvalidArgument,
                       "%s: op or scalar is NULL, or type %d is unknown.\nPass two addresses and an ncclDataType_t.",
                       __func__, type);
    if (!factor.on_device)
        memcpy(&factor.bits, scalar, gn_core.type_size(gn_types[type]));
    result = gn_comm_hold(comm, __func__);
    return result ? result : gn_comm_done(comm, add(&comm->operators, factor, op));
}
GN_TWIN(ncclRedOpCreatePreMulSum);

ncclResult_t ncclRedOpDestroy(int op, ncclComm_t comm)
{
    ncclResult_t result;

    if (!gn_is_served(comm))
        return GN_FORWARD(ncclRedOpDestroy, op, comm);
    result = gn_comm_hold(comm, __func__);
    if (result)
        return result;
    if (gn_operators_find(&comm->operators, op))
        comm->operators.factors[op - ncclNumOps].exists = false;
    else
        result = gn_fail(ncclInvalidArgument,
                         "%s: this communicator has no operator %d.\nPass one from ncclRedOpCreatePreMulSum, once.",
                         __func__, op);
    return gn_comm_done(comm, result);
}
GN_TWIN(ncclRedOpDestroy);
