#include "bindings/mpi/comm.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bindings/mpi/report.h"
#include "bindings/mpi/watch.h"

/* A communicator is set up once MPI has spent about as long on its calls as the set-up takes. */
enum { BYTES_BEFORE_SET_UP = 4 << 20, BYTES_FOR_A_CALL = 8 << 10 };

/* A set-up that must wait for the program is tried again after this, which makes the trying cheap. */
enum { BYTES_BEFORE_NEXT_TRY = 256 << 10 };

static int key = MPI_KEYVAL_INVALID;
static atomic_bool closed;

/* MPI reuses a freed handle, so each thread's last answer holds only until this changes. */
static atomic_uint epoch = 1;

static int delete_record(MPI_Comm handle, int keyval, void *value, void *unused)
{
    struct gm_comm *comm = value;

    (void)handle, (void)keyval, (void)unused;
    epoch++;
    if (comm->entry && !closed)
        gm_pool_release(comm->entry);
    free(comm);
    return MPI_SUCCESS;
}

static void create_key(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_record, &key, NULL);
}

static bool lies_in_world(int (*group_of)(MPI_Comm, MPI_Group *), MPI_Comm handle)
{
    MPI_Group group, world, outsiders = MPI_GROUP_EMPTY;
    int count = 0, likeness = MPI_UNEQUAL;

    group_of(handle, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    /* A difference takes quadratic time in Open MPI. */
    PMPI_Group_compare(group, world, &likeness);
    if (likeness == MPI_UNEQUAL)
        PMPI_Group_difference(group, world, &outsiders);
    PMPI_Group_size(outsiders, &count);
    if (outsiders != MPI_GROUP_EMPTY)
        PMPI_Group_free(&outsiders);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return count == 0;
}

bool gm_comm_lies_in_world(struct gm_comm *comm, MPI_Comm handle)
{
    if (comm->members == GM_NOT_CHECKED)
        comm->members =
            lies_in_world(PMPI_Comm_group, handle) && (!comm->is_inter || lies_in_world(PMPI_Comm_remote_group, handle))
                ? GM_IN_WORLD
                : GM_BEYOND_WORLD;
    return comm->members == GM_IN_WORLD;
}

static struct gm_comm *create_record(MPI_Comm handle)
{
    struct gm_comm *comm = calloc(1, sizeof *comm);
    int is_inter = 0;

    /* Going on without it would put this rank out of step. */
    if (!comm || PMPI_Comm_set_attr(handle, key, comm) != MPI_SUCCESS) {
        gm_log(GM_LOG_ERROR, "there is no memory to keep track of an MPI communicator.");
        PMPI_Abort(handle, EXIT_FAILURE);
        abort();
    }
    PMPI_Comm_test_inter(handle, &is_inter);
    PMPI_Comm_rank(handle, &comm->rank);
    PMPI_Comm_size(handle, &comm->ranks);
    comm->watch = gm_watch_of(handle);
    comm->is_inter = is_inter;
    comm->settled = comm->ranks == 1;
    comm->due = handle == MPI_COMM_WORLD ? 0 : BYTES_BEFORE_SET_UP;
    return comm;
}

static struct gm_comm *look_up(MPI_Comm handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct gm_comm *comm = NULL;
    int started = 0, known = 0;

    PMPI_Initialized(&started);
    if (!started || closed || !handle || handle == MPI_COMM_NULL)
        return NULL;
    pthread_once(&once, create_key);
    if (PMPI_Comm_get_attr(handle, key, &comm, &known) != MPI_SUCCESS)
        return NULL;
    return known ? comm : create_record(handle);
}

struct gm_comm *gm_comm_find(MPI_Comm handle)
{
    static _Thread_local struct answer {
        MPI_Comm handle;
        unsigned epoch;
        struct gm_comm *comm;
    } last;
    const unsigned now = atomic_load_explicit(&epoch, memory_order_acquire);

    if (last.handle != handle || last.epoch != now || !last.comm)
        last = (struct answer){handle, now, look_up(handle)};
    return last.comm;
}

/* A non-blocking collective cannot wait for a set-up. Across hosts, none is taken. */
void gm_comms_begin(void)
{
    struct gm_comm *world = gm_comm_find(MPI_COMM_WORLD);

    if (world && gm_order_is_one_host(&world->order, MPI_COMM_WORLD))
        gm_comm_pool_entry(world, MPI_COMM_WORLD, 0, (uint64_t[2]){GM_INIT}, NULL);
}

bool gm_comm_count(struct gm_comm *comm, size_t bytes)
{
    comm->due -= comm->due < bytes + BYTES_FOR_A_CALL ? comm->due : bytes + BYTES_FOR_A_CALL;
    return comm->due == 0;
}

struct gm_pool_entry *gm_comm_pool_entry(struct gm_comm *comm, MPI_Comm handle, size_t bytes, const uint64_t label[2],
                                         gpucoll_site_t site)
{
    if (comm->settled || !gm_comm_count(comm, bytes))
        return comm->entry;
    comm->settled = !gm_comm_lies_in_world(comm, handle) || gm_pool_acquire(handle, label, site, &comm->entry);
    comm->due = BYTES_BEFORE_NEXT_TRY;
    if (comm->entry && comm->entry->host)
        gm_order_note_one_host(&comm->order);
    return comm->entry;
}

void gm_comm_rename(MPI_Comm handle, const char *name)
{
    gpucoll_watch_t watch = gm_watch_of(handle);

    if (!watch)
        return;
    gpucoll_watch_set_name(watch, *name ? name : "unnamed");
    gm_pool_rename(watch);
}

bool gm_comms_close(void)
{
    const bool was_open = !atomic_exchange(&closed, true);

    epoch++;
    return was_open;
}

bool gm_comms_are_closed(void)
{
    return closed;
}
