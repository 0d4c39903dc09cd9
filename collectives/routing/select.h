/* The selector: a combinator that gives each call to `peer` or to NCCL. */
#ifndef GC_ROUTING_SELECT_H
#define GC_ROUTING_SELECT_H

#include "collectives/backends/engine.h"
#include "collectives/routing/selection.h"

/*
 * Collective, with the same result on every rank, for a team that is all on one host. Fill a zeroed `selection` from
 * the tuning file of the settings. If that cannot be used, it stays empty, and the job gets one warning.
 */
void gc_selection_load(struct gc_selection *selection, const struct gc_team *team);

/* Collective. The engine for a `selection` that is not empty. If that fails, it is emptied likewise, and this is NULL.
 */
struct gc_engine *gc_selection_open_peer(struct gc_selection *selection, const struct gc_team *team);

/*
 * Collective. Put a selector above NCCL's *engine, unless `peer` cannot be opened. `selection` must outlive it, and is
 * changed to say where calls really go.
 */
void gc_selector_open(const struct gc_team *team, struct gc_selection *selection, struct gc_engine **engine);

#endif
