#include "collectives/core/comm.h"

gpucoll_status_t gc_comm_check(gpucoll_comm_t comm, const char *function)
{
    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm is NULL.\nPass a communicator, such as gpucoll_init() gives.",
                       function);
    if (comm->team.bootstrap)
        return gc_fault_check(&comm->fault);
    if (comm->is_inherited)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: comm belongs to the parent of this process.\n"
                       "In a child of fork(), make a new one with gpucoll_comm_from_id.",
                       function);
    if (comm->owner == GC_OWNED_BY_MPI)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: comm ended with MPI.\nCall MPI_Finalize after the last collective.",
                       function);
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: comm has ended.\nMake the last collective before gpucoll_finalize, and before exit.", function);
}

void gc_comm_register_name(gpucoll_comm_t comm)
{
    gc_net_lock();
    gc_roster_register(&comm->fault.roster, comm->team.rank);
    gc_net_unlock();
    for (int sequence = 0; comm->is_timed && sequence < GC_SEQUENCE_COUNT; sequence++)
        gc_timer_bind(&comm->timers[sequence], &comm->fault.roster, comm->team.rank);
}

gpucoll_status_t gc_comm_check_closable(gpucoll_comm_t comm, const char *function)
{
    return gc_comm_is_in_service(comm) ? gc_comm_refuse(comm, gc_group_check_empty(&comm->group, function))
                                       : GPUCOLL_OK;
}

gpucoll_status_t gc_comm_drain(gpucoll_comm_t comm)
{
    gc_calls_join_all(&comm->journal.calls[GC_HOST_CALLS]);
    gc_calls_join_all(&comm->journal.calls[GC_DEVICE_CALLS]);
    gc_host_queue_drain(&comm->host);
    gc_host_queue_drain(&comm->deferred);
    return comm->routes[GC_DEVICE].engine ? gc_stream_order_drain(&comm->device) : gc_fault_check(&comm->fault);
}
