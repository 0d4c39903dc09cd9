/* Finding, as a communicator ends, the sends that completed with no receive. */
#ifndef GC_AUDIT_H
#define GC_AUDIT_H

#include "collectives/comm.h"

/* This rank's flags for the meeting that begins a destroy. */
unsigned gc_audit_flags(gpucoll_comm_t comm);

/* Collective, once every rank has ended every call. `flags` is the union of theirs. Such a send is a fault. */
gpucoll_status_t gc_audit(gpucoll_comm_t comm, unsigned flags);

#endif
