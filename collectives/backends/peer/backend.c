/* The peer kernels as a back end, for ranks of one host that have a GPU each. */
#include "collectives/backends/peer/backend.h"

#include <stdlib.h>

#include "collectives/backends/ipc/ipc.h"
#include "collectives/reduce/gpu/launch.h"
#include "runtime/bootstrap/siblings.h"

gpucoll_status_t gc_peer_describe(const struct gc_team *team, struct gc_node_gpus *node)
{
    gc_CUuuid *uuids = gc_team_gather(team, &team->gpu->uuid, sizeof *uuids);
    const gpucoll_status_t status =
        uuids ? gc_team_agree(team, gc_node_gpus_describe(node, uuids, team->size)) : GPUCOLL_ERR_MEMORY;

    free(uuids);
    return status;
}

static gpucoll_status_t match(const struct gc_team *team)
{
    struct gc_node_gpus *node = gc_team_calloc(team, sizeof *node);
    const gpucoll_status_t status = node ? gc_peer_describe(team, node) : GPUCOLL_ERR_MEMORY;

    free(node);
    return status;
}

/* A driver can report peer access that does not work, as it does behind some IOMMUs. */
static gpucoll_status_t open_tested(const struct gc_team *team, struct gc_engine **engine)
{
    struct gc_engine *opened = NULL;
    gpucoll_status_t status = gc_check_own_processes(team); /* one cannot open its own IPC handles */

    if (status || (status = gc_peer_open(team, &opened)) != GPUCOLL_OK)
        return status;
    status = gc_peer_self_test(team, opened);
    if (status)
        gc_engine_close(opened);
    else
        *engine = opened;
    return status;
}

const struct gc_backend gc_peer_backend = {
    .name = "peer",
    .space = GC_DEVICE,
    .scope = GC_SAME_HOST,
    .needs_own_gpus = true,
    .stands_alone = true,
    .probe = gc_kernels_probe,
    .match = match,
    .open = open_tested,
    .reclaim = gc_ipc_reclaim,
};
