/*
 * The thread starts with the first communicator and lasts as long as the process, since peers take a link that closes
 * for a death. Other threads change what is under the lock, and then wake it: only it may touch the loop.
 */
#include "runtime/watch/watchdog.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/process.h"
#include "runtime/watch/watch.h"
#include "runtime/watch/wire.h"
#include "runtime/worker.h"

enum {
    CONNECT_PATIENCE_MS = 5000,
    LAST_WORDS_MS = 300, /* for a verdict to reach every rank, before the first exit makes the launcher end the rest */
    HALT_NS = 20000000,  /* for kernels to see that they are to stop; MPS takes it badly if they are killed */
};

struct neighbour {
    struct gc_neighbour state;
    struct gc_address address;
    int holders;
    bool tried;
    struct neighbour *next;
};

struct gc_ward {
    struct gc_watch watch;
    struct gc_address *addresses;
    bool leaving, left;
    struct gc_round *tour; /* for gpurun --status */
    struct gc_link *inspector;
    struct gc_ward *next; /* older */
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
    struct neighbour *neighbours;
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

static bool announce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    if (watch->health->settings->on_fault != GC_ON_FAULT_ABORT)
        return false;
    if (!dog.ends_at)
        gc_log(GC_LOG_ERROR, "%s", verdict->text);
    return true;
}

static void enforce(struct gc_watch *watch, const struct gc_verdict *verdict)
{
    if (watch->health->settings->on_fault != GC_ON_FAULT_ABORT) {
        gc_health_settle(watch->health, verdict->status, verdict->text);
        return;
    }
    if (!verdict->printed)
        announce(watch, verdict);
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
    for (const struct gc_ward *ward = dog.wards; ward; ward = ward->next)
        gc_health_halt(ward->watch.health);
    nanosleep(&(struct timespec){0, HALT_NS}, NULL);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(EXIT_FAILURE);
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
        gc_watch_disclaim(link, message);
    if (message->kind == GC_HISTORY)
        wake();
}

static void hear_neighbour(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct gc_neighbour *neighbour = context;

    if (message && message->kind != GC_WELCOME) {
        hear(NULL, link, message);
        return;
    }
    if (message) {
        neighbour->welcomed = true;
    } else {
        neighbour->link = NULL;
        neighbour->lost_at = neighbour->welcomed ? gc_link_clock() : 0;
        wake();
    }
    pthread_cond_broadcast(&dog.changed);
}

static bool always(void *context, int rank)
{
    (void)context, (void)rank;
    return true;
}

static void end_tour(struct gc_ward *ward, const char *text)
{
    gc_wire_finish(ward->inspector, text);
    gc_round_free(ward->tour);
    ward->tour = NULL;
}

static void report_status(void *context)
{
    struct gc_ward *ward = context;
    const struct gc_case facts = gc_watch_case(&ward->watch, ward->tour);
    char *text;

    gc_watch_answer(&ward->watch, (struct gc_divergence){0}, &ward->tour->answers[ward->watch.rank]);
    text = gc_case_status(&facts);
    end_tour(ward, text ? text : "");
    free(text);
}

/* The oldest of the largest communicators stands for the job. An empty reply says to ask another rank. */
static void inspect(struct gc_link *link)
{
    struct gc_ward *chosen = dog.wards;

    for (struct gc_ward *ward = dog.wards; ward; ward = ward->next)
        if (ward->watch.ranks >= chosen->watch.ranks)
            chosen = ward;
    if (!chosen || chosen->tour ||
        (chosen->tour = gc_round_new(chosen->addresses, chosen->watch.rank, chosen->watch.ranks)) == NULL) {
        gc_link_close(link);
        return;
    }
    gc_message_begin(&chosen->tour->message, GC_QUESTION, chosen->watch.id, chosen->watch.rank);
    chosen->tour->message.question.curious = true;
    chosen->tour->keeps_going = always;
    chosen->tour->on_end = report_status;
    chosen->tour->context = chosen;
    chosen->inspector = link;
    gc_round_tend(chosen->tour);
}

static void tend_neighbours(void)
{
    for (struct neighbour **place = &dog.neighbours, *neighbour; (neighbour = *place) != NULL;) {
        if (neighbour->holders > 0 && !neighbour->tried)
            neighbour->state.link = gc_link_open(&neighbour->address, hear_neighbour, &neighbour->state);
        neighbour->tried = true;
        if (neighbour->holders > 0) {
            place = &neighbour->next;
            continue;
        }
        if (neighbour->state.link)
            gc_link_close(neighbour->state.link);
        *place = neighbour->next;
        free(neighbour);
    }
}

/* A verdict that is on its way out must reach the others first. */
static void see_off(struct gc_ward **place)
{
    struct gc_ward *ward = *place;

    if (ward->tour)
        end_tour(ward, "");
    gc_watch_end(&ward->watch);
    for (int i = 0; i < 2; i++)
        if (ward->watch.sides[i].neighbour)
            ((struct neighbour *)ward->watch.sides[i].neighbour)->holders--;
    *place = ward->next;
    ward->left = true;
}

static void on_timer(uv_timer_t *timer);

static void tend(void)
{
    int pause = GC_WATCH_TICK_MS;

    pthread_mutex_lock(&dog.lock);
    if (dog.ends_at && gc_link_clock() >= dog.ends_at)
        end_process();
    if (dog.far >= 0)
        gc_wire_listen(dog.far, false);
    dog.far = -1;
    for (struct gc_ward **place = &dog.wards; *place && !dog.ends_at;) {
        struct gc_ward *ward = *place;
        int due;

        if (ward->leaving && ward->watch.role != GC_TELLING) {
            see_off(place);
            continue;
        }
        due = ward->watch.health->alert ? gc_watch_tend(&ward->watch) : GC_WATCH_TICK_MS;
        pause = due < pause ? due : pause;
        if (ward->tour)
            gc_round_tend(ward->tour);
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

/* Only a communicator that spans hosts opens a port. */
static gpucoll_status_t introduce(const struct gc_team *team, struct gc_ward *ward)
{
    uint64_t words[3] = {0};
    struct gc_address own;
    gpucoll_status_t status;

    lock();
    status = start();
    own = dog.own;
    unlock();
    status = gc_team_agree(team, status);
    if (status)
        return status;
    if (team->rank == 0)
        words[0] = gc_hash(own.name, &(int64_t){gc_now()}, sizeof(int64_t));
    words[1] = own.network;
    words[2] = ~own.network;
    MPI_Allreduce(MPI_IN_PLACE, words, 3, MPI_UINT64_T, MPI_BOR, team->mpi);
    ward->watch.id = words[0];
    lock();
    if (words[1] & words[2] && !dog.own.port)
        dog.far = gc_address_bind_far(&dog.own);
    own = dog.own;
    wake();
    while (dog.far >= 0)
        pthread_cond_wait(&dog.changed, &dog.lock);
    unlock();
    ward->watch.addresses = ward->addresses = gc_team_gather(team, &own, sizeof own);
    return ward->addresses ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;
}

static struct gc_neighbour *hold_neighbour(const struct gc_address *address)
{
    struct neighbour *neighbour = dog.neighbours;

    while (neighbour && neighbour->address.name != address->name)
        neighbour = neighbour->next;
    if (!neighbour && (neighbour = calloc(1, sizeof *neighbour)) != NULL) {
        *neighbour = (struct neighbour){.address = *address, .next = dog.neighbours};
        dog.neighbours = neighbour;
    }
    if (!neighbour)
        return NULL;
    neighbour->holders++;
    return &neighbour->state;
}

static gpucoll_status_t join_side(struct gc_watch *watch, int side, const struct timespec *deadline)
{
    const int rank = (watch->rank + (side ? 1 : watch->ranks - 1)) % watch->ranks;
    const struct neighbour *neighbour;

    watch->sides[side].neighbour = hold_neighbour(&watch->addresses[rank]);
    neighbour = (struct neighbour *)watch->sides[side].neighbour;
    if (!neighbour)
        return gc_fail_errno(ENOMEM, "watch a communicator");
    wake();
    while (!neighbour->state.welcomed && (!neighbour->tried || neighbour->state.link) &&
           pthread_cond_timedwait(&dog.changed, &dog.lock, deadline) == 0)
        continue;
    if (neighbour->state.welcomed)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot connect to rank %d on %s.", rank, watch->addresses[rank].host);
}

static gpucoll_status_t join_ring(struct gc_ward *ward)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CONNECT_PATIENCE_MS / 1000;
    lock();
    ward->next = dog.wards;
    dog.wards = ward;
    for (int side = 1; !status && side >= 0 && 2 - side < ward->watch.ranks; side--)
        status = join_side(&ward->watch, side, &deadline);
    unlock();
    return status;
}

struct gc_ward *gc_watchdog_adopt(const struct gc_team *team, struct gc_journal *journal,
                                  const struct gc_vocabulary *vocabulary)
{
    /* Another try would cost as much time, and print the same. */
    static atomic_bool has_failed;
    struct gc_ward *ward;
    gpucoll_status_t status;

    if (gc_team_reduce(team, atomic_load(&has_failed), MPI_LOR))
        return NULL;
    ward = gc_team_calloc(team, sizeof *ward);
    status = ward ? introduce(team, ward) : GPUCOLL_ERR_MEMORY;
    if (!status) {
        ward->watch = (struct gc_watch){ward->watch.id, team->rank,   team->size, ward->addresses,
                                        journal,        team->health, vocabulary, .actions = &actions};
        status = gc_team_agree(team, join_ring(ward));
    }
    if (!status) {
        lock();
        team->health->alert = wake;
        wake();
        unlock();
        return ward;
    }
    atomic_store(&has_failed, true);
    if (team->rank == 0)
        gc_log(GC_LOG_WARN,
               "going on with no watchdog, so ranks that disagree or never come may go unnamed: %.*s "
               "Allow TCP between the job's hosts.",
               (int)strcspn(gpucoll_last_error(), "\n"), gpucoll_last_error());
    gc_watchdog_release(ward);
    return NULL;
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
