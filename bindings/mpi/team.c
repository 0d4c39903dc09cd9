#include "bindings/mpi/team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/report.h"

/* Each holds shared memory, and some of the communicators that MPI has, of which MPICH has about 2,000. */
enum { TEAMS_MAX = 32 };

static struct {
    pthread_mutex_t lock;
    struct gm_team *first; /* in order of id, which is one order for all ranks, whichever thread made what */
    int count;
    int64_t ids_offered;
} teams = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void warn_once(MPI_Comm comm, const char *consequence)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    int rank;

    PMPI_Comm_rank(comm, &rank);
    if (rank == 0 && !atomic_flag_test_and_set(&warned))
        gm_log(GM_LOG_WARN, "%s: %s", consequence, gpucoll_last_error());
}

/* NULL on all ranks or on none. */
static gpucoll_comm_t open_gpucoll(MPI_Comm comm, int device, const char *consequence)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    char name[MPI_MAX_OBJECT_NAME] = "";
    gpucoll_comm_t made = NULL;
    MPI_Comm bare;
    int length = 0;

    /* gpucoll duplicates what it is given, which would run the callbacks of the program's attributes. */
    if (PMPI_Comm_split(comm, 0, 0, &bare) != MPI_SUCCESS)
        return NULL;
    PMPI_Comm_set_errhandler(bare, MPI_ERRORS_RETURN);
    PMPI_Comm_get_name(comm, name, &length);
    PMPI_Comm_set_name(bare, comm == MPI_COMM_WORLD ? name : "one of the program's");
    config.device = device;
    if (gpucoll_comm_from_mpi(bare, &config, &made) != GPUCOLL_OK) {
        warn_once(comm, consequence);
    } else if (gpucoll_comm_prepare(made) != GPUCOLL_OK) {
        warn_once(comm, consequence);
        gpucoll_comm_destroy(made);
        made = NULL;
    }
    PMPI_Comm_free(&bare);
    return made;
}

/* NULL if there is none. */
static const char *route_of(gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    const char *route = NULL;

    gpucoll_comm_route(comm, GPUCOLL_BARRIER, GPUCOLL_UINT8, GPUCOLL_SUM, stream, &route);
    return route;
}

/* Any other route goes through MPI anyway. */
static gpucoll_comm_t open_host(MPI_Comm comm)
{
    gpucoll_comm_t host = open_gpucoll(comm, GPUCOLL_DEVICE_NONE, "leaving the collectives to MPI");
    const char *route = host ? route_of(host, GPUCOLL_HOST) : NULL;

    if (route && strcmp(route, "shm") == 0)
        return host;
    if (host)
        gpucoll_comm_destroy(host);
    return NULL;
}

static struct gm_team *claim_idle(MPI_Group group)
{
    struct gm_team *team;
    int likeness = MPI_UNEQUAL;

    pthread_mutex_lock(&teams.lock);
    for (team = teams.first; team; team = team->next) {
        if (!team->busy && PMPI_Group_compare(team->group, group, &likeness) == MPI_SUCCESS && likeness == MPI_IDENT) {
            team->busy = true;
            break;
        }
    }
    pthread_mutex_unlock(&teams.lock);
    return team;
}

/* A number that no rank has offered before, or INT64_MAX if there is no room for another team. */
static int64_t offer_id(void)
{
    int64_t id;
    int rank;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_mutex_lock(&teams.lock);
    id = teams.count < TEAMS_MAX ? ++teams.ids_offered << 32 | rank : INT64_MAX;
    pthread_mutex_unlock(&teams.lock);
    return id;
}

static void enrol(struct gm_team *team)
{
    struct gm_team **link = &teams.first;

    pthread_mutex_lock(&teams.lock);
    while (*link && (*link)->id < team->id)
        link = &(*link)->next;
    team->next = *link;
    *link = team;
    teams.count++;
    pthread_mutex_unlock(&teams.lock);
}

static struct gm_team *allocate(MPI_Comm comm)
{
    struct gm_team *team;
    size_t ranks;
    int size = 0;

    PMPI_Comm_size(comm, &size);
    ranks = (size_t)size;
    team = calloc(1, sizeof *team + 4 * ranks * sizeof *team->entries);
    if (team) {
        team->sent = (struct gm_table){team->entries, team->entries + ranks};
        team->received = (struct gm_table){team->entries + 2 * ranks, team->entries + 3 * ranks};
    }
    return team;
}

struct gm_team *gm_team_acquire(MPI_Comm comm)
{
    struct gm_team *idle, *fresh = allocate(comm);
    struct {
        int64_t idle, minus_idle, fresh;
    } most;
    MPI_Group group;
    bool voted, reused;

    PMPI_Comm_group(comm, &group);
    idle = claim_idle(group);
    most.idle = idle ? idle->id : 0;
    most.minus_idle = -most.idle;
    most.fresh = fresh ? offer_id() : INT64_MAX;
    voted = PMPI_Allreduce(MPI_IN_PLACE, &most, 3, MPI_INT64_T, MPI_MAX, comm) == MPI_SUCCESS;
    reused = voted && idle && most.idle == -most.minus_idle;
    if (idle && !reused)
        gm_team_release(idle);
    if (!voted || reused || !fresh || most.fresh == INT64_MAX) {
        PMPI_Group_free(&group);
        free(fresh);
        return reused ? idle : NULL;
    }
    fresh->host = open_host(comm);
    fresh->id = most.fresh;
    fresh->group = group;
    fresh->busy = true;
    enrol(fresh);
    return fresh;
}

void gm_team_release(struct gm_team *team)
{
    pthread_mutex_lock(&teams.lock);
    team->busy = false;
    pthread_mutex_unlock(&teams.lock);
}

static void close_device(struct gm_team *team)
{
    if (team->device)
        gpucoll_comm_destroy(team->device);
    if (team->stream)
        gm_cuda_stream_destroy(team->stream);
    team->device = NULL;
    team->stream = NULL;
}

void gm_team_open_device(struct gm_team *team, MPI_Comm comm, int device)
{
    int usable;

    team->device_tried = true;
    team->stream = gm_cuda_stream_create();
    team->device = open_gpucoll(comm, device, "copying the device buffers of MPI calls through the host");
    usable = team->stream && team->device && route_of(team->device, team->stream);
    if (PMPI_Allreduce(MPI_IN_PLACE, &usable, 1, MPI_INT, MPI_LAND, comm) != MPI_SUCCESS || !usable)
        close_device(team);
}

void gm_teams_destroy(void)
{
    for (struct gm_team *team; (team = teams.first) != NULL; free(team)) {
        teams.first = team->next;
        close_device(team);
        if (team->host)
            gpucoll_comm_destroy(team->host);
        PMPI_Group_free(&team->group);
    }
}
