#include "bindings/mpi/comm_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/aware.h"
#include "bindings/mpi/creation.h"
#include "bindings/mpi/cuda.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/watch.h"

/* Each holds shared memory, and some of the communicators that MPI has, of which MPICH has about 2,000. */
enum { POOL_MAX = 32 };

enum { LONGEST_NAME = 63 }; /* that gpucoll takes */

static struct {
    pthread_mutex_t lock;
    struct gm_pool_entry *first; /* in order of id, which is one order for all ranks, whichever thread made what */
    int count;
    int64_t ids_offered;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void warn_once(int rank, const char *consequence)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    if (rank == 0 && !atomic_flag_test_and_set(&warned))
        gm_log(GM_LOG_WARN, "%s: %s", consequence, gpucoll_last_error());
}

static gpucoll_status_t create_by_mpi(MPI_Comm comm, const gpucoll_config_t *config, gpucoll_comm_t *made)
{
    gpucoll_status_t status;
    MPI_Comm bare;

    /* gpucoll duplicates what it is given, which would run the callbacks of the program's attributes. */
    if (PMPI_Comm_split(comm, 0, 0, &bare) != MPI_SUCCESS)
        return GPUCOLL_ERR_UNAVAILABLE;
    PMPI_Comm_set_errhandler(bare, MPI_ERRORS_RETURN);
    status = gpucoll_comm_from_mpi(bare, config, made);
    PMPI_Comm_free(&bare);
    return status;
}

/* If the first rank cannot make an id, all refuse the empty one. */
static gpucoll_status_t create_by_id(const struct gm_pool_entry *entry, const gpucoll_config_t *config,
                                     gpucoll_comm_t *made)
{
    gpucoll_id_t id = {0};
    gpucoll_status_t status;

    if (entry->rank == 0)
        gpucoll_get_id(&id);
    status = gpucoll_broadcast(&id, &id, sizeof id, GPUCOLL_UINT8, 0, entry->host, GPUCOLL_HOST, NULL);
    return status ? status : gpucoll_comm_from_id(&id, entry->rank, entry->ranks, config, made);
}

/* NULL on all ranks or on none. */
static gpucoll_comm_t open_gpucoll(struct gm_pool_entry *entry, MPI_Comm comm, int device, const char *consequence)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    gpucoll_comm_t made = NULL;

    config.name = entry->name;
    config.device = device;
    /* A call may be served on the GPUs at one time and on the host at another. `shm` has no other order. */
    if (device != GPUCOLL_DEVICE_NONE && entry->ranks > 2)
        config.reproducible = 1;
    /* NCCL's kernels and the transfers of a CUDA-aware MPI can wait for each other. */
    if (device != GPUCOLL_DEVICE_NONE && gm_mpi_is_cuda_aware())
        config.backends = "ipc,shm,mpi";
    if ((comm == MPI_COMM_NULL ? create_by_id(entry, &config, &made) : create_by_mpi(comm, &config, &made))) {
        warn_once(entry->rank, consequence);
        return NULL;
    }
    gpucoll_comm_set_label(made, gm_shared_label_print, &entry->label);
    gpucoll_comm_serve_watch(made, entry->watch);
    gpucoll_comm_use_mpi_arithmetic(made);
    if (gpucoll_comm_prepare(made) == GPUCOLL_OK)
        return made;
    warn_once(entry->rank, consequence);
    gpucoll_comm_destroy(made);
    return NULL;
}

/* NULL if there is none. */
static const char *route_of(gpucoll_comm_t comm, gpucoll_collective_t collective, gpucoll_stream_t stream)
{
    const char *route = NULL;

    gpucoll_comm_route(comm, collective, GPUCOLL_UINT8, GPUCOLL_SUM, stream, &route);
    return route;
}

/* Any other route goes through MPI anyway. */
static void open_host(struct gm_pool_entry *entry, MPI_Comm comm)
{
    const fenv_t programs = gm_hold_float_state();
    gpucoll_comm_t host = open_gpucoll(entry, comm, GPUCOLL_DEVICE_NONE, "leaving the collectives to MPI");
    const char *route = host ? route_of(host, GPUCOLL_BARRIER, GPUCOLL_HOST) : NULL;

    if (route && strcmp(route, "shm") == 0)
        entry->host = host;
    else if (route && strcmp(route, "shm+mpi") == 0 && gm_find_spread(host, &entry->spread))
        entry->across = host;
    else if (host)
        gpucoll_comm_destroy(host);
    fesetenv(&programs);
}

static struct gm_pool_entry *claim_idle(MPI_Group group)
{
    struct gm_pool_entry *entry;
    int likeness = MPI_UNEQUAL;

    pthread_mutex_lock(&pool.lock);
    for (entry = pool.first; entry; entry = entry->next) {
        if (!entry->busy && PMPI_Group_compare(entry->group, group, &likeness) == MPI_SUCCESS &&
            likeness == MPI_IDENT) {
            entry->busy = true;
            break;
        }
    }
    pthread_mutex_unlock(&pool.lock);
    return entry;
}

/* A number that no rank has offered before, or INT64_MAX if there is no room for another pool entry. */
static int64_t offer_id(void)
{
    int64_t id;
    int rank;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_mutex_lock(&pool.lock);
    id = pool.count < POOL_MAX ? ++pool.ids_offered << 32 | rank : INT64_MAX;
    pthread_mutex_unlock(&pool.lock);
    return id;
}

static void insert(struct gm_pool_entry *entry)
{
    struct gm_pool_entry **link = &pool.first;

    pthread_mutex_lock(&pool.lock);
    while (*link && (*link)->id < entry->id)
        link = &(*link)->next;
    entry->next = *link;
    *link = entry;
    pool.count++;
    pthread_mutex_unlock(&pool.lock);
}

static struct gm_pool_entry *allocate(MPI_Comm comm)
{
    struct gm_pool_entry *entry;
    size_t ranks;
    int size = 0, length;

    PMPI_Comm_size(comm, &size);
    ranks = (size_t)size;
    entry = calloc(1, sizeof *entry + 4 * ranks * sizeof *entry->table_space);
    if (!entry)
        return NULL;
    entry->sent = (struct gm_table){entry->table_space, entry->table_space + ranks};
    entry->received = (struct gm_table){entry->table_space + 2 * ranks, entry->table_space + 3 * ranks};
    entry->ranks = size;
    PMPI_Comm_rank(comm, &entry->rank);
    PMPI_Comm_get_name(comm, entry->name, &length);
    entry->name[LONGEST_NAME] = '\0';
    pthread_mutex_init(&entry->jobs_lock, NULL);
    return entry;
}

static void take_name(const struct gm_pool_entry *entry)
{
    gpucoll_comm_serve_watch(entry->host, entry->watch);
    gpucoll_comm_serve_watch(entry->across, entry->watch);
    gpucoll_comm_serve_watch(entry->device, entry->watch);
}

static void reuse(struct gm_pool_entry *entry, gpucoll_watch_t watch)
{
    gm_pool_drain(entry);
    pthread_mutex_lock(&pool.lock);
    entry->watch = watch;
    take_name(entry);
    pthread_mutex_unlock(&pool.lock);
}

void gm_pool_rename(gpucoll_watch_t watch)
{
    pthread_mutex_lock(&pool.lock);
    for (const struct gm_pool_entry *entry = pool.first; entry; entry = entry->next)
        if (entry->watch == watch)
            take_name(entry);
    pthread_mutex_unlock(&pool.lock);
}

bool gm_pool_acquire(MPI_Comm comm, const uint64_t label[2], gpucoll_site_t site, struct gm_pool_entry **entry)
{
    struct gm_pool_entry *idle, *fresh = allocate(comm);
    struct {
        int64_t idle, minus_idle, fresh;
    } most;
    MPI_Group group;
    bool exchanged, reused, wants_fresh;

    PMPI_Comm_group(comm, &group);
    idle = claim_idle(group);
    most.idle = idle ? idle->id : 0;
    most.minus_idle = -most.idle;
    most.fresh = fresh ? offer_id() : INT64_MAX;
    exchanged = PMPI_Allreduce(MPI_IN_PLACE, &most, 3, MPI_INT64_T, MPI_MAX, comm) == MPI_SUCCESS;
    reused = exchanged && idle && most.idle == -most.minus_idle;
    if (idle && !reused)
        gm_pool_release(idle);
    wants_fresh = exchanged && !reused && fresh && most.fresh != INT64_MAX;
    if (!wants_fresh || !gm_creation_begin(comm)) {
        PMPI_Group_free(&group);
        free(fresh);
        *entry = reused ? idle : NULL;
        if (reused)
            reuse(idle, gm_watch_of(comm));
        return !wants_fresh;
    }
    fresh->watch = gm_watch_of(comm);
    gm_label_share(&fresh->label, label, site);
    open_host(fresh, comm);
    gm_creation_end();
    fresh->id = most.fresh;
    fresh->group = group;
    fresh->busy = true;
    insert(fresh);
    *entry = fresh;
    return true;
}

void gm_pool_release(struct gm_pool_entry *entry)
{
    pthread_mutex_lock(&pool.lock);
    entry->busy = false;
    entry->watch = NULL;
    pthread_mutex_unlock(&pool.lock);
}

static void close_device(struct gm_pool_entry *entry)
{
    if (entry->device)
        gpucoll_comm_destroy(entry->device);
    gm_stream_destroy(&entry->stream);
    entry->device = NULL;
}

/* A CUDA-aware MPI moves data between GPUs better than a route through the host. */
static bool is_worth_using(const char *route)
{
    return route && (!gm_mpi_is_cuda_aware() || strcmp(route, "ipc") == 0);
}

static bool agree(const struct gm_pool_entry *entry, MPI_Comm comm, int *facts, int count)
{
    if (comm != MPI_COMM_NULL)
        return PMPI_Allreduce(MPI_IN_PLACE, facts, count, MPI_INT, MPI_LAND, comm) == MPI_SUCCESS;
    return gpucoll_allreduce(facts, facts, (size_t)count, GPUCOLL_INT32, GPUCOLL_MIN, entry->host, GPUCOLL_HOST,
                             NULL) == GPUCOLL_OK;
}

void gm_pool_open_device(struct gm_pool_entry *entry, MPI_Comm comm, int device)
{
    enum { USABLE, REDUCES, TAKES_TURNS, FACTS };
    const char *route = NULL;
    int facts[FACTS];
    bool is_staged;
    fenv_t programs;

    if (comm != MPI_COMM_NULL && !gm_creation_begin(comm))
        return;
    programs = gm_hold_float_state();
    entry->device_tried = true;
    entry->device = open_gpucoll(entry, comm, device, "copying the device buffers of MPI calls through the host");
    if (entry->device && gm_stream_create(&entry->stream))
        route = route_of(entry->device, GPUCOLL_BARRIER, entry->stream.handle);
    is_staged = route && strstr(route, "staged");
    facts[USABLE] = is_worth_using(route);
    facts[TAKES_TURNS] = route && strcmp(route, "ipc") == 0 && !gpucoll_comm_has_mps(entry->device);
    facts[REDUCES] = facts[USABLE] && route_of(entry->device, GPUCOLL_SCAN, entry->stream.handle);
    if (!agree(entry, comm, facts, FACTS) || !facts[USABLE])
        close_device(entry);
    entry->device_reduces = facts[REDUCES];
    entry->takes_turns = facts[TAKES_TURNS];
    entry->traits = entry->takes_turns ? GPUCOLL_HAS_TAKEN_TURN : is_staged ? GPUCOLL_WAS_STAGED : 0;
    fesetenv(&programs);
    if (comm != MPI_COMM_NULL)
        gm_creation_end();
}

void gm_pool_drain(struct gm_pool_entry *entry)
{
    if (entry->worker)
        gpucoll_worker_wait(entry->worker, entry->last_ticket, 1);
}

void gm_pool_destroy(gpucoll_site_t site)
{
    const fenv_t programs = gm_hold_float_state();

    for (struct gm_pool_entry *entry = pool.first; entry; entry = entry->next) {
        gpucoll_worker_destroy(entry->worker);
        gm_label_share(&entry->label, (uint64_t[2]){GM_FINALIZE}, site);
    }
    for (struct gm_pool_entry *entry; (entry = pool.first) != NULL; free(entry)) {
        pool.first = entry->next;
        close_device(entry);
        if (entry->host || entry->across)
            gpucoll_comm_destroy(entry->host ? entry->host : entry->across);
        PMPI_Group_free(&entry->group);
    }
    fesetenv(&programs);
}
