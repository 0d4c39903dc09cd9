/* The PreMulSum operators of a communicator that gpucoll serves. */
#ifndef GN_OPERATORS_H
#define GN_OPERATORS_H

#include "bindings/nccl/api.h"

struct gn_factor {
    bool exists;
    int type;
    const void *on_device; /* where it is, or NULL if it is in `bits` */
    uint64_t bits;
};

/* Zeroed, it has none. Operator ncclNumOps + i is number i. */
struct gn_operators {
    struct gn_factor *factors;
    int room;
};

/* NULL unless `op` is one of them. */
const struct gn_factor *gn_operators_find(const struct gn_operators *operators, int op);

void gn_operators_free(struct gn_operators *operators);

#endif
