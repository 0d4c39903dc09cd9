#include "runtime/mpi_share.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/error.h"

static _Thread_local bool is_helper;

bool gc_mpi_is_running(void)
{
    int started = 0, ended = 0;

    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

static int thread_level(void)
{
    int level = MPI_THREAD_SINGLE;

    MPI_Query_thread(&level);
    return level;
}

bool gc_mpi_is_multithreaded(void)
{
    return thread_level() == MPI_THREAD_MULTIPLE;
}

void gc_mpi_mark_helper(void)
{
    is_helper = true;
}

static bool may_call_mpi(void)
{
    int level, is_main = 0;

    if (!gc_mpi_is_running())
        return false;
    level = thread_level();
    if (level == MPI_THREAD_MULTIPLE)
        return true;
    if (is_helper)
        return false;
    MPI_Is_thread_main(&is_main);
    return is_main || level == MPI_THREAD_SERIALIZED;
}

void gc_mpi_poll(MPI_Comm quiet)
{
    /* Under MPI_THREAD_SERIALIZED, several of the program's threads may be waiting in our code at once. */
    static pthread_mutex_t polling = PTHREAD_MUTEX_INITIALIZER;
    int found;

    if (quiet == MPI_COMM_NULL || !may_call_mpi() || pthread_mutex_trylock(&polling) != 0)
        return;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, quiet, &found, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&polling);
}

void gc_mpi_abort(void)
{
    fflush(stdout);
    if (may_call_mpi())
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    /* Launchers end a job when a rank leaves without MPI_Finalize. */
    _exit(EXIT_FAILURE);
}

gpucoll_status_t gc_mpi_check(int result, const char *what)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;

    if (result == MPI_SUCCESS)
        return GPUCOLL_OK;
    MPI_Error_string(result, text, &length);
    return gc_fail(GPUCOLL_ERR_SYSTEM, "%s failed: %s", what, text);
}
