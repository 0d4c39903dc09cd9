/* Exact sums and dot products. */
#include "collectives/api/submit.h"

enum { FIELDS_MAX = INT32_MAX };

static gpucoll_status_t check_form(const struct gc_call *call, size_t count, size_t *bytes)
{
    const char *function = gc_kinds[call->kind].name;
    const bool is_real = call->type == GPUCOLL_FLOAT32 || call->type == GPUCOLL_FLOAT64;
    const bool is_complex = call->type == GPUCOLL_COMPLEX64 || call->type == GPUCOLL_COMPLEX128;
    ptrdiff_t total;

    if ((unsigned)call->type >= GC_TYPE_COUNT)
        return gc_call_check_form(call, function, 1);
    if (!is_real && !(is_complex && call->kind == GC_EXACT_SUM))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: type %s is not supported.\nPass GPUCOLL_FLOAT32 or _FLOAT64%s.",
                       function, gc_types[call->type].name,
                       call->kind == GC_EXACT_SUM ? ", or _COMPLEX64 or _COMPLEX128" : "");
    if (call->count > FIELDS_MAX)
        return gc_fail(
            GPUCOLL_ERR_ARGUMENT,
            "%s: fields is %zu, and the limit is %d.\nCheck for a negative number, or for count in its place.",
            function, call->count, FIELDS_MAX);
    if (__builtin_mul_overflow(count, gc_call_block(call), &total))
        return gc_call_overflow(function, count, call->type);
    *bytes = (size_t)total;
    return GPUCOLL_OK;
}

static gpucoll_status_t submit(struct gc_call call, const void *x, const void *y, size_t count, gpucoll_comm_t comm,
                               gpucoll_request_t *request, gc_site caller)
{
    const char *function = gc_kinds[call.kind].name;
    const bool is_dot = call.kind == GC_EXACT_DOT;
    enum gc_space space = GC_HOST;
    size_t bytes = 0;
    gpucoll_status_t status = gc_admit(comm, function, caller, call.stream, request, &space);

    if (!status)
        status = check_form(&call, count, &bytes);
    if (!status)
        status = gc_admit_buffer(comm, call.stream, function, is_dot ? "x" : "values", x, call.type, bytes);
    if (!status && is_dot)
        status = gc_admit_buffer(comm, call.stream, function, "y", y, call.type, bytes);
    if (!status)
        status = gc_admit_buffer(comm, call.stream, function, "results", call.recv, call.type, gc_call_block(&call));
    if (status)
        return gc_reject(comm, status);
    call.transfers = (struct gc_transfer[]){{(char *)x, bytes, .sends = true}, {(char *)y, bytes, .sends = true}};
    call.transfer_count = is_dot ? 2 : 1;
    return gc_submit(comm, &call, space, request);
}

gpucoll_status_t gpucoll_exact_sum(const void *values, size_t count, size_t fields, void *results, gpucoll_type_t type,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    const struct gc_call call = {GC_EXACT_SUM, type, .recv = results, .count = fields, .stream = stream};

    return submit(call, values, NULL, count, comm, request, GC_CALLER);
}

gpucoll_status_t gpucoll_exact_dot(const void *x, const void *y, size_t count, size_t fields, void *results,
                                   gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                   gpucoll_request_t *request)
{
    const struct gc_call call = {GC_EXACT_DOT, type, .recv = results, .count = fields, .stream = stream};

    return submit(call, x, y, count, comm, request, GC_CALLER);
}
