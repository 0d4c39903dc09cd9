#include "bindings/mpi/host_staging.h"

#include <stdlib.h>
#include <string.h>

/* The bytes that some of a side's elements reach, counted from its address. */
struct range {
    MPI_Count first;
    size_t bytes;
};

static struct range range_of(const struct gm_type *type, struct gm_run run)
{
    const MPI_Count last = (run.count - 1) * type->extent; /* an extent may be negative */

    return (struct range){run.start * type->extent + type->first + (last < 0 ? last : 0),
                          (size_t)(llabs(last) + type->span)};
}

/* Set `*memory` to a block for `side`, with its data if `fetch`, and `*address` to what stands for its address. */
static int stage(const struct gm_side *side, int ranks, bool fetch, char **memory, char **address)
{
    const struct range all = range_of(&side->type, side->bounds);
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
        const struct range range = range_of(&side->type, run);

        fetched = gm_cuda_copy(gm_offset(*address, range.first), gm_offset(side->address, range.first), range.bytes);
    }
    gm_cuda_leave();
    return fetched ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static int stage_in_place(struct gm_staging *staging, const struct gm_shape *shape)
{
    const struct gm_side *whole = shape->send.elements > shape->recv.elements ? &shape->send : &shape->recv;
    struct gm_buffer *given = staging->call.send.address == MPI_IN_PLACE ? &staging->call.recv : &staging->call.send;
    const int code = stage(whole, shape->ranks, true, &staging->recv, &staging->shape.recv.address);

    given->address = staging->shape.send.address = staging->shape.recv.address;
    return code;
}

static int stage_out_of_place(struct gm_staging *staging, const struct gm_shape *shape)
{
    /* What the call may leave unwritten must go back as it was. */
    const bool has_holes = !shape->recv.type.dense || shape->self_mismatch;
    int code = MPI_SUCCESS;

    if (shape->send.device != GM_HOST) {
        code = stage(&shape->send, shape->ranks, true, &staging->send, &staging->shape.send.address);
        staging->call.send.address = staging->shape.send.address;
        if (staging->call.kind == GM_BCAST)
            staging->call.recv.address = staging->shape.send.address;
    }
    if (shape->recv.device != GM_HOST && code == MPI_SUCCESS) {
        code = stage(&shape->recv, shape->ranks, has_holes, &staging->recv, &staging->shape.recv.address);
        staging->call.recv.address = staging->shape.recv.address;
    }
    return code;
}

int gm_staging_open(struct gm_staging *staging, const struct gm_call *call, const struct gm_shape *shape)
{
    int code;

    *staging = (struct gm_staging){.call = *call, .shape = *shape};
    code = shape->in_place ? stage_in_place(staging, shape) : stage_out_of_place(staging, shape);
    return code == MPI_SUCCESS ? code : gm_raise(call->comm, code);
}

/* An array like the run's reach, in which the bytes of its elements are not 0 and the gaps are. NULL on failure. */
static char *mark_elements(const struct gm_side *side, struct gm_run run, MPI_Comm comm)
{
    const struct range range = range_of(&side->type, run);
    const size_t size = (size_t)side->type.size;
    char *marks = calloc(1, range.bytes), *element = malloc(size);
    bool marked = marks && element && (gm_count)size == side->type.size;

    if (marked)
        memset(element, 1, size);
    for (MPI_Count i = run.start; marked && i < run.start + run.count; i++)
        marked = GM_PMPI(Unpack)(element, (gm_count)size, &(gm_count){0},
                                 gm_offset(marks, i * side->type.extent - range.first), 1, side->handle,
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
    const struct range range = range_of(&side->type, run);
    const bool has_gaps = !side->type.predefined && range.bytes != (size_t)(run.count * side->type.size);
    char *marks = has_gaps ? mark_elements(side, run, comm) : NULL, *to = gm_offset(side->address, range.first);
    const char *from = gm_offset(address, range.first);
    bool written;

    if (has_gaps && !marks)
        return MPI_ERR_NO_MEM;
    written = marks ? copy_marked(to, from, marks, range.bytes) : gm_cuda_copy(to, from, range.bytes);
    free(marks);
    return written ? MPI_SUCCESS : MPI_ERR_OTHER;
}

int gm_staging_write_back(const struct gm_staging *staging, const struct gm_shape *shape)
{
    int code = MPI_SUCCESS;
    struct gm_run run;

    if (!shape->writes || shape->recv.device == GM_HOST)
        return code;
    if (!gm_cuda_enter(shape->recv.device))
        return gm_raise(staging->call.comm, MPI_ERR_OTHER);
    for (int next = 0; code == MPI_SUCCESS && gm_side_next_run(&shape->recv, shape->ranks, &next, &run);)
        code = write_back(&shape->recv, run, staging->shape.recv.address, staging->call.comm);
    if (!gm_cuda_wait())
        code = MPI_ERR_OTHER;
    gm_cuda_leave();
    return code == MPI_SUCCESS ? code : gm_raise(staging->call.comm, code);
}

void gm_staging_close(struct gm_staging *staging)
{
    free(staging->recv);
    free(staging->send);
}
