/* Whether a communicator has had a fault, shared by all its threads. The first fault stays for good. */
#ifndef GC_BASE_FAULT_H
#define GC_BASE_FAULT_H

#include <stdatomic.h>

#include "runtime/base/roster.h"
#include "runtime/base/settings.h"

struct gc_fault {
    atomic_int status;  /* stored with release once `message` is written */
    atomic_int pending; /* a fault that this rank has met, and the watchdog has yet to explain; the same for its text */
    atomic_bool has_pending, committing, halted;
    atomic_int committers; /* threads in gc_fault_commit() */
    bool is_fatal;         /* the fault ends the process, so no call is to return it; written like `message` */
    bool halts_at_exit; /* MPS takes it badly if kernels are killed. Elsewhere, no stream should run on with no result.
                         */
    atomic_int in_mpi;  /* threads in a blocking MPI call, which no fault can end */
    /* Once this rank is leaving, and needs no other: a bit for each status that then ends its wait with no report. */
    atomic_uint tolerated;
    _Atomic int64_t excused_until; /* before then it has no stall, and tolerates GPUCOLL_ERR_PEER */
    const struct gc_settings *settings;
    int rank;
    struct gc_roster roster;
    atomic_int message_ends[2]; /* 1 + the ranks whose message `pending` is about, or 0 */
    struct gc_waiting *stalled; /* shows the watchdog a long wait in a call that the journal does not count */
    void (*alert)(void);        /* wakes the watchdog; NULL if there is none */
    /* Lets streams that wait for other ranks run on, from any thread. Set once there can be any. */
    void (*_Atomic halt)(void *context);
    void *context;
    /* Names the program's own call and returns its site, where a binding makes ours for it. NULL otherwise. */
    const void *(*_Atomic label)(const void *context, char *text, size_t size);
    const void *label_context;
    char pending_text[GC_MESSAGE_MAX];
    char message[GC_MESSAGE_MAX];
};

/*
 * End the communicator, and the job too unless GPUCOLL_ON_FAULT says otherwise. The watchdog tells the other ranks, and
 * may find a better account of the fault than this thread's last error; this returns the one that stands.
 */
gpucoll_status_t gc_fault_raise(struct gc_fault *fault, gpucoll_status_t status);

/* For the watchdog's own thread: have a fault explained and made final. False if there is one already. */
bool gc_fault_set_pending(struct gc_fault *fault, gpucoll_status_t status, const char *text);

/* Make a fault final, unless there is one already. */
void gc_fault_commit(struct gc_fault *fault, gpucoll_status_t status, const char *message);

/* The same for one that is about to end the process. From now on, a call that meets it waits for that. */
void gc_fault_commit_fatal(struct gc_fault *fault, gpucoll_status_t status);

void gc_fault_halt(struct gc_fault *fault);

/* Before what `halt` works on is closed. It waits for a halt that another thread has begun. */
void gc_fault_withdraw_halt(struct gc_fault *fault);

/* Write what the binding calls this rank's latest call, or "", and return its site. From any thread. */
static inline const void *gc_fault_label(const struct gc_fault *fault, char *text, size_t size)
{
    const void *(*label)(const void *, char *, size_t) = atomic_load(&fault->label);

    text[0] = '\0';
    return label ? label(fault->label_context, text, size) : NULL;
}

/* Before a fault is raised for a message, so that its report can say where both ends were made. */
static inline void gc_fault_note_message(struct gc_fault *fault, int from, int to)
{
    atomic_store(&fault->message_ends[0], 1 + from);
    atomic_store(&fault->message_ends[1], 1 + to);
}

/* Returns whether streams have been let go, and need a moment to drain. */
bool gc_fault_prepare_exit(struct gc_fault *fault);

__attribute__((cold)) void gc_fault_recall(const struct gc_fault *fault);

/* The fault, if there has been one, with its message as this thread's last error. */
static inline gpucoll_status_t gc_fault_check(const struct gc_fault *fault)
{
    gpucoll_status_t status = atomic_load_explicit(&fault->status, memory_order_acquire);

    if (status)
        gc_fault_recall(fault);
    return status;
}

/* A call that a fault has cut short reports the fault. */
static inline gpucoll_status_t gc_fault_blame(const struct gc_fault *fault, gpucoll_status_t status)
{
    const gpucoll_status_t cause = status ? gc_fault_check(fault) : GPUCOLL_OK;

    return cause ? cause : status;
}

#endif
