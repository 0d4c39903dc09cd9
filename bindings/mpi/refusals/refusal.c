#include "bindings/mpi/refusals/refusal.h"

#include <stdio.h>

#include "bindings/mpi/aware.h"
#include "bindings/mpi/comm.h"
#include "bindings/mpi/cuda.h"
#include "bindings/mpi/layout.h"
#include "bindings/mpi/report.h"

/* Threads that race here each add a code, and either serves. */
int gm_refusal_code(struct gm_refusal *refusal)
{
    char message[MPI_MAX_ERROR_STRING];
    int code = refusal->code;

    if (code)
        return code;
    snprintf(message, sizeof message,
             "%s was given a device buffer, which neither this MPI nor gpucoll takes in that "
             "call. %s, or use a CUDA-aware MPI.",
             refusal->call, refusal->remedy);
    gm_log(GM_LOG_ERROR, "%s", message);
    if (PMPI_Add_error_code(MPI_ERR_BUFFER, &code) != MPI_SUCCESS ||
        PMPI_Add_error_string(code, message) != MPI_SUCCESS)
        code = MPI_ERR_BUFFER;
    refusal->code = code;
    return code;
}

bool gm_is_refused(const void *address, MPI_Count count, MPI_Datatype type)
{
    return count > 0 && address != MPI_IN_PLACE && gm_layout_locate(address, count, type) != GM_HOST &&
           !gm_mpi_is_cuda_aware();
}

bool gm_bytes_are_refused(const void *address, MPI_Count bytes)
{
    return bytes > 0 && gm_cuda_locate(address) != GM_HOST && !gm_mpi_is_cuda_aware();
}

static int reduce_or(MPI_Comm comm, int *flag)
{
    const int own = *flag;
    const int code = PMPI_Allreduce(&own, flag, 1, MPI_INT, MPI_LOR, comm);

    *flag |= own;
    return code;
}

int gm_refuse_together(MPI_Comm comm, bool refuses, struct gm_refusal *refusal)
{
    struct gm_comm *record = gm_comm_find(comm);
    const bool all_have_us = record && gm_comm_lies_in_world(record, comm);
    int any = refuses, code = MPI_SUCCESS;

    /* MPI reports it, under the call's own name. */
    if (comm == MPI_COMM_NULL)
        return MPI_SUCCESS;
    /* Each group of an intercommunicator hears only the other, so it hears of its own ranks in a second round. */
    for (int round = 0; all_have_us && code == MPI_SUCCESS && round < (record->is_inter ? 2 : 1); round++)
        code = reduce_or(comm, &any);
    return code == MPI_SUCCESS && any ? gm_raise(comm, gm_refusal_code(refusal)) : code;
}

int gm_refuse_missing(const char *call)
{
    gm_log(GM_LOG_ERROR, "the program called %s, which this MPI lacks. Run it with the MPI that it was built for.",
           call);
    return gm_raise_without_handle(MPI_ERR_UNSUPPORTED_OPERATION);
}

/* MPI 4 moved these errors from MPI_COMM_WORLD to MPI_COMM_SELF. A program has set a handler on the one it expects. */
int gm_raise_without_handle(int code)
{
    MPI_Errhandler handler;
    int has_world = false;
    bool is_default;

    PMPI_Initialized(&has_world);
    if (!has_world || PMPI_Comm_get_errhandler(MPI_COMM_SELF, &handler) != MPI_SUCCESS)
        return code;
    is_default = handler == MPI_ERRORS_ARE_FATAL;
    PMPI_Errhandler_free(&handler);
    return gm_raise(is_default ? MPI_COMM_WORLD : MPI_COMM_SELF, code);
}
