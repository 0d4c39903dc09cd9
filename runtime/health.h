/* Whether a communicator has had a fault, shared by all its threads. The first fault stays for good. */
#ifndef GC_HEALTH_H
#define GC_HEALTH_H

#include <mpi.h>
#include <stdatomic.h>

#include "runtime/settings.h"

struct gc_health {
    atomic_int status; /* stored with release once `message` is written */
    atomic_bool claimed;
    const struct gc_settings *settings;
    MPI_Comm mpi; /* the communicator's own, which waits poll */
    int rank;
    char message[GC_MESSAGE_MAX];
};

/* End the communicator with this thread's last error, and the job too unless GPUCOLL_ON_FAULT says otherwise. */
gpucoll_status_t gc_health_raise(struct gc_health *health, gpucoll_status_t status);

/* The fault, if there has been one, with its message as this thread's last error. */
static inline gpucoll_status_t gc_health_check(const struct gc_health *health)
{
    gpucoll_status_t status = atomic_load_explicit(&health->status, memory_order_acquire);

    return status ? gc_fail(status, "%s", health->message) : GPUCOLL_OK;
}

#endif
