/* Packing and unpacking, by the cheapest means that suits the layout and the two kinds of memory. */
#include <string.h>

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/layout_entry.h"
#include "bindings/mpi/pinned.h"
#include "bindings/mpi/report.h"
#include "bindings/mpi/shape.h"

struct copy {
    const struct gm_layout *layout;
    const void *array;
    char *packed;
    size_t bytes;
    bool unpacks;
};

static const gpucoll_pattern_t *pattern_of(const struct copy *copy)
{
    return &gm_entry_of(copy->layout)->map.pattern;
}

static bool is_one_run(const struct copy *copy)
{
    const gpucoll_pattern_t *pattern = pattern_of(copy);

    return copy->layout->is_dense || (!pattern->segments && copy->bytes <= pattern->unit_bytes);
}

static char *first_run(const struct copy *copy)
{
    return gm_offset(copy->array, pattern_of(copy)->origin);
}

static void find_ends(const struct copy *copy, const struct gm_runs *runs, struct gm_rows *to, struct gm_rows *from)
{
    *(copy->unpacks ? to : from) = (struct gm_rows){gm_offset(copy->array, runs->offset), runs->pitch};
    *(copy->unpacks ? from : to) = (struct gm_rows){copy->packed + runs->position, (int64_t)runs->width};
}

static inline void move_rows(struct gm_rows to, struct gm_rows from, size_t width, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(gm_offset(to.first, i * to.pitch), gm_offset(from.first, i * from.pitch), width);
}

/* With a constant width, the compiler turns each memcpy() into one move. */
static bool copy_runs_on_host(void *copy, const struct gm_runs *runs)
{
    struct gm_rows to, from;

    find_ends(copy, runs, &to, &from);
    if (runs->width == sizeof(double))
        move_rows(to, from, sizeof(double), (int64_t)runs->count);
    else if (runs->width == sizeof(float))
        move_rows(to, from, sizeof(float), (int64_t)runs->count);
    else
        move_rows(to, from, runs->width, (int64_t)runs->count);
    return true;
}

static bool copy_runs_by_driver(void *copy, const struct gm_runs *runs)
{
    struct gm_rows to, from;

    find_ends(copy, runs, &to, &from);
    return gm_cuda_copy_rows(to, from, runs->width, runs->count);
}

static bool copy_on_host(struct copy *copy)
{
    if (is_one_run(copy))
        return copy_runs_on_host(copy, &(struct gm_runs){pattern_of(copy)->origin, .width = copy->bytes, .count = 1});
    return gm_pattern_walk(pattern_of(copy), copy->bytes, copy_runs_on_host, copy);
}

static bool copy_whole(const struct copy *copy, char *run)
{
    if (copy->unpacks && copy->bytes < GM_SHORT_UPLOAD && gm_cuda_is_pinned(copy->packed))
        return gm_cuda_upload_short(run, copy->packed, copy->bytes);
    return copy->unpacks ? gm_cuda_copy(run, copy->packed, copy->bytes) : gm_cuda_copy(copy->packed, run, copy->bytes);
}

/* The array is on the host, and its packed form on a GPU. */
static bool copy_through_block(const struct copy *copy)
{
    struct copy on_host = *copy;
    struct gm_block block;
    bool done;

    if (!gm_block_take(copy->bytes, &block)) {
        gm_log(GM_LOG_ERROR, "there is no memory for a copy of %zu bytes of an MPI call's buffer.", copy->bytes);
        return false;
    }
    on_host.packed = block.base;
    done = copy->unpacks ? copy_whole(copy, block.base) && copy_on_host(&on_host)
                         : copy_on_host(&on_host) && copy_whole(copy, block.base);
    gm_block_give_back(&block);
    return done;
}

/* It waits after a failure too, since the caller may then free `packed`. */
static bool copy_by_runs(struct copy *copy)
{
    const bool started = gm_pattern_walk(pattern_of(copy), copy->bytes, copy_runs_by_driver, copy);

    return gm_cuda_wait() && started;
}

static bool copy_without_kernel(struct copy *copy)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    const char *reason = gpucoll_last_error(); /* whose second line is a remedy for collectives */

    if (!atomic_flag_test_and_set(&has_warned))
        gm_log(GM_LOG_WARN, "derived datatypes on the GPU are copied piece by piece, which is slow: %.*s",
               (int)strcspn(reason, "\n"), reason);
    return copy_by_runs(copy);
}

static bool copy_by_kernel(struct copy *copy)
{
    const gpucoll_status_t status =
        copy->unpacks ? gpucoll_unpack(pattern_of(copy), (void *)copy->array, copy->packed, copy->bytes)
                      : gpucoll_pack(pattern_of(copy), copy->array, copy->packed, copy->bytes);

    if (status == GPUCOLL_ERR_UNAVAILABLE || status == GPUCOLL_ERR_MEMORY)
        return copy_without_kernel(copy);
    if (status)
        gm_log(GM_LOG_ERROR, "cannot %s an MPI call's device buffer: %s", copy->unpacks ? "unpack" : "pack",
               gpucoll_last_error());
    return !status;
}

static bool is_small_2d_copy(void *copy, const struct gm_runs *runs)
{
    enum { MOST_ROWS = 1024 };

    return runs->width * runs->count == ((struct copy *)copy)->bytes && runs->count <= MOST_ROWS &&
           gm_is_2d_pitch(runs->pitch, runs->width);
}

/* A copy engine is as fast at these, and unlike a kernel need not wait for its turn on a shared GPU. */
static bool suits_copy_engine(struct copy *copy)
{
    return !pattern_of(copy)->segments && gm_pattern_walk(pattern_of(copy), copy->bytes, is_small_2d_copy, copy);
}

static bool run(struct copy *copy, int device)
{
    if (copy->bytes == 0 || copy->layout->size == 0)
        return true;
    if (device == GM_HOST && gm_cuda_locate(copy->packed) == GM_HOST)
        return copy_on_host(copy);
    if (is_one_run(copy))
        return copy_whole(copy, first_run(copy));
    if (device == GM_HOST)
        return copy_through_block(copy);
    if (suits_copy_engine(copy) || gm_layout_is_mixed(copy->layout, copy->array, device))
        return copy_by_runs(copy);
    return copy_by_kernel(copy);
}

bool gm_layout_pack(const struct gm_layout *layout, const void *address, int device, void *packed, size_t bytes)
{
    return run(&(struct copy){layout, address, packed, bytes, .unpacks = false}, device);
}

bool gm_layout_unpack(const struct gm_layout *layout, void *address, int device, const void *packed, size_t bytes)
{
    return run(&(struct copy){layout, address, (char *)packed, bytes, .unpacks = true}, device);
}
