/* From a monitor's finding to the printed report: following the waits, claiming the right to print, and the stacks. */
#ifndef GC_WATCHDOG_REPORTER_H
#define GC_WATCHDOG_REPORTER_H

#include "runtime/watchdog/monitor.h"

/* Each of these monitors must be that of a struct gc_comm_entry. */
extern const struct gc_monitor_actions gc_reporter_actions;

struct gc_comm_entry;

void gc_reporter_tend(struct gc_comm_entry *entry);

/* Drop the report that is under way, if any. */
void gc_reporter_end(struct gc_comm_entry *entry);

/* Serve a claim, or a question for the stack. */
void gc_reporter_hear(struct gc_connection *connection, const struct gc_message *message);

/* When the process is to exit, after a fault; or 0. */
int64_t gc_reporter_ends_at(void);

/* In a child of fork(). */
void gc_reporter_forget(void);

#endif
