/* MPI_Pack, MPI_Unpack and MPI_Reduce_local. Within one kind of machine, packed data are the elements' bytes alone. */
#include "bindings/mpi/aware.h"
#include "bindings/mpi/host_staging.h"
#include "bindings/mpi/request.h"
#include "bindings/mpi/shape.h"
#include "bindings/mpi/wrap.h"

struct packing {
    bool unpacks;
    struct gm_buffer elements;
    const void *packed;
    MPI_Count room, position;
    MPI_Comm comm;
    int device, packed_device;
};

/* A wrong argument is for MPI to report. */
static bool is_ours(struct packing *p)
{
    const struct gm_buffer *elements = &p->elements;

    if (!gm_cuda_may_be_loaded() || elements->count <= 0 || p->room < 0 || p->position < 0 || !p->packed ||
        !elements->type || elements->type == MPI_DATATYPE_NULL || !p->comm || p->comm == MPI_COMM_NULL)
        return false;
    p->device = gm_layout_locate(elements->address, elements->count, elements->type);
    p->packed_device = gm_cuda_locate(p->packed);
    return (p->device != GM_HOST || p->packed_device != GM_HOST) && !gm_mpi_is_cuda_aware();
}

static int convert(struct packing *p)
{
    char *packed = gm_offset(p->packed, p->position);
    struct gm_piece piece = {0};
    int code = gm_piece_open(&piece, p->elements.address, p->elements.count, p->elements.type, p->device);

    if (code == MPI_SUCCESS && (MPI_Count)piece.bytes > p->room - p->position)
        code = MPI_ERR_TRUNCATE;
    if (code == MPI_SUCCESS)
        code = p->unpacks ? gm_piece_unpack(&piece, packed, p->packed_device, piece.bytes)
                          : gm_piece_pack(&piece, packed, p->packed_device, piece.bytes);
    if (code == MPI_SUCCESS)
        p->position += (MPI_Count)piece.bytes;
    gm_piece_close(&piece);
    return code == MPI_SUCCESS ? code : gm_raise(p->comm, code);
}

static int reduce_local(const struct gm_call *call)
{
    struct gm_staging staging;
    const struct gm_call *copy = &staging.call;
    int code = gm_staging_open(&staging, call, GM_READS_RESULT);

    if (code == MPI_SUCCESS)
        code =
            GM_WIDE(Reduce_local)(copy->send.address, copy->recv.address, copy->recv.count, copy->recv.type, copy->op);
    return gm_staging_end(&staging, code);
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define PACKING(name, unpacks, count_t, parameters, arguments)                   \
    GM_WRAP(name, parameters, arguments)                                         \
    {                                                                            \
        struct packing p = {unpacks, {(void *)data, count, type}, packed,        \
                            room,    position ? *position : -1,   .comm = comm}; \
        int code;                                                                \
                                                                                 \
        if (!position || !is_ours(&p))                                           \
            return GM_MPI(name) arguments;                                       \
        code = convert(&p);                                                      \
        *position = (count_t)p.position;                                         \
        return code;                                                             \
    }

#define LOCAL_CALLS(suffix, count_t)                                                                            \
    PACKING(Pack##suffix, false, count_t,                                                                       \
            (const void *data, count_t count, MPI_Datatype type, void *packed, count_t room, count_t *position, \
             MPI_Comm comm),                                                                                    \
            (data, count, type, packed, room, position, comm))                                                  \
    PACKING(Unpack##suffix, true, count_t,                                                                      \
            (const void *packed, count_t room, count_t *position, void *data, count_t count, MPI_Datatype type, \
             MPI_Comm comm),                                                                                    \
            (packed, room, position, data, count, type, comm))                                                  \
    GM_WRAP(Reduce_local##suffix, (const void *in, void *inout, count_t count, MPI_Datatype type, MPI_Op op),   \
            (in, inout, count, type, op))                                                                       \
    {                                                                                                           \
        if (!gm_cuda_may_be_loaded() || in == MPI_IN_PLACE)                                                     \
            return GM_MPI(Reduce_local##suffix)(in, inout, count, type, op);                                    \
        return reduce_local(&(struct gm_call){                                                                  \
            GM_ALLREDUCE, 0, {(void *)in, count, type}, {inout, count, type}, op, .comm = MPI_COMM_SELF});      \
    }

LOCAL_CALLS(, int)
#if MPI_VERSION >= 4
LOCAL_CALLS(_c, MPI_Count)
#endif
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
