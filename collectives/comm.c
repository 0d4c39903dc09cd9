/* Making, setting up and destroying communicators. */
#include "collectives/comm.h"

#include <stdio.h>
#include <stdlib.h>

#include "collectives/audit.h"
#include "gpucoll_mpi.h"
#include "runtime/mpi_share.h"
#include "runtime/nvtx.h"
#include "runtime/process.h"
#include "runtime/watch/roll_call.h"

/* Every communicator in service, newest first. That order is the same on all the ranks that share two of them. */
static struct {
    pthread_mutex_t lock;
    gpucoll_comm_t newest;
    bool hooked, exiting;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpucoll_status_t gc_comm_check(gpucoll_comm_t comm, const char *function)
{
    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm is NULL.\nPass a communicator, such as gpucoll_init() gives.",
                       function);
    if (comm->team.mpi == MPI_COMM_NULL)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm ended with MPI.\nCall MPI_Finalize after the last collective.",
                       function);
    return gc_health_check(&comm->health);
}

static bool is_in_service(gpucoll_comm_t comm)
{
    return comm->team.mpi != MPI_COMM_NULL && !atomic_load(&comm->health.status);
}

gpucoll_status_t gc_comm_check_closable(gpucoll_comm_t comm, const char *function)
{
    return is_in_service(comm) ? gc_comm_refuse(comm, gc_group_check_empty(&comm->group, function)) : GPUCOLL_OK;
}

gpucoll_status_t gc_comm_drain(gpucoll_comm_t comm)
{
    gc_calls_join_all(&comm->journal.calls[GC_HOST_CALLS]);
    gc_calls_join_all(&comm->journal.calls[GC_DEVICE_CALLS]);
    gc_host_order_drain(&comm->host);
    return comm->routes[GC_DEVICE].engine ? gc_device_order_drain(&comm->device) : gc_health_check(&comm->health);
}

gpucoll_status_t gc_comm_adjourn(gpucoll_comm_t comm, gpucoll_status_t status)
{
    gc_journal_finish(&comm->journal, GC_SETUPS);
    return status;
}

static void halt(void *engine)
{
    gc_engine_halt(engine);
}

static gpucoll_status_t open_device_route(gpucoll_comm_t comm)
{
    struct gc_route *route = &comm->routes[GC_DEVICE];
    bool pushed;
    gpucoll_status_t status = gc_comm_enter(comm, &pushed);

    status = gc_team_agree(&comm->team, status ? status : gc_device_order_open(&comm->device));
    if (!status && gc_route_open(route) == GPUCOLL_OK) {
        comm->health.context = route->engine;
        comm->health.halts_at_exit = comm->gpu.has_mps;
        atomic_store(&comm->health.halt, halt);
    }
    gc_gpu_leave(pushed);
    return status;
}

/* The flags by which a rank asks for routes lie above those of any other set-up. */
static unsigned route_flag(enum gc_space space)
{
    return 1U << (16 + space);
}

/* A route that cannot be set up keeps the reason. */
static gpucoll_status_t open_asked_routes(gpucoll_comm_t comm, unsigned flags)
{
    if (flags & route_flag(GC_HOST))
        gc_route_open(&comm->routes[GC_HOST]);
    return flags & route_flag(GC_DEVICE) && comm->team.gpu && !comm->routes[GC_DEVICE].engine ? open_device_route(comm)
                                                                                              : GPUCOLL_OK;
}

/* As gc_convene(), for a `setup` that has begun. It starts afresh after each summons to set up a route. */
static gpucoll_status_t meet(gpucoll_comm_t comm, enum gc_setup setup, unsigned *flags)
{
    for (const unsigned own = *flags;; *flags = own) {
        const gpucoll_status_t status = gc_convene(&comm->team, &comm->journal, comm->ballot, flags);

        if (status || setup == GC_SETUP_ROUTES || !(*flags & GC_SUMMONS))
            return status;
        gc_comm_adjourn(comm, open_asked_routes(comm, *flags));
        gc_journal_start(&comm->journal, GC_SETUPS, setup);
    }
}

gpucoll_status_t gc_comm_convene(gpucoll_comm_t comm, enum gc_setup setup, unsigned *flags)
{
    gc_journal_start(&comm->journal, GC_SETUPS, setup);
    return meet(comm, setup, flags ? flags : &(unsigned){0});
}

static gpucoll_status_t open_routes(gpucoll_comm_t comm, unsigned flags)
{
    gpucoll_status_t status;

    gc_journal_start(&comm->journal, GC_SETUPS, flags & GC_SUMMONS ? GC_SETUP_SUMMONS : GC_SETUP_ROUTES);
    /* The two sequences are independent, so the ranks may have come here from different ones. */
    status = meet(comm, GC_SETUP_ROUTES, &flags);
    return gc_comm_adjourn(comm, status ? status : open_asked_routes(comm, flags));
}

gpucoll_status_t gc_comm_open_route(gpucoll_comm_t comm, enum gc_space space, bool for_message)
{
    gpucoll_status_t status = gc_route_check(&comm->routes[space]);

    if (!status)
        status = open_routes(comm, route_flag(space) | (for_message ? GC_SUMMONS : 0));
    return status ? status : gc_route_check(&comm->routes[space]);
}

gpucoll_status_t gpucoll_comm_prepare(gpucoll_comm_t comm)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);

    if (!status)
        status = open_routes(comm, route_flag(GC_HOST) | route_flag(GC_DEVICE));
    if (status || comm->routes[GC_HOST].engine)
        return status;
    return gc_route_check(&comm->routes[comm->team.gpu ? GC_DEVICE : GC_HOST]);
}

static void announce_destroy(gpucoll_comm_t comm)
{
    if (atomic_load(&comm->journal.calls[GC_SETUPS].last) != GC_SETUP_DESTROY)
        gc_journal_start(&comm->journal, GC_SETUPS, GC_SETUP_DESTROY);
}

/* Wait until every rank has ended every call, or a fault has. */
static void part_ways(gpucoll_comm_t comm)
{
    unsigned flags = gc_audit_flags(comm);

    if (comm->group.begun && is_in_service(comm))
        gc_log(GC_LOG_WARN,
               "rank %d leaves communicator \"%s\" with a group open, whose calls never ran. Call gpucoll_group_end.",
               comm->team.rank, comm->settings.name);
    announce_destroy(comm);
    gc_comm_drain(comm);
    if (meet(comm, GC_SETUP_DESTROY, &flags) || gc_audit(comm, flags))
        gc_device_order_halt(&comm->device);
    gc_watchdog_release(comm->ward);
    comm->ward = NULL;
}

/* Undo all that needs MPI or the other ranks. Buffers and requests outlast this. */
static void shut_down(gpucoll_comm_t comm)
{
    bool pushed;

    gc_comm_enter(comm, &pushed);
    part_ways(comm);
    gc_ballot_free(comm->ballot);
    gc_host_order_close(&comm->host);
    gc_route_close(&comm->routes[GC_DEVICE]);
    gc_route_close(&comm->routes[GC_HOST]);
    gc_device_order_close(&comm->device);
    for (struct gc_region *region = comm->regions[GC_DEVICE]; region; region = region->next)
        gc_region_detach(region, &comm->team);
    gc_requests_close(&comm->requests, atomic_load(&comm->health.status));
    gc_gpu_leave(pushed);
    MPI_Comm_free(&comm->lent);
    gc_team_free(&comm->team);
    comm->health.mpi = MPI_COMM_NULL;
}

/* Take `comm` off the registry, or the newest if that is NULL. Returns what was taken. */
static gpucoll_comm_t withdraw(gpucoll_comm_t comm)
{
    gpucoll_comm_t *link = &registry.newest;

    pthread_mutex_lock(&registry.lock);
    while (comm && *link && *link != comm)
        link = &(*link)->next;
    comm = *link;
    if (comm)
        *link = comm->next;
    pthread_mutex_unlock(&registry.lock);
    return comm;
}

/* MPI_Finalize runs this while collectives still work, which is the last moment to stop our threads. */
static int on_finalize(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    /* Ranks that still call on any of them must learn that this one will not. */
    for (gpucoll_comm_t comm = registry.newest; comm; comm = comm->next)
        announce_destroy(comm);
    if (registry.exiting)
        for (gpucoll_comm_t comm = registry.newest; comm; comm = comm->next)
            part_ways(comm);
    else
        for (gpucoll_comm_t comm; (comm = withdraw(NULL)) != NULL;)
            shut_down(comm);
    return MPI_SUCCESS;
}

void gc_comm_prepare_for_exit(void)
{
    registry.exiting = true;
}

static void enrol(gpucoll_comm_t comm)
{
    int key;

    pthread_mutex_lock(&registry.lock);
    comm->next = registry.newest;
    registry.newest = comm;
    if (!registry.hooked) {
        registry.hooked = true;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    pthread_mutex_unlock(&registry.lock);
}

gpucoll_status_t gc_comm_free(gpucoll_comm_t comm)
{
    gpucoll_status_t status;
    bool pushed;

    if (withdraw(comm))
        shut_down(comm);
    gc_comm_enter(comm, &pushed);
    for (int space = 0; space < GC_SPACE_COUNT; space++) {
        for (struct gc_region *region; (region = comm->regions[space]) != NULL; free(region)) {
            comm->regions[space] = region->next;
            gc_region_release(region);
        }
    }
    gc_gpu_leave(pushed);
    for (struct gc_region *region; (region = comm->idle_regions) != NULL; free(region))
        comm->idle_regions = region->next;
    gc_group_free(&comm->group);
    free(comm->list.items);
    status = gc_health_check(&comm->health);
    free(comm);
    return status;
}

gpucoll_status_t gpucoll_comm_destroy(gpucoll_comm_t comm)
{
    gpucoll_status_t status;
    bool pushed;

    if (!comm)
        return gc_comm_check(comm, __func__);
    status = gc_comm_check_closable(comm, __func__);
    if (status)
        return status;
    if (!comm->is_world)
        return gc_comm_free(comm);
    /* Other callers of gpucoll_init() may hold it, so it lasts until gpucoll_finalize(). */
    status = gc_comm_enter(comm, &pushed);
    if (!status)
        status = gc_comm_drain(comm);
    gc_gpu_leave(pushed);
    return status;
}

static void log_place(gpucoll_comm_t comm)
{
    if (comm->team.gpu)
        gc_log(GC_LOG_INFO, "communicator \"%s\": rank %d of %d on %s, GPU %d at %s%s", comm->settings.name,
               comm->team.rank, comm->team.size, gc_host_name(), comm->gpu.ordinal, comm->gpu.bus_id,
               comm->gpu.has_mps ? " under MPS" : "");
    else
        gc_log(GC_LOG_INFO, "communicator \"%s\": rank %d of %d on %s, no GPU", comm->settings.name, comm->team.rank,
               comm->team.size, gc_host_name());
}

/* The watchdog comes first, since a rank can hang in the CUDA driver. `gpu` is NULL unless it is inherited. */
static gpucoll_status_t set_up(gpucoll_comm_t comm, const struct gc_gpu *gpu)
{
    static const struct gc_vocabulary vocabulary = {gc_call_describe, gc_call_difference};
    gpucoll_status_t status;

    comm->ballot = gc_ballot_new(&comm->team);
    if (!comm->ballot)
        return GPUCOLL_ERR_MEMORY;
    pthread_mutex_init(&comm->journal.lock, NULL);
    comm->journal.ledgers[GC_HOST].tallies = comm->tallies;
    comm->journal.ledgers[GC_DEVICE].tallies = comm->tallies + comm->team.size;
    gc_journal_start(&comm->journal, GC_SETUPS, GC_SETUP_CREATE);
    comm->ward = gc_watchdog_adopt(&comm->team, &comm->journal, &vocabulary);
    if (gpu)
        comm->gpu = *gpu;
    status = gc_bootstrap(&comm->team, &comm->gpu, gpu != NULL, &comm->layout);
    if (status) {
        gc_watchdog_release(comm->ward);
        gc_ballot_free(comm->ballot);
        return status;
    }
    gc_watchdog_name_gpu(comm->ward, comm->gpu.bus_id);
    log_place(comm);
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        gc_route_plan(&comm->routes[space], space, &comm->team, &comm->layout);
    gc_requests_open(&comm->requests);
    gc_host_order_init(&comm->host, &comm->routes[GC_HOST], &comm->requests, &comm->journal);
    comm->device = (struct gc_device_order){.route = &comm->routes[GC_DEVICE], .journal = &comm->journal};
    MPI_Comm_dup(comm->team.mpi, &comm->lent);
    gc_nvtx_attach();
    enrol(comm);
    return gc_comm_adjourn(comm, GPUCOLL_OK);
}

/* Takes over `mpi`. `status` is this rank's verdict on its arguments. */
static gpucoll_status_t found(MPI_Comm mpi, gpucoll_status_t status, const struct gc_settings *settings,
                              const struct gc_gpu *gpu, gpucoll_comm_t *result)
{
    struct gc_health early = {.settings = settings, .mpi = mpi};
    struct gc_team team = {.mpi = mpi, .health = &early};
    gpucoll_comm_t comm = NULL;

    MPI_Comm_set_errhandler(mpi, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_size(mpi, &team.size);
    MPI_Comm_rank(mpi, &team.rank);
    early.rank = team.rank;
    status = gc_team_agree(&team, status);
    if (!status && (comm = gc_team_calloc(&team, sizeof *comm + sizeof *comm->tallies * GC_SPACE_COUNT *
                                                                    (size_t)team.size)) == NULL)
        status = GPUCOLL_ERR_MEMORY;
    if (!status) {
        comm->settings = *settings;
        comm->health = (struct gc_health){.settings = &comm->settings, .mpi = mpi, .rank = team.rank};
        comm->health.stalled = &comm->journal.calls[GC_HOST_CALLS];
        comm->team = team;
        comm->team.health = &comm->health;
        status = set_up(comm, gpu);
    }
    if (status) {
        free(comm);
        gc_team_free(&team);
        return status;
    }
    *result = comm;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_comm_create(MPI_Comm mpi, const gpucoll_config_t *config, const char *name, gpucoll_comm_t *comm)
{
    struct gc_settings settings;
    const gpucoll_status_t verdict = gc_settings_load(&settings, config);
    char reason[GC_MESSAGE_MAX];
    gpucoll_status_t status;
    MPI_Comm ours;
    int rank;

    snprintf(reason, sizeof reason, "%s", gpucoll_last_error());
    if (!settings.name[0])
        snprintf(settings.name, sizeof settings.name, "%s", name);
    status = gc_bootstrap_check_launcher();
    if (!status)
        status = gc_roll_call(mpi, &settings);
    if (!status)
        status = gc_mpi_check(MPI_Comm_dup(mpi, &ours), "MPI_Comm_dup");
    if (status)
        return status;
    MPI_Comm_rank(ours, &rank);
    if (rank == 0)
        gc_settings_warn_unknown();
    return found(ours, verdict ? gc_fail(verdict, "%s", reason) : GPUCOLL_OK, &settings, NULL, comm);
}

gpucoll_status_t gpucoll_comm_from_mpi(MPI_Comm mpi, const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    char name[MPI_MAX_OBJECT_NAME] = "";
    int inter = 0, length = 0;

    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm is NULL.\nPass the address of a gpucoll_comm_t.", __func__);
    *comm = NULL;
    if (!gc_mpi_is_running())
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: MPI is not running.\nCall it between MPI_Init and MPI_Finalize.",
                       __func__);
    if (mpi == MPI_COMM_NULL || MPI_Comm_test_inter(mpi, &inter) != MPI_SUCCESS || inter)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: mpi is %s.\nPass an intracommunicator that this rank belongs to.",
                       __func__, inter ? "an intercommunicator" : "MPI_COMM_NULL");
    MPI_Comm_get_name(mpi, name, &length);
    return gc_comm_create(mpi, config, mpi == MPI_COMM_WORLD ? "world" : length ? name : "unnamed", comm);
}

static gpucoll_status_t check_split(const char *argument, int color, const gpucoll_comm_t *result)
{
    if (!result)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is NULL.\nPass the address of a gpucoll_comm_t.", argument);
    if (color < 0 && color != GPUCOLL_NO_COLOR)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_comm_split: color %d is negative.\nPass 0 or more, or GPUCOLL_NO_COLOR.", color);
    return GPUCOLL_OK;
}

static gpucoll_status_t split(gpucoll_comm_t comm, int color, int key, const char *suffix, gpucoll_comm_t *part)
{
    struct gc_settings settings = comm->settings;
    gpucoll_comm_t made = NULL;
    gpucoll_status_t status;
    MPI_Comm mpi;

    snprintf(settings.name, sizeof settings.name, "%.*s/%.12s", GC_NAME_MAX - 16, comm->settings.name, suffix);
    MPI_Comm_split(comm->team.mpi, color == GPUCOLL_NO_COLOR ? MPI_UNDEFINED : color, key, &mpi);
    status = comm->gpu.ordinal >= 0 ? GC_CU(cuCtxSetCurrent, comm->gpu.context) : GPUCOLL_OK;
    if (mpi != MPI_COMM_NULL)
        status = found(mpi, status, &settings, &comm->gpu, &made);
    status = gc_team_agree(&comm->team, status);
    if (!status)
        *part = made;
    else if (made)
        gc_comm_free(made);
    return status;
}

/* `argument` names `result`, for an error. */
static gpucoll_status_t derive(gpucoll_comm_t comm, const char *argument, int color, int key, const char *suffix,
                               gpucoll_comm_t *result)
{
    gpucoll_status_t status = gc_comm_convene(comm, GC_SETUP_SPLIT, NULL);

    if (!status)
        status = gc_team_agree(&comm->team, check_split(argument, color, result));
    return gc_comm_adjourn(comm, status ? status : split(comm, color, key, suffix, result));
}

gpucoll_status_t gpucoll_comm_split(gpucoll_comm_t comm, int color, int key, gpucoll_comm_t *part)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);
    char suffix[16];

    if (part)
        *part = NULL;
    snprintf(suffix, sizeof suffix, "%d", color);
    return status ? status : derive(comm, "gpucoll_comm_split: part", color, key, suffix, part);
}

gpucoll_status_t gpucoll_comm_dup(gpucoll_comm_t comm, gpucoll_comm_t *copy)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);

    if (copy)
        *copy = NULL;
    return status ? status : derive(comm, "gpucoll_comm_dup: copy", 0, 0, "copy", copy);
}
