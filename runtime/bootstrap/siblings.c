#include "runtime/bootstrap/siblings.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/host_info.h"
#include "runtime/cuda/gpu.h"
#include "runtime/net/address.h"

/* Processes in different containers can have the same id, and the same addresses. */
static struct gc_address nonce;

static void draw_nonce(void)
{
    gc_address_make(&nonce);
}

/* Among the ranks of this process, those that pass the same `context`. */
static gpucoll_status_t find(const struct gc_team *team, gc_CUcontext context, struct gc_siblings *siblings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int64_t place[] = {getpid(), (intptr_t)context};
    uint64_t mine, *all;

    pthread_once(&once, draw_nonce);
    mine = gc_hash(nonce.name, place, sizeof place);
    all = gc_team_gather(team, &mine, sizeof mine);
    if (!all)
        return GPUCOLL_ERR_MEMORY;
    for (int rank = 0; rank < team->size; rank++) {
        if (rank != team->rank && all[rank] == mine) {
            siblings->count++;
            siblings->ranks |= rank < 64 ? UINT64_C(1) << rank : 0;
        }
    }
    free(all);
    siblings->exist = gc_team_any(team, siblings->count > 0);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_siblings_find(const struct gc_team *team, struct gc_siblings *siblings)
{
    *siblings = (struct gc_siblings){0};
    return team->settings->nccl_rules ? find(team, team->gpu->context, siblings) : GPUCOLL_OK;
}

gpucoll_status_t gc_check_own_processes(const struct gc_team *team)
{
    struct gc_siblings found = {0};
    const gpucoll_status_t status = find(team, NULL, &found);

    return status || !found.exist
               ? status
               : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "some of the ranks share a process.\nGive each rank its own.");
}
