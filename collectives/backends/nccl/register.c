#include "collectives/backends/nccl/register.h"

#include <stdlib.h>

#include "collectives/backends/nccl/attempt.h"
#include "runtime/base/host_info.h"

enum { FIRST_TO_REGISTER = 21900, FIRST_WITH_WINDOWS = 22700 };

struct registration {
    struct gc_buffer_registration common;
    struct gc_nccl_comm *comm;
    const struct gc_fault *fault;
    void *handle;           /* NULL if NCCL has declined */
    gc_ncclWindow_t window; /* the same */
};

struct window_attempt {
    struct gc_nccl_attempt attempt;
    struct gc_nccl_comm *comm; /* borrowed */
    void *base;
    size_t bytes;
    gc_ncclWindow_t window;
};

static gpucoll_status_t allocate(gc_CUdeviceptr *address, size_t bytes)
{
    void *memory = NULL;
    const int result = gc_nccl.ncclMemAlloc(&memory, bytes);

    *address = result == GC_ncclSuccess ? gc_address(memory) : 0;
    return result == GC_ncclSuccess ? GPUCOLL_OK
                                    : gc_fail(GPUCOLL_ERR_MEMORY, "ncclMemAlloc of %zu bytes failed: %s.", bytes,
                                              gc_nccl.ncclGetErrorString(result));
}

/* cuMemFree waits for the program's kernels, and ncclMemFree does not. */
static void release(gc_CUdeviceptr address)
{
    gc_cuda.cuCtxSynchronize();
    gc_nccl.ncclMemFree(gc_pointer(address));
}

static const struct gc_device_allocator allocator = {allocate, release};

/* After a fault the abort does this, and only the lock keeps that from freeing the communicator. */
static void deregister(struct gc_buffer_registration *registration)
{
    struct registration *self = (struct registration *)registration;

    if (!atomic_load(&self->fault->status) && !gc_gpu_was_reset(&self->comm->gpu)) {
        pthread_mutex_lock(&self->comm->lock);
        if (self->window && !atomic_load(&self->fault->status))
            gc_nccl.ncclCommWindowDeregister(self->comm->native, self->window);
        if (self->handle && !atomic_load(&self->fault->status))
            gc_nccl.ncclCommDeregister(self->comm->native, self->handle);
        pthread_mutex_unlock(&self->comm->lock);
    }
    free(self);
}

static gpucoll_status_t register_locally(struct registration *self, const struct gc_registered_buffer *region)
{
    gpucoll_status_t status;

    pthread_mutex_lock(&self->comm->lock);
    status = gc_fault_check(self->fault);
    if (!status)
        status = gc_nccl_wait(self->comm,
                              gc_nccl.ncclCommRegister(self->comm->native, region->base, region->bytes, &self->handle),
                              "registering a buffer");
    pthread_mutex_unlock(&self->comm->lock);
    return status;
}

static void log_refusal(const struct gc_team *team, const char *reason)
{
    if (team->rank == 0)
        gc_log(GC_LOG_INFO, "not registering a buffer with NCCL: %s", reason);
}

/* Collective. All ranks register it, or none; then this returns NULL. */
static struct registration *register_on_all(struct gc_nccl_comm *comm, const struct gc_registered_buffer *region,
                                            const struct gc_team *team)
{
    struct registration *self = gc_team_calloc(team, sizeof *self);

    if (!self)
        return NULL;
    *self = (struct registration){{deregister}, comm, .fault = team->fault};
    if (gc_team_agree(team, region->bytes ? register_locally(self, region) : GPUCOLL_OK) == GPUCOLL_OK)
        return self;
    log_refusal(team, gpucoll_last_error());
    deregister(&self->common);
    return NULL;
}

static gpucoll_status_t make_window(struct gc_nccl_attempt *attempt)
{
    struct window_attempt *self = (struct window_attempt *)attempt;
    const gpucoll_status_t status = gc_nccl_comm_check_borrowed(self->comm);
    int result;

    if (status)
        return status;
    result = gc_nccl.ncclCommWindowRegister(self->comm->native, self->base, self->bytes, &self->window,
                                            GC_NCCL_WIN_COLL_SYMMETRIC);
    if (result == GC_ncclSuccess)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_SYSTEM,
                   "NCCL %s cannot make a window of %zu bytes: %s.\n"
                   "Run with NCCL_DEBUG=WARN for NCCL's own account, or with NCCL_WIN_ENABLE=0 to do without windows.",
                   gc_nccl.version_text, self->bytes, gc_nccl.ncclGetErrorString(result));
}

static void end_attempt(struct gc_nccl_attempt *attempt)
{
    gc_nccl_comm_return(((struct window_attempt *)attempt)->comm);
    free(attempt);
}

/* Collective. A failure inside NCCL is a fault, as in a split. */
static void add_window(struct registration *registration, const struct gc_registered_buffer *region,
                       const struct gc_team *team)
{
    struct window_attempt *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self)
        return;
    self->attempt = (struct gc_nccl_attempt){team->gpu->context, .discard = end_attempt};
    self->comm = gc_nccl_comm_borrow(registration->comm);
    self->base = region->base;
    self->bytes = region->bytes;
    status = gc_nccl_take_step(team, &self->attempt, make_window);
    if (status) {
        gc_fault_raise(team->fault, status);
        return;
    }
    registration->window = self->window;
    end_attempt(&self->attempt);
}

/*
 * Collective. NCCL registers whole pages, so only then do we know which calls it finds in them. And it maps a buffer
 * into its peers only if that comes from the virtual memory API, so the ranks must be alike in that.
 */
static bool can_register_borrowed(const struct gc_registered_buffer *region, const struct gc_team *team)
{
    const bool has_pages = region->bytes > 0 && (uintptr_t)region->base % gc_page_size() == 0;
    const enum gc_allocation allocation = has_pages ? gc_gpu_allocation_of(region->base) : GC_OTHER_ALLOCATION;

    if (gc_team_is_unanimous(team, allocation) && allocation != GC_OTHER_ALLOCATION &&
        gc_team_is_unanimous(team, region->bytes))
        return true;
    log_refusal(team, "it must start at a page, and have one size and one allocator on all ranks. Managed memory and a "
                      "pool's will not do.");
    return false;
}

/* Collective. It falls back to the driver's memory, whose failure also says more. */
static gpucoll_status_t open_memory(struct gc_registered_buffer *region, const struct gc_team *team)
{
    const struct gc_registered_buffer wanted = *region;
    gpucoll_status_t status;

    region->allocator = region->borrowed ? NULL : &allocator;
    status = gc_registered_buffer_open(region, team);
    if (status != GPUCOLL_ERR_MEMORY || !region->allocator)
        return status;
    log_refusal(team, gpucoll_last_error());
    *region = wanted;
    return gc_registered_buffer_open(region, team);
}

/* Collective. A communicator that does not block would make one on a thread of NCCL's, and refuse calls meanwhile. */
static bool can_have_window(const struct gc_nccl_comm *comm, const struct gc_registered_buffer *region,
                            const struct gc_team *team)
{
    return gc_nccl.version >= FIRST_WITH_WINDOWS && gc_nccl.ncclCommWindowRegister && region->allocator &&
           gc_team_is_unanimous(team, region->bytes) && gc_team_all(team, comm->blocking && region->bytes > 0);
}

gpucoll_status_t gc_nccl_open_buffer(struct gc_nccl_comm *comm, struct gc_registered_buffer *region,
                                     const struct gc_team *team)
{
    struct registration *registration = NULL;
    gpucoll_status_t status;

    if (gc_nccl.version < FIRST_TO_REGISTER || !gc_nccl.ncclCommRegister)
        return gc_registered_buffer_open(region, team);
    status = open_memory(region, team);
    if (!status && (region->borrowed ? can_register_borrowed(region, team) : region->allocator != NULL))
        registration = register_on_all(comm, region, team);
    if (!registration)
        return status;
    region->registration = &registration->common;
    if (can_have_window(comm, region, team))
        add_window(registration, region, team);
    return GPUCOLL_OK;
}
