#include "collectives/call.h"

#include <stdio.h>

#include "runtime/census.h"
#include "runtime/error.h"

#define X(ID, name, from, to) [GC_##ID] = {#name, {from, to}},
const struct gc_kind_info gc_kinds[GC_KIND_COUNT] = {GC_KINDS(X)};
#undef X

static bool has_root(enum gc_kind kind)
{
    return gc_kinds[kind].flow.from == GC_ROOT || gc_kinds[kind].flow.to == GC_ROOT;
}

struct gc_call gc_call_in_place(const struct gc_call *call, int rank, char *buffer, size_t count)
{
    const struct gc_flow flow = gc_kinds[call->kind].flow;
    char *own = buffer + (size_t)rank * count * gc_types[call->type].size;

    return gc_call_step(call, call->kind, flow.from == GC_EACH ? own : buffer, flow.to == GC_EACH ? own : buffer, count,
                        call->root);
}

void gc_call_describe(uint64_t signature, char *text, size_t size)
{
    const unsigned kind = (signature & 31) - 1, type = signature >> 5 & 15, op = signature >> 9 & 15;
    char detail[32] = "";

    if (kind >= GC_KIND_COUNT || type >= GC_TYPE_COUNT || op >= GC_OP_COUNT || kind == GC_BARRIER) {
        snprintf(text, size, "%s", kind == GC_BARRIER ? gc_kinds[kind].name : "an unknown call");
        return;
    }
    if (has_root(kind))
        snprintf(detail, sizeof detail, " root=%d", (int)(signature >> 13 & 0x1fff));
    snprintf(text, size, "%s count=%zu %s%s%s%s", gc_kinds[kind].name, (size_t)(signature >> 26), gc_types[type].name,
             gc_kinds[kind].flow.from == GC_ALL ? " " : "", gc_kinds[kind].flow.from == GC_ALL ? gc_op_names[op] : "",
             detail);
}

const char *gc_call_difference(uint64_t a, uint64_t b)
{
    const uint64_t bits = a ^ b;

    return bits & 31        ? "collective"
           : bits >> 5 & 15 ? "type"
           : bits >> 9 & 15 ? "operation"
           : bits >> 26     ? "count"
                            : "root";
}

static void print_signature(const void *value, char *text, size_t size)
{
    gc_call_describe(*(const uint64_t *)value, text, size);
}

gpucoll_status_t gc_call_mismatch(const uint64_t *signatures, const int *ranks, int count, const char *communicator)
{
    const struct gc_census census = {signatures, sizeof *signatures, count, print_signature, .names = ranks};
    char table[GC_MESSAGE_MAX];

    return gc_fail(GPUCOLL_ERR_MISMATCH,
                   "ranks disagree in a call on communicator \"%s\":\n%s\n"
                   "Make the same calls in the same order on every rank.",
                   communicator, gc_census_format(&census, table, sizeof table));
}

static inline gpucoll_status_t check_buffer(const struct gc_call *call, const char *name, const void *buffer,
                                            size_t bytes)
{
    const char *kind = gc_kinds[call->kind].name;
    const struct gc_type_info *type = &gc_types[call->type];

    if (bytes == 0)
        return GPUCOLL_OK;
    if (!buffer)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL, and count is %zu.\nPass a buffer of %zu bytes.", kind,
                       name, call->count, bytes);
    if ((uintptr_t)buffer & (type->size - 1))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s (%p) is not aligned for %s.\nAlign it to %zu bytes.", kind, name,
                       buffer, type->name, type->size);
    return GPUCOLL_OK;
}

static gpucoll_status_t check_overlap(const struct gc_call *call, const struct gc_shape *shape, int rank)
{
    const uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv, own = (size_t)rank * shape->block;
    const bool apart = !shape->sends || !shape->receives || send + (size_t)shape->sends * shape->block <= recv ||
                       recv + (size_t)shape->receives * shape->block <= send;

    if (apart || send + (shape->flow.to == GC_EACH ? own : 0) == recv + (shape->flow.from == GC_EACH ? own : 0))
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: send (%p) and recv (%p) overlap.\nUse separate buffers, or work in place with %s.",
                   gc_kinds[call->kind].name, call->send, call->recv,
                   shape->flow.to == GC_EACH     ? "recv == send + rank * count"
                   : shape->flow.from == GC_EACH ? "send == recv + rank * count"
                                                 : "send == recv");
}

gpucoll_status_t gc_call_check(const struct gc_call *call, int rank, int ranks)
{
    const char *kind = gc_kinds[call->kind].name;
    gpucoll_status_t status;
    struct gc_shape shape;
    ptrdiff_t total;

    if ((unsigned)call->type >= GC_TYPE_COUNT)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: type %d is unknown.\nPass a gpucoll_type_t, such as GPUCOLL_FLOAT32.",
                       kind, (int)call->type);
    if ((unsigned)call->op >= GC_OP_COUNT)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: op %d is unknown.\nPass a gpucoll_op_t, such as GPUCOLL_SUM.", kind,
                       (int)call->op);
    if (call->root < 0 || call->root >= ranks)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: root %d is out of range.\nPass a rank from 0 to %d.", kind,
                       call->root, ranks - 1);
    shape = gc_call_shape(call, rank, ranks);
    if (__builtin_mul_overflow(call->count, gc_types[call->type].size * (size_t)shape.blocks, &total))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: count %zu of %s overflows a byte count.\nCheck for a negative number in its place.", kind,
                       call->count, gc_types[call->type].name);
    status = check_buffer(call, "send", call->send, (size_t)shape.sends * shape.block);
    if (!status)
        status = check_buffer(call, "recv", call->recv, (size_t)shape.receives * shape.block);
    return status ? status : check_overlap(call, &shape, rank);
}
