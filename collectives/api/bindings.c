/* What bindings cannot do in their own languages. */
#include <errno.h>
#include <stdlib.h>

#include "collectives/api/submit.h"
#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/reduce.h"
#include "collectives/reduce/gpu/packer.h"
#include "gpucoll_handles.h"
#include "runtime/base/host_info.h"
#include "runtime/base/wait.h"

void gpucoll_comm_refuse(gpucoll_comm_t comm, const char *reason)
{
    if (comm)
        gc_reject(comm, gc_fail(GPUCOLL_ERR_ARGUMENT, "%s", reason ? reason : "a call"));
}

void gpucoll_comm_set_layout(gpucoll_comm_t comm, uint64_t layout)
{
    if (comm)
        comm->array_layout = layout;
}

void gpucoll_comm_set_label(gpucoll_comm_t comm, gpucoll_label_fn *label, const void *context)
{
    if (!comm)
        return;
    comm->fault.label_context = context;
    atomic_store(&comm->fault.label, label);
}

void gpucoll_comm_use_mpi_arithmetic(gpucoll_comm_t comm)
{
    if (comm)
        comm->settings.mpi_arithmetic = true;
}

static gpucoll_status_t check_local(const struct gc_call *call, const char *function)
{
    gpucoll_status_t status = gc_call_check_form(call, function, 1);

    if (!status)
        status = gc_call_check_buffer(function, "in", call->send, call->type, gc_call_block(call));
    return status ? status : gc_call_check_buffer(function, "inout", call->recv, call->type, gc_call_block(call));
}

gpucoll_status_t gpucoll_reduce_local(const void *in, void *inout, size_t count, gpucoll_type_t type, gpucoll_op_t op)
{
    struct gc_call call = {.kind = GC_ALLREDUCE, .send = in, .recv = inout, .count = count, .type = type, .op = op};
    const gpucoll_status_t status = check_local(&call, __func__);
    const void *from[] = {in, inout};

    if (status)
        return status;
    gc_call_simplify(&call);
    gc_reduce_loop_for(call.type, gc_op_keeping_nan(call.type, op))(&(struct gc_reduction){
        .to = &inout, .from = from, .count = call.count, .targets = 1, .sources = 2, .keeps_mode = true});
    return GPUCOLL_OK;
}

int gpucoll_float_mode_is_default(void)
{
    return gc_float_mode_is_ieee(gc_float_mode());
}

int gpucoll_comm_has_mps(gpucoll_comm_t comm)
{
    return comm && comm->team.gpu && comm->team.gpu->has_mps;
}

uint64_t gpucoll_host_id(void)
{
    return gc_host_id();
}

/* A bad setting is for the making of a communicator to refuse. */
int gpucoll_is_reproducible(void)
{
    struct gc_settings settings = {0};

    gc_settings_parse(&settings, GC_SETTING_REPRODUCIBLE,
                      secure_getenv(gc_setting_table[GC_SETTING_REPRODUCIBLE].name));
    return settings.reproducible;
}

int gpucoll_thread_is_helper(void)
{
    return gc_wait_is_helper();
}

static gpucoll_status_t copy_pattern(const struct gc_pack_call *call, const char *function)
{
    const gpucoll_pattern_t *pattern = call->pattern;

    if (call->bytes == 0)
        return GPUCOLL_OK;
    if (!pattern || !call->packed)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL.", function, pattern ? "packed" : "pattern");
    if (pattern->unit_bytes == 0 || (unsigned)pattern->dimension_count > GPUCOLL_PATTERN_DIMENSIONS ||
        (pattern->segment_count > 0 && (!pattern->segments || pattern->id == 0)))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: the pattern is empty or malformed.", function);
    return gc_pack(call);
}

gpucoll_status_t gpucoll_pack(const gpucoll_pattern_t *pattern, const void *array, void *packed, size_t bytes)
{
    return copy_pattern(&(struct gc_pack_call){pattern, array, packed, bytes, .unpacks = false}, __func__);
}

gpucoll_status_t gpucoll_unpack(const gpucoll_pattern_t *pattern, void *array, const void *packed, size_t bytes)
{
    return copy_pattern(&(struct gc_pack_call){pattern, array, packed, bytes, .unpacks = true}, __func__);
}

static void finalize_after_success(int code, void *context)
{
    (void)context;
    if (code == 0)
        gpucoll_finalize();
}

gpucoll_status_t gpucoll_finalize_at_exit(void)
{
    return on_exit(finalize_after_success, NULL) ? gc_fail_errno(ENOMEM, "add an exit handler") : GPUCOLL_OK;
}
