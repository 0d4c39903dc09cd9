#include "runtime/net/loop.h"

#include <stdlib.h>
#include <uv.h>

#include "runtime/base/descriptors.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/wait.h"
#include "runtime/base/worker.h"
#include "runtime/net/stream.h"

enum { MILLISECOND_NS = 1000000 };

struct loop {
    uv_loop_t uv;
    uv_async_t bell;
    uv_timer_t timer;
    struct loop *inherited; /* a parent process's, which libuv has no way to free */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t tended;
    struct loop *loop;
    atomic_bool running;
    struct gc_service *services;
} net = {.lock = PTHREAD_MUTEX_INITIALIZER, .tended = PTHREAD_COND_INITIALIZER};

void gc_net_lock(void)
{
    pthread_mutex_lock(&net.lock);
}

void gc_net_unlock(void)
{
    pthread_mutex_unlock(&net.lock);
}

void gc_net_wait(void)
{
    pthread_cond_wait(&net.tended, &net.lock);
}

void gc_net_wake(struct gc_service *service)
{
    if (!atomic_exchange(&service->woken, true) && atomic_load(&net.running))
        uv_async_send(&net.loop->bell);
}

int64_t gc_net_clock(void)
{
    static struct gc_stopwatch stopwatch;

    return gc_stopwatch_read(&stopwatch, gc_now()) / MILLISECOND_NS + 1;
}

uv_loop_t *gc_net_loop(void)
{
    return &net.loop->uv;
}

static void on_timer(uv_timer_t *timer)
{
    const int64_t now = gc_now() / MILLISECOND_NS;
    int64_t next = now + GC_NET_IDLE;

    gc_net_lock();
    for (struct gc_service *service = net.services; service; service = service->next) {
        if (atomic_exchange(&service->woken, false) || now >= service->due_at)
            service->due_at = now + service->tend();
        if (service->due_at < next)
            next = service->due_at;
    }
    uv_timer_start(timer, on_timer, next > now ? (uint64_t)(next - now) : 1, 0);
    pthread_cond_broadcast(&net.tended);
    gc_net_unlock();
}

static void on_bell(uv_async_t *bell)
{
    on_timer(bell->data);
}

static void *run(void *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    return NULL;
}

static void after_fork(void)
{
    atomic_store(&net.running, false);
    gc_streams_disown();
    for (; net.services; net.services = net.services->next) {
        net.services->forget();
        net.services->added = false;
        atomic_store(&net.services->woken, false);
    }
    net.tended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    gc_net_unlock();
}

static int open_loop(struct loop *loop)
{
    int error = uv_loop_init(&loop->uv);

    if (error)
        return error;
    error = uv_async_init(&loop->uv, &loop->bell, on_bell);
    if (error) {
        uv_loop_close(&loop->uv);
        return error;
    }
    loop->bell.data = &loop->timer;
    return uv_timer_init(&loop->uv, &loop->timer);
}

static void close_loop(struct loop *loop)
{
    uv_close((uv_handle_t *)&loop->bell, NULL);
    uv_close((uv_handle_t *)&loop->timer, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
}

static gpucoll_status_t start_thread(void)
{
    struct loop *loop = malloc(sizeof *loop);
    const int error = loop ? open_loop(loop) : UV_ENOMEM;
    pthread_t thread = {0};
    gpucoll_status_t status;

    if (error) {
        free(loop);
        return gc_fail_errno(-error, "make an event loop");
    }
    status = gc_thread_start(&thread, "gpucoll-watch", run, loop);
    if (status) {
        close_loop(loop);
        free(loop);
        return status;
    }
    pthread_detach(thread);
    if (!net.loop)
        pthread_atfork(gc_net_lock, gc_net_unlock, after_fork);
    loop->inherited = net.loop;
    net.loop = loop;
    atomic_store(&net.running, true);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_net_start(struct gc_service *service)
{
    gpucoll_status_t status = GPUCOLL_OK;

    if (!atomic_load(&net.running)) {
        gc_descriptors_reserve();
        status = start_thread();
        gc_descriptors_release();
    }
    if (status || service->added)
        return status;
    service->added = true;
    service->next = net.services;
    net.services = service;
    atomic_store(&service->woken, false);
    return GPUCOLL_OK;
}
