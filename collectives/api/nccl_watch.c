/*
 * Watching calls that another library runs. The device route is then an engine that runs none, or only
 * those that a tuning file gives to `peer`.
 */
#include <stdlib.h>
#include <string.h>

#include "collectives/core/dispatch.h"
#include "collectives/core/setup.h"
#include "collectives/routing/select.h"
#include "gpucoll_nccl_rules.h"

struct observer {
    struct gc_engine engine;
    gpucoll_runner_t runner;
    struct gc_engine *_Atomic peer; /* NULL if it runs no call */
};

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_engine *peer = ((struct observer *)engine)->peer;

    return peer->run(peer, call);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    return gc_engine_check(((struct observer *)engine)->peer);
}

static void halt(struct gc_engine *engine)
{
    const struct observer *self = (struct observer *)engine;

    gc_engine_halt(self->peer);
    self->runner.halt(self->runner.halt_context);
}

static void close_observer(struct gc_engine *engine)
{
    gc_engine_close(((struct observer *)engine)->peer);
    free(engine);
}

/* Collective. Emulation copies a rank's messages to itself, and packs a group's all-reduces. */
static gpucoll_status_t open_peer(gpucoll_comm_t comm, struct observer *self)
{
    struct gc_selection *selection = &comm->routes[GC_DEVICE].selection;
    struct gc_engine *peer = NULL;
    bool pushed;
    gpucoll_status_t status = gc_team_agree(&comm->team, gc_comm_enter(comm, &pushed));

    if (!status && (peer = gc_selection_open_peer(selection, &comm->team)) != NULL)
        status = gc_emulation_open(&comm->team, GC_DEVICE, NULL, 0, &peer);
    gc_gpu_leave(pushed);
    if (status || !peer) {
        memset(selection, 0, sizeof *selection);
        return status;
    }
    self->peer = peer;
    self->engine.kinds = peer->kinds;
    comm->device.is_shared = comm->pointers.takes_any_mapped = true;
    return GPUCOLL_OK;
}

static gpucoll_status_t open_observer(gpucoll_comm_t comm, const gpucoll_runner_t *runner)
{
    struct observer *self = gc_team_calloc(&comm->team, sizeof *self);
    gpucoll_status_t status;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    *self = (struct observer){{run, check, halt, close_observer, .passes_any_message = true}, .runner = *runner};
    status = gc_setup_observer(comm, &self->engine);
    if (!status && !gc_selection_is_empty(&comm->routes[GC_DEVICE].selection))
        status = open_peer(comm, self);
    if (!status)
        status = gc_team_broadcast(&comm->team, runner->token, runner->token_bytes, 0);
    if (status)
        return status;
    if (comm->team.rank == 0)
        gc_log(GC_LOG_INFO, "communicator \"%s\": NCCL runs the calls%s, and gpucoll watches", comm->settings.name,
               self->peer ? " that peer does not win" : "");
    runner->start(runner->start_context);
    return GPUCOLL_OK;
}

gpucoll_status_t gpucoll_comm_watch(gpucoll_comm_t comm, const gpucoll_runner_t *runner)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);

    if (status)
        return status;
    if (!runner || !runner->start || !runner->halt || !comm->team.gpu || comm->routes[GC_DEVICE].engine)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: nothing can be watched.\nPass a runner, and a communicator with a GPU that is not set up.",
                       __func__);
    status = gc_setup_begin(comm, GC_SETUP_ROUTES, NULL);
    return gc_setup_end(comm, status ? status : open_observer(comm, runner));
}

static bool is_watching(gpucoll_comm_t comm)
{
    return comm && comm->routes[GC_DEVICE].engine && comm->routes[GC_DEVICE].engine->halt == halt;
}

int gpucoll_comm_is_tuned(gpucoll_comm_t comm)
{
    return is_watching(comm) && comm->device.is_shared;
}

static gpucoll_status_t refuse_unwatched(const char *function)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm watches no library.\nCall gpucoll_comm_watch first.", function);
}

gpucoll_status_t gpucoll_comm_announce(gpucoll_comm_t comm, const gpucoll_call_t *call, gpucoll_stream_t stream)
{
    struct gc_transfer transfer;
    struct gc_call ours;
    gpucoll_status_t status;

    if (!is_watching(comm))
        return refuse_unwatched(__func__);
    if (!comm->team.bootstrap) /* the exit has ended it, and the other library goes on */
        return GPUCOLL_OK;
    if (!call)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: call is NULL.\nPass the address of a gpucoll_call_t.", __func__);
    gc_comm_note_site(comm, GC_CALLER);
    ours = (struct gc_call){(enum gc_kind)call->collective, call->type,      call->op, call->root,
                            .count = call->count,           .stream = stream};
    status = gc_fault_check(&comm->fault);
    if (!status && (unsigned)ours.kind >= GC_ALLGATHERV && ours.kind != GC_P2P_BATCH)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: the collective is not even.\nAnnounce its messages.", __func__);
    if (!status && ((unsigned)call->type >= GC_TYPE_COUNT || (unsigned)call->root >= (unsigned)comm->team.size))
        status = gc_call_check_form(&(struct gc_call){GC_BROADCAST, call->type, .root = call->root}, __func__,
                                    comm->team.size);
    if (status)
        return status;
    if (ours.kind == GC_P2P_BATCH) {
        ours =
            (struct gc_call){GC_P2P_BATCH, call->type, .transfers = &transfer, .transfer_count = 1, .stream = stream};
        transfer = (struct gc_transfer){.bytes = call->count * gc_types[call->type].size,
                                        .tag = gc_call_tag(&ours, call->count),
                                        .peer = call->root,
                                        .sends = call->sends};
    }
    return gc_dispatch_observed(comm, &ours);
}

gpucoll_status_t gpucoll_comm_enqueued(gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    gpucoll_status_t status, fault;
    bool pushed;

    if (!is_watching(comm))
        return refuse_unwatched(__func__);
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = gc_stream_order_mark(&comm->device, stream);
    gc_gpu_leave(pushed);
    fault = gc_fault_check(&comm->fault);
    return fault ? fault : status;
}

gpucoll_status_t gpucoll_comm_fail(gpucoll_comm_t comm, const char *reason)
{
    const gpucoll_status_t status = is_watching(comm) ? gc_comm_check(comm, __func__) : refuse_unwatched(__func__);

    return status ? status
                  : gc_stream_order_fail(&comm->device, gc_fail(GPUCOLL_ERR_SYSTEM, "%s", reason ? reason : ""));
}
