#include "tests/kernels/batch.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD = 0xa5, GUARD_BYTES = 16, SECOND_NS = 1000000000, ABORT_SECONDS = 10 };

/* One rank's buffers on the host: as they were filled, and as the kernels have left them. */
struct images {
    int rank;
    char *before, *after;
};

static size_t elements_in(const struct batch *batch, const struct call *call, int rank, enum side side)
{
    return is_used(call, rank, side)
               ? block_offset(call, batch->ranks->job->ranks, rank, side, batch->ranks->job->ranks)
               : 0;
}

static size_t reserve(size_t *used, size_t bytes, size_t skew)
{
    const size_t offset = gc_round_up(*used, 16) + GUARD_BYTES + skew % 16;

    *used = offset + bytes + GUARD_BYTES;
    return offset;
}

static void place_collective(const struct batch *batch, struct operation *operation, int rank, size_t *used)
{
    const struct call *call = &operation->call;
    const size_t size = size_of(call->type), unit = call->skewed ? size_of(part_type(call->type)) : 0;
    const size_t whole = call->count * size * (size_t)batch->ranks->job->ranks;
    const bool is_split = has_blocks(call->kind, SEND) || has_blocks(call->kind, RECV);
    const bool is_even = has_blocks(call->kind, SEND) == has_blocks(call->kind, RECV);
    const uint64_t random = scramble(operation->seed + (uint64_t)rank);
    size_t *offsets = operation->offsets[rank];

    if (!call->in_place) {
        offsets[SEND] = reserve(used, elements_in(batch, call, rank, SEND) * size, random * unit);
        offsets[RECV] = reserve(used, elements_in(batch, call, rank, RECV) * size, (random >> 8) * unit);
        return;
    }
    offsets[SEND] = offsets[RECV] = reserve(used, is_split ? whole : call->count * size, random * unit);
    if (!is_even)
        offsets[has_blocks(call->kind, SEND) ? RECV : SEND] += (size_t)rank * call->count * size;
}

static void place_messages(const struct operation *operation, size_t *used)
{
    for (int i = 0; i < operation->message_count; i++) {
        struct message *message = &operation->messages[i];
        const uint64_t random = operation->call.skewed ? scramble(operation->seed + (uint64_t)i) : 0;

        message->offsets[SEND] = reserve(&used[message->from], message->bytes, random);
        message->offsets[RECV] = reserve(&used[message->to], message->bytes, random >> 8);
    }
}

bool add_operation(struct batch *batch, const struct operation *operation)
{
    struct operation *added = &batch->operations[batch->count];
    size_t used[GC_IPC_RANKS];

    if (batch->count == BATCH_CALLS || batch->message_count + operation->message_count > BATCH_MESSAGES)
        return false;
    *added = *operation;
    added->messages = &batch->messages[batch->message_count];
    for (int i = 0; i < operation->message_count; i++)
        added->messages[i] = operation->messages[i];
    memcpy(used, batch->used, sizeof used);
    place_messages(added, used);
    for (int rank = 0; rank < batch->ranks->job->ranks; rank++) {
        place_collective(batch, added, rank, &used[rank]);
        if (used[rank] > batch->ranks->buffer_bytes)
            return false;
    }
    memcpy(batch->used, used, sizeof used);
    batch->message_count += operation->message_count;
    batch->count++;
    return true;
}

static struct problem problem_of(const struct batch *batch, const struct operation *operation, int message)
{
    const struct call *call = &operation->call;

    return (struct problem){call->type,
                            call->op,
                            call->flavour,
                            IN_RANK_ORDER,
                            batch->ranks->job->ranks,
                            scramble(operation->seed ^ (uint64_t)message)};
}

static void fill(const struct batch *batch, const struct images *images)
{
    memset(images->before, GUARD, batch->used[images->rank]);
    for (const struct operation *next = batch->operations; next < batch->operations + batch->count; next++) {
        struct problem problem = problem_of(batch, next, 0);

        oracle_input(&problem, images->rank, images->before + next->offsets[images->rank][SEND],
                     elements_in(batch, &next->call, images->rank, SEND));
        for (int i = 0; i < next->message_count; i++) {
            const struct message *message = &next->messages[i];

            problem = problem_of(batch, next, i);
            if (message->from == images->rank)
                oracle_input(&problem, images->rank, images->before + message->offsets[SEND], message->bytes);
        }
    }
}

static void describe(const struct operation *operation)
{
    const struct call *call = &operation->call;

    fprintf(stderr, "  %s of %zu %s, %s, root %d, %d messages, late rank %d%s%s%s\n", kinds[call->kind].name,
            call->count, type_name(call->type), op_name(call->op), call->root, operation->message_count,
            operation->late_rank, call->in_place ? ", in place" : "", call->skewed ? ", misaligned" : "",
            operation->registered ? ", registered" : "");
}

/* Kernels may still run, so it leaves without the driver's exit handlers. */
__attribute__((noreturn, format(printf, 3, 4))) static void
give_up(const struct batch *batch, const struct operation *culprit, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "FAIL %s in %s memory: ", batch->ranks->job->name, batch->ranks->on_host ? "host" : "device");
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    for (int i = 0; i < batch->count; i++)
        if (!culprit || culprit == &batch->operations[i])
            describe(&batch->operations[i]);
    _exit(WRONG);
}

/* A result that is right is then put back as it was, so that any other change shows. */
static void judge(const struct batch *batch, const struct operation *operation, const struct images *images,
                  const struct answer *answer, size_t first, size_t offset, size_t count)
{
    const size_t wrong = oracle_judge(answer, first, images->after + offset, count);
    char seen[ELEMENT_TEXT], expected[ELEMENT_TEXT];

    if (wrong < count)
        give_up(batch, operation, "wrong result on rank %d: element %zu of %zu is %s, not %s", images->rank, wrong,
                count, element_text(answer->type, images->after + offset, wrong, seen),
                element_text(answer->type, answer->bytes, (first + wrong) % PERIOD, expected));
    memcpy(images->after + offset, images->before + offset, count * size_of(answer->type));
}

static void check_collective(const struct batch *batch, const struct operation *operation, const struct images *images)
{
    static struct answer answer;
    const struct call *call = &operation->call;
    const struct problem problem = problem_of(batch, operation, 0);
    const size_t first = has_blocks(call->kind, SEND) ? (size_t)images->rank * call->count : 0;
    const size_t offset = operation->offsets[images->rank][RECV], bytes = call->count * size_of(call->type);
    const int blocks = has_blocks(call->kind, RECV) ? problem.ranks : 1;

    for (int block = 0; call->count && is_used(call, images->rank, RECV) && block < blocks; block++) {
        if (kind_reduces(call->kind))
            oracle_reduce(&problem, problem.ranks, first + call->count, &answer);
        else
            oracle_copy(&problem, has_blocks(call->kind, RECV) ? block : call->root, first + call->count, &answer);
        judge(batch, operation, images, &answer, first, offset + (size_t)block * bytes, call->count);
    }
}

static void check_messages(const struct batch *batch, const struct operation *operation, const struct images *images)
{
    static struct answer answer;

    for (int i = 0; i < operation->message_count; i++) {
        const struct message *message = &operation->messages[i];
        const struct problem problem = problem_of(batch, operation, i);

        if (message->to != images->rank)
            continue;
        oracle_copy(&problem, message->from, message->bytes, &answer);
        judge(batch, operation, images, &answer, 0, message->offsets[RECV], message->bytes);
    }
}

static void check(const struct batch *batch, const struct images *images)
{
    const struct rank *rank = &batch->ranks->each[images->rank];
    const size_t bytes = batch->used[images->rank];

    copy_while_idle(gc_address(images->after), rank->buffers.device, bytes);
    for (int i = 0; i < batch->count; i++) {
        check_collective(batch, &batch->operations[i], images);
        check_messages(batch, &batch->operations[i], images);
    }
    if (memcmp(images->before, images->after, bytes) != 0)
        give_up(batch, NULL, "wrong result on rank %d: an input or a guard has changed", images->rank);
}

static void enqueue_collective(struct rank *rank, const struct operation *operation)
{
    static const struct gc_registered_buffer elsewhere;
    const int number = rank->ipc.team.rank;
    const struct call *asked = &operation->call;
    const struct gc_registered_buffer *region = operation->registered >> number & 1 ? &rank->region : &elsewhere;
    struct gc_call call = {.kind = (enum gc_kind)asked->kind,
                           .type = asked->type,
                           .op = asked->op,
                           .root = asked->root,
                           .send = rank->region.base + operation->offsets[number][SEND],
                           .recv = rank->region.base + operation->offsets[number][RECV],
                           .count = asked->count,
                           .in_place = asked->in_place && asked->kind == GPUCOLL_ALLTOALL,
                           .regions = operation->registered ? region : NULL,
                           .stream = rank->stream};
    struct gc_shape shape;

    call.signature = gc_call_sign(&call, call.count);
    if (gc_call_reduces(&call))
        gc_call_simplify(&call);
    shape = gc_call_shape(&call, number, rank->ipc.team.size);
    must(gc_peer_collective(&rank->ipc, &call, &shape));
}

static void enqueue_messages(struct rank *rank, const struct operation *operation)
{
    static struct gc_transfer transfers[BATCH_MESSAGES];
    const int number = rank->ipc.team.rank;
    struct gc_call call = {.kind = GC_P2P_BATCH, .transfers = transfers, .stream = rank->stream};

    for (int i = 0; i < operation->message_count; i++) {
        const struct message *message = &operation->messages[i];
        const bool sends = message->from == number;

        if (sends || message->to == number)
            transfers[call.transfer_count++] =
                (struct gc_transfer){.buffer = rank->region.base + message->offsets[sends ? SEND : RECV],
                                     .bytes = message->bytes,
                                     .tag = gc_call_tag(&call, message->bytes),
                                     .peer = sends ? message->to : message->from,
                                     .sends = sends};
    }
    gc_transfers_sort(transfers, call.transfer_count, number, rank->ipc.team.size);
    must(gc_peer_messages(&rank->ipc, &call));
}

/* One call at a time, so that a full launch queue holds only kernels that can end. Returns false at the deadline. */
static bool enqueue(const struct batch *batch, const struct operation *operation, int64_t deadline)
{
    const int ranks = batch->ranks->job->ranks, late = operation->late_rank;
    const int last = late == ON_TIME ? (int)(operation->seed % (uint64_t)ranks) : late;

    /* Or the lane that is seen to park might be an earlier call's. */
    if (late != ON_TIME && !await_ranks(batch->ranks, deadline))
        return false;
    if (late != ON_TIME)
        forget_parking(batch->ranks, (late + 1) % ranks);
    for (int turn = 1; turn <= ranks; turn++) {
        struct rank *rank = &batch->ranks->each[(last + turn) % ranks];

        if (turn == ranks && late != ON_TIME && !await_parking(batch->ranks, (late + 1) % ranks, deadline))
            return false;
        (operation->call.kind == GPUCOLL_SENDRECV ? enqueue_messages : enqueue_collective)(rank, operation);
    }
    return true;
}

static void run_kernels(const struct batch *batch, int seconds)
{
    const int64_t deadline = gc_now() + (int64_t)seconds * SECOND_NS;
    bool is_on_time = true;

    for (int i = 0; is_on_time && i < batch->count; i++)
        is_on_time = enqueue(batch, &batch->operations[i], deadline);
    is_on_time = is_on_time && await_ranks(batch->ranks, deadline);
    if (is_aborted(batch->ranks))
        give_up(batch, NULL, "wrong result: a kernel has reported calls that differ");
    if (is_on_time)
        return;
    abort_all(batch->ranks);
    give_up(batch, NULL, "no end after %d s; the abort %s", seconds,
            await_ranks(batch->ranks, gc_now() + (int64_t)ABORT_SECONDS * SECOND_NS) ? "has ended the kernels"
                                                                                     : "was ignored");
}

void run_batch(struct batch *batch, int seconds)
{
    static char *memory; /* kept, since fresh pages cost more than the kernels do */
    const size_t bytes = batch->ranks->buffer_bytes;
    const int ranks = batch->ranks->job->ranks;

    if (!(memory = reallocarray(memory, (size_t)ranks + 1, bytes)))
        err(CANNOT_RUN, "cannot allocate memory");
    for (int rank = 0; rank < ranks; rank++) {
        const struct images images = {rank, memory + (size_t)(rank + 1) * bytes, memory};

        fill(batch, &images);
        copy_while_idle(batch->ranks->each[rank].buffers.device, gc_address(images.before), batch->used[rank]);
    }
    run_kernels(batch, seconds);
    for (int rank = 0; rank < ranks; rank++)
        check(batch, &(struct images){rank, memory + (size_t)(rank + 1) * bytes, memory});
    batch->count = batch->message_count = 0;
    memset(batch->used, 0, sizeof batch->used);
}
