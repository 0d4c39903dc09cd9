/* The watchdog, which watches every communicator of this process from the thread of net/loop.h. */
#ifndef GC_WATCHDOG_THREAD_H
#define GC_WATCHDOG_THREAD_H

#include "runtime/bootstrap/team.h"
#include "runtime/watchdog/diagnosis.h"

struct gc_comm_entry;

/* Collective. NULL on every rank, after one warning, if the ranks' watchdogs cannot reach each other. */
struct gc_comm_entry *gc_watchdog_register(const struct gc_team *team, struct gc_journal *journal,
                                           const struct gc_call_formatter *formatter);

/* Not collective. Connect to this rank's neighbours in the tree over which device calls are compared. */
gpucoll_status_t gc_watchdog_join_tree(struct gc_comm_entry *entry);

void gc_watchdog_name_gpu(struct gc_comm_entry *entry, const char *bus_id);

/* Not collective. The watchdog does not touch the communicator afterwards. NULL is fine. */
void gc_watchdog_release(struct gc_comm_entry *entry);

#endif
