/* How a kernel tells the hosts that the ranks disagree. */
#ifndef GC_GPU_IPC_FLAGS_H
#define GC_GPU_IPC_FLAGS_H

#include "collectives/reduce/gpu/reduce_copy.h"

INLINE volatile struct gc_ipc_flag *flag_at(uint64_t flags, int32_t rank)
{
    return OBJECT(struct gc_ipc_flag, flags + rank * sizeof(struct gc_ipc_flag));
}

INLINE volatile struct gc_ipc_flag *flag_of(const struct gc_ipc_call *call, int32_t rank)
{
    return flag_at(call->flags, rank);
}

INLINE volatile struct gc_ipc_mailbox *mailbox_at(uint64_t flags, int32_t index)
{
    return OBJECT(struct gc_ipc_mailbox, flags + GC_IPC_MAILBOXES + index * sizeof(struct gc_ipc_mailbox));
}

INLINE void abort_ranks(uint64_t flags, int32_t ranks)
{
    fence_system();
    ROLLED
    for (int32_t rank = 0; rank < ranks; rank++)
        flag_at(flags, rank)->aborted = 1;
}

/* One thread shows every host what each rank called, and then ends every wait. */
INLINE void report_mismatch(const struct gc_ipc_call *call, const uint64_t *signatures)
{
    ROLLED
    for (int32_t rank = 0; rank < call->ranks; rank++)
        flag_of(call, rank)->signature = signatures[rank];
    abort_ranks(call->flags, call->ranks);
}

/* The same for a message with the wrong tag. */
INLINE void report_wrong_message(uint64_t flags, int32_t ranks, int32_t mailbox, uint64_t sent, uint64_t expected)
{
    mailbox_at(flags, mailbox)->bad_expected = expected;
    mailbox_at(flags, mailbox)->bad_sent = sent;
    abort_ranks(flags, ranks);
}

#endif
