/*
 * The thread starts with the first communicator and lasts as long as the process, since peers take a link that closes
 * for a death. Other threads change what is under the lock, and then wake it: only it may touch the loop.
 */
#include "runtime/watch/watchdog.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/watch/ward.h"
#include "runtime/watch/wire.h"
#include "runtime/worker.h"

enum {
    CONNECT_PATIENCE_MS = 5000,
    CASUALTIES_MAX = 256,
    LAST_WORDS_MS = 300, /* for a verdict to reach every rank, before the first exit makes the launcher end the rest */
    HALT_NS = 20000000,  /* for kernels to see that they are to stop */
};

/* A communicator that was destroyed after a fault, which a rank that was stopped meanwhile may yet ask about. */
struct casualty {
    uint64_t id;
    gpucoll_status_t fault;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uv_loop_t loop;
    uv_async_t bell;
    uv_timer_t timer;
    bool has_loop, running, forked;
    int far; /* a socket for the thread to listen on, or -1 */
    struct gc_address own;
    struct gc_ward *wards;
    struct gc_neighbour *neighbours;
    struct casualty casualties[CASUALTIES_MAX]; /* the latest */
    size_t casualty_count;
    int64_t ends_at; /* when the process is to exit, after a fault */
} dog = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .far = -1};

static void wake(void)
{
    if (!dog.forked)
        uv_async_send(&dog.bell);
}

static void warn(struct gc_watch *watch, const char *text)
{
    (void)watch;
    gc_log(GC_LOG_WARN, "%s", text);
}

static bool ends_job(const struct gc_watch *watch, const struct gc_verdict *verdict)
{
    return verdict->fatal || watch->health->settings->on_fault == GC_ON_FAULT_ABORT;
}

static bool announce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    if (!ends_job(watch, verdict))
        return false;
    if (!dog.ends_at)
        gc_log(GC_LOG_ERROR, "%s", verdict->text);
    return true;
}

static void enforce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    if (!ends_job(watch, verdict)) {
        gc_health_settle(watch->health, verdict->status, verdict->text);
        return;
    }
    if (!verdict->printed)
        announce(watch, verdict);
    gc_health_doom(watch->health, verdict->status);
    if (!dog.ends_at)
        dog.ends_at = gc_link_clock() + LAST_WORDS_MS;
}

static void look_elsewhere(const struct gc_watch *watch, char note[static GC_NOTE_SIZE])
{
    char call[GC_NOTE_SIZE];

    for (const struct gc_ward *ward = dog.wards; ward; ward = ward->next) {
        const struct gc_watch *other = &ward->watch;

        if (other != watch && other->stall.call && other->stall.milliseconds > 0) {
            snprintf(note, GC_NOTE_SIZE, "waiting on communicator \"%s\", in %.100s", other->health->settings->name,
                     gc_describe_call(other->vocabulary, other->stall, call));
            return;
        }
    }
}

static const struct gc_watch_actions actions = {warn, announce, enforce, look_elsewhere};

static _Noreturn void end_process(void)
{
    bool drains = false;

    for (const struct gc_ward *ward = dog.wards; ward; ward = ward->next)
        drains |= gc_health_prepare_exit(ward->watch.health);
    if (drains)
        nanosleep(&(struct timespec){0, HALT_NS}, NULL);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(EXIT_FAILURE);
}

static gpucoll_status_t fault_of(uint64_t id)
{
    for (size_t i = 0; i < CASUALTIES_MAX; i++)
        if (dog.casualties[i].id == id)
            return dog.casualties[i].fault;
    return GPUCOLL_OK;
}

static void hear(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct gc_ward *ward = dog.wards;

    (void)context;
    if (!message)
        return;
    while (ward && ward->watch.id != message->communicator)
        ward = ward->next;
    if (ward)
        gc_watch_hear(&ward->watch, link, message);
    else
        gc_watch_disclaim(link, message, fault_of(message->communicator));
    if (message->kind == GC_HISTORY)
        wake();
}

static void hear_neighbour(void *context, struct gc_link *link, const struct gc_message *message)
{
    if (message && message->kind != GC_WELCOME)
        hear(context, link, message);
    else
        wake();
}

/* The oldest of the largest communicators stands for the job. An empty reply says to ask another rank. */
static void inspect(struct gc_link *link)
{
    struct gc_ward *chosen = dog.wards;

    for (struct gc_ward *ward = dog.wards; ward; ward = ward->next)
        if (ward->watch.ranks >= chosen->watch.ranks)
            chosen = ward;
    if (chosen)
        gc_tour_begin(&chosen->tour, &chosen->watch, link);
    else
        gc_link_close(link);
}

static void tend_neighbours(void)
{
    for (struct gc_neighbour **place = &dog.neighbours, *neighbour; (neighbour = *place) != NULL;) {
        if (neighbour->holders > 0) {
            gc_neighbour_tend(neighbour);
            place = &neighbour->next;
            continue;
        }
        if (neighbour->link)
            gc_link_close(neighbour->link);
        *place = neighbour->next;
        free(neighbour);
    }
}

static void see_off(struct gc_ward **place)
{
    struct gc_ward *ward = *place;
    const gpucoll_status_t fault = atomic_load(&ward->watch.health->status);

    if (fault)
        dog.casualties[dog.casualty_count++ % CASUALTIES_MAX] = (struct casualty){ward->watch.id, fault};
    gc_tour_end(&ward->tour);
    gc_watch_end(&ward->watch);
    for (int i = 0; i < 2; i++)
        if (ward->watch.sides[i].neighbour)
            ward->watch.sides[i].neighbour->holders--;
    *place = ward->next;
    ward->left = true;
}

static void on_timer(uv_timer_t *timer);

static void tend(void)
{
    int pause;

    pthread_mutex_lock(&dog.lock);
    pause = dog.ends_at ? GC_WATCH_TICK_MS : GC_WATCH_IDLE_TICK_MS;
    if (dog.ends_at && gc_link_clock() >= dog.ends_at)
        end_process();
    if (dog.far >= 0)
        gc_wire_listen(dog.far, false);
    dog.far = -1;
    for (struct gc_ward **place = &dog.wards; *place && !dog.ends_at;) {
        struct gc_ward *ward = *place;
        int due;

        /* A verdict that is on its way out must reach the others first, and a thread inside MPI may never come out. */
        if (ward->leaving && ward->watch.role != GC_TELLING && !atomic_load(&ward->watch.health->in_mpi)) {
            see_off(place);
            continue;
        }
        due = ward->watch.health->alert ? gc_watch_tend(&ward->watch) : GC_WATCH_TICK_MS;
        pause = due < pause ? due : pause;
        gc_tour_tend(&ward->tour);
        place = &ward->next;
    }
    tend_neighbours();
    if (dog.wards)
        uv_timer_start(&dog.timer, on_timer, (uint64_t)pause, 0);
    pthread_cond_broadcast(&dog.changed);
    pthread_mutex_unlock(&dog.lock);
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    tend();
}

static void on_bell(uv_async_t *bell)
{
    (void)bell;
    tend();
}

static void *run(void *context)
{
    (void)context;
    uv_run(&dog.loop, UV_RUN_DEFAULT);
    return NULL;
}

static void lock(void)
{
    pthread_mutex_lock(&dog.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&dog.lock);
}

static void after_fork(void)
{
    gc_wire_disown();
    dog.forked = true;
    unlock();
}

static gpucoll_status_t make_loop(void)
{
    const gpucoll_status_t status = gc_address_make(&dog.own);
    int error = status ? 0 : uv_loop_init(&dog.loop);

    if (status || error)
        return status ? status : gc_fail_errno(-error, "make an event loop");
    gc_wire_start(&(struct gc_wire_setup){&dog.loop, &dog.lock, &dog.own, hear, inspect});
    error = uv_async_init(&dog.loop, &dog.bell, on_bell);
    if (error || !gc_wire_listen(gc_address_bind_near(&dog.own), false))
        return gc_fail_errno(error ? -error : errno, "listen on a socket");
    gc_wire_listen(gc_address_bind_status(&dog.own), true);
    uv_timer_init(&dog.loop, &dog.timer);
    pthread_atfork(lock, unlock, after_fork);
    return GPUCOLL_OK;
}

/* With the lock held. It is tried once. */
static gpucoll_status_t start(void)
{
    gpucoll_status_t status;
    pthread_t thread;

    if (dog.has_loop)
        return dog.running && !dog.forked ? GPUCOLL_OK : gc_fail(GPUCOLL_ERR_SYSTEM, "the watchdog is not running.");
    dog.has_loop = true;
    status = make_loop();
    if (!status)
        status = gc_thread_start(&thread, "gpucoll-watch", run, NULL);
    dog.running = !status && pthread_detach(thread) == 0;
    return status;
}

gpucoll_status_t gc_watchdog_start(struct gc_address *own)
{
    gpucoll_status_t status;

    lock();
    status = start();
    *own = dog.own;
    unlock();
    return status;
}

void gc_watchdog_open_port(struct gc_address *own)
{
    lock();
    if (!dog.own.port)
        dog.far = gc_address_bind_far(&dog.own);
    *own = dog.own;
    wake();
    while (dog.far >= 0)
        pthread_cond_wait(&dog.changed, &dog.lock);
    unlock();
}

static struct gc_neighbour *hold_neighbour(const struct gc_address *address)
{
    struct gc_neighbour *neighbour = dog.neighbours;

    while (neighbour && neighbour->address.name != address->name)
        neighbour = neighbour->next;
    if (!neighbour && (neighbour = malloc(sizeof *neighbour)) != NULL) {
        *neighbour = (struct gc_neighbour){*address, hear_neighbour, .next = dog.neighbours};
        dog.neighbours = neighbour;
    }
    if (neighbour)
        neighbour->holders++;
    return neighbour;
}

/* The thread signals at every tick, for as long as there is a ward. */
static gpucoll_status_t join_side(struct gc_watch *watch, int side)
{
    const int rank = (watch->rank + (side ? 1 : watch->ranks - 1)) % watch->ranks;
    const struct gc_neighbour *neighbour = watch->sides[side].neighbour = hold_neighbour(&watch->addresses[rank]);

    if (!neighbour)
        return gc_fail_errno(ENOMEM, "watch a communicator");
    wake();
    while (!neighbour->welcomes &&
           (!neighbour->tried_at || (neighbour->link && gc_link_clock() < neighbour->tried_at + CONNECT_PATIENCE_MS)))
        pthread_cond_wait(&dog.changed, &dog.lock);
    if (neighbour->welcomes)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot connect to rank %d on %s.", rank, watch->addresses[rank].host);
}

gpucoll_status_t gc_watchdog_join(struct gc_ward *ward)
{
    gpucoll_status_t status = GPUCOLL_OK;

    lock();
    ward->watch.actions = &actions;
    ward->next = dog.wards;
    dog.wards = ward;
    if (ward->watch.ranks > 1)
        status = join_side(&ward->watch, 1);
    if (ward->watch.ranks > 2 && !status)
        status = join_side(&ward->watch, 0);
    unlock();
    return status;
}

void gc_watchdog_arm(struct gc_ward *ward)
{
    lock();
    ward->watch.health->alert = wake;
    wake();
    unlock();
}

void gc_watchdog_name_gpu(struct gc_ward *ward, const char *bus_id)
{
    if (!ward)
        return;
    lock();
    snprintf(ward->watch.gpu, sizeof ward->watch.gpu, "%s", bus_id);
    unlock();
}

void gc_watchdog_release(struct gc_ward *ward)
{
    if (!ward)
        return;
    if (ward->addresses) {
        lock();
        ward->leaving = true;
        wake();
        while (!ward->left && !dog.forked)
            pthread_cond_wait(&dog.changed, &dog.lock);
        ward->watch.health->alert = NULL;
        unlock();
    }
    free(ward->addresses);
    free(ward);
}
