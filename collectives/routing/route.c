#include "collectives/routing/route.h"

#include <stdio.h>
#include <string.h>

#include "collectives/routing/build.h"
#include "collectives/routing/select.h"
#include "runtime/mpi/progress.h"

static const char *const space_names[] = {[GC_HOST] = "host", [GC_DEVICE] = "device"};

static struct gc_candidate *candidate_of(struct gc_route *route, const struct gc_backend *backend)
{
    struct gc_candidate *candidate = route->candidates;

    while (candidate->backend != backend)
        candidate++;
    return candidate;
}

/* For the reason in this thread's last error. */
static void rule_out(const struct gc_route *route, struct gc_candidate *candidate, gpucoll_status_t status)
{
    candidate->status = status;
    snprintf(candidate->failure, sizeof candidate->failure, "%s", gpucoll_last_error());
    if (route->team->rank == 0)
        gc_log(GC_LOG_INFO, "not using %s: %s", candidate->backend->name, candidate->failure);
}

static bool passes_probe(const struct gc_route *route, struct gc_candidate *candidate)
{
    const struct gc_backend *backend = candidate->backend;
    gpucoll_status_t status = GPUCOLL_OK;

    if (!candidate->probed && backend->probe)
        status = gc_team_agree(route->team, backend->probe(route->team->gpu));
    if (!candidate->probed && !status && backend->match)
        status = backend->match(route->team);
    candidate->probed = true;
    if (status)
        rule_out(route, candidate, status);
    return !status;
}

static void replan(struct gc_route *route, char name[static GC_PLAN_NAME_MAX])
{
    bool settled = false;

    while (!settled) {
        struct gc_backend_list usable = {0};

        for (int i = 0; i < route->candidate_count; i++)
            if (!route->candidates[i].failure[0])
                usable.items[usable.count++] = route->candidates[i].backend;
        route->plan = gc_plan_make(route->plan.space, &usable, route->layout);
        settled = true;
        for (int i = 0; settled && i < route->plan.stages.count; i++)
            settled = passes_probe(route, candidate_of(route, route->plan.stages.items[i]));
    }
    route->name = gc_plan_name(&route->plan, name);
    route->threaded = !gc_plan_calls_mpi(&route->plan) || gc_team_all(route->team, gc_mpi_is_multithreaded());
}

static bool can_be_tuned(const struct gc_route *route)
{
    const struct gc_locality *layout = route->layout;

    return layout->has_tuning && layout->ranks > 1 && layout->groups[GC_SAME_HOST] == 1 &&
           gc_plan_is_nccl_alone(&route->plan);
}

void gc_route_plan(struct gc_route *route, enum gc_space space, const struct gc_team *team,
                   const struct gc_locality *layout)
{
    const struct gc_backend_list list = gc_backend_list(team->settings->backends);

    route->plan.space = space;
    route->team = team;
    route->layout = layout;
    route->candidate_count = space == GC_HOST || team->gpu ? list.count : 0;
    for (int i = 0; i < route->candidate_count; i++)
        route->candidates[i].backend = list.items[i];
    replan(route, route->first_name);
    if (!can_be_tuned(route))
        return;
    gc_selection_load(&route->selection, team);
    if (!gc_selection_is_empty(&route->selection))
        route->plan.selection = &route->selection;
}

/* Say what kept out each of the first `count` candidates, on one line, and return the first remedy that they give. */
static const char *explain(const struct gc_route *route, int count, char text[static GC_MESSAGE_MAX])
{
    const char *remedy = "";
    size_t used = 0;

    text[0] = '\0';
    for (int i = 0; i < count && used < GC_MESSAGE_MAX; i++) {
        const struct gc_candidate *candidate = &route->candidates[i];
        const char *why = candidate->failure, *end = strrchr(why, '\n');

        if (!*why)
            why = gc_plan_obstacle(candidate->backend, route->plan.space, route->layout);
        else if (end && !*remedy)
            remedy = end + 1;
        if (why)
            used +=
                (size_t)snprintf(text + used, GC_MESSAGE_MAX - used, "%s%s%s %.*s%s",
                                 !used                   ? ""
                                 : text[used - 1] == '.' ? " "
                                                         : ". ",
                                 candidate->backend->name, *candidate->failure ? ":" : "",
                                 (int)(end ? (size_t)(end - why) : strlen(why)), why, *candidate->failure ? "" : ".");
    }
    for (char *newline; (newline = strchr(text, '\n')) != NULL;)
        *newline = ' ';
    return remedy;
}

gpucoll_status_t gc_route_check(const struct gc_route *route)
{
    const struct gc_settings *settings = route->team->settings;
    char reasons[GC_MESSAGE_MAX];
    const char *remedy;

    if (route->plan.stages.count > 0)
        return GPUCOLL_OK;
    remedy = explain(route, route->candidate_count, reasons);
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "nothing in GPUCOLL_BACKENDS=%s can serve %s buffers%s. %s\n%s",
                   settings->backends, space_names[route->plan.space],
                   route->team->gpu ? "" : ", and the communicator has no GPU", reasons,
                   *remedy ? remedy : "Add to GPUCOLL_BACKENDS, or leave it unset.");
}

gpucoll_status_t gc_route_refuse_kind(const struct gc_route *route, enum gc_kind kind)
{
    const struct gc_settings *settings = route->team->settings;

    if (gc_kind_is_exact(kind))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s on device buffers needs gpucoll's own GPU kernels, which could not be loaded.\n"
                       "Run with GPUCOLL_LOG=info to see why, or pass host buffers.",
                       gc_kinds[kind].name);
    return gc_fail(
        GPUCOLL_ERR_UNAVAILABLE,
        "%s: on the route %s this call crosses hosts through MPI, and communicator \"%s\" was made without it.\n"
        "Give each rank a GPU of its own, %s. From NCCL 2.30.3, NCCL_MULTI_RANK_GPU_ENABLE=1 lets ranks share one.",
        gc_kinds[kind].name, route->name, settings->name,
        settings->nccl_rules
            ? "or keep the ranks on one host"
            : "within GPUCOLL_NCCL_P2P_RANKS, or start the job with gpurun or mpirun and use gpucoll_init");
}

/* Staging that the list puts first is the user's choice, and needs no warning. */
static void warn_of_staging(const struct gc_route *route)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    char reasons[GC_MESSAGE_MAX];
    const char *remedy;
    int preferred = 0;

    while (preferred < route->candidate_count && route->candidates[preferred].backend->space == GC_DEVICE)
        preferred++;
    if (preferred == 0 || atomic_flag_test_and_set(&warned))
        return;
    remedy = explain(route, preferred, reasons);
    gc_log(GC_LOG_WARN, "staging device buffers through host memory, which is slower: %s%s%s", reasons,
           !*remedy                              ? ""
           : reasons[strlen(reasons) - 1] == '.' ? " "
                                                 : ". ",
           remedy);
}

static void announce(const struct gc_route *route)
{
    gc_log(GC_LOG_INFO, "communicator \"%s\": %s buffers go by %s%s", route->team->settings->name,
           space_names[route->plan.space], route->name, gc_selection_is_empty(&route->selection) ? "" : " and peer");
    if (gc_plan_stages_on_host(&route->plan))
        warn_of_staging(route);
}

/* Collective: whether every rank has `closed` what it had mapped of the others' device memory. */
static bool have_all_closed(const struct gc_route *route, bool closed)
{
    const struct gc_team *team = route->team;

    return route->plan.space == GC_HOST || !team->gpu ||
           (gc_team_all(team, closed) && !atomic_load(&team->fault->status));
}

/* Collective, after the engines have closed. Returns whether all ranks are known to have done that. */
static bool reclaim(const struct gc_route *route)
{
    const bool all_have_closed = have_all_closed(route, true);

    for (int i = 0; route->plan.space == GC_DEVICE && i < route->candidate_count; i++)
        if (route->candidates[i].backend->reclaim)
            route->candidates[i].backend->reclaim(route->team->gpu);
    if (route->plan.selection)
        gc_peer_backend.reclaim(route->team->gpu);
    return all_have_closed;
}

gpucoll_status_t gc_route_open(struct gc_route *route)
{
    while (!route->engine && route->plan.stages.count > 0) {
        int stage = 0;
        const gpucoll_status_t status =
            gc_route_build(route->team, &route->plan, route->threaded, &route->engine, &stage);

        if (status && gc_fault_check(route->team->fault))
            return route->team->fault->status;
        if (status == GPUCOLL_ERR_TIMEOUT)
            return gc_fault_raise(route->team->fault, status);
        if (status) {
            struct gc_candidate *culprit = candidate_of(route, route->plan.stages.items[stage]);

            rule_out(route, culprit, status);
            reclaim(route);
            memset(&route->selection, 0, sizeof route->selection);
            replan(route, culprit->plan_name);
        } else if (route->team->rank == 0) {
            announce(route);
        }
    }
    return GPUCOLL_OK;
}

bool gc_route_close(struct gc_route *route)
{
    gc_engine_close(route->engine);
    route->engine = NULL;
    return reclaim(route);
}

void gc_route_abandon(const struct gc_route *route)
{
    have_all_closed(route, false);
}
