/* Where a collective lies in symmetric buffers, which backends/nccl/register.h describes. Ranks must agree on that. */
#ifndef GC_CORE_SYMMETRY_H
#define GC_CORE_SYMMETRY_H

#include "collectives/call/call.h"

/*
 * What stands for the count in the signature of `call`, which has its `regions` and is not yet signed. That is
 * gc_call_extent(), unless NCCL will be given a symmetric buffer.
 */
uint64_t gc_symmetric_extent(const struct gc_call *call, int ranks);

#endif
