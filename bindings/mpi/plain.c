#include "bindings/mpi/plain.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/report.h"

static bool is_usable(const struct gm_side *side, const struct gm_plain_call *plain)
{
    return side->type.dense && ((uintptr_t)side->address & (gpucoll_type_size(plain->type) - 1)) == 0;
}

/* gpucoll works in place on the rank's own block, whereas MPI scatters to the start of the buffer. */
static bool collide(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const uintptr_t send = (uintptr_t)shape->send.address, recv = (uintptr_t)shape->recv.address;
    const size_t own = (size_t)shape->rank * shape->block;

    return send < recv + gm_side_bytes(&shape->recv) && recv < send + gm_side_bytes(&shape->send) &&
           send + (collective->send.each ? own : 0) != recv + (collective->recv.each ? own : 0);
}

bool gm_plain_fits(const struct gm_call *call, const struct gm_shape *shape, const struct gm_plain_call *plain)
{
    return is_usable(&shape->send, plain) && is_usable(&shape->recv, plain) && !collide(call, shape);
}

int gm_plain_run(const struct gm_call *call, const struct gm_plain_call *plain)
{
    gpucoll_status_t status = gm_collectives[call->kind].gpucoll(plain);

    if (!status && plain->stream != GPUCOLL_HOST)
        status = gpucoll_sync(plain->comm, plain->stream);
    if (!status)
        return MPI_SUCCESS;
    gm_log(GM_LOG_ERROR, "%s: %s", gm_collectives[call->kind].name, gpucoll_last_error());
    return gm_raise(call->comm, status == GPUCOLL_ERR_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER);
}

/* Between processes of one host, packed data are the elements' bytes and no more. Only small calls have gaps. */
static int pack(const struct gm_side *side, void *packed, MPI_Comm comm)
{
    gm_count position = 0;

    if (!side->type.dense)
        return GM_PMPI(Pack)(side->address, (gm_count)side->elements, side->handle, packed,
                             (gm_count)gm_side_bytes(side), &position, comm);
    memcpy(packed, side->address, gm_side_bytes(side));
    return MPI_SUCCESS;
}

static int unpack(const struct gm_side *side, const void *packed, MPI_Comm comm)
{
    gm_count position = 0;

    if (!side->type.dense)
        return GM_PMPI(Unpack)(packed, (gm_count)gm_side_bytes(side), &position, side->address,
                               (gm_count)side->elements, side->handle, comm);
    memcpy(side->address, packed, gm_side_bytes(side));
    return MPI_SUCCESS;
}

int gm_plain_run_packed(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain)
{
    const bool packs = !is_usable(&shape->send, plain);
    const bool unpacks = !is_usable(&shape->recv, plain) || (!packs && collide(call, shape));
    void *send = packs ? malloc(gm_side_bytes(&shape->send)) : NULL;
    void *recv = unpacks ? malloc(gm_side_bytes(&shape->recv)) : NULL;
    int code = (packs && !send) || (unpacks && !recv) ? gm_raise(call->comm, MPI_ERR_NO_MEM) : MPI_SUCCESS;

    plain->send = send ? send : shape->send.address;
    plain->recv = recv ? recv : shape->recv.address;
    if (code == MPI_SUCCESS && send)
        code = pack(&shape->send, send, call->comm);
    if (code == MPI_SUCCESS)
        code = gm_plain_run(call, plain);
    if (code == MPI_SUCCESS && recv)
        code = unpack(&shape->recv, recv, call->comm);
    free(recv);
    free(send);
    return code;
}
