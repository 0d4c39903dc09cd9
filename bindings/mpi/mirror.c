#include "bindings/mpi/mirror.h"

#include <stdlib.h>
#include <string.h>

/* The bytes that some of a side's elements reach, counted from its address. */
struct reach {
    MPI_Count first;
    size_t bytes;
};

static struct reach reach_of(const struct gm_type *type, struct gm_run run)
{
    const MPI_Count last = (run.count - 1) * type->extent; /* an extent may be negative */

    return (struct reach){run.start * type->extent + type->first + (last < 0 ? last : 0),
                          (size_t)(llabs(last) + type->span)};
}

/* Set `*memory` to a block for `side`, with its data if `fetch`, and `*address` to what stands for its address. */
static int reflect(const struct gm_side *side, int ranks, bool fetch, char **memory, char **address)
{
    const struct reach all = reach_of(&side->type, side->hull);
    bool fetched = true;
    struct gm_run run;

    *memory = malloc(all.bytes);
    if (!*memory)
        return MPI_ERR_NO_MEM;
    *address = gm_offset(*memory, -all.first);
    if (!fetch)
        return MPI_SUCCESS;
    if (!gm_cuda_enter(side->device))
        return MPI_ERR_OTHER;
    for (int next = 0; fetched && gm_side_next_run(side, ranks, &next, &run);) {
        const struct reach reach = reach_of(&side->type, run);

        fetched = gm_cuda_copy(gm_offset(*address, reach.first), gm_offset(side->address, reach.first), reach.bytes);
    }
    gm_cuda_leave();
    return fetched ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static int reflect_in_place(struct gm_mirror *mirror, const struct gm_shape *shape)
{
    const struct gm_side *whole = shape->send.elements > shape->recv.elements ? &shape->send : &shape->recv;
    struct gm_buffer *given = mirror->call.send.address == MPI_IN_PLACE ? &mirror->call.recv : &mirror->call.send;
    const int code = reflect(whole, shape->ranks, true, &mirror->recv, &mirror->shape.recv.address);

    given->address = mirror->shape.send.address = mirror->shape.recv.address;
    return code;
}

static int reflect_apart(struct gm_mirror *mirror, const struct gm_shape *shape)
{
    /* What the call may leave unwritten must go back as it was. */
    const bool has_holes = !shape->recv.type.dense || shape->ragged;
    int code = MPI_SUCCESS;

    if (shape->send.device != GM_HOST) {
        code = reflect(&shape->send, shape->ranks, true, &mirror->send, &mirror->shape.send.address);
        mirror->call.send.address = mirror->shape.send.address;
        if (mirror->call.kind == GM_BCAST)
            mirror->call.recv.address = mirror->shape.send.address;
    }
    if (shape->recv.device != GM_HOST && code == MPI_SUCCESS) {
        code = reflect(&shape->recv, shape->ranks, has_holes, &mirror->recv, &mirror->shape.recv.address);
        mirror->call.recv.address = mirror->shape.recv.address;
    }
    return code;
}

int gm_mirror_open(struct gm_mirror *mirror, const struct gm_call *call, const struct gm_shape *shape)
{
    int code;

    *mirror = (struct gm_mirror){.call = *call, .shape = *shape};
    code = shape->in_place ? reflect_in_place(mirror, shape) : reflect_apart(mirror, shape);
    return code == MPI_SUCCESS ? code : gm_raise(call->comm, code);
}

/* An array like the run's reach, in which the bytes of its elements are not 0 and the gaps are. NULL on failure. */
static char *mark_elements(const struct gm_side *side, struct gm_run run, MPI_Comm comm)
{
    const struct reach reach = reach_of(&side->type, run);
    const size_t size = (size_t)side->type.size;
    char *marks = calloc(1, reach.bytes), *element = malloc(size);
    bool marked = marks && element && (gm_count)size == side->type.size;

    if (marked)
        memset(element, 1, size);
    for (MPI_Count i = run.start; marked && i < run.start + run.count; i++)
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

static int write_back(const struct gm_side *side, struct gm_run run, const char *address, MPI_Comm comm)
{
    const struct reach reach = reach_of(&side->type, run);
    const bool has_gaps = !side->type.predefined && reach.bytes != (size_t)(run.count * side->type.size);
    char *marks = has_gaps ? mark_elements(side, run, comm) : NULL, *to = gm_offset(side->address, reach.first);
    const char *from = gm_offset(address, reach.first);
    bool written;

    if (has_gaps && !marks)
        return MPI_ERR_NO_MEM;
    written = marks ? copy_marked(to, from, marks, reach.bytes) : gm_cuda_copy(to, from, reach.bytes);
    free(marks);
    return written ? MPI_SUCCESS : MPI_ERR_OTHER;
}

int gm_mirror_write_back(const struct gm_mirror *mirror, const struct gm_shape *shape)
{
    int code = MPI_SUCCESS;
    struct gm_run run;

    if (!shape->writes || shape->recv.device == GM_HOST)
        return code;
    if (!gm_cuda_enter(shape->recv.device))
        return gm_raise(mirror->call.comm, MPI_ERR_OTHER);
    for (int next = 0; code == MPI_SUCCESS && gm_side_next_run(&shape->recv, shape->ranks, &next, &run);)
        code = write_back(&shape->recv, run, mirror->shape.recv.address, mirror->call.comm);
    if (!gm_cuda_wait())
        code = MPI_ERR_OTHER;
    gm_cuda_leave();
    return code == MPI_SUCCESS ? code : gm_raise(mirror->call.comm, code);
}

void gm_mirror_close(struct gm_mirror *mirror)
{
    free(mirror->recv);
    free(mirror->send);
}
