/* Polls that another process asks for: to answer gpurun --status, or to add a hop to a chain of waits. */
#ifndef GC_WATCHDOG_SURVEY_H
#define GC_WATCHDOG_SURVEY_H

#include "runtime/watchdog/monitor.h"

/* Takes over `client`, which gets an empty reply if `monitor` is NULL or too many are being served. */
void gc_survey_status(struct gc_monitor *monitor, struct gc_connection *client);

/* In those cases `holdup` goes back as one that could not be followed. */
void gc_survey_hop(struct gc_monitor *monitor, struct gc_connection *client, const struct gc_holdup *holdup);

void gc_surveys_tend(void);

bool gc_surveys_need(const struct gc_monitor *monitor);

/* Cut short those of `monitor`. */
void gc_surveys_end(const struct gc_monitor *monitor);

/* Drop those of a `client` whose connection has broken. */
void gc_surveys_drop(const struct gc_connection *client);

/* In a child of fork(). */
void gc_surveys_forget(void);

#endif
