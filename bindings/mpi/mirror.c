#include "bindings/mpi/mirror.h"

#include <stdlib.h>
#include <string.h>

/* The bytes that a side's elements reach, counted from its address. */
struct reach {
    MPI_Count first;
    size_t bytes;
};

static struct reach reach_of(const struct gm_side *side)
{
    const MPI_Count last = (side->elements - 1) * side->type.extent; /* an extent may be negative */

    return (struct reach){side->type.first + (last < 0 ? last : 0), (size_t)(llabs(last) + side->type.span)};
}

/* Set `*memory` to a block for `side`, with its data if `fetch`, and `*address` to what stands for its address. */
static int reflect(const struct gm_side *side, bool fetch, char **memory, char **address)
{
    const struct reach reach = reach_of(side);
    bool fetched;

    *memory = malloc(reach.bytes);
    if (!*memory)
        return MPI_ERR_NO_MEM;
    *address = gm_offset(*memory, -reach.first);
    if (!fetch)
        return MPI_SUCCESS;
    if (!gm_cuda_enter(side->device))
        return MPI_ERR_OTHER;
    fetched = gm_cuda_copy(*memory, gm_offset(side->address, reach.first), reach.bytes);
    gm_cuda_leave();
    return fetched ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static int reflect_in_place(struct gm_mirror *mirror, const struct gm_shape *shape)
{
    const struct gm_side *whole = shape->send.elements > shape->recv.elements ? &shape->send : &shape->recv;
    const int code = reflect(whole, true, &mirror->recv, &mirror->shape.recv.address);

    mirror->shape.send.address =
        gm_offset(mirror->shape.recv.address, (MPI_Count)((size_t)shape->send.address - (size_t)shape->recv.address));
    return code;
}

int gm_mirror_open(struct gm_mirror *mirror, const struct gm_call *call, const struct gm_shape *shape)
{
    int code = MPI_SUCCESS;

    *mirror = (struct gm_mirror){.call = *call, .shape = *shape};
    if (shape->in_place)
        code = reflect_in_place(mirror, shape);
    if (!shape->in_place && shape->send.device != GM_HOST)
        code = reflect(&shape->send, true, &mirror->send, &mirror->shape.send.address);
    if (!shape->in_place && shape->recv.device != GM_HOST && code == MPI_SUCCESS)
        code = reflect(&shape->recv, !shape->recv.type.dense, &mirror->recv, &mirror->shape.recv.address);
    if (mirror->send)
        mirror->call.send.address = mirror->shape.send.address;
    /* The root of a broadcast has its one buffer on both sides. */
    if (mirror->recv || (call->recv.address == call->send.address && !shape->recv.elements))
        mirror->call.recv.address = mirror->recv ? mirror->shape.recv.address : mirror->shape.send.address;
    return code == MPI_SUCCESS ? code : gm_raise(call->comm, code);
}

/* An array like the side's reach, in which the bytes of its elements are not 0 and the gaps are. NULL on failure. */
static char *mark_elements(const struct gm_side *side, struct reach reach, MPI_Comm comm)
{
    const size_t size = (size_t)side->type.size;
    char *marks = calloc(1, reach.bytes), *element = malloc(size);
    bool marked = marks && element && (gm_count)size == side->type.size;

    if (marked)
        memset(element, 1, size);
    for (MPI_Count i = 0; marked && i < side->elements; i++)
        marked = GM_PMPI(Unpack)(element, (gm_count)size, &(gm_count){0},
                                 gm_offset(marks, i * side->type.extent - reach.first), 1, side->handle,
                                 comm) == MPI_SUCCESS;
    free(element);
    if (marked)
        return marks;
    free(marks);
    return NULL;
}

/* The gaps of a derived type are not ours to write, even with what they held: a kernel may be at work on them. */
static bool copy_marked(char *to, const char *from, const char *marks, size_t bytes)
{
    for (size_t start = 0, end; start < bytes; start = end + 1) {
        end = start + strnlen(marks + start, bytes - start);
        if (end > start && !gm_cuda_copy(to + start, from + start, end - start))
            return false;
    }
    return true;
}

static int write_back(const struct gm_side *side, const char *address, MPI_Comm comm)
{
    const struct reach reach = reach_of(side);
    const bool has_gaps = !side->type.predefined && reach.bytes != gm_side_bytes(side);
    char *marks = has_gaps ? mark_elements(side, reach, comm) : NULL, *to = gm_offset(side->address, reach.first);
    const char *from = gm_offset(address, reach.first);
    bool written = false;

    if (has_gaps && !marks)
        return MPI_ERR_NO_MEM;
    if (gm_cuda_enter(side->device)) {
        written = marks ? copy_marked(to, from, marks, reach.bytes) : gm_cuda_copy(to, from, reach.bytes);
        written = written && gm_cuda_wait();
        gm_cuda_leave();
    }
    free(marks);
    return written ? MPI_SUCCESS : MPI_ERR_OTHER;
}

int gm_mirror_write_back(const struct gm_mirror *mirror, const struct gm_shape *shape)
{
    const int code =
        mirror->recv ? write_back(&shape->recv, mirror->shape.recv.address, mirror->call.comm) : MPI_SUCCESS;

    return code == MPI_SUCCESS ? code : gm_raise(mirror->call.comm, code);
}

void gm_mirror_close(struct gm_mirror *mirror)
{
    free(mirror->recv);
    free(mirror->send);
}
