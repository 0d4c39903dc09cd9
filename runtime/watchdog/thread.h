/* The watchdog, which watches every communicator of this process from the thread of net/loop.h. */
#ifndef GC_WATCHDOG_THREAD_H
#define GC_WATCHDOG_THREAD_H

#include "runtime/bootstrap/team.h"
#include "runtime/watchdog/comm_entry.h"

/* Collective. NULL on every rank, after one warning, if the ranks' watchdogs cannot reach each other. */
struct gc_comm_entry *gc_watchdog_register(const struct gc_team *team, struct gc_journal *journal,
                                           const struct gc_call_formatter *formatter);

/* None of the rest is collective. */

/* Start the thread, unless it runs, and say where it listens. */
gpucoll_status_t gc_watchdog_start(struct gc_address *own);

/* The same, once it listens for other hosts too. */
void gc_watchdog_open_port(struct gc_address *own);

/* Answer for `entry`, and connect to its neighbours. gc_watchdog_release() must follow, whatever this returns. */
gpucoll_status_t gc_watchdog_join(struct gc_comm_entry *entry);

/* Begin to watch, as all ranks have joined. */
void gc_watchdog_arm(struct gc_comm_entry *entry);

/* Connect to this rank's neighbours in the tree over which device calls are compared. */
gpucoll_status_t gc_watchdog_join_tree(struct gc_comm_entry *entry);

void gc_watchdog_name_gpu(struct gc_comm_entry *entry, const char *bus_id);

/* The watchdog does not touch the communicator afterwards. NULL is fine. */
void gc_watchdog_release(struct gc_comm_entry *entry);

/* Before and after the process ends its communicators for good. Other ranks may then take as long as they like. */
void gc_watchdog_note_finalizing(bool begins);

/* These are for the communicators of another library. They wait for nothing, and need the lock of net/loop.h. */

/* Begin to watch. Its neighbours are connected once there is something to tell them. False if memory has run out. */
bool gc_watchdog_add(struct gc_comm_entry *entry);

/* Have `entry` disposed of, now or later. */
void gc_watchdog_abandon(struct gc_comm_entry *entry);

/* When a rank asks after a communicator that has no entry, `revive` may add one. */
void gc_watchdog_set_reviver(void (*revive)(uint64_t id));

/* The ranks are known to have differed on one of those communicators, and will make no more calls. Find which. */
void gc_watchdog_audit(void);

#endif
