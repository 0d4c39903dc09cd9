#include "runtime/mpi/task.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "runtime/mpi/progress.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gc_mpi_task *tasks;
static atomic_int task_count;

bool gc_mpi_task_is_delegated(void)
{
    return gc_wait_is_helper() && !gc_mpi_is_multithreaded();
}

static gpucoll_status_t run_here(struct gc_mpi_task *task, struct gc_wait fresh, int *absent)
{
    struct gc_wait wait = fresh;

    for (enum gc_progress progress; (progress = task->advance(task)) != GC_ENDED;) {
        gpucoll_status_t failure;

        if (progress == GC_PROGRESSED) {
            wait = fresh;
            continue;
        }
        *absent = atomic_load_explicit(&task->absent, memory_order_relaxed);
        failure = gc_backoff(&wait, 0);
        if (failure && task->cancel) {
            task->cancel(task);
            return failure;
        }
    }
    return task->status;
}

static gpucoll_status_t delegate(struct gc_mpi_task *task, struct gc_wait fresh, int *absent)
{
    struct gc_wait wait;
    uint32_t seen = atomic_load(&task->changes);

    fresh.word = &task->changes;
    fresh.sleepers = &task->sleepers;
    wait = fresh;
    atomic_store(&task->ended, false);
    pthread_mutex_lock(&lock);
    task->next = tasks;
    tasks = task;
    atomic_fetch_add(&task_count, 1);
    pthread_mutex_unlock(&lock);
    while (!atomic_load(&task->ended)) {
        const uint32_t changes = atomic_load(&task->changes);

        if (changes != seen)
            wait = fresh;
        seen = changes;
        *absent = atomic_load_explicit(&task->absent, memory_order_relaxed);
        gc_backoff(&wait, seen);
    }
    /* The task may be freed once the other thread has finished waking us. */
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return task->status ? gc_fail(task->status, "%s", task->message) : GPUCOLL_OK;
}

gpucoll_status_t gc_mpi_task_run(struct gc_mpi_task *task, struct gc_waiting *stalled)
{
    int absent = 0;
    const struct gc_wait fresh = {
        .fault = task->fault, .absent = task->cancel ? &absent : NULL, .stalled = stalled, .polls_mpi = true};

    task->status = GPUCOLL_OK;
    return gc_mpi_task_is_delegated() ? delegate(task, fresh, &absent) : run_here(task, fresh, &absent);
}

/* Returns whether it has ended. */
static bool advance_listed(struct gc_mpi_task *task)
{
    const gpucoll_status_t failure = atomic_load(&task->fault->status);
    enum gc_progress progress = task->advance(task);

    if (progress != GC_ENDED && failure && task->cancel) {
        task->cancel(task);
        task->status = gc_fault_check(task->fault);
        progress = GC_ENDED;
    }
    if (progress == GC_NO_PROGRESS)
        return false;
    if (progress == GC_ENDED && task->status)
        snprintf(task->message, sizeof task->message, "%s", gpucoll_last_error());
    atomic_store(&task->ended, progress == GC_ENDED);
    atomic_fetch_add(&task->changes, 1);
    gc_wake(&task->changes, &task->sleepers);
    return progress == GC_ENDED;
}

/* A task's MPI calls come back here through MPI's progress loop, and find the lock taken. */
static void advance_list(const struct gc_fault *only)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    for (struct gc_mpi_task **link = &tasks; *link;) {
        if ((!only || (*link)->fault == only) && advance_listed(*link)) {
            *link = (*link)->next;
            atomic_fetch_sub(&task_count, 1);
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool has_tasks(void)
{
    return atomic_load_explicit(&task_count, memory_order_relaxed) > 0;
}

/* Tasks of the waiting communicator's advance on any thread of the program's, which has made their calls. */
static void poll(const struct gc_fault *fault, bool probes)
{
    const bool advances = has_tasks() && !gc_wait_is_helper();

    if ((!advances && !probes) || !gc_mpi_take_turn())
        return;
    if (advances)
        advance_list(gc_mpi_may_call() ? NULL : fault);
    if (probes)
        gc_mpi.progress();
    gc_mpi_end_turn();
}

static void abort_job(void)
{
    if (gc_mpi_may_call())
        gc_mpi.abort();
}

void gc_mpi_share_waits(void)
{
    static const struct gc_mpi_hooks hooks = {gc_mpi_may_call, poll, abort_job};

    gc_wait_set_mpi_hooks(&hooks);
}

static int on_progress(void)
{
    if (has_tasks())
        advance_list(NULL);
    return 0;
}

/* The MPI standard has no such hook. Open MPI's own non-blocking collectives advance through this one. */
static void join_progress_loop(void)
{
    int (*add_callback)(int (*)(void)) = (int (*)(int (*)(void)))dlsym(RTLD_DEFAULT, "opal_progress_register");
    struct gc_mpi_comm_info world = {0};

    if (add_callback && add_callback(on_progress) == 0)
        return;
    gc_mpi.comm_info(gc_mpi.world(), &world);
    if (world.rank == 0)
        gc_log(GC_LOG_WARN,
               "MPI runs at %s, so with this MPI a request that crosses hosts advances only inside gpucoll's calls.\n"
               "Ask MPI_Init_thread for MPI_THREAD_MULTIPLE, or let gpucoll_init start MPI.",
               gc_mpi_thread_level_name());
}

void gc_mpi_tasks_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, join_progress_loop);
}
