#include "collectives/core/request.h"

#include <errno.h>
#include <stdlib.h>

void gc_requests_open(struct gc_requests *pool)
{
    *pool = (struct gc_requests){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void gc_requests_close(struct gc_requests *pool, const struct gc_gpu *gpu, gpucoll_status_t outcome)
{
    while (pool->all) {
        struct gpucoll_request *request = pool->all;

        pool->all = request->sibling;
        GC_CU_RELEASE(gpu, cuEventDestroy, request->event);
        free(request->transfers.items);
        if (request->holders)
            *request = (struct gpucoll_request){.outcome = outcome};
        else
            free(request);
    }
    pool->spare = NULL;
}

static struct gpucoll_request *find_or_make(struct gc_requests *pool)
{
    struct gpucoll_request *request;

    pthread_mutex_lock(&pool->lock);
    request = pool->spare;
    if (request) {
        pool->spare = request->next;
    } else if ((request = calloc(1, sizeof *request)) != NULL) {
        request->sibling = pool->all;
        pool->all = request;
    }
    if (request)
        request->holders = 1;
    pthread_mutex_unlock(&pool->lock);
    return request;
}

gpucoll_status_t gc_request_take(struct gc_requests *pool, enum gc_space space, struct gpucoll_request **request)
{
    struct gpucoll_request *taken = find_or_make(pool);
    gpucoll_status_t status = GPUCOLL_OK;

    if (!taken)
        return gc_fail_errno(ENOMEM, "make a request");
    taken->space = space;
    taken->queued = false;
    if (space == GC_DEVICE && !taken->event)
        status = gc_gpu_event(&taken->event);
    if (status)
        gc_request_drop(pool, taken);
    else
        *request = taken;
    return status;
}

void gc_request_drop(struct gc_requests *pool, struct gpucoll_request *request)
{
    if (!pool) {
        free(request);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    if (--request->holders == 0) {
        request->next = pool->spare;
        pool->spare = request;
    }
    pthread_mutex_unlock(&pool->lock);
}
