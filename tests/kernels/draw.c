#include "tests/kernels/draw.h"

enum {
    WRAP = -GC_PEER_FIRST_FLAG, /* the collective whose flag is 0, as that of a packet that was never written is */
    ONE_LATE_IN = 20,
};

static size_t below(struct draw *draw, size_t limit)
{
    draw->state = scramble(draw->state);
    return draw->state % limit;
}

static bool one_in(struct draw *draw, size_t odds)
{
    return below(draw, odds) == 0;
}

/* Each power of two is as likely as the next. */
static size_t up_to(struct draw *draw, size_t most)
{
    return below(draw, (most >> below(draw, (size_t)(64 - __builtin_clzll(most)))) + 1);
}

size_t buffer_bytes_for(const struct job *job)
{
    return job->has_gates ? GC_PEER_GATED_BYTES + (1 << 20) : 3 * GC_PEER_ONE_SHOT_BYTES / 2;
}

/* The bytes of a block: at the edges between the protocols, and within each. */
static size_t draw_block(struct draw *draw, gpucoll_collective_t kind)
{
    const size_t ranks = (size_t)draw->job->ranks, packets = GC_PEER_PACKET_BYTES / ranks / 128 * 128;
    const bool can_split = kind == GPUCOLL_ALLREDUCE || kind == GPUCOLL_REDUCE;

    switch (below(draw, 8)) {
    case 0:
        return packets - 16 + below(draw, 48);
    case 1:
    case 2:
        return packets + below(draw, 3 * packets);
    case 3:
        return can_split ? GC_PEER_ONE_SHOT_BYTES / ranks - 16 + up_to(draw, GC_PEER_ONE_SHOT_BYTES / ranks / 4)
                         : 8 * packets;
    default:
        return up_to(draw, packets);
    }
}

static void draw_collective(struct draw *draw, struct operation *operation)
{
    static const gpucoll_collective_t choices[] = {GPUCOLL_ALLREDUCE,      GPUCOLL_ALLREDUCE,      GPUCOLL_ALLREDUCE,
                                                   GPUCOLL_REDUCE_SCATTER, GPUCOLL_REDUCE_SCATTER, GPUCOLL_REDUCE,
                                                   GPUCOLL_ALLGATHER,      GPUCOLL_ALLTOALL,       GPUCOLL_BROADCAST,
                                                   GPUCOLL_GATHER,         GPUCOLL_SCATTER,        GPUCOLL_BARRIER};
    const size_t ranks = (size_t)draw->job->ranks;
    struct call *call = &operation->call;
    size_t bytes;

    call->kind = choices[below(draw, sizeof choices / sizeof *choices)];
    do {
        call->type = one_in(draw, 3) ? GPUCOLL_FLOAT16 + below(draw, 4) : below(draw, TYPE_COUNT);
        call->op = kind_reduces(call->kind) && one_in(draw, 2) ? below(draw, OP_COUNT) : GPUCOLL_SUM;
    } while (kind_reduces(call->kind) && !has_meaning(call->type, call->op));
    bytes = call->kind == GPUCOLL_BARRIER ? 0 : draw_block(draw, call->kind);
    /* The half that flag 0 uses gets no packets before then. */
    if (draw->collectives < WRAP && draw->collectives % 2 == 0 && bytes > 0)
        bytes += GC_PEER_PACKET_BYTES / ranks + 16;
    call->count = (one_in(draw, 2) ? bytes & ~(size_t)15 : bytes) / size_of(call->type);
    call->root = (int)below(draw, ranks);
    call->flavour = kind_reduces(call->kind) && one_in(draw, 3) ? EXTREMES : ROUGH;
    call->in_place = one_in(draw, 3);
    /* All ranks' buffers, or all but one's, which must make the others copy too. */
    if (one_in(draw, 4))
        operation->registered = one_in(draw, 4) ? ~(UINT64_C(1) << below(draw, ranks)) : UINT64_MAX;
}

static void set_sum(struct operation *operation, size_t bytes, int late_rank)
{
    operation->call = (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, bytes / 4, .in_place = true};
    operation->registered = 0;
    operation->late_rank = late_rank;
}

/*
 * Two calls before the wrap, one kernel or the other cleans the half that it uses. At the wrap, ranks poll packets that
 * only the cleaning has written, since their sender is late.
 */
static void arrange_landmarks(const struct draw *draw, struct operation *operation)
{
    const struct job *job = draw->job;

    if (draw->collectives == WRAP - 2)
        set_sum(operation, job->ranks % 2 ? GC_PEER_PACKET_BYTES : 0, ON_TIME);
    else if (draw->collectives == WRAP)
        set_sum(operation, 256, 0);
    else if (draw->collectives == WRAP + 2)
        set_sum(operation, 5 * GC_PEER_ONE_SHOT_BYTES / 4 / (size_t)job->ranks, job->ranks - 1);
    else if (draw->collectives == WRAP + 4 && job->has_gates)
        set_sum(operation, GC_PEER_GATED_BYTES, 1);
}

static void add_message(struct operation *operation, int from, int to, size_t bytes)
{
    operation->messages[operation->message_count++] = (struct message){.from = from, .to = to, .bytes = bytes};
}

/* Every rank sends to its next, which therefore has to wait for a late one. */
static void draw_group(struct draw *draw, struct operation *operation)
{
    const int ranks = draw->job->ranks;
    const bool is_long = draw->groups % 6 == 1; /* so it takes several launches */
    const size_t most = is_long ? GC_PEER_MESSAGES / (size_t)(ranks - 1) : 2;
    const size_t bytes = (is_long ? 16 << 10 : 1 << 20) / (size_t)(ranks - 1);

    operation->call.kind = GPUCOLL_SENDRECV;
    operation->call.type = GPUCOLL_UINT8;
    operation->messages = draw->messages;
    if (draw->groups == 1 || draw->groups == 2)
        operation->late_rank = draw->groups - 1;
    if (draw->groups == 2 && draw->job->has_gates) {
        add_message(operation, 1, 2 % ranks, GC_PEER_GATED_BYTES);
        add_message(operation, 2 % ranks, 1, 1000);
        return;
    }
    for (int from = 0; from < ranks; from++) {
        for (int onward = 1; onward < ranks; onward++) {
            const size_t count = is_long ? most : below(draw, most) + (onward == 1);

            for (size_t i = 0; i < count; i++)
                add_message(operation, from, (from + onward) % ranks,
                            (one_in(draw, 3) ? below(draw, bytes) : up_to(draw, bytes)) & ~(15 * below(draw, 2)));
        }
    }
}

struct operation draw_operation(struct draw *draw)
{
    struct operation operation = {.seed = below(draw, SIZE_MAX)};

    operation.call.skewed = one_in(draw, 3);
    operation.late_rank = ON_TIME;
    if (!draw->has_slow_polls && one_in(draw, ONE_LATE_IN))
        operation.late_rank = (int)below(draw, (size_t)draw->job->ranks);
    if (one_in(draw, 6)) {
        draw_group(draw, &operation);
        draw->groups++;
    } else {
        draw_collective(draw, &operation);
        arrange_landmarks(draw, &operation);
        draw->collectives++;
    }
    return operation;
}
