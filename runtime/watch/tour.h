/* Asking every rank for its state, to answer gpurun --status. */
#ifndef GC_TOUR_H
#define GC_TOUR_H

#include "runtime/watch/watch.h"

/* Zeroed to begin with. */
struct gc_tour {
    struct gc_watch *watch;
    struct gc_canvass *canvass; /* NULL unless it is under way */
    struct gc_link *inspector;
};

/* Takes over `inspector`, which gets an empty reply if another is being served. */
void gc_tour_begin(struct gc_tour *tour, struct gc_watch *watch, struct gc_link *inspector);

void gc_tour_tend(struct gc_tour *tour);

/* Cut it short, if it is under way. */
void gc_tour_end(struct gc_tour *tour);

#endif
