/*
 * Work in MPI that one of our threads needs done, at any thread level.
 *
 * A task never blocks, and is advanced until it ends. Below MPI_THREAD_MULTIPLE our threads may not call MPI, so they
 * put the task on a list and sleep. The program's thread advances the list whenever it waits or tests in gpucoll, and
 * from MPI's own progress loop where the library lets us into that.
 */
#ifndef GC_MPI_TASK_H
#define GC_MPI_TASK_H

#include "runtime/base/wait.h"

enum gc_progress { GC_NO_PROGRESS, GC_PROGRESSED, GC_ENDED };

/* The owner fills the first group once, and may run the task any number of times. */
struct gc_mpi_task {
    /* When it ends, it leaves `status`, and the thread's last error if that is not GPUCOLL_OK. */
    enum gc_progress (*advance)(struct gc_mpi_task *task);
    void (*cancel)(struct gc_mpi_task *task); /* after a fault; NULL if MPI cannot */
    struct gc_fault *fault;

    gpucoll_status_t status;
    atomic_int absent; /* the rank that it waits for, if it can be cancelled */

    /* While it is on the list. */
    struct gc_mpi_task *next;
    _Atomic uint32_t changes, sleepers;
    atomic_bool ended;
    char message[GC_MESSAGE_MAX];
};

/* Whether this thread must leave its tasks to the program's. */
bool gc_mpi_task_is_delegated(void);

/* Advance `task` until it ends, or a fault cancels it. A long wait is shown in `stalled`, unless that is NULL. */
gpucoll_status_t gc_mpi_task_run(struct gc_mpi_task *task, struct gc_waiting *stalled);

/* From now on every wait advances tasks, and keeps the program's own messages moving. */
void gc_mpi_share_waits(void);

/* On a thread of the program's, before ours get any task. Warns, once, if MPI's calls will not advance them. */
void gc_mpi_tasks_prepare(void);

#endif
