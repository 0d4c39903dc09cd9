/* Finding, as a communicator ends, the sends that completed with no receive. */
#ifndef GC_CORE_UNMATCHED_SENDS_H
#define GC_CORE_UNMATCHED_SENDS_H

#include "collectives/core/comm.h"

/* This rank's flags for the meeting that begins a destroy. */
unsigned gc_unmatched_sends_flags(gpucoll_comm_t comm);

/* Collective, once every rank has ended every call. `flags` is the union of theirs. Such a send is a fault. */
gpucoll_status_t gc_unmatched_sends_check(gpucoll_comm_t comm, unsigned flags);

#endif
