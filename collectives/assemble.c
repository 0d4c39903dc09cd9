#include "collectives/assemble.h"

#include "runtime/mpi_share.h"

struct assembly {
    const struct gc_backend_list *stages;
    bool threaded;
    int culprit; /* as far as this rank knows */
};

static gpucoll_status_t open_from(struct assembly *assembly, int stage, enum gc_space space, const struct gc_team *team,
                                  struct gc_engine **engine);

static gpucoll_status_t open_backend(const struct gc_backend *backend, const struct gc_team *team,
                                     struct gc_engine **engine)
{
    gpucoll_status_t status;

    /* A back end that shares memory between neighbours has nothing to set up for a rank with none. */
    if (team->size == 1 && backend->scope != GC_ANYWHERE) {
        *engine = gc_solo(backend->space);
        return GPUCOLL_OK;
    }
    status = backend->open(team, engine);
    return status || !backend->terms ? status : gc_adapter_open(team, backend->space, backend->terms, engine);
}

/* Agree on a step that parts of the team took apart, and close what it opened if it failed in any of them. */
static gpucoll_status_t agree(const struct gc_team *team, gpucoll_status_t status, struct gc_engine *opened)
{
    const gpucoll_status_t agreed = gc_team_agree(team, status);

    if (agreed && !status)
        gc_engine_close(opened);
    return agreed;
}

/*
 * A hierarchy joins its groups through their leaders, who take no part in a message between two other ranks. So
 * exchanges go by a back end that reaches every rank, through the host.
 */
static gpucoll_status_t open_courier(const struct gc_team *team, enum gc_space space, struct gc_engine **courier)
{
    const int host = team->group[GC_SAME_HOST];
    const bool one_host = gc_team_reduce(team, host == gc_team_reduce(team, host, MPI_MAX), MPI_LAND);
    const bool by_shm = one_host && gc_shm_backend.open(team, courier) == GPUCOLL_OK;
    const gpucoll_status_t status = by_shm ? GPUCOLL_OK : gc_mpi_backend.open(team, courier);

    if (status || space == GC_HOST)
        return status;
    return gc_staging_open(team, by_shm || gc_team_reduce(team, gc_mpi_is_multithreaded(), MPI_LAND), courier);
}

/* Make an engine of all the communicator's ranks run every kind of call. */
static gpucoll_status_t complete(const struct gc_team *team, enum gc_space space, struct gc_engine **engine)
{
    struct gc_engine *courier = NULL;
    const gpucoll_status_t status =
        team->size == 1 || gc_engine_runs(*engine, GC_EXCHANGE) ? GPUCOLL_OK : open_courier(team, space, &courier);

    if (!status)
        return gc_composer_open(team, space, courier, engine);
    gc_engine_close(*engine);
    return status;
}

/* NOLINTBEGIN(misc-no-recursion): once for each stage */
static gpucoll_status_t open_hierarchy(struct assembly *assembly, int stage, const struct gc_team *team,
                                       struct gc_engine **engine)
{
    const struct gc_backend *backend = assembly->stages->items[stage];
    struct gc_team group, leaders;
    struct gc_engine *outer = NULL;
    gpucoll_status_t status;

    gc_team_split(team, team->group[backend->scope], &group);
    gc_team_split(team, group.rank == 0 ? 0 : MPI_UNDEFINED, &leaders);
    status = open_backend(backend, &group, engine);
    status = agree(team, status, *engine);
    if (!status) {
        if (group.rank == 0)
            status = open_from(assembly, stage + 1, backend->space, &leaders, &outer);
        status = agree(team, status, outer);
        if (status)
            gc_engine_close(*engine);
    }
    if (!status)
        status = gc_hierarchy_open(team, &group, backend->space, outer, engine);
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
    if (!status && staged && stage == 0)
        status = complete(team, GC_HOST, engine);
    if (!status && staged)
        status = gc_staging_open(team, assembly->threaded, engine);
    if (!status && stage == 0)
        status = complete(team, space, engine);
    if (status && stage > assembly->culprit)
        assembly->culprit = stage;
    return status;
}
/* NOLINTEND(misc-no-recursion) */

gpucoll_status_t gc_assemble(const struct gc_team *team, const struct gc_plan *plan, bool threaded,
                             struct gc_engine **engine, int *culprit)
{
    struct assembly assembly = {&plan->stages, threaded, 0};
    struct gc_engine *opened = NULL;
    const gpucoll_status_t status = open_from(&assembly, 0, plan->space, team, &opened);

    if (status)
        *culprit = gc_team_reduce(team, assembly.culprit, MPI_MAX);
    else
        *engine = opened;
    return status;
}
