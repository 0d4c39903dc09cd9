/* Which back ends serve a communicator: a pure function of what its ranks have agreed on. */
#ifndef GC_ROUTING_PLAN_H
#define GC_ROUTING_PLAN_H

#include "collectives/backends/engine.h"
#include "runtime/bootstrap/locality.h"

#define X(name) GC_BACKEND_##name,
enum { GC_BACKENDS(X) GC_BACKEND_COUNT };
#undef X

enum { GC_PLAN_NAME_MAX = 48 };

struct gc_backend_list {
    const struct gc_backend *items[GC_BACKEND_COUNT];
    int count;
};

/*
 * Every back end but the last runs inside groups of ranks, and the next runs between the groups' first ranks.
 * In a plan for device buffers, staging comes before the first back end of the host.
 */
struct gc_plan {
    enum gc_space space;
    struct gc_backend_list stages;  /* empty if nothing can serve */
    struct gc_selection *selection; /* the calls that `peer` takes from NCCL; NULL if none */
};

/* NULL for an unknown name. */
const struct gc_backend *gc_backend_named(const char *name, size_t length);

/* From names in the form of gc_settings.backends. */
struct gc_backend_list gc_backend_list(const char *names);

/* The first plan that the order of `usable` gives. */
struct gc_plan gc_plan_make(enum gc_space space, const struct gc_backend_list *usable,
                            const struct gc_locality *layout);

/* Why `backend` cannot serve all the ranks alone, in words that follow its name; NULL if it can. */
const char *gc_plan_obstacle(const struct gc_backend *backend, enum gc_space space, const struct gc_locality *layout);

/* Write "ipc+staged(shm+mpi)" or the like, and return `name`. */
const char *gc_plan_name(const struct gc_plan *plan, char name[static GC_PLAN_NAME_MAX]);

static inline bool gc_plan_is_nccl_alone(const struct gc_plan *plan)
{
    return plan->stages.count == 1 && plan->stages.items[0] == &gc_nccl_backend;
}

bool gc_plan_stages_on_host(const struct gc_plan *plan);
bool gc_plan_calls_mpi(const struct gc_plan *plan);
bool gc_plan_compares_aside(const struct gc_plan *plan);

#endif
