/* How a binding says where its program makes a call. */
#include "collectives/core/comm.h"
#include "gpucoll_handles.h"

void gpucoll_comm_set_site(gpucoll_comm_t comm, gpucoll_site_t site)
{
    if (comm)
        comm->next_site = site;
}
