#include "collectives/routing/build.h"

#include "collectives/routing/select.h"
#include "runtime/mpi/progress.h"

struct assembly {
    const struct gc_backend_list *stages;
    bool threaded;
    uint32_t guarded; /* the kinds of call that must begin with a barrier */
    int culprit;      /* as far as this rank knows */
    struct gc_selection *selection;
};

static gpucoll_status_t open_from(struct assembly *assembly, int stage, enum gc_space space, const struct gc_team *team,
                                  struct gc_engine **engine);

static gpucoll_status_t open_backend(const struct gc_backend *backend, const struct gc_team *team,
                                     struct gc_engine **engine)
{
    gpucoll_status_t status;

    /* A back end that shares memory between neighbours has nothing to set up for a rank with none. */
    if (team->size == 1 && backend->scope != GC_ANYWHERE) {
        *engine = gc_self_engine(backend->space);
        return GPUCOLL_OK;
    }
    status = backend->open(team, engine);
    return status || !backend->requirements ? status
                                            : gc_type_adapter_open(team, backend->space, backend->requirements, engine);
}

/* Agree on a step that parts of the team took apart, and close what it opened if it failed in any of them. */
static gpucoll_status_t agree(const struct gc_team *team, gpucoll_status_t status, struct gc_engine *opened)
{
    const gpucoll_status_t agreed = gc_team_agree(team, status);

    if (agreed && !status)
        gc_engine_close(opened);
    return agreed;
}

/* The first host back end that reaches every rank: of those in the settings, and then of the rest. */
static const struct gc_backend *find_carrier(const struct gc_team *team, const struct gc_backend *except)
{
    const struct gc_backend_list lists[] = {gc_backend_list(team->settings->backends),
                                            gc_backend_list(gc_setting_table[GC_SETTING_BACKENDS].preset)};

    for (const struct gc_backend_list *list = lists; list < lists + 2; list++) {
        for (int i = 0; i < list->count; i++) {
            const struct gc_backend *backend = list->items[i];

            /* A group is named for its first rank. */
            if (backend != except && backend->space == GC_HOST && gc_team_all(team, team->group[backend->scope] == 0) &&
                (!backend->match || backend->match(team) == GPUCOLL_OK))
                return backend;
        }
    }
    return NULL;
}

/* Where nothing can carry messages, `p2p_engine` stays NULL. */
static gpucoll_status_t open_p2p_on_host(const struct gc_team *team, enum gc_space space, struct gc_engine **p2p_engine)
{
    const struct gc_backend *carrier = find_carrier(team, NULL);
    gpucoll_status_t status = carrier ? carrier->open(team, p2p_engine) : GPUCOLL_OK;

    if (status && (carrier = find_carrier(team, carrier)) != NULL)
        status = carrier->open(team, p2p_engine);
    if (status || !carrier || space == GC_HOST)
        return status;
    return gc_staging_open(team, !carrier->calls_mpi || gc_team_all(team, gc_mpi_is_multithreaded()), p2p_engine);
}

/*
 * Send and receive cannot use a hierarchy: it relays through group leaders, who take no part in other ranks' messages.
 * The leaders' back end may be able to carry messages between all ranks. Otherwise they go through the host.
 */
static gpucoll_status_t open_p2p_engine(const struct gc_backend_list *stages, const struct gc_team *team,
                                        enum gc_space space, struct gc_engine **p2p_engine)
{
    const struct gc_backend *outer = stages->items[stages->count - 1];
    gpucoll_status_t status;

    if (stages->count > 1 && outer->open_p2p) {
        status = outer->open_p2p(team, p2p_engine);
        if (!status || status == GPUCOLL_ERR_TIMEOUT || gc_fault_check(team->fault))
            return status;
        if (team->rank == 0)
            gc_log(GC_LOG_INFO, "not using %s for messages: %s", outer->name, gpucoll_last_error());
    }
    return open_p2p_on_host(team, space, p2p_engine);
}

/* Make an engine of all the communicator's ranks run every kind of call. */
static gpucoll_status_t complete(const struct gc_backend_list *stages, const struct gc_team *team, enum gc_space space,
                                 uint32_t guarded, struct gc_engine **engine)
{
    struct gc_engine *p2p_engine = NULL;
    const gpucoll_status_t status = team->size == 1 || gc_engine_runs(*engine, GC_P2P_BATCH)
                                        ? GPUCOLL_OK
                                        : open_p2p_engine(stages, team, space, &p2p_engine);

    if (!status)
        return gc_emulation_open(team, space, p2p_engine, guarded, engine);
    gc_engine_close(*engine);
    return status;
}

/* NOLINTBEGIN(misc-no-recursion): once for each stage */
static gpucoll_status_t open_hierarchy(struct assembly *assembly, int stage, const struct gc_team *team,
                                       struct gc_engine **engine)
{
    const struct gc_backend *backend = assembly->stages->items[stage];
    struct gc_team group, leaders = {0};
    struct gc_engine *outer = NULL;
    gpucoll_status_t status;

    status = gc_team_split(team, team->group[backend->scope], &group);
    if (!status)
        status = gc_team_split(team, group.rank == 0 ? 0 : GC_NO_COLOR, &leaders);
    if (!status) {
        status = open_backend(backend, &group, engine);
        status = agree(team, status, *engine);
    }
    if (!status) {
        if (group.rank == 0)
            status = open_from(assembly, stage + 1, backend->space, &leaders, &outer);
        status = agree(team, status, outer);
        if (status)
            gc_engine_close(*engine);
    }
    if (!status)
        status = gc_hierarchy_open(team, &group, backend->space, outer,
                                   backend->space == GC_HOST && stage == 0 ? assembly->stages->items[1] : NULL, engine);
    gc_team_free(&leaders);
    gc_team_free(&group);
    return status;
}

static gpucoll_status_t open_from(struct assembly *assembly, int stage, enum gc_space space, const struct gc_team *team,
                                  struct gc_engine **engine)
{
    const struct gc_backend *backend = assembly->stages->items[stage];
    const bool staged = backend->space != space, last = stage == assembly->stages->count - 1;
    gpucoll_status_t status = staged ? gc_team_agree(team, gc_gpu_check_memops(team->gpu)) : GPUCOLL_OK;

    if (!status)
        status = last ? open_backend(backend, team, engine) : open_hierarchy(assembly, stage, team, engine);
    if (!status && assembly->selection)
        gc_selector_open(team, assembly->selection, engine);
    if (!status && staged && stage == 0)
        status = complete(assembly->stages, team, GC_HOST, assembly->guarded, engine);
    if (!status && staged)
        status = gc_staging_open(team, assembly->threaded, engine);
    /* Staging passes the even kinds on whole, and they are guarded on the host. */
    if (!status && stage == 0)
        status = complete(assembly->stages, team, space, assembly->guarded & (staged ? GC_UNEVEN_KINDS : GC_EVERY_KIND),
                          engine);
    if (status && stage > assembly->culprit)
        assembly->culprit = stage;
    return status;
}
/* NOLINTEND(misc-no-recursion) */

gpucoll_status_t gc_route_build(const struct gc_team *team, const struct gc_plan *plan, bool threaded,
                                struct gc_engine **engine, int *culprit)
{
    struct assembly assembly = {&plan->stages, threaded, gc_plan_calls_mpi(plan) ? GC_EVEN_KINDS | GC_UNEVEN_KINDS : 0,
                                0, plan->selection};
    struct gc_engine *opened = NULL;
    const gpucoll_status_t status = open_from(&assembly, 0, plan->space, team, &opened);

    if (status)
        *culprit = gc_team_reduce(team, assembly.culprit, GC_TEAM_MAX);
    else
        *engine = opened;
    return status;
}
