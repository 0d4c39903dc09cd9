#include "collectives/call/call.h"

#include <stdio.h>

#include "runtime/base/fault.h"
#include "runtime/base/rank_table.h"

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
    const bool in_place = call->kind == GC_ALLTOALL;
    struct gc_call step = gc_call_step(call, call->kind, flow.from == GC_EACH && !in_place ? own : buffer,
                                       flow.to == GC_EACH && !in_place ? own : buffer, count, call->root);

    step.in_place = in_place;
    return step;
}

void gc_call_simplify(struct gc_call *call)
{
    const size_t size = gc_types[call->type].size;

    if (gc_kind_is_exact(call->kind))
        return;
    if (gc_types[call->type].family == GC_COMPLEX && call->op != GPUCOLL_PROD)
        call->type = call->type == GPUCOLL_COMPLEX64 ? GPUCOLL_FLOAT32 : GPUCOLL_FLOAT64;
    else if (call->op >= GPUCOLL_BAND && call->op <= GPUCOLL_BXOR)
        call->type = GPUCOLL_UINT8;
    else if (call->op >= GPUCOLL_LAND && call->op <= GPUCOLL_LXOR)
        call->type |= GPUCOLL_UINT8; /* each unsigned type follows its signed one */
    if (!gc_call_is_list(call))
        call->count *= size / gc_types[call->type].size;
}

void gc_call_describe(uint64_t signature, char *text, size_t size)
{
    const unsigned kind = gc_sign_kind(signature);
    const unsigned type = gc_sign_field(signature, GC_SIGN_TYPE, GC_SIGN_OP);
    const unsigned op = gc_sign_field(signature, GC_SIGN_OP, GC_SIGN_ROOT);
    const size_t count = signature >> GC_SIGN_COUNT;
    char amount[32] = "", detail[32] = "";

    if (kind >= GC_KIND_COUNT || type >= GC_TYPE_COUNT || op >= GC_PUBLIC_OP_COUNT || kind == GC_BARRIER) {
        snprintf(text, size, "%s", kind == GC_BARRIER ? gc_kinds[kind].name : "an unknown call");
        return;
    }
    if (kind == GC_GROUP) {
        snprintf(text, size, "a group of %zu collectives", count);
        return;
    }
    if (gc_kind_is_exact(kind)) {
        snprintf(text, size, "%s fields=%zu %s", gc_kinds[kind].name, count, gc_types[type].name);
        return;
    }
    if (count & GC_LAID_OUT)
        snprintf(amount, sizeof amount, " layout=#%09zx", count - GC_LAID_OUT);
    else if (gc_sign_is_placed(signature))
        snprintf(amount, sizeof amount, " symmetric=#%08zx", count - GC_PLACED);
    else if (kind < GC_ALLGATHERV || kind == GC_P2P_BATCH || count / GC_HASHED != 1)
        snprintf(amount, sizeof amount, " count=%zu", count);
    else if (count != GC_HASHED)
        snprintf(amount, sizeof amount, " counts=#%08zx", count - GC_HASHED);
    if (has_root(kind))
        snprintf(detail, sizeof detail, " root=%u", gc_sign_field(signature, GC_SIGN_ROOT, GC_SIGN_COUNT));
    snprintf(text, size, "%s%s %s%s%s%s", gc_kinds[kind].name, amount, gc_types[type].name,
             gc_kinds[kind].flow.from == GC_ALL ? " " : "", gc_kinds[kind].flow.from == GC_ALL ? gc_ops[op].name : "",
             gc_kinds[kind].flow.from != GC_ALL && op ? " in place" : detail);
}

static bool is_allreduce(uint64_t signature)
{
    return gc_sign_is_kind(signature, GC_ALLREDUCE) || gc_sign_is_kind(signature, GC_FUSED);
}

const char *gc_call_difference(uint64_t a, uint64_t b)
{
    const uint64_t bits = a ^ b;

    if (gc_sign_is_kind(a, GC_GROUP) || gc_sign_is_kind(b, GC_GROUP))
        return "grouping";
    if (gc_sign_field(bits, GC_SIGN_KIND, GC_SIGN_TYPE))
        return is_allreduce(a) && is_allreduce(b) ? "grouping" : "collective";
    if (gc_sign_field(bits, GC_SIGN_TYPE, GC_SIGN_OP))
        return "type";
    if (gc_sign_field(bits, GC_SIGN_OP, GC_SIGN_ROOT))
        return gc_sign_is_kind(a, GC_ALLTOALL) ? "use of one buffer" : "operation";
    if (gc_kind_is_exact(gc_sign_kind(a)))
        return "number of fields";
    if (bits >> GC_SIGN_COUNT && (gc_sign_is_placed(a) || gc_sign_is_placed(b)))
        return "place in symmetric buffers, or the count";
    if (bits >> GC_SIGN_COUNT)
        return (a | b) >> GC_SIGN_COUNT & GC_LAID_OUT ? "layout of the array, or its size" : "count";
    return "root";
}

static void print_signature(const void *value, char *text, size_t size)
{
    gc_call_describe(*(const uint64_t *)value, text, size);
}

gpucoll_status_t gc_call_mismatch(const uint64_t *signatures, const int *ranks, int count, const struct gc_fault *fault)
{
    const struct gc_rank_table rank_table = {signatures, sizeof *signatures, count, print_signature,
                                             ranks,      &fault->roster};
    char table[GC_MESSAGE_MAX];

    return gc_fail(GPUCOLL_ERR_MISMATCH,
                   "ranks disagree in a call on communicator %s:\n%s\n"
                   "Make the same calls in the same order on every rank.",
                   gc_roster_title(&fault->roster).text, gc_rank_table_format(&rank_table, table, sizeof table));
}

gpucoll_status_t gc_call_refuse(uint64_t sent, int from, uint64_t expected, int to, struct gc_fault *fault)
{
    char theirs[96], ours[96];

    gc_fault_note_message(fault, from, to);
    gc_call_describe(sent, theirs, sizeof theirs);
    gc_call_describe(expected, ours, sizeof ours);
    return gc_fail(GPUCOLL_ERR_MISMATCH,
                   "ranks disagree in a message on communicator %s:\n  %s sends  %s\n  %s expects  %s\n"
                   "Give each message the same count and type at both ends, in the same order.",
                   gc_roster_title(&fault->roster).text, gc_roster_who(&fault->roster, from).text, theirs,
                   gc_roster_who(&fault->roster, to).text, ours);
}

gpucoll_status_t gc_call_overflow(const char *function, size_t count, gpucoll_type_t type)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: count %zu of %s overflows a byte count.\nCheck for a negative number in its place.", function,
                   count, gc_types[type].name);
}

inline gpucoll_status_t gc_call_check_buffer(const char *function, const char *name, const void *buffer,
                                             gpucoll_type_t type, size_t bytes)
{
    const struct gc_type_info *info = &gc_types[type];

    if (bytes == 0)
        return GPUCOLL_OK;
    if (!buffer)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL, and its count is %zu.\nPass a buffer of %zu bytes.",
                       function, name, bytes / info->size, bytes);
    if ((uintptr_t)buffer & (info->alignment - 1))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s (%p) is not aligned for %s.\nAlign it to %u bytes.", function,
                       name, buffer, info->name, info->alignment);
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
                   (shape->flow.to == GC_EACH) == (shape->flow.from == GC_EACH) ? "send == recv"
                   : shape->flow.to == GC_EACH                                  ? "recv == send + rank * count"
                                                                                : "send == recv + rank * count");
}

inline gpucoll_status_t gc_call_check_form(const struct gc_call *call, const char *function, int ranks)
{
    static const char *const remedies[] = {
        [GC_SIGNED] = "Pass a type with an index, such as GPUCOLL_INT32_INDEX.",
        [GC_UNSIGNED] = "Pass a type with an index, such as GPUCOLL_INT64_INDEX.",
        [GC_FLOAT] = "Floats take GPUCOLL_SUM, _PROD, _MIN, _MAX and _AVG.",
        [GC_COMPLEX] = "Complex numbers take GPUCOLL_SUM, _PROD and _AVG.",
        [GC_INDEXED] = "A type with an index takes GPUCOLL_MINLOC and _MAXLOC.",
    };

    if ((unsigned)call->type >= GC_TYPE_COUNT)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: type %d is unknown.\nPass a gpucoll_type_t, such as GPUCOLL_FLOAT32.",
                       function, (int)call->type);
    if ((unsigned)call->op >= GC_PUBLIC_OP_COUNT)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: op %d is unknown.\nPass a gpucoll_op_t, such as GPUCOLL_SUM.",
                       function, (int)call->op);
    if (!gc_is_common(call->type, call->op) && gc_call_reduces(call) && !gc_has_meaning(call->type, call->op))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: op %s has no meaning for type %s.\n%s", function,
                       gc_ops[call->op].name, gc_types[call->type].name, remedies[gc_types[call->type].family]);
    if (call->root < 0 || call->root >= ranks)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: root %d is out of range.\nPass a rank from 0 to %d.", function,
                       call->root, ranks - 1);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_call_check(const struct gc_call *call, int rank, int ranks)
{
    const char *kind = gc_kinds[call->kind].name;
    gpucoll_status_t status = gc_call_check_form(call, kind, ranks);
    struct gc_shape shape;
    ptrdiff_t total;

    if (status)
        return status;
    shape = gc_call_shape(call, rank, ranks);
    if (__builtin_mul_overflow(call->count, gc_types[call->type].size * (size_t)shape.blocks, &total))
        return gc_call_overflow(kind, call->count, call->type);
    status = gc_call_check_buffer(kind, "send", call->send, call->type, (size_t)shape.sends * shape.block);
    if (!status)
        status = gc_call_check_buffer(kind, "recv", call->recv, call->type, (size_t)shape.receives * shape.block);
    return status ? status : check_overlap(call, &shape, rank);
}
