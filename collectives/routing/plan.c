#include "collectives/routing/plan.h"

#include <stdio.h>
#include <string.h>

#define X(name) &gc_##name##_backend,
static const struct gc_backend *const backends[] = {GC_BACKENDS(X)};
#undef X

const struct gc_backend *gc_backend_named(const char *name, size_t length)
{
    for (int i = 0; i < GC_BACKEND_COUNT; i++)
        if (strlen(backends[i]->name) == length && memcmp(backends[i]->name, name, length) == 0)
            return backends[i];
    return NULL;
}

struct gc_backend_list gc_backend_list(const char *names)
{
    struct gc_backend_list list = {0};

    while (*names && list.count < GC_BACKEND_COUNT) {
        const size_t length = strcspn(names, ",");
        const struct gc_backend *backend = gc_backend_named(names, length);

        if (backend)
            list.items[list.count++] = backend;
        names += length + (names[length] == ',');
    }
    return list;
}

/* Add stages that join `members` ranks. Each stage leaves fewer, so this ends. NOLINTNEXTLINE(misc-no-recursion) */
static bool extend(struct gc_backend_list *stages, enum gc_space space, int members,
                   const struct gc_backend_list *usable, const struct gc_locality *layout)
{
    for (int i = 0; i < usable->count; i++) {
        const struct gc_backend *backend = usable->items[i];
        const int groups = layout->groups[backend->scope];

        if (backend->space == GC_DEVICE && space == GC_HOST)
            continue;
        if ((backend->needs_own_gpus && members > layout->groups[GC_SAME_GPU]) || (groups > 1 && groups >= members))
            continue;
        if (backend->stands_alone && (stages->count > 0 || groups > 1))
            continue;
        stages->items[stages->count++] = backend;
        if (groups == 1 || extend(stages, backend->space, groups, usable, layout))
            return true;
        stages->count--;
    }
    return false;
}

struct gc_plan gc_plan_make(enum gc_space space, const struct gc_backend_list *usable, const struct gc_locality *layout)
{
    struct gc_plan plan = {.space = space};

    extend(&plan.stages, space, layout->ranks, usable, layout);
    return plan;
}

const char *gc_plan_obstacle(const struct gc_backend *backend, enum gc_space space, const struct gc_locality *layout)
{
    if (backend->space == GC_DEVICE && space == GC_HOST)
        return "serves only device buffers";
    if (backend->needs_own_gpus && layout->ranks > layout->groups[GC_SAME_GPU])
        return "takes one rank on each GPU, and some of these share one";
    if (layout->groups[backend->scope] == 1)
        return NULL;
    return backend->scope == GC_SAME_GPU ? "joins only ranks that share a GPU" : "joins only ranks on one host";
}

const char *gc_plan_name(const struct gc_plan *plan, char name[static GC_PLAN_NAME_MAX])
{
    enum gc_space space = plan->space;
    size_t used = 0;

    for (int i = 0; i < plan->stages.count; i++) {
        const struct gc_backend *backend = plan->stages.items[i];

        used += (size_t)snprintf(name + used, GC_PLAN_NAME_MAX - used, "%s%s%s", i ? "+" : "",
                                 backend->space != space ? "staged(" : "", backend->name);
        space = backend->space;
    }
    snprintf(name + used, GC_PLAN_NAME_MAX - used, "%s", space != plan->space ? ")" : "");
    return name;
}

bool gc_plan_stages_on_host(const struct gc_plan *plan)
{
    return plan->stages.count > 0 && plan->stages.items[plan->stages.count - 1]->space != plan->space;
}

bool gc_plan_calls_mpi(const struct gc_plan *plan)
{
    for (int i = 0; i < plan->stages.count; i++)
        if (plan->stages.items[i]->calls_mpi)
            return true;
    return false;
}

bool gc_plan_compares_aside(const struct gc_plan *plan)
{
    for (int i = 0; i < plan->stages.count; i++)
        if (plan->stages.items[i]->compares_aside)
            return true;
    return false;
}
