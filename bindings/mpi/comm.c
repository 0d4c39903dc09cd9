#include "bindings/mpi/comm.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bindings/mpi/report.h"

/* A communicator is set up once MPI has spent about as long on its calls as the set-up takes. */
enum { BYTES_BEFORE_SET_UP = 4 << 20, BYTES_FOR_A_CALL = 8 << 10 };

static int key = MPI_KEYVAL_INVALID;
static atomic_bool closed;

/* MPI reuses a freed handle, so each thread's last answer holds only until this changes. */
static atomic_uint epoch = 1;

static int forget(MPI_Comm handle, int keyval, void *value, void *unused)
{
    struct gm_comm *comm = value;

    (void)handle, (void)keyval, (void)unused;
    epoch++;
    if (comm->team && !closed)
        gm_team_release(comm->team);
    free(comm);
    return MPI_SUCCESS;
}

static void create_key(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
}

/* Processes that were spawned or connected to may not have this library. All members give the same answer. */
static bool lies_in_world(MPI_Comm handle)
{
    MPI_Group group, world, strangers;
    int count = 0;

    PMPI_Comm_group(handle, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_difference(group, world, &strangers);
    PMPI_Group_size(strangers, &count);
    if (strangers != MPI_GROUP_EMPTY)
        PMPI_Group_free(&strangers);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return count == 0;
}

static struct gm_comm *meet(MPI_Comm handle)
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
    return known ? comm : meet(handle);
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

struct gm_team *gm_comm_team(struct gm_comm *comm, MPI_Comm handle, size_t bytes)
{
    if (comm->settled)
        return comm->team;
    if (comm->due > bytes + BYTES_FOR_A_CALL) {
        comm->due -= bytes + BYTES_FOR_A_CALL;
        return NULL;
    }
    comm->settled = true;
    comm->team = lies_in_world(handle) ? gm_team_acquire(handle) : NULL;
    return comm->team;
}

void gm_comms_close(void)
{
    closed = true;
    epoch++;
}
