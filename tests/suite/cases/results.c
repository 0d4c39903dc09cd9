/* Sweeps over types, operations, counts and placements, judged by the oracle. */
#include <fenv.h>
#include <string.h>

#include "tests/suite/suite.h"

void sweep(struct batch *batch, struct call call)
{
    if (is_kept())
        batch_add(batch, call);
    if (batch->count == BATCH_MAX || batch->payload >= 4 * MIB)
        sweep_end(batch);
}

void sweep_end(struct batch *batch)
{
    if (batch->count > 0)
        batch_run(batch);
    batch_close(batch);
}

/* Draw what a sweep does not go through in full. */
static struct call varied(struct call call)
{
    uint64_t random = scramble(scramble(call.count) + (call.kind * TYPE_COUNT + call.type) * OP_COUNT + call.op);

    call.in_place = random & 1;
    call.skewed = random & 2;
    call.root = (int)(random >> 48);
    return call;
}

/* Every pair with a meaning meets an all-reduce, and one other reduction. Every type meets two kinds that only move. */
static void sweep_types_and_ops(struct batch *batch, enum flavour flavour)
{
    static const int reductions[] = {GPUCOLL_REDUCE_SCATTER, GPUCOLL_REDUCE, GPUCOLL_SCAN, GPUCOLL_EXSCAN,
                                     GPUCOLL_REDUCE_SCATTERV};

    for (int type = 0, mover = 0; type < TYPE_COUNT; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            const int other = reductions[(size_t)(type + op) % COUNT_OF(reductions)];

            if (!has_meaning(type, op))
                continue;
            sweep(batch, varied((struct call){GPUCOLL_ALLREDUCE, type, op, 131 + (size_t)type, .flavour = flavour}));
            sweep(batch, varied((struct call){other, type, op, 67 + (size_t)type, .flavour = flavour}));
        }
        for (int left = 2; left > 0; mover = (mover + 1) % ALL_KINDS) {
            if (!kind_reduces(mover)) {
                sweep(batch, varied((struct call){mover, type, .count = 131, .flavour = flavour}));
                left--;
            }
        }
    }
}

void results_types_and_ops(enum space space)
{
    static const int averages[] = {GPUCOLL_ALLREDUCE, GPUCOLL_REDUCE_SCATTER, GPUCOLL_SCAN};
    struct batch batch = {.group = &world, .space = space};

    sweep_types_and_ops(&batch, ROUGH);
    /* With exact sums, an average shows whether it divides once. */
    for (int type = 0; has_meaning(type, GPUCOLL_AVG); type++)
        for (size_t i = 0; i < COUNT_OF(averages); i++)
            sweep(&batch, varied((struct call){averages[i], type, GPUCOLL_AVG, 77, .flavour = WHOLE}));
    sweep_end(&batch);
}

void results_small_counts(enum space space)
{
    static const gpucoll_type_t types[] = {GPUCOLL_UINT8, GPUCOLL_FLOAT16, GPUCOLL_FLOAT32, GPUCOLL_INT64};
    const size_t ranks = (size_t)world.size;
    const size_t counts[] = {1, 2, 3, ranks - 1, ranks + 1, 12, 15, 16, 17, 56, 57, 64 * ranks + 1, 1023, 4097};
    struct batch batch = {.group = &world, .space = space};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (int kind = 0; kind < ALL_KINDS; kind++) {
            for (size_t in_place = 0; in_place < 2; in_place++) {
                gpucoll_type_t type = types[(i + (size_t)kind + 2 * in_place) % COUNT_OF(types)];

                if (kind < DATA_KINDS || in_place == i % 2)
                    sweep(&batch, (struct call){kind, type, GPUCOLL_SUM, counts[i], (int)i, ROUGH, in_place, true});
            }
        }
    }
    sweep_end(&batch);
}

void results_no_data(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_request_t request;

    OK(gpucoll_allreduce(NULL, NULL, 0, GPUCOLL_FLOAT16, GPUCOLL_AVG, world.comm, stream, NULL));
    OK(gpucoll_reduce_scatter(NULL, NULL, 0, GPUCOLL_INT16, GPUCOLL_SUM, world.comm, stream, NULL));
    OK(gpucoll_allgather(NULL, NULL, 0, GPUCOLL_INT8, world.comm, stream, NULL));
    OK(gpucoll_broadcast(NULL, NULL, 0, GPUCOLL_FLOAT64, world.size - 1, world.comm, stream, &request));
    OK(gpucoll_wait(&request));
    batch_add_all(&batch, 0);
    batch_add_all(&batch, 24);
    batch_run(&batch);
    batch_close(&batch);
}

void results_every_root(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int root = 0; root < world.size; root++) {
        for (int kind = 0; kind < ALL_KINDS; kind++) {
            if (kinds[kind].parties[SEND] < ROOT && kinds[kind].parties[RECV] < ROOT)
                continue;
            sweep(&batch, (struct call){kind, GPUCOLL_INT16, .count = 5, .root = root, .in_place = root % 2 == 0});
            sweep(&batch, (struct call){kind, GPUCOLL_INT16, .count = 20001, .root = root, .in_place = root % 2});
        }
    }
    sweep_end(&batch);
}

/* Whether a float sum overflows depends on its order, so results_reproducible() has those. */
void results_extremes(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int type = 0; type < TYPE_COUNT; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            int kind = (type + op) % 2 ? GPUCOLL_ALLREDUCE : GPUCOLL_REDUCE_SCATTER;

            if (has_meaning(type, op) && !depends_on_order(type, op))
                sweep(&batch, varied((struct call){kind, type, op, 1000, .flavour = EXTREMES}));
        }
        if (is_float(type))
            sweep(&batch, (struct call){GPUCOLL_ALLGATHER, type, .count = 100, .flavour = EXTREMES});
    }
    sweep_end(&batch);
}

/* Every other rank rounds upward while it calls. That changes no result, and the rank keeps its mode. */
void results_float_mode(enum space space)
{
#if defined(__x86_64__) || defined(__aarch64__)
    const int mode = world.rank % 2 ? FE_TONEAREST : FE_UPWARD;
    struct batch batch = {.group = &world, .space = space};

    for (size_t count = 100; count <= 100000; count *= 1000) {
        batch_add(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, count, .flavour = ROUGH});
        batch_add(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT64, GPUCOLL_AVG, count, .flavour = ROUGH});
        batch_add(&batch, (struct call){GPUCOLL_SCAN, GPUCOLL_FLOAT64, GPUCOLL_PROD, count, .flavour = ROUGH});
    }
    batch_load(&batch);
    fesetround(mode);
    batch_start_all(&batch, GPUCOLL_HOST, NULL);
    CHECK(fegetround() == mode);
    fesetround(FE_TONEAREST);
    batch_check(&batch);
    batch_close(&batch);
#else
    (void)space;
    skip("on this processor, the program's rounding mode applies");
#endif
}

/* The sizes of slots, pieces and rings. Each is met by a call's whole buffer, and the small ones by a block too. */
void results_chunk_edges(enum space space)
{
    static const gpucoll_type_t types[] = {GPUCOLL_FLOAT32, GPUCOLL_UINT8, GPUCOLL_INT64};
    struct batch batch = {.group = &world, .space = space};
    size_t turn = 0;

    for (size_t edge = 16 * KIB; edge <= 8 * MIB; edge *= edge == 2 * MIB ? 4 : 2) {
        for (int kind = 0; kind < ALL_KINDS; kind++) {
            struct call whole = call_of(&world, kind, types[++turn % COUNT_OF(types)], edge);
            struct call block = {kind, whole.type, .count = edge / size_of(whole.type) + 1};

            /* The later kinds share most of their pieces, so they take turns. */
            if (kind >= DATA_KINDS && (turn % 5 > 0 || edge > 2 * MIB))
                continue;
            if (edge <= 512 * KIB)
                sweep(&batch, varied(whole));
            whole.count++;
            sweep(&batch, varied(whole));
            if (edge <= 256 * KIB && block.count != whole.count)
                sweep(&batch, varied(block));
        }
    }
    sweep_end(&batch);
}

/* Calls that a route may have to run in a wider type, or finish itself, over more than one piece of its scratch. */
static void sweep_wide_types(struct batch *batch, size_t bytes)
{
    static const struct call forms[] = {
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT16, .op = GPUCOLL_SUM},
        {GPUCOLL_REDUCE_SCATTER, GPUCOLL_BFLOAT16, .op = GPUCOLL_AVG, .in_place = true},
        {GPUCOLL_ALLREDUCE, GPUCOLL_INT16, .op = GPUCOLL_AVG, .in_place = true, .skewed = true},
        {GPUCOLL_REDUCE_SCATTER, GPUCOLL_UINT16, .op = GPUCOLL_MAX, .skewed = true},
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT64, .op = GPUCOLL_AVG},
        {GPUCOLL_REDUCE, GPUCOLL_COMPLEX128, .op = GPUCOLL_PROD, .root = 1, .in_place = true},
        {GPUCOLL_EXSCAN, GPUCOLL_FLOAT16, .op = GPUCOLL_AVG, .in_place = true},
        {GPUCOLL_ALLTOALLV, GPUCOLL_INT64_INDEX, .in_place = true, .skewed = true},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct call call = forms[i];

        call.count = call_of(batch->group, call.kind, call.type, bytes).count + 3;
        sweep(batch, call);
    }
    sweep_end(batch);
}

void results_wide_types(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    sweep_wide_types(&batch, 9 * MIB / 4);
}

/* NCCL's own sums of float16 round at every step. */
void results_near_limit(enum space space)
{
    static const int forms[] = {GPUCOLL_ALLREDUCE, GPUCOLL_REDUCE_SCATTER, GPUCOLL_REDUCE, GPUCOLL_REDUCE_SCATTERV};
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    struct group group = world;
    struct batch batch = {.group = &group, .space = space};

    config.reproducible = 1;
    if (strcmp(route_of(&world, space), "nccl") == 0)
        group = group_open(&config);
    for (size_t i = 0; i < 2 * COUNT_OF(forms); i++)
        batch_add(&batch, varied((struct call){forms[i / 2], GPUCOLL_FLOAT16, i % 2 ? GPUCOLL_AVG : GPUCOLL_SUM,
                                               i % 3 ? 100 : 20000, .flavour = NEAR_LIMIT}));
    sweep_end(&batch);
    if (group.comm != world.comm)
        group_close(&group);
}

void results_reproducible(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    config.reproducible = 1;

    struct group group = group_open(&config);
    struct batch batch = {.group = &group, .space = space};

    for (int type = 0, turn = 0; type < TYPE_COUNT; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            int kind;

            if (!has_meaning(type, op) || (!depends_on_order(type, op) && (type + op) % 4 > 0))
                continue;
            do
                kind = ++turn % ALL_KINDS;
            while (!kind_reduces(kind));
            sweep(&batch, varied((struct call){GPUCOLL_ALLREDUCE, type, op, .count = 131}));
            sweep(&batch, varied((struct call){kind, type, op, .count = 3001}));
            sweep(&batch, varied((struct call){kind, type, op, 1000, .flavour = EXTREMES}));
        }
    }
    for (int kind = 0; kind < ALL_KINDS; kind++)
        if (kind_reduces(kind))
            sweep(&batch, varied(call_of(&group, kind, GPUCOLL_FLOAT32, (kind == 0 ? 4 * MIB : MIB) + 20)));
    sweep_end(&batch);
    group_close(&group);
}

/* More than any route's scratch, so that the scratch is used again within one call. */
void results_large(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int kind = 0; kind < ALL_KINDS; kind++)
        sweep(&batch, varied(call_of(&world, kind, GPUCOLL_FLOAT32, 96 * MIB + 36)));
    sweep_wide_types(&batch, 48 * MIB);
}
