/* Whether a communicator has had a fault, shared by all its threads. The first fault stays for good. */
#ifndef GC_HEALTH_H
#define GC_HEALTH_H

#include <mpi.h>
#include <stdatomic.h>

#include "runtime/settings.h"

struct gc_health {
    atomic_int status; /* stored with release once `message` is written */
    atomic_int claim;  /* a fault that this rank has met, and the watchdog has yet to explain; the same for its text */
    atomic_bool claiming, settling, halted;
    bool doomed;        /* the fault ends the process, so no call is to return it; written like `message` */
    bool halts_at_exit; /* MPS takes it badly if kernels are killed. Elsewhere, no stream should run on with no result.
                         */
    atomic_int in_mpi;  /* threads in a blocking MPI call, which no fault can end */
    const struct gc_settings *settings;
    MPI_Comm mpi; /* the communicator's own, which waits poll */
    int rank;
    struct gc_calls *stalled; /* shows the watchdog a long wait in a call that the journal does not count */
    void (*alert)(void);      /* wakes the watchdog; NULL if there is none */
    /* Lets streams that wait for other ranks run on, from any thread. Set once there can be any. */
    void (*_Atomic halt)(void *context);
    void *context;
    char claim_text[GC_MESSAGE_MAX];
    char message[GC_MESSAGE_MAX];
};

/*
 * End the communicator, and the job too unless GPUCOLL_ON_FAULT says otherwise. The watchdog tells the other ranks, and
 * may find a better account of the fault than this thread's last error; this returns the one that stands.
 */
gpucoll_status_t gc_health_raise(struct gc_health *health, gpucoll_status_t status);

/* Make a fault final, unless there is one already. */
void gc_health_settle(struct gc_health *health, gpucoll_status_t status, const char *message);

/* The same for one that is about to end the process. From now on, a call that meets it waits for that. */
void gc_health_doom(struct gc_health *health, gpucoll_status_t status);

void gc_health_halt(struct gc_health *health);

/* Returns whether streams have been let go, and need a moment to drain. */
bool gc_health_prepare_exit(struct gc_health *health);

__attribute__((cold)) void gc_health_tell(const struct gc_health *health);

/* The fault, if there has been one, with its message as this thread's last error. */
static inline gpucoll_status_t gc_health_check(const struct gc_health *health)
{
    gpucoll_status_t status = atomic_load_explicit(&health->status, memory_order_acquire);

    if (status)
        gc_health_tell(health);
    return status;
}

#endif
