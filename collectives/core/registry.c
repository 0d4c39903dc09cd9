#include "collectives/core/registry.h"

#include <stdlib.h>
#include <unistd.h>

#include "collectives/core/teardown.h"
#include "runtime/mpi/progress.h"

static struct {
    pthread_mutex_t lock;
    gpucoll_comm_t first;   /* in the order of their ids, on which all ranks agree */
    gpucoll_comm_t at_exit; /* those that ended then. They are never freed, as CUDA and NCCL may have gone. */
    pid_t process;          /* that has added the exit handler; a child of fork() is no rank */
    bool has_hooked_mpi, has_hooked_fork;
    atomic_bool has_started_mpi, is_exiting;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpucoll_comm_t gc_registry_take(gpucoll_comm_t one, unsigned owners)
{
    gpucoll_comm_t taken = NULL, *end = &taken;

    pthread_mutex_lock(&registry.lock);
    for (gpucoll_comm_t *link = &registry.first, comm; (comm = *link) != NULL;) {
        if (comm == one || comm->owner & owners) {
            *link = comm->next;
            *end = comm;
            end = &comm->next;
        } else {
            link = &comm->next;
        }
    }
    *end = NULL;
    pthread_mutex_unlock(&registry.lock);
    return taken;
}

bool gc_registry_has(uint64_t id)
{
    gpucoll_comm_t comm;

    pthread_mutex_lock(&registry.lock);
    for (comm = registry.first; comm && comm->id != id;)
        comm = comm->next;
    pthread_mutex_unlock(&registry.lock);
    return comm != NULL;
}

void gc_registry_excuse(uint64_t id, int64_t deadline)
{
    pthread_mutex_lock(&registry.lock);
    for (gpucoll_comm_t comm = registry.first; comm; comm = comm->next)
        if (comm->id == id)
            atomic_store(&comm->fault.excused_until, deadline);
    pthread_mutex_unlock(&registry.lock);
}

void gc_registry_end(unsigned owners)
{
    gpucoll_comm_t list = gc_registry_take(NULL, owners);

    for (gpucoll_comm_t comm = list; comm; comm = comm->next)
        comm->site = NULL;
    gc_watchdog_note_finalizing(true);
    gc_teardown(list, registry.is_exiting ? &registry.at_exit : NULL);
    gc_watchdog_note_finalizing(false);
    if (list && gc_is_profiling())
        gc_recorder_flush();
}

/* MPI_Finalize runs this while collectives still work, which is the last moment to stop our threads. */
static void on_mpi_finalize(void)
{
    gc_registry_end(registry.is_exiting ? GC_ANY_OWNER : GC_OWNED_BY_MPI);
}

void gc_registry_end_mpi(void)
{
    if (atomic_exchange(&registry.has_started_mpi, false) && gc_mpi_is_running())
        gc_mpi.finalize();
}

/* A launcher fails a job whose ranks leave MPI running. After a failure that is as it should be, and sooner. */
static void on_process_exit(int code, void *context)
{
    (void)context;
    if (code != 0 || getpid() != registry.process)
        return;
    registry.is_exiting = true;
    if (gc_mpi_is_running() && gc_mpi.is_thread_main())
        gc_registry_end_mpi();
    gc_registry_end(GC_OWNED_BY_PROGRAM | GC_OWNED_BY_INIT);
}

/* Handlers run newest first, and ours must come before those that MPI has added. */
static void add_exit_handler(void)
{
    registry.process = getpid();
    on_exit(on_process_exit, NULL);
}

gpucoll_status_t gc_registry_start_mpi(void)
{
    const gpucoll_status_t status = gc_mpi_check(gc_mpi.init(), "MPI_Init_thread");

    if (status)
        return status;
    pthread_mutex_lock(&registry.lock);
    registry.has_started_mpi = true;
    add_exit_handler();
    pthread_mutex_unlock(&registry.lock);
    return GPUCOLL_OK;
}

bool gc_registry_has_started_mpi(void)
{
    return registry.has_started_mpi;
}

static void lock_registry(void)
{
    pthread_mutex_lock(&registry.lock);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry.lock);
}

/* What a child of fork() has inherited is its parent's to use and to end. */
static void disown_all(void)
{
    for (; registry.first; registry.first = registry.first->next) {
        registry.first->is_inherited = true;
        registry.first->team.bootstrap = NULL;
    }
    registry.has_started_mpi = false;
    unlock_registry();
}

void gc_registry_add(gpucoll_comm_t comm)
{
    gpucoll_comm_t *link = &registry.first;

    pthread_mutex_lock(&registry.lock);
    if (!registry.has_hooked_fork)
        registry.has_hooked_fork = pthread_atfork(lock_registry, unlock_registry, disown_all) == 0;
    while (*link && (*link)->id < comm->id)
        link = &(*link)->next;
    comm->next = *link;
    *link = comm;
    if (comm->owner != GC_OWNED_BY_MPI && registry.process != getpid())
        add_exit_handler();
    if (comm->owner == GC_OWNED_BY_MPI && !registry.has_hooked_mpi) {
        registry.has_hooked_mpi = true;
        gc_mpi.at_finalize(on_mpi_finalize);
    }
    pthread_mutex_unlock(&registry.lock);
}

static bool has_ended_at_exit(gpucoll_comm_t comm)
{
    for (gpucoll_comm_t ended = registry.at_exit; ended; ended = ended->next)
        if (ended == comm)
            return true;
    return false;
}

gpucoll_status_t gc_comm_destroy(gpucoll_comm_t comm)
{
    gpucoll_status_t status;

    if (comm->is_inherited)
        return GPUCOLL_OK;
    gc_teardown(gc_registry_take(comm, 0), NULL);
    status = gc_fault_check(&comm->fault);
    if (!has_ended_at_exit(comm))
        gc_comm_free(comm);
    return status;
}
