#include "collectives/algorithms/exact_sum.h"

#include <stdlib.h>

#include "collectives/reduce/cpu/exact.h"
#include "collectives/reduce/gpu/launch.h"

bool gc_exact_sums_open(struct gc_exact_sums *self, const struct gc_team *team, const struct gc_workspace *workspace)
{
    *self = (struct gc_exact_sums){.workspace = workspace};
    return workspace->space == GC_HOST || gc_kernels_acquire_all(team, &self->kernels) == GPUCOLL_OK;
}

void gc_exact_sums_close(struct gc_exact_sums *self)
{
    if (self->kernels)
        gc_device_scratch_close(&self->on_device, self->workspace->gpu);
    gc_kernels_release(self->kernels);
    free(self->on_host);
}

/* The first field of `call`. */
static struct gc_exact_terms terms_of(const struct gc_call *call)
{
    const int parts = gc_types[call->type].family == GC_COMPLEX ? 2 : 1;
    const bool is_wide = gc_types[call->type].size == (size_t)parts * sizeof(double),
               is_dot = call->kind == GC_EXACT_DOT;
    const enum gc_exact_form form = is_dot ? (is_wide ? GC_DOT64 : GC_DOT32) : (is_wide ? GC_SUM64 : GC_SUM32);
    const size_t floats = call->transfers->bytes / GC_EXACT_BYTES(form);

    return (struct gc_exact_terms){call->transfers[0].buffer, call->transfers[is_dot].buffer,
                                   call->count ? floats / call->count : 0, form, parts};
}

static struct gc_exact_job job_of(const struct gc_call *call, const struct gc_call *allreduce)
{
    const struct gc_exact_terms terms = terms_of(call);

    return (struct gc_exact_job){
        gc_address(terms.x), gc_address(terms.y), gc_address(allreduce->recv), gc_address(call->recv), terms.count,
        call->count,         terms.form,          .parts = terms.parts};
}

/* NULL if memory has run out. */
static void *find_room(struct gc_exact_sums *self, size_t bytes)
{
    if (bytes <= self->workspace->bytes)
        return self->workspace->scratch;
    if (self->workspace->space == GC_DEVICE)
        return bytes <= self->on_device.bytes || gc_device_scratch_grow(&self->on_device, bytes) == GPUCOLL_OK
                   ? gc_pointer(self->on_device.address)
                   : NULL;
    if (bytes > self->host_bytes) {
        free(self->on_host);
        self->on_host = malloc(bytes);
        self->host_bytes = self->on_host ? bytes : 0;
    }
    return self->on_host;
}

gpucoll_status_t gc_exact_sums_begin(struct gc_exact_sums *self, const struct gc_call *call, struct gc_call *allreduce)
{
    struct gc_exact_terms terms = terms_of(call);
    const size_t words = (size_t)terms.parts * GC_EXACT_WORDS(terms.form),
                 bytes = call->count * words * sizeof(int64_t);
    int64_t *sums = find_room(self, bytes);

    if (!sums)
        return gc_fail(GPUCOLL_ERR_MEMORY,
                       "%s: the %s has no room for the sums of %zu fields, which take %zu bytes.\n"
                       "Pass fewer fields in each call.",
                       gc_kinds[call->kind].name, self->kernels ? "GPU" : "host", call->count, bytes);
    *allreduce = gc_call_step(call, GC_ALLREDUCE, sums, sums, call->count * words, 0);
    allreduce->type = GPUCOLL_INT64;
    if (self->kernels) {
        struct gc_exact_job job = job_of(call, allreduce);

        return gc_launch_exact(self->kernels, &job, call->stream);
    }
    for (size_t field = 0; field < call->count; field++) {
        gc_exact_accumulate(sums + field * words, terms);
        terms.x = gc_offset(terms.x, terms.count * GC_EXACT_BYTES(terms.form));
        terms.y = gc_offset(terms.y, terms.count * GC_EXACT_BYTES(terms.form));
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_exact_sums_end(const struct gc_exact_sums *self, const struct gc_call *call,
                                   const struct gc_call *allreduce)
{
    struct gc_exact_job job = job_of(call, allreduce);

    if (self->kernels)
        return gc_launch_exact_round(self->kernels, &job, call->stream);
    gc_exact_round(call->recv, allreduce->recv, job.fields * (size_t)job.parts, job.form);
    return GPUCOLL_OK;
}
