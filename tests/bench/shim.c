/* Preloaded into the benchmark. It counts all-gathers of host buffers, and on rank 1 corrupts them as $SHIM says. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpucoll.h"

/* The preload reaches programs that lack the library too, such as Libtool's wrapper. */
#pragma weak gpucoll_rank
#pragma weak gpucoll_type_size

static _Atomic int calls;

static int told(const char *fault)
{
    const char *chosen = getenv("SHIM");
    return chosen && strcmp(chosen, fault) == 0;
}

/* For two ranks. */
gpucoll_status_t gpucoll_allgather(const void *send, void *recv, size_t send_count, gpucoll_type_t type,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    __typeof__(gpucoll_allgather) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "gpucoll_allgather");
    size_t size = gpucoll_type_size(type);
    char *output = recv;
    char before[8];
    memcpy(before, output, size);

    gpucoll_status_t status = real(send, recv, send_count, type, comm, stream, request);
    if (type == GPUCOLL_UINT8) /* with no MPI, the ranks' own talk */
        return status;
    calls++;
    if (gpucoll_rank(comm) != 1)
        return status;
    if (told("flip"))
        output[(2 * send_count - 1) * size] ^= 1;
    if (told("unwritten"))
        memcpy(output, before, size);
    if (told("misplaced"))
        memcpy(output, output + send_count * size, send_count * size);
    return status;
}

__attribute__((destructor)) static void report(void)
{
    if (calls > 0 && told("count"))
        printf("# shim: %d calls\n", calls);
}
