/*
 * A rank that ends several communicators cannot know in which order the others will: threads made them in any order,
 * and other ranks may destroy theirs one by one. So it begins a meeting on all at once, as not ready, to learn on which
 * all ranks have come. It is ready for one of those at a time, the one with the lowest id, and only a meeting for which
 * all ranks were ready leads to steps that block. If that takes long, another rank may have chosen before it knew as
 * much. So this one answers the other meetings, and that rank chooses again.
 */
#include "collectives/core/teardown.h"

#include <stdlib.h>

#include "collectives/backends/nccl/comm.h"
#include "collectives/core/setup.h"
#include "collectives/core/unmatched_sends.h"

enum { PATIENCE_NS = 2000000 };

struct teardown {
    gpucoll_comm_t list, *kept;
    gpucoll_comm_t chosen; /* the one for whose meeting this rank is ready */
    int64_t answers_at;
};

/* Undo all that needs MPI or the other ranks. */
static void close_parts(gpucoll_comm_t comm)
{
    const struct gc_buffer_index *buffers = &comm->buffers[GC_DEVICE];

    gc_host_queue_close(&comm->host);
    gc_host_queue_close(&comm->deferred);
    for (size_t i = buffers->count; i-- > 0;)
        gc_registered_buffer_detach(buffers->by_id[i]);
    gc_fault_withdraw_halt(&comm->fault);
    if (!gc_route_close(&comm->routes[GC_DEVICE]))
        for (size_t i = buffers->count; i-- > 0;)
            gc_registered_buffer_abandon(buffers->by_id[i]);
    if (comm->nccl_from_split)
        gc_nccl_comm_close(comm->nccl_from_split, atomic_load(&comm->fault.status) != GPUCOLL_OK);
    gc_route_close(&comm->routes[GC_HOST]);
    gc_stream_order_close(&comm->device);
    gc_copies_free(comm);
    gc_requests_close(&comm->requests, &comm->gpu, atomic_load(&comm->fault.status));
}

/* Once every rank has ended every call, or a fault has. */
static void finish(gpucoll_comm_t comm, unsigned flags, gpucoll_comm_t *kept)
{
    bool pushed;

    gc_comm_enter(comm, &pushed);
    if (gc_fault_check(&comm->fault) || (!(flags & GC_GIVEN_UP) && gc_unmatched_sends_check(comm, flags)))
        gc_stream_order_halt(&comm->device);
    gc_stream_order_stop(&comm->device);
    gc_watchdog_release(comm->team.entry);
    comm->team.entry = NULL;
    gc_roster_unregister(&comm->fault.roster);
    if (kept) {
        gc_route_abandon(&comm->routes[GC_DEVICE]);
        comm->next = *kept;
        *kept = comm;
    } else {
        close_parts(comm);
    }
    gc_gpu_leave(pushed);
    comm->team.bootstrap->provider->close(comm->team.bootstrap, atomic_load(&comm->fault.status) != GPUCOLL_OK);
    comm->team.bootstrap = NULL;
}

static void drain(gpucoll_comm_t comm)
{
    bool pushed;

    if (comm->group.begun && gc_comm_is_in_service(comm))
        gc_log(GC_LOG_WARN,
               "%s leaves communicator %s with a group open, whose calls never ran. Call gpucoll_group_end.",
               gc_comm_who(comm, comm->team.rank).text, gc_comm_title(comm).text);
    gc_comm_enter(comm, &pushed);
    gc_comm_drain(comm);
    gc_gpu_leave(pushed);
}

static void start_meetings(struct teardown *self)
{
    const bool answers = gc_now() >= self->answers_at;
    bool is_first = true;

    for (gpucoll_comm_t comm = self->list; comm; comm = comm->next) {
        struct gc_ending *ending = &comm->ending;
        const bool is_ready = !self->chosen && is_first && (ending->all_have_come || !self->list->next);

        is_first &= !ending->all_have_come;
        if (ending->is_meeting || !(is_ready || answers || !ending->all_have_come))
            continue;
        if (is_ready)
            self->chosen = comm;
        ending->is_meeting = true;
        gc_meeting_start(comm, gc_unmatched_sends_flags(comm) | (is_ready ? 0 : GC_NOT_READY));
    }
    if (answers)
        self->answers_at = gc_now() + PATIENCE_NS;
}

/* Returns whether any has ended. */
static bool test_meetings(struct teardown *self)
{
    bool any = false;
    unsigned flags;

    for (gpucoll_comm_t *link = &self->list, comm; (comm = *link) != NULL;) {
        if (comm->ending.is_meeting && gc_meeting_test(comm, &flags)) {
            any = true;
            self->chosen = self->chosen == comm ? NULL : self->chosen;
            comm->ending = (struct gc_ending){.all_have_come = flags & GC_NOT_READY};
            if (!(flags & (GC_NOT_READY | GC_JOIN_REQUEST))) {
                *link = comm->next;
                finish(comm, flags, self->kept);
                self->answers_at = gc_now() + PATIENCE_NS;
                continue;
            }
            if (!(flags & GC_NOT_READY))
                gc_meeting_join(comm, flags);
        }
        link = &comm->next;
    }
    return any;
}

void gc_teardown(gpucoll_comm_t list, gpucoll_comm_t *kept)
{
    struct teardown self = {list, .kept = kept};

    /* Ranks that still call on any of them must learn that this one will not. */
    for (gpucoll_comm_t comm = list; comm; comm = comm->next)
        gc_comm_start_setup(comm, GC_SETUP_DESTROY);
    for (gpucoll_comm_t comm = list; comm; comm = comm->next)
        drain(comm);
    while (self.list) {
        struct gc_wait wait = gc_team_wait(&self.list->team, &self.list->meeting.awaited);

        for (;;) {
            const uint32_t seen = atomic_load(wait.word);

            start_meetings(&self);
            if (test_meetings(&self))
                break;
            gc_backoff(&wait, seen);
        }
    }
}

void gc_comm_free(gpucoll_comm_t comm)
{
    bool pushed;

    gc_comm_enter(comm, &pushed);
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        gc_buffer_index_close(&comm->buffers[space]);
    gc_gpu_leave(pushed);
    gc_buffer_index_close(&comm->idle_buffers);
    gc_group_free(&comm->group);
    free(comm->list.items);
    free(comm->shrinks);
    free(comm->processes);
    free(comm);
}
