#include "collectives/backends/nccl/connect.h"

#include <errno.h>
#include <stdlib.h>

#include "collectives/backends/nccl/attempt.h"
#include "collectives/backends/nccl/warm_up.h"

/* Earlier releases connect everything as they make a communicator, which a part may never need. */
enum { FIRST_TO_CONNECT_LAZILY = 22200 };

struct making {
    struct gc_nccl_attempt attempt;
    gc_ncclUniqueId id;
    struct gc_nccl_comm *parent; /* borrowed for a split */
    int color;
};

static void discard(struct gc_nccl_attempt *attempt)
{
    struct making *self = (struct making *)attempt;

    if (self->parent)
        gc_nccl_comm_return(self->parent);
    gc_nccl_comm_close(attempt->comm, true);
    free(self);
}

/* Collective. It takes over `comm`, which is NULL if memory has run out. NULL on every rank after a failure. */
static struct making *begin(const struct gc_team *team, struct gc_nccl_comm *comm)
{
    struct making *self = calloc(1, sizeof *self);

    if (gc_team_agree(team, self && comm ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "set up NCCL")) || !self || !comm) {
        if (comm)
            gc_nccl_comm_close(comm, true);
        free(self);
        return NULL;
    }
    self->attempt = (struct gc_nccl_attempt){team->gpu->context, comm, .discard = discard};
    return self;
}

static gpucoll_status_t make_id(struct gc_nccl_attempt *attempt)
{
    gc_ncclUniqueId *id = &((struct making *)attempt)->id;

    return attempt->comm->rank == 0 ? gc_nccl_wait(attempt->comm, gc_nccl.ncclGetUniqueId(id), "set-up") : GPUCOLL_OK;
}

static gpucoll_status_t make_comm(struct gc_nccl_attempt *attempt)
{
    gc_ncclConfig_t config = GC_NCCL_CONFIG_INITIALIZER;
    struct gc_nccl_comm *comm = attempt->comm;
    const int result =
        gc_nccl.ncclCommInitRankConfig(&comm->native, comm->ranks, ((struct making *)attempt)->id, comm->rank, &config);

    comm->blocking = result != GC_ncclInProgress;
    return gc_nccl_wait(comm, result, "set-up");
}

static gpucoll_status_t connect_collectives(struct gc_nccl_attempt *attempt)
{
    return gc_nccl_warm_up_collectives(attempt->comm);
}

static gpucoll_status_t connect_pairs(struct gc_nccl_attempt *attempt)
{
    return gc_nccl_warm_up_messages(attempt->comm);
}

/* Collective. After a failure, `self` is gone. */
static gpucoll_status_t make_from_id(const struct gc_team *team, struct making *self)
{
    const gpucoll_status_t status = gc_nccl_take_step(team, &self->attempt, make_id);

    if (status)
        return status;
    gc_team_broadcast(team, &self->id, sizeof self->id, 0);
    return gc_nccl_take_step(team, &self->attempt, make_comm);
}

static struct gc_nccl_comm *take_or_make(const struct gc_team *team)
{
    struct gc_nccl_comm *comm = team->members ? NULL : *team->nccl_from_split;

    if (!comm)
        return gc_nccl_comm_new(team->gpu, team->rank, team->size);
    *team->nccl_from_split = NULL;
    return comm;
}

gpucoll_status_t gc_nccl_connect(const struct gc_team *team, unsigned uses, struct gc_nccl_comm **comm)
{
    struct making *self = begin(team, take_or_make(team));
    gpucoll_status_t status;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    status = gc_team_agree(team, gc_gpu_alloc(&self->attempt.comm->buffer, GC_NCCL_BUFFER_BYTES, 0));
    if (status)
        discard(&self->attempt);
    if (!status && !self->attempt.comm->native)
        status = make_from_id(team, self);
    if (!status && uses & GC_NCCL_FOR_COLLECTIVES)
        status = gc_nccl_take_step(team, &self->attempt, connect_collectives);
    if (!status && uses & GC_NCCL_FOR_MESSAGES && team->size > 1)
        status = gc_nccl_take_step(team, &self->attempt, connect_pairs);
    if (status)
        return status;
    *comm = self->attempt.comm;
    free(self);
    return GPUCOLL_OK;
}

static gpucoll_status_t split_comm(struct gc_nccl_attempt *attempt)
{
    const struct making *self = (struct making *)attempt;
    struct gc_nccl_comm *comm = attempt->comm;
    gc_ncclConfig_t config = GC_NCCL_CONFIG_INITIALIZER;
    const gpucoll_status_t status = gc_nccl_comm_check_borrowed(self->parent);

    comm->blocking = true;
    return status
               ? status
               : gc_nccl_wait(
                     comm, gc_nccl.ncclCommSplit(self->parent->native, self->color, comm->rank, &comm->native, &config),
                     "a split");
}

/* NCCL_COMM_BLOCKING=0 would hand the part over on a thread of NCCL's. One that shared resources would share aborts. */
static bool can_split(const struct gc_nccl_comm *parent)
{
    return gc_nccl.version >= FIRST_TO_CONNECT_LAZILY && parent->blocking &&
           !gc_nccl_is_switched_on("NCCL_COMM_SPLIT_SHARE_RESOURCES");
}

gpucoll_status_t gc_nccl_split(const struct gc_team *team, struct gc_nccl_comm *parent, int color,
                               const struct gc_team *part)
{
    struct making *self;
    gpucoll_status_t status;

    if (!gc_team_all(team, can_split(parent)) || !gc_team_any(team, part != NULL))
        return gc_fault_check(team->fault);
    self = begin(team, part ? gc_nccl_comm_new(part->gpu, part->rank, part->size) : gc_nccl_comm_new(team->gpu, 0, 0));
    if (!self)
        return gc_fault_check(team->fault);
    self->parent = gc_nccl_comm_borrow(parent);
    self->color = part ? color : GC_NCCL_SPLIT_NOCOLOR;
    status = gc_nccl_take_step(team, &self->attempt, split_comm);
    if (status)
        return gc_fault_raise(team->fault, status);
    gc_nccl_comm_return(parent);
    if (part)
        *part->nccl_from_split = self->attempt.comm;
    else
        gc_nccl_comm_close(self->attempt.comm, false);
    free(self);
    return GPUCOLL_OK;
}
