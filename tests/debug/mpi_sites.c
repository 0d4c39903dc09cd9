/* Stands in for the interposer. MPI's Fortran library calls one spelling or the other. */
#include <mpi.h>

#include "bindings/mpi/site.h"
#include "tests/debug/probe.h"

__attribute__((constructor)) static void begin(void)
{
    gm_sites_begin();
}

#define SEND(name)                                                                             \
    int name(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) \
    {                                                                                          \
        (void)buffer, (void)count, (void)type, (void)to, (void)tag, (void)comm;                \
        probe_print(GM_SITE());                                                                \
        return MPI_SUCCESS;                                                                    \
    }

SEND(MPI_Send)
SEND(PMPI_Send)
