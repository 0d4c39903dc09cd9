#include "bindings/mpi/quiet.h"

#include "bindings/mpi/wrap.h"

static MPI_Comm quiet;
static bool is_open;
static atomic_bool has_buffered;

void gm_quiet_begin(void)
{
    is_open = PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &quiet) == MPI_SUCCESS;
    if (is_open)
        PMPI_Comm_set_errhandler(quiet, MPI_ERRORS_RETURN);
}

void gm_quiet_end(void)
{
    if (is_open)
        GM_MPI(Comm_free)(&quiet);
    is_open = false;
}

bool gm_type_is_refused(MPI_Datatype type)
{
    return is_open && GM_MPI(Send)(&type, 1, type, MPI_PROC_NULL, 0, quiet) != MPI_SUCCESS;
}

void gm_note_buffered_send(void)
{
    atomic_store_explicit(&has_buffered, true, memory_order_relaxed);
    gm_note_start();
}

void gm_note_start(void)
{
#ifdef OPEN_MPI
    if (atomic_load_explicit(&has_buffered, memory_order_relaxed) && is_open)
        GM_MPI(Iprobe)(0, 0, quiet, &(int){0}, MPI_STATUS_IGNORE);
#endif
}
