#include "bindings/mpi/waits.h"
#include "bindings/mpi/site.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

struct gm_shown_wait gm_shown_wait;
_Thread_local bool gm_is_main_thread;

struct persistent {
    uint64_t key; /* the handle */
    MPI_Comm comm;
    int to, from;
    uint64_t bytes;
};

static struct {
    pthread_mutex_t lock;
    void *tree;
} persistents = {.lock = PTHREAD_MUTEX_INITIALIZER};

void gm_waits_begin(void)
{
    gm_is_main_thread = true;
}

void gm_waits_end(void)
{
    tdestroy(persistents.tree, free);
    persistents.tree = NULL;
}

int gm_find_message_wait(gpucoll_message_wait_t *wait)
{
    const char *name = gm_shown_wait.name;

    *wait = (gpucoll_message_wait_t){gm_shown_wait.serial, .site = gm_shown_wait.site};
    if (!name || gm_span_holds(&gm_own_span, wait->site))
        return 0;
    wait->peer = gm_world_rank(gm_shown_wait.comm, gm_shown_wait.peer);
    snprintf(wait->text, sizeof wait->text, wait->peer < 0 ? "%s" : "%s with rank %d", name, wait->peer);
    return 1;
}

/* Only a send has any, since a receive's count is merely its room. */
static uint64_t bytes_of(const struct gm_wait *wait)
{
    return wait->to == MPI_PROC_NULL ? 0 : (uint64_t)gm_array_bytes(wait->count, wait->type);
}

static void begin_timing(const gpucoll_watched_call_t *call, MPI_Comm comm, int to, int from, gpucoll_site_t site,
                         gpucoll_timing_t *timing)
{
    gpucoll_watch_t watch = gm_watch_of(comm);

    gm_traits = 0;
    gpucoll_watch_time(watch, call, watch ? gm_watched_rank(comm, to) : -1, watch ? gm_watched_rank(comm, from) : -1,
                       site, timing);
}

void gm_timing_begin(struct gm_wait wait, gpucoll_site_t site, gpucoll_timing_t *timing)
{
    const bool posts = !wait.persistent;

    begin_timing(&(gpucoll_watched_call_t){wait.name, .bytes = posts ? bytes_of(&wait) : 0, .waits = wait.waits_for},
                 wait.comm, posts ? wait.to : -1, posts ? wait.from : -1, site, timing);
}

void gm_timing_end(gpucoll_timing_t *timing)
{
    gpucoll_watch_stop(timing, gm_traits);
    gm_traits = 0;
}

/* With the lock held. */
static struct persistent *find_persistent(MPI_Request handle)
{
    struct persistent **found =
        tfind(&(struct persistent){.key = (uintptr_t)handle}, &persistents.tree, gm_compare_keys);

    return found ? *found : NULL;
}

void gm_forget_persistent(MPI_Request handle)
{
    struct persistent *persistent;

    pthread_mutex_lock(&persistents.lock);
    if ((persistent = find_persistent(handle)) != NULL)
        tdelete(persistent, &persistents.tree, gm_compare_keys);
    pthread_mutex_unlock(&persistents.lock);
    free(persistent);
}

/* With no memory, its starts count with no bytes. */
static void remember(MPI_Request handle, struct persistent model)
{
    struct persistent *persistent = malloc(sizeof *persistent);

    gm_forget_persistent(handle);
    if (!persistent)
        return;
    *persistent = model;
    persistent->key = (uintptr_t)handle;
    pthread_mutex_lock(&persistents.lock);
    if (!tsearch(persistent, &persistents.tree, gm_compare_keys))
        free(persistent);
    pthread_mutex_unlock(&persistents.lock); /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

void gm_remember_persistent(struct gm_wait wait)
{
    remember(*wait.persistent, (struct persistent){0, wait.comm, wait.to, wait.from, bytes_of(&wait)});
}

static int time_start(const char *name, gpucoll_site_t site, int (*start)(MPI_Request *), MPI_Request *handle)
{
    struct persistent message = {.comm = MPI_COMM_NULL}, *known;
    MPI_Request before = *handle;
    gpucoll_timing_t timing;
    int code;

    pthread_mutex_lock(&persistents.lock);
    if ((known = find_persistent(before)) != NULL)
        message = *known;
    pthread_mutex_unlock(&persistents.lock);
    begin_timing(&(gpucoll_watched_call_t){name, .bytes = message.bytes}, message.comm, message.to, message.from, site,
                 &timing);
    code = start(handle);
    gm_timing_end(&timing);
    if (*handle != before) { /* Open MPI replaces a request whose last send is still under way. */
        gm_forget_persistent(before);
        remember(*handle, message);
    }
    return code;
}

int gm_time_starts(const char *name, gpucoll_site_t site, int (*start)(MPI_Request *), int count, MPI_Request *handles)
{
    int code = MPI_SUCCESS;

    for (int i = 0; code == MPI_SUCCESS && i < count; i++)
        code = time_start(name, site, start, &handles[i]);
    return code;
}
