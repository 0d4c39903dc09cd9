#include "collectives/core/create.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives/backends/nccl/connect.h"
#include "collectives/core/dispatch.h"
#include "collectives/core/registry.h"
#include "collectives/core/setup.h"
#include "runtime/base/descriptors.h"
#include "runtime/base/host_info.h"
#include "runtime/bootstrap/mpi.h"
#include "runtime/cuda/nvtx.h"
#include "runtime/mpi/loader.h"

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

static uint64_t agree_on_id(gpucoll_comm_t comm)
{
    uint64_t words[GC_TEAM_WORDS] = {
        gc_hash(gc_machine_id(), (int64_t[]){getpid(), gc_now(), (intptr_t)comm}, 3 * sizeof(int64_t))};

    gc_team_combine(&comm->team, words, GC_TEAM_SUM);
    return words[0];
}

/* `origin` is the communicator that it is made from, or NULL. */
static struct gc_process identify(gpucoll_comm_t comm, gpucoll_comm_t origin)
{
    struct gc_mpi_comm_info world = {0};

    if (origin)
        return *gc_roster_process(&origin->fault.roster, origin->team.rank);
    if (gc_bootstrap_is_mpi(comm->team.bootstrap) && gc_mpi.comm_info(gc_mpi.world(), &world) == 0)
        gc_process_remember_rank(world.rank);
    return gc_process_own();
}

static gpucoll_status_t learn_roster(gpucoll_comm_t comm, gpucoll_comm_t origin)
{
    const struct gc_process own = identify(comm, origin);
    struct gc_process *processes = comm->processes = gc_team_gather(&comm->team, &own, sizeof own);
    struct gc_roster *roster = &comm->fault.roster;

    if (!processes)
        return gc_fault_blame(&comm->fault, GPUCOLL_ERR_MEMORY);
    if (!origin)
        gc_processes_settle_ranks(processes, roster->size);
    for (int rank = 0; rank < roster->size; rank++)
        roster->shares_process |=
            rank != comm->team.rank && processes[rank].pid == own.pid && strcmp(processes[rank].host, own.host) == 0;
    if (!roster->shares_process && !origin && roster->size > 1)
        gc_process_remember_rank(processes[comm->team.rank].rank);
    roster->shares_process |= origin && origin->fault.roster.shares_process;
    roster->processes = processes;
    comm->team.bootstrap->roster = roster;
    gc_recorder_start(&comm->settings);
    comm->is_timed = gc_is_profiling();
    gc_comm_register_name(comm);
    return GPUCOLL_OK;
}

/* The watchdog comes first, since a rank can hang in the CUDA driver. */
static gpucoll_status_t set_up(gpucoll_comm_t comm, gpucoll_comm_t parent)
{
    static const struct gc_call_formatter formatter = {gc_call_describe, gc_call_difference, .refuse = gc_call_refuse};
    gpucoll_status_t status;

    pthread_mutex_init(&comm->journal.lock, NULL);
    comm->journal.p2p_counters[GC_HOST].by_peer = comm->by_peer;
    comm->journal.p2p_counters[GC_DEVICE].by_peer = comm->by_peer + comm->team.size;
    gc_journal_start(&comm->journal, GC_SETUPS, GC_SETUP_CREATE);
    comm->team.entry = gc_watchdog_register(&comm->team, &comm->journal, &formatter);
    comm->id = agree_on_id(comm);
    if (parent)
        comm->gpu = parent->gpu;
    comm->gpu.anchor = NULL;
    status = gc_locality_find(&comm->team, &comm->gpu, parent != NULL, &comm->layout);
    for (int space = 0; !status && space < GC_SPACE_COUNT; space++)
        gc_route_plan(&comm->routes[space], space, &comm->team, &comm->layout);
    status = gc_setup_end(comm, status ? status : gc_fault_check(&comm->fault));
    if (status)
        gc_watchdog_release(comm->team.entry);
    return status;
}

static void put_in_service(gpucoll_comm_t comm)
{
    comm->team.parent = NULL;
    gc_watchdog_name_gpu(comm->team.entry, comm->gpu.bus_id);
    log_place(comm);
    gc_requests_open(&comm->requests);
    gc_host_queue_init(&comm->host, &comm->routes[GC_HOST], &comm->requests, &comm->journal, gc_serve_host_request);
    gc_host_queue_init(&comm->deferred, &comm->routes[GC_DEVICE], &comm->requests, &comm->journal,
                       gc_serve_device_request);
    comm->device =
        (struct gc_stream_order){.route = &comm->routes[GC_DEVICE], .journal = &comm->journal, .gpu = &comm->gpu};
    comm->device.timer = comm->is_timed ? &comm->timers[GC_DEVICE_CALLS] : NULL;
    for (int sequence = 0; sequence < GC_SEQUENCE_COUNT; sequence++)
        comm->timers[sequence].id = comm->id + (uint64_t)sequence;
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        gc_timer_set_route(&comm->timers[space], &comm->routes[space], space);
    gc_nvtx_attach();
    gc_registry_add(comm);
}

/* `team` serves until the communicator has its own. */
static gpucoll_status_t allocate(const struct gc_team *team, const struct gc_comm_options *options,
                                 gpucoll_comm_t *result)
{
    const gpucoll_status_t status =
        gc_team_agree(team, options->status ? gc_fail(options->status, "%s", options->error) : GPUCOLL_OK);
    gpucoll_comm_t comm =
        status ? NULL
               : gc_team_calloc(team, sizeof *comm + sizeof *comm->by_peer * GC_SPACE_COUNT * (size_t)team->size);

    if (!comm)
        return gc_fault_blame(team->fault, status ? status : GPUCOLL_ERR_MEMORY);
    comm->settings = options->settings;
    comm->owner = options->owner;
    comm->fault = (struct gc_fault){.settings = &comm->settings,
                                    .rank = team->rank,
                                    .roster = {comm->settings.name, .size = team->size},
                                    .stalled = &comm->journal.calls[GC_HOST_CALLS].host};
    comm->team = *team;
    comm->team.settings = &comm->settings;
    comm->team.fault = &comm->fault;
    comm->team.nccl_from_split = &comm->nccl_from_split;
    *result = comm;
    return GPUCOLL_OK;
}

/* `origin` is the communicator that it is made from, or NULL. `parent` is the same, if it is being split off. */
static gpucoll_status_t create(struct gc_bootstrap *bootstrap, const struct gc_comm_options *options,
                               gpucoll_comm_t origin, gpucoll_comm_t parent, gpucoll_comm_t *result)
{
    struct gc_fault early = {
        .settings = &options->settings, .rank = bootstrap->rank, .roster.name = options->settings.name};
    struct gc_team team = {bootstrap->rank,        bootstrap->size,
                           .bootstrap = bootstrap, .settings = &options->settings,
                           .fault = &early,        .parent = parent ? &parent->fault : NULL};
    gpucoll_comm_t comm = NULL;
    gpucoll_status_t status;

    gc_descriptors_reserve();
    status = allocate(&team, options, &comm);
    if (comm && (status = learn_roster(comm, origin)) == GPUCOLL_OK)
        status = set_up(comm, parent);
    gc_descriptors_release();
    if (status || !comm) {
        bootstrap->provider->close(bootstrap, (comm ? comm->fault.status : early.status) != GPUCOLL_OK);
        if (comm) {
            gc_roster_unregister(&comm->fault.roster);
            free(comm->processes);
        }
        free(comm);
        return status;
    }
    put_in_service(comm);
    *result = comm;
    return GPUCOLL_OK;
}

static void keep_status(struct gc_comm_options *options, gpucoll_status_t status)
{
    options->status = status;
    snprintf(options->error, sizeof options->error, "%s", gpucoll_last_error());
}

void gc_comm_options_load(struct gc_comm_options *options, const gpucoll_config_t *config, const char *name,
                          enum gc_owner owner)
{
    keep_status(options, gc_settings_load(&options->settings, config));
    options->owner = owner;
    if (!options->settings.name[0])
        snprintf(options->settings.name, sizeof options->settings.name, "%s", name);
}

gpucoll_status_t gc_comm_create(struct gc_bootstrap *bootstrap, const struct gc_comm_options *options,
                                gpucoll_comm_t *comm)
{
    if (bootstrap->rank == 0)
        gc_settings_warn_unknown();
    return create(bootstrap, options, NULL, NULL, comm);
}

gpucoll_status_t gc_comm_create_from_mpi(gc_mpi_comm mpi, const gpucoll_config_t *config, const char *name,
                                         gpucoll_comm_t *comm)
{
    struct gc_bootstrap *bootstrap;
    struct gc_comm_options options;
    gpucoll_status_t status;

    gc_comm_options_load(&options, config, name, GC_OWNED_BY_MPI);
    status = gc_mpi_bootstrap_open(mpi, &options.settings, &bootstrap);
    return status ? status : gc_comm_create(bootstrap, &options, comm);
}

struct member {
    int color, key, rank;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* `all` has a member for each rank of `comm`, and `ranks` as much room. */
static gpucoll_status_t make_subset(gpucoll_comm_t comm, struct member *all, int *ranks, struct gc_bootstrap **part)
{
    struct gc_bootstrap *bootstrap = comm->team.bootstrap;
    const int color = all[comm->team.rank].color;
    const uint64_t context = gc_hash(comm->id, (uint32_t[]){comm->splits, (uint32_t)color}, 2 * sizeof(uint32_t));
    gpucoll_status_t status;
    int size = 0, rank = 0;

    qsort(all, (size_t)comm->team.size, sizeof *all, compare_members);
    for (const struct member *member = all; member < all + comm->team.size; member++) {
        if (member->rank == comm->team.rank)
            rank = size;
        if (member->color == color)
            ranks[size++] = member->rank;
    }
    atomic_fetch_add(&comm->fault.in_mpi, 1);
    status = bootstrap->provider->subset(bootstrap, ranks, size, rank, context, part);
    atomic_fetch_sub(&comm->fault.in_mpi, 1);
    return status;
}

/* NCCL must not be split while it has calls in flight. */
static bool is_idle(gpucoll_comm_t comm)
{
    const int mode = gc_gpu_ignore_captures();
    const bool idle = gc_worker_is_idle(&comm->deferred.worker) && !gc_stream_order_is_busy(&comm->device);

    gc_gpu_heed_captures(mode);
    return idle;
}

/*
 * Collective. ncclCommSplit saves a part its rendezvous, which one process serves rank by rank. But it needs all ranks
 * of `comm`, so it cannot wait for the part's first device call, and is wasted if none comes. So it is used only where
 * the program has run NCCL on `comm`, and no host collective. `part` may be NULL.
 */
static gpucoll_status_t split_nccl(gpucoll_comm_t comm, int color, gpucoll_comm_t part)
{
    const struct gc_engine *engine = comm->routes[GC_DEVICE].engine;

    if (!engine || !engine->native ||
        !gc_team_all(&comm->team, !atomic_load(&comm->journal.calls[GC_HOST_CALLS].started) &&
                                      !gc_gpu_was_reset(&comm->gpu) && is_idle(comm)))
        return GPUCOLL_OK;
    return gc_nccl_split(&comm->team, engine->native, color, part && gc_comm_plans_nccl(part) ? &part->team : NULL);
}

gpucoll_status_t gc_comm_split(gpucoll_comm_t comm, int color, int key, const char *suffix, gpucoll_comm_t *part)
{
    const struct member own = {color, key, comm->team.rank};
    struct gc_comm_options options = {comm->settings, .owner = comm->owner};
    int *ranks = gc_team_calloc(&comm->team, (size_t)comm->team.size * sizeof *ranks);
    struct member *all = ranks ? gc_team_gather(&comm->team, &own, sizeof own) : NULL;
    gpucoll_status_t status = all ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
    struct gc_bootstrap *bootstrap = NULL;
    gpucoll_comm_t made = NULL;

    comm->splits++;
    if (all && color != GPUCOLL_NO_COLOR)
        status = make_subset(comm, all, ranks, &bootstrap);
    free(all);
    free(ranks);
    status = gc_team_agree(&comm->team, status);
    snprintf(options.settings.name, GC_NAME_MAX, "%.*s/%.12s", GC_NAME_MAX - 16, comm->settings.name, suffix);
    if (status && bootstrap)
        bootstrap->provider->close(bootstrap, comm->fault.status != GPUCOLL_OK);
    if (status)
        return status;
    keep_status(&options, comm->gpu.ordinal >= 0 ? GC_CU(cuCtxSetCurrent, comm->gpu.context) : GPUCOLL_OK);
    status = gc_team_agree(&comm->team, bootstrap ? create(bootstrap, &options, comm, comm, &made) : options.status);
    if (!status)
        status = split_nccl(comm, color, made);
    if (!status) {
        *part = made;
    } else if (made) {
        /* After a fault, other ranks of the part may never have made it. */
        if (comm->fault.status)
            gc_fault_commit(&made->fault, status, gpucoll_last_error());
        gc_comm_destroy(made);
    }
    return status;
}

/* The ranks cannot agree on a context. But those that are kept have all taken part in each shrink that kept them. */
static gpucoll_status_t count_shrink(gpucoll_comm_t comm, const int *ranks, int size, uint64_t *context)
{
    const uint64_t kept = gc_hash(comm->id, ranks, (size_t)size * sizeof *ranks);
    uint64_t *shrinks = realloc(comm->shrinks, (comm->shrink_count + 1) * sizeof *shrinks);

    if (!shrinks)
        return gc_fail_errno(ENOMEM, "make a communicator");
    comm->shrinks = shrinks;
    shrinks[comm->shrink_count++] = *context = kept;
    for (size_t i = 0; i < comm->shrink_count; i++)
        *context += shrinks[i] == kept;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_comm_shrink(gpucoll_comm_t comm, const int *ranks, int size, int rank, gpucoll_comm_t *part)
{
    struct gc_comm_options options = {comm->settings, .owner = comm->owner};
    struct gc_bootstrap *whole = comm->team.bootstrap, *bootstrap = NULL;
    uint64_t context = 0;
    gpucoll_status_t status = count_shrink(comm, ranks, size, &context);

    if (!status)
        status = whole->provider->subset(whole, ranks, size, rank, context, &bootstrap);
    if (status)
        return status;
    snprintf(options.settings.name, GC_NAME_MAX, "%.*s/shrunk", GC_NAME_MAX - 16, comm->settings.name);
    options.settings.device = comm->gpu.ordinal >= 0 ? comm->gpu.ordinal : GPUCOLL_DEVICE_NONE;
    keep_status(&options, comm->gpu.ordinal >= 0 ? GC_CU(cuCtxSetCurrent, comm->gpu.context) : GPUCOLL_OK);
    return create(bootstrap, &options, comm, NULL, part);
}
