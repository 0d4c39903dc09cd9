/* Which failures count against the peer kernels. Only those may cost the user an older file. */
#include <stdio.h>
#include <string.h>

#include "bench/tune/tune.h"
#include "collectives/core/comm.h"

static bool is_disproved;

void tune_disprove_if(bool is_wrong_or_hung)
{
    is_disproved |= !bench_all(!is_wrong_or_hung);
}

bool tune_is_disproved(void)
{
    return is_disproved;
}

bool tune_succeeded(gpucoll_comm_t comm, gpucoll_status_t status)
{
    const struct gc_candidate *only = comm->routes[GC_DEVICE].candidates;
    const char *backend = comm->settings.backends;
    /* The library's error would blame GPUCOLL_BACKENDS, which is our choice and not the user's. */
    char message[GC_BACKENDS_MAX + 2 * GC_MESSAGE_MAX] = "";
    if (status != GPUCOLL_OK && *only->failure)
        snprintf(message, sizeof message, "cannot use %s: %s", backend, only->failure);
    bool ok = tune_agree(status == GPUCOLL_OK, "%s", *message ? message : gpucoll_last_error());
    if (!ok)
        tune_disprove_if(strcmp(backend, "peer") == 0 &&
                         (status == GPUCOLL_ERR_TIMEOUT || only->status == GPUCOLL_ERR_MISMATCH));
    return ok;
}
