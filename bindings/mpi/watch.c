#include "bindings/mpi/watch.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "bindings/mpi/report.h"
#include "bindings/mpi/waits.h"
#include "bindings/mpi/wrap.h"

struct gm_watch_record {
    uint64_t key; /* the handle */
    gpucoll_watch_t watch;
    int rank, size;
    int first_peer, peers; /* among those: all, or an intercommunicator's remote group */
    uint64_t id, children;
};

/* How often the same ranks have made a communicator among themselves, in the same way. */
struct occurrences {
    uint64_t key, count;
};

static struct {
    pthread_mutex_t lock;
    void *records, *occurrences; /* trees */
    atomic_uint epoch;           /* changes with the records */
    bool is_on;
    uint64_t balance[2]; /* and whether any call has failed */
    MPI_Request balancing;
} watches = {.lock = PTHREAD_MUTEX_INITIALIZER, .epoch = 1};

bool gm_is_profiling;
_Thread_local unsigned gm_traits;

/* With the lock held. */
static struct gm_watch_record *look_up(MPI_Comm handle)
{
    struct gm_watch_record **found = tfind(&(uint64_t){(uintptr_t)handle}, &watches.records, gm_compare_keys);

    return found ? *found : NULL;
}

static struct gm_watch_record *find(MPI_Comm handle)
{
    static _Thread_local struct answer {
        MPI_Comm handle;
        unsigned epoch;
        struct gm_watch_record *record;
    } last;
    const unsigned now = atomic_load_explicit(&watches.epoch, memory_order_acquire);

    if (last.handle != handle || last.epoch != now) {
        pthread_mutex_lock(&watches.lock);
        last = (struct answer){handle, now, look_up(handle)};
        pthread_mutex_unlock(&watches.lock);
    }
    return last.record;
}

gpucoll_watch_t gm_watch_of(MPI_Comm handle)
{
    const struct gm_watch_record *record = handle == MPI_COMM_NULL ? NULL : find(handle);

    return record ? record->watch : NULL;
}

static int watched_rank(const struct gm_watch_record *record, int peer)
{
    return record && peer >= 0 && peer < record->peers ? record->first_peer + peer : -1;
}

int gm_watched_rank(MPI_Comm handle, int peer)
{
    return watched_rank(find(handle), peer);
}

int gm_world_rank(MPI_Comm handle, int rank)
{
    const struct gm_watch_record *record;
    int found;

    pthread_mutex_lock(&watches.lock);
    record = look_up(handle);
    found = watched_rank(record, rank);
    if (found >= 0 && gpucoll_watch_members(record->watch))
        found = gpucoll_watch_members(record->watch)[found];
    pthread_mutex_unlock(&watches.lock);
    return found;
}

/* Going on without it would put this rank out of step. */
static void *require(void *memory)
{
    if (memory)
        return memory;
    gm_log(GM_LOG_ERROR, "there is no memory to keep track of an MPI communicator.");
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

/* MPI may give the handle out again before the thread that has freed it has removed its record. */
static void add(MPI_Comm handle, struct gm_watch_record model)
{
    struct gm_watch_record *record = require(malloc(sizeof *record)), **place;

    *record = model;
    record->key = (uintptr_t)handle;
    pthread_mutex_lock(&watches.lock);
    place = tsearch(record, &watches.records, gm_compare_keys);
    if (place)
        *place = record;
    watches.epoch++;
    pthread_mutex_unlock(&watches.lock);
    require(place);
}

static void unlist(MPI_Comm handle, const struct gm_watch_record *record)
{
    pthread_mutex_lock(&watches.lock);
    if (look_up(handle) == record)
        tdelete(record, &watches.records, gm_compare_keys);
    watches.epoch++;
    pthread_mutex_unlock(&watches.lock);
}

static void allgather(const void *own, void *all, size_t bytes)
{
    GM_MPI(Allgather)(own, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

void gm_watches_begin(void)
{
    const fenv_t programs = gm_hold_float_state();
    gpucoll_job_t job = {.allgather = allgather, .describe = gm_label_print, .find_message_wait = gm_find_message_wait};
    gpucoll_watch_t world;

    PMPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &job.size);
    watches.is_on = gpucoll_watch_job(&job, "MPI_COMM_WORLD", &world) == GPUCOLL_OK;
    if (watches.is_on) {
        add(MPI_COMM_WORLD,
            (struct gm_watch_record){.watch = world, .rank = job.rank, .size = job.size, .peers = job.size});
        gm_is_profiling = gpucoll_is_profiling();
        gm_waits_begin();
    }
    fesetenv(&programs);
}

/* A non-blocking collective cannot be taken for a blocking one that another rank is still in. */
void gm_watches_close(gpucoll_site_t site)
{
    int has_failed;

    if (!watches.is_on)
        return;
    pthread_mutex_lock(&watches.lock);
    tdestroy(watches.records, free);
    tdestroy(watches.occurrences, free);
    watches.records = watches.occurrences = NULL;
    watches.epoch++;
    pthread_mutex_unlock(&watches.lock);
    watches.balance[0] = gpucoll_watch_job_close(&(gpucoll_watched_call_t){.label = {GM_FINALIZE}}, site, &has_failed);
    watches.balance[1] = (uint64_t)has_failed;
    GM_MPI(Iallreduce)(MPI_IN_PLACE, watches.balance, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &watches.balancing);
}

static int raise_fault(MPI_Comm comm, gpucoll_status_t status)
{
    if (!status)
        return MPI_SUCCESS;
    gm_log(GM_LOG_ERROR, "%s", gpucoll_last_error());
    return gm_raise(comm, MPI_ERR_OTHER);
}

int gm_watches_end(void)
{
    if (!watches.is_on)
        return MPI_SUCCESS;
    watches.is_on = gm_is_profiling = false;
    GM_MPI(Wait)(&watches.balancing, MPI_STATUS_IGNORE);
    gm_waits_end();
    return raise_fault(MPI_COMM_WORLD, gpucoll_watch_job_end(watches.balance[1] ? 0 : watches.balance[0]));
}

int gm_watch_begin(gpucoll_watch_t watch, MPI_Comm comm, const gpucoll_watched_call_t *call, gpucoll_site_t site)
{
    return watch ? raise_fault(comm, gpucoll_watch_begin(watch, call, site)) : MPI_SUCCESS;
}

static bool is_call_on_parent(const struct gm_making *making)
{
    return making->record && !making->is_among_members && !making->is_nonblocking;
}

int gm_making_begin(struct gm_making *making)
{
    const gpucoll_watched_call_t call = gm_watched_by_name(making->name, GPUCOLL_WAITS_FOR_ALL);

    making->record = find(making->parent);
    if (making->record)
        making->lineage = gm_mix(making->record->id, making->is_among_members ? 0 : ++making->record->children);
    return is_call_on_parent(making) ? gm_watch_begin(making->record->watch, making->parent, &call, making->site)
                                     : MPI_SUCCESS;
}

static int first_in_world(MPI_Group group, MPI_Group world)
{
    int first = MPI_UNDEFINED;

    PMPI_Group_translate_ranks(group, 1, &(int){0}, world, &first);
    return first;
}

/* An intercommunicator's has both of its groups, in an order that both sides find alike. */
static MPI_Group find_group(MPI_Comm handle, MPI_Group world, struct gm_watch_record *record)
{
    MPI_Group local, remote, both;
    int is_inter = 0;

    PMPI_Comm_test_inter(handle, &is_inter);
    PMPI_Comm_group(handle, &local);
    PMPI_Group_size(local, &record->peers);
    if (!is_inter)
        return local;
    PMPI_Comm_remote_group(handle, &remote);
    if (first_in_world(local, world) < first_in_world(remote, world)) {
        record->first_peer = record->peers;
        PMPI_Group_union(local, remote, &both);
    } else {
        PMPI_Group_union(remote, local, &both);
    }
    PMPI_Group_size(remote, &record->peers);
    PMPI_Group_free(&remote);
    PMPI_Group_free(&local);
    return both;
}

/* NULL, with a size of 0, for a communicator that is not to be watched; or with its size, if it is like the world. */
static int *list_members(MPI_Comm handle, struct gm_watch_record *record)
{
    int likeness = MPI_UNEQUAL, *members = NULL;
    MPI_Group group, world;

    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    group = find_group(handle, world, record);
    PMPI_Group_rank(group, &record->rank);
    PMPI_Group_size(group, &record->size);
    PMPI_Group_compare(group, world, &likeness);
    if (likeness != MPI_IDENT) {
        members = require(malloc(2 * (size_t)record->size * sizeof *members));
        for (int rank = 0; rank < record->size; rank++)
            members[record->size + rank] = rank;
        PMPI_Group_translate_ranks(group, record->size, members + record->size, world, members);
    }
    for (int rank = 0; members && rank < record->size; rank++)
        if (members[rank] == MPI_UNDEFINED)
            record->size = 0;
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return members;
}

static uint64_t count_occurrence(uint64_t key)
{
    struct occurrences *added = require(malloc(sizeof *added)), **found;
    uint64_t count = 0;

    *added = (struct occurrences){.key = key};
    pthread_mutex_lock(&watches.lock);
    if ((found = tsearch(added, &watches.occurrences, gm_compare_keys)) != NULL)
        count = ++(*found)->count;
    pthread_mutex_unlock(&watches.lock);
    require(found);
    if (count > 1)
        free(added);
    return count; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

static uint64_t choose_id(const struct gm_making *making, const int *members, int size)
{
    uint64_t id = gm_mix(making->joins_groups ? 0 : making->lineage, making->tag);

    for (int rank = 0; members && rank < size; rank++)
        id = gm_mix(id, (uint64_t)members[rank]);
    return making->record && !making->is_among_members && !making->joins_groups ? id : gm_mix(id, count_occurrence(id));
}

/* A copy is not asked for its members, since one that is made without blocking must not be used yet. */
static void watch_made(const struct gm_making *making, MPI_Comm handle)
{
    const struct gm_watch_record *copied = making->is_copy ? making->record : NULL;
    struct gm_watch_record record = copied ? *copied : (struct gm_watch_record){0};
    int *listed = copied || making->is_nonblocking ? NULL : list_members(handle, &record);
    const int *members = copied ? gpucoll_watch_members(copied->watch) : listed;
    char name[MPI_MAX_OBJECT_NAME];

    if (record.size > 0) {
        snprintf(name, sizeof name, "from %s", making->name);
        record.id = choose_id(making, members, record.size);
        record.children = 0;
        record.watch = require(gpucoll_watch_create(record.id, members, record.size, record.rank, name));
        add(handle, record);
    }
    free(listed);
}

int gm_making_end(const struct gm_making *making, int code, const MPI_Comm *made)
{
    if (is_call_on_parent(making))
        gm_watch_end(making->record->watch, code);
    if (watches.is_on && code == MPI_SUCCESS && *made != MPI_COMM_NULL)
        watch_made(making, *made);
    return code;
}

int gm_watch_free(int (*mpi)(MPI_Comm *), MPI_Comm *handle, const char *name, gpucoll_site_t site)
{
    MPI_Comm freed = handle ? *handle : MPI_COMM_NULL;
    struct gm_watch_record *record = find(freed);
    const gpucoll_watched_call_t call = gm_watched_by_name(name, 0);
    const int code = mpi(handle);

    if (!record || code != MPI_SUCCESS)
        return code;
    unlist(freed, record);
    gpucoll_watch_destroy(record->watch, &call, site);
    free(record);
    return code;
}
