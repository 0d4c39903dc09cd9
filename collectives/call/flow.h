/* Where a collective's data comes from and goes to. The GPU kernels include this too. */
#ifndef GC_CALL_FLOW_H
#define GC_CALL_FLOW_H

#include <stdint.h>

enum {
    GC_ALL = -1,  /* from: every rank's data is combined; to: every rank gets the result */
    GC_EACH = -2, /* from: rank i's data becomes block i; to: block i goes to rank i */
    GC_ROOT = -3, /* the call's root, in the table of collectives alone */
};

/* Each end is GC_ALL, GC_EACH or a rank. */
struct gc_flow {
    int32_t from, to;
};

#endif
