/*
 * Ending a communicator as NCCL's programs do: each rank when it likes, in any order, or never.
 *
 * A rank that leaves waits only for its own work. A thread then ends the communicator with the others, so that their
 * last calls are compared and all memory is given back. The program waits for that only briefly. If another rank is
 * gone by then, or never comes, that is no fault. A rank that still needs this one reports it as usual.
 */
#ifndef GC_CORE_LEAVE_H
#define GC_CORE_LEAVE_H

#include "collectives/core/comm.h"

/* From now on the process's exit leaves `comm`, and those that are split from it. */
void gc_comm_leave_at_exit(gpucoll_comm_t comm);

/* Ask whether the device calls of `comm` have all ended, unless `idle` is NULL, and look for a fault in them. */
gpucoll_status_t gc_comm_poll(gpucoll_comm_t comm, bool *idle);

/* Wait for the same. */
gpucoll_status_t gc_comm_await_idle(gpucoll_comm_t comm);

/* From any thread: abort it if this rank has anything that stays in flight. From now on only a mismatch is reported. */
void gc_comm_interrupt(gpucoll_comm_t comm);

/* The communicator is gone afterwards. A rank that `gives_up` interrupts it, and waits for nothing. */
gpucoll_status_t gc_comm_leave(gpucoll_comm_t comm, bool gives_up);

#endif
