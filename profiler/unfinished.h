/* The calls that ranks were in when a job was cut short. Each has waited until then, for a rank that never came. */
#ifndef GC_PROFILER_UNFINISHED_H
#define GC_PROFILER_UNFINISHED_H

#include "profiler/waits.h"

/* Once, after all other calls have been looked at. */
void gc_unfinished_settle(struct gc_waits *waits);

#endif
