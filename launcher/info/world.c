#include "launcher/info/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpucoll_handles.h"
#include "runtime/base/settings.h"

static gpucoll_comm_t world;

static void require(gpucoll_status_t status)
{
    if (status == GPUCOLL_OK)
        return;
    gc_log(GC_LOG_ERROR, "%s", gpucoll_last_error());
    exit(EXIT_FAILURE);
}

/* The value that this communicator needs in place of the user's, or NULL. */
static const char *own_value(enum gc_setting_id id)
{
    const struct gc_setting *setting = &gc_setting_table[id];
    struct gc_settings parsed = {0};

    if (id == GC_SETTING_DEVICE)
        return "none";
    if (id == GC_SETTING_BACKENDS) /* MPI works even where /dev/shm does not */
        return gpucoll_backend_available("mpi") == GPUCOLL_OK ? "mpi" : "shm";
    if (gc_settings_parse(&parsed, id, getenv(setting->name)) != GPUCOLL_OK || id == GC_SETTING_ON_FAULT ||
        (setting->shared && id != GC_SETTING_TIMEOUT))
        return setting->preset;
    return NULL;
}

/* gpucoll_init() takes its options from the environment alone. */
gpucoll_status_t gc_world_open(void)
{
    char *saved[GC_SETTING_COUNT];
    gpucoll_status_t status;

    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++) {
        const char *name = gc_setting_table[id].name, *own = own_value(id), *users = getenv(name);

        saved[id] = own ? strdup(users ? users : "") : NULL;
        if (saved[id])
            setenv(name, own, 1);
    }
    status = gpucoll_init(&world);
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++) {
        /* An empty value counts as unset. Removing it would move the environment under MPI's threads. */
        if (saved[id])
            setenv(gc_setting_table[id].name, saved[id], 1);
        free(saved[id]);
    }
    return status;
}

void gc_world_close(void)
{
    require(gpucoll_barrier(world, GPUCOLL_HOST, NULL)); /* the launcher ends every rank once one has failed */
    require(gpucoll_finalize());
}

int gc_world_rank(void)
{
    return gpucoll_rank(world);
}

int gc_world_size(void)
{
    return gpucoll_size(world);
}

static int32_t minimum(int32_t value)
{
    require(gpucoll_allreduce(&value, &value, 1, GPUCOLL_INT32, GPUCOLL_MIN, world, GPUCOLL_HOST, NULL));
    return value;
}

bool gc_world_all(bool condition)
{
    return minimum(condition);
}

double gc_world_max(double value)
{
    require(gpucoll_allreduce(&value, &value, 1, GPUCOLL_FLOAT64, GPUCOLL_MAX, world, GPUCOLL_HOST, NULL));
    return value;
}

void gc_world_broadcast(void *bytes, size_t size, int root)
{
    require(gpucoll_broadcast(bytes, bytes, size, GPUCOLL_UINT8, root, world, GPUCOLL_HOST, NULL));
}

void gc_world_gather(const void *own, void *all_on_rank_0, size_t size)
{
    require(gpucoll_gather(own, all_on_rank_0, size, GPUCOLL_UINT8, 0, world, GPUCOLL_HOST, NULL));
}

bool gc_world_agree(gpucoll_status_t status, char error[static GC_MESSAGE_MAX])
{
    char own[GC_MESSAGE_MAX] = "";
    int lowest;

    snprintf(own, sizeof own, "rank %d: %s", gc_world_rank(), gpucoll_last_error());
    lowest = minimum(status == GPUCOLL_OK ? INT32_MAX : gc_world_rank());
    if (lowest == INT32_MAX)
        return true;
    gc_world_broadcast(own, sizeof own, lowest);
    memcpy(error, own, sizeof own);
    return false;
}

static gpucoll_status_t create_without_mpi(const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    gpucoll_id_t id = {{0}};

    if (gc_world_rank() == 0)
        require(gpucoll_get_id(&id));
    gc_world_broadcast(&id, sizeof id, 0);
    return gpucoll_comm_from_id(&id, gc_world_rank(), gc_world_size(), config, comm);
}

gpucoll_status_t gc_world_create_comm(const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    int handle = 0;

    if (gpucoll_comm_handle(world, &handle) != GPUCOLL_OK)
        return create_without_mpi(config, comm);
    return gpucoll_comm_from_handle(handle, config, comm);
}
