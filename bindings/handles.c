/* What bindings cannot do in their own languages. In some MPIs, even the conversions of handles are macros. */
#include <errno.h>
#include <stdlib.h>

#include "collectives/submit.h"
#include "gpucoll_handles.h"
#include "gpucoll_mpi.h"

gpucoll_status_t gpucoll_comm_from_handle(int handle, const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    int started = 0, ended = 0;

    /* Open MPI aborts in a conversion while it is not running, and gives 0 for a handle that it does not know. */
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    MPI_Comm mpi = started && !ended ? MPI_Comm_f2c(handle) : MPI_COMM_NULL;

    return gpucoll_comm_from_mpi(mpi ? mpi : MPI_COMM_NULL, config, comm);
}

gpucoll_status_t gpucoll_comm_handle(gpucoll_comm_t comm, int *handle)
{
    MPI_Comm mpi = MPI_COMM_NULL;
    const gpucoll_status_t status = gpucoll_comm_mpi(comm, handle ? &mpi : NULL);

    if (!status && handle)
        *handle = MPI_Comm_c2f(mpi);
    return status;
}

void gpucoll_comm_refuse(gpucoll_comm_t comm, const char *reason)
{
    if (comm)
        gc_reject(comm, gc_fail(GPUCOLL_ERR_ARGUMENT, "%s", reason ? reason : "a call"));
}

static void finalize_after_success(int code, void *context)
{
    (void)context;
    if (code == 0)
        gpucoll_finalize();
}

gpucoll_status_t gpucoll_finalize_at_exit(void)
{
    return on_exit(finalize_after_success, NULL) ? gc_fail_errno(ENOMEM, "add an exit handler") : GPUCOLL_OK;
}
