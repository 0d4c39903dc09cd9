/* How a binding says where its program makes a call. */
#include "collectives/core/comm.h"
#include "gpucoll_handles.h"
#include "runtime/debug/caller.h"

gpucoll_site_t gpucoll_site_create(const char *function, const char *file, int line)
{
    return gc_site_create(function, file, line);
}

void gpucoll_comm_set_site(gpucoll_comm_t comm, gpucoll_site_t site)
{
    if (comm)
        comm->next_site = site;
}

gpucoll_site_t gpucoll_site_find(gpucoll_site_t site, const void *frame, int (*is_wrapper)(gpucoll_site_t))
{
    return gc_caller_find(site, frame, is_wrapper);
}

__attribute__((noinline)) void gpucoll_comm_set_caller_site(gpucoll_comm_t comm)
{
    if (comm)
        comm->next_site = gc_caller_find(__builtin_return_address(0), __builtin_frame_address(0), NULL);
}
