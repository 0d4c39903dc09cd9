/* The copies that a communicator keeps for the Fortran module. */
#ifndef GC_CORE_SEND_COPIES_H
#define GC_CORE_SEND_COPIES_H

#include "gpucoll.h"

/* Zeroed, it holds none. */
struct gc_copies {
    struct gc_copy *untied; /* of the call in hand, or of the open group */
    struct gc_copy *tied;   /* of calls that may be in flight */
};

/* With every call ended, and before the pool of requests is closed. */
void gc_copies_free(gpucoll_comm_t comm);

#endif
