/* Preloaded, this spoils gpucoll_allreduce() in the way that SABOTAGE names, to show that the suite would notice. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <gpucoll.h>

gpucoll_status_t gpucoll_allreduce(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    __typeof__(gpucoll_allreduce) *real = dlsym(RTLD_NEXT, __func__);
    const char *way = getenv("SABOTAGE");

    if (!way)
        abort();
    if (strcmp(way, "short") == 0 && count > 0)
        count--;
    if (strcmp(way, "long") == 0)
        count++;
    if (strcmp(way, "unsigned") == 0 && type == GPUCOLL_INT16)
        type = GPUCOLL_UINT16;
    if (strcmp(way, "stream") == 0 && stream != GPUCOLL_HOST)
        stream = NULL;
    if (strcmp(way, "stuck") == 0 && gpucoll_rank(comm) == 1)
        pause();
    return real(send, recv, count, type, op, comm, stream, request);
}
