/* The thread that watches every communicator of this process. It calls neither MPI nor CUDA, so neither can stop it. */
#ifndef GC_WATCHDOG_H
#define GC_WATCHDOG_H

#include "runtime/team.h"
#include "runtime/watch/diagnosis.h"

struct gc_ward;

/* Collective. NULL on every rank, after one warning, if the ranks' watchdogs cannot reach each other. */
struct gc_ward *gc_watchdog_adopt(const struct gc_team *team, struct gc_journal *journal,
                                  const struct gc_vocabulary *vocabulary);

void gc_watchdog_name_gpu(struct gc_ward *ward, const char *bus_id);

/* Not collective. The watchdog does not touch the communicator afterwards. NULL is fine. */
void gc_watchdog_release(struct gc_ward *ward);

#endif
