#include "runtime/mpi/progress.h"

#include <pthread.h>

#include "runtime/base/wait.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

bool gc_mpi_is_running(void)
{
    return gc_mpi_is_loaded() && gc_mpi.state() == GC_MPI_RUNNING;
}

bool gc_mpi_is_multithreaded(void)
{
    return !gc_mpi_is_running() || gc_mpi.thread_level() == GC_MPI_MULTIPLE;
}

const char *gc_mpi_thread_level_name(void)
{
    static const char *const names[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED",
                                        "MPI_THREAD_MULTIPLE"};

    return names[gc_mpi.thread_level()];
}

bool gc_mpi_may_call(void)
{
    enum gc_mpi_thread_level level;

    if (!gc_mpi_is_running())
        return false;
    level = gc_mpi.thread_level();
    return level == GC_MPI_MULTIPLE ||
           (!gc_wait_is_helper() && (level == GC_MPI_SERIALIZED || gc_mpi.is_thread_main()));
}

bool gc_mpi_take_turn(void)
{
    return pthread_mutex_trylock(&turn) == 0;
}

void gc_mpi_end_turn(void)
{
    pthread_mutex_unlock(&turn);
}
