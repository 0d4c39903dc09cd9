/* The watches of gpucoll_watch.h. What the watchdog can see of them changes only under the lock of net/loop.h. */
#ifndef GC_API_WATCH_H
#define GC_API_WATCH_H

#include "gpucoll_watch.h"
#include "runtime/profile/recorder.h"
#include "runtime/watchdog/thread.h"

/* The part that a watch gets only at its first call, or when another rank asks after it. */
struct gc_watched {
    struct gc_comm_entry entry;
    struct gpucoll_watch *watch;
    struct gc_fault fault;
    struct gc_journal journal;
};

struct gpucoll_watch {
    uint64_t id;
    struct gc_watched *_Atomic watched;
    bool is_in_call, is_closed;
    int rank;
    struct gc_timer timer;
    struct gc_span span; /* of the collective in progress */
    struct gc_roster roster;
    char name[GC_NAME_MAX];
    struct gc_call_origin closing; /* the call that has closed it */
    int members[];
};

extern struct gc_watched_job {
    gpucoll_job_t given;
    struct gc_settings settings;
    struct gc_call_formatter formatter;
    struct gc_address *addresses;
    struct gc_process *processes;
    struct gc_timer requests; /* of the calls that have no communicator */
    void *watches;            /* a tree of all, by id */
    uint64_t balance;         /* of those that are closed */
    bool has_failed;          /* any call of theirs */
} gc_watched_job;

/* All of these need the lock. */

/* NULL if memory has run out. */
struct gc_watched *gc_watch_activate(struct gpucoll_watch *watch, enum gc_monitor_kind kind);

void gc_watch_revive(uint64_t id);

/* It will have no more calls. With `waits`, this rank now waits for the others to say the same. */
void gc_watch_close(struct gpucoll_watch *watch, const gpucoll_watched_call_t *call, gc_site site, bool waits);

/* Close all that are open. */
void gc_watches_close(const gpucoll_watched_call_t *call, gc_site site);

/* The first fault that any has had, or NULL. */
const struct gc_fault *gc_watches_find_fault(void);

void gc_watches_free(void);

#endif
