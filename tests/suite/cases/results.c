/* Sweeps over types, operations, counts and placements, judged by the oracle. */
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

static int ops_of(int kind)
{
    return kind == GPUCOLL_ALLREDUCE || kind == GPUCOLL_REDUCE_SCATTER ? OP_COUNT : 1;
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

static void sweep_types_and_ops(struct batch *batch, enum flavour flavour, int kinds)
{
    for (int kind = 0; kind < kinds; kind++)
        for (int type = 0; type < TYPE_COUNT; type++)
            for (int op = 0; op < ops_of(kind); op++)
                sweep(batch, varied((struct call){kind, type, op, 131 + (size_t)type, .flavour = flavour}));
}

void results_types_and_ops(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    sweep_types_and_ops(&batch, ROUGH, DATA_KINDS);
    /* With exact sums, an average shows whether it divides once. */
    for (int type = 0; type < TYPE_COUNT; type++)
        for (int kind = GPUCOLL_ALLREDUCE; kind <= GPUCOLL_REDUCE_SCATTER; kind++)
            sweep(&batch, varied((struct call){kind, type, GPUCOLL_AVG, 77, .flavour = WHOLE}));
    sweep_end(&batch);
}

void results_small_counts(enum space space)
{
    static const gpucoll_type_t types[] = {GPUCOLL_UINT8, GPUCOLL_FLOAT16, GPUCOLL_FLOAT32, GPUCOLL_INT64};
    const size_t ranks = (size_t)world.size;
    const size_t counts[] = {1, 2, 3, ranks - 1, ranks + 1, 12, 15, 16, 17, 56, 57, 64 * ranks + 1, 1023, 4097};
    struct batch batch = {.group = &world, .space = space};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (int kind = 0; kind < DATA_KINDS; kind++) {
            for (int in_place = 0; in_place < 2; in_place++) {
                gpucoll_type_t type = types[(i + (size_t)kind + 2 * (size_t)in_place) % COUNT_OF(types)];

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
    batch_add_each(&batch, 0);
    batch_add(&batch, (struct call){.kind = GPUCOLL_BARRIER});
    batch_add_each(&batch, 24);
    batch_run(&batch);
    batch_close(&batch);
}

void results_every_root(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int root = 0; root < world.size; root++) {
        sweep(&batch, (struct call){GPUCOLL_BROADCAST, GPUCOLL_INT16, .count = 5, .root = root, .in_place = true});
        sweep(&batch, (struct call){GPUCOLL_BROADCAST, GPUCOLL_INT16, .count = 70001, .root = root});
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

            if (!is_float(type) || op == GPUCOLL_MIN || op == GPUCOLL_MAX)
                sweep(&batch, varied((struct call){kind, type, op, 1000, .flavour = EXTREMES}));
        }
        if (is_float(type))
            sweep(&batch, (struct call){GPUCOLL_ALLGATHER, type, .count = 100, .flavour = EXTREMES});
    }
    sweep_end(&batch);
}

/* The sizes of slots, pieces and rings. Each is met by a call's whole buffer, and the small ones by a block too. */
void results_chunk_edges(enum space space)
{
    static const gpucoll_type_t types[] = {GPUCOLL_FLOAT32, GPUCOLL_UINT8, GPUCOLL_INT64};
    struct batch batch = {.group = &world, .space = space};
    size_t turn = 0;

    for (size_t edge = 16 * KIB; edge <= 8 * MIB; edge *= edge == 2 * MIB ? 4 : 2) {
        for (int kind = 0; kind < DATA_KINDS; kind++) {
            struct call whole = call_of(&world, kind, types[++turn % COUNT_OF(types)], edge);
            struct call block = {kind, whole.type, .count = edge / size_of(whole.type) + 1};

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

void results_reproducible(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    config.reproducible = 1;

    struct group group = group_open(&config);
    struct batch batch = {.group = &group, .space = space};

    sweep_types_and_ops(&batch, ROUGH, GPUCOLL_ALLREDUCE + 1);
    for (int type = GPUCOLL_FLOAT16; type <= GPUCOLL_FLOAT64; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            sweep(&batch, varied((struct call){GPUCOLL_REDUCE_SCATTER, type, op, .count = 3001}));
            sweep(&batch, varied((struct call){GPUCOLL_ALLREDUCE, type, op, 1000, .flavour = EXTREMES}));
        }
    }
    for (int kind = 0; kind < DATA_KINDS; kind++)
        sweep(&batch, varied(call_of(&group, kind, GPUCOLL_FLOAT32, (kind == 0 ? 4 * MIB : MIB) + 20)));
    sweep_end(&batch);
    group_close(&group);
}

/* More than any route's scratch, so that the scratch is used again within one call. */
void results_large(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int kind = 0; kind < DATA_KINDS; kind++)
        sweep(&batch, varied(call_of(&world, kind, GPUCOLL_FLOAT32, 96 * MIB + 36)));
    sweep_wide_types(&batch, 48 * MIB);
}
