/*
 * The mock NCCL: its allocator, registration and windows.
 *
 * As in the real one, ranks hang unless they pass registered buffers alike, and windows at the same offsets. In a
 * graph, all memory from the virtual memory API counts as registered.
 */
#include <stdlib.h>

#include "tests/mock/nccl_comm.h"

enum { PAGE = 4096 };

struct registration {
    struct registration *next;
    gc_ncclComm_t comm;
    uintptr_t start, end;
    uint32_t window; /* its number on the communicator; 0 for a plain registration */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;

static int check_version(const char *function, int first)
{
    return mock_version() >= first ? 0 : misuse(INVALID_USAGE, "%s, which this NCCL would lack", function);
}

/* One of `comm`, or of any communicator that is alive if that is NULL. Its `end` is 0 if there is none. */
static struct registration find(gc_ncclComm_t comm, const void *buffer, size_t bytes)
{
    struct registration found = {0};

    pthread_mutex_lock(&lock);
    for (const struct registration *next = registrations; next && !found.window; next = next->next)
        if ((comm ? next->comm == comm : next->comm->magic == COMM_MAGIC && !next->comm->ending) &&
            next->start <= (uintptr_t)buffer && (uintptr_t)buffer + bytes <= next->end)
            found = *next;
    pthread_mutex_unlock(&lock);
    return found;
}

uint64_t place_of(gc_ncclComm_t comm, const void *buffer, size_t bytes, bool captured, bool with_offset)
{
    const struct registration found = find(comm, buffer, bytes);

    if (found.window && with_offset)
        return (uint64_t)found.window << 40 | ((uintptr_t)buffer - found.start);
    return found.end || (captured && driver->is_virtual((uintptr_t)buffer));
}

int ncclMemAlloc(void **memory, size_t bytes)
{
    gc_CUdeviceptr address = 0;
    int error = check_version(__func__, 21900);

    if (!error && bytes > 0 && (told_to_fail(__func__) || !find_driver() || driver->allocate(&address, bytes)))
        error = CUDA_ERROR;
    if (!error)
        trace("allocates %zu bytes", bytes);
    *memory = (void *)(uintptr_t)address;
    return error;
}

int ncclMemFree(void *memory)
{
    if (find(NULL, memory, 1).end)
        return misuse(INVALID_USAGE, "ncclMemFree of a buffer that is still registered");
    return memory && (!find_driver() || driver->free((uintptr_t)memory)) ? CUDA_ERROR : 0;
}

int ncclCommRegister(gc_ncclComm_t comm, void *buffer, size_t bytes, void **handle)
{
    int error = check_version(__func__, 21900);

    if (error || (error = check_ready(__func__, comm)))
        return error;

    struct registration *registration = zeroed(sizeof *registration);

    reach_or_crash(comm, buffer, bytes);
    trace("registers %zu bytes", bytes);
    pthread_mutex_lock(&lock);
    *registration = (struct registration){registrations, comm, (uintptr_t)buffer / PAGE * PAGE,
                                          .end = ((uintptr_t)buffer + bytes + PAGE - 1) / PAGE * PAGE};
    *handle = registrations = registration;
    pthread_mutex_unlock(&lock);
    return 0;
}

int ncclCommDeregister(gc_ncclComm_t comm, void *handle)
{
    struct registration **link = &registrations;
    bool is_known;

    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    if (!handle)
        return 0;
    if (!driver->passed(comm->order))
        return misuse(INVALID_USAGE, "ncclCommDeregister while a call may still use the buffer");
    pthread_mutex_lock(&lock);
    while (*link && *link != handle)
        link = &(*link)->next;
    is_known = *link && (*link)->comm == comm;
    if (is_known)
        *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    if (!is_known)
        return misuse(INVALID_USAGE, "ncclCommDeregister of what the communicator did not register");
    free(handle);
    return 0;
}

/* Its ranks meet when the group ends. The real one makes the registration through the PLT too. */
static int make_window(gc_ncclComm_t comm, void *buffer, size_t bytes, gc_ncclWindow_t *window)
{
    const char *function = "ncclCommWindowRegister";
    void *handle = NULL;
    int error = check_version(function, 22700);

    if (error || (error = check_ready(function, comm)))
        return error;
    if (!bytes || (uintptr_t)buffer % PAGE || !driver->is_virtual((uintptr_t)buffer))
        return misuse(INVALID_ARGUMENT, "a window that is empty, misaligned, or not from the virtual memory API");
    if ((error = THROUGH_PLT(ncclCommRegister)(comm, buffer, bytes, &handle)) || (error = group_add(comm)))
        return error;
    pthread_mutex_lock(&lock);
    ((struct registration *)handle)->window = team_offer_window(&comm->team, bytes);
    pthread_mutex_unlock(&lock);
    *window = handle;
    return 0;
}

int ncclCommWindowRegister(gc_ncclComm_t comm, void *buffer, size_t bytes, gc_ncclWindow_t *window, int flags)
{
    trace("makes a window with flags %d", flags);
    stall_if_told(__func__);
    *window = NULL;
    group_start();
    return group_end(make_window(comm, buffer, bytes, window));
}

int ncclCommWindowDeregister(gc_ncclComm_t comm, gc_ncclWindow_t window)
{
    return THROUGH_PLT(ncclCommDeregister)(comm, window);
}
