/* How a binding says where its program makes a call. */
#include "collectives/core/comm.h"
#include "gpucoll_handles.h"
#include "runtime/debug/site.h"

gpucoll_site_t gpucoll_site_create(const char *function, const char *file, int line)
{
    return gc_site_create(function, file, line);
}

void gpucoll_comm_set_site(gpucoll_comm_t comm, gpucoll_site_t site)
{
    if (comm)
        comm->next_site = site;
}
