/*
 * Random calls for as long as asked, each checked by the suite's oracle. A round puts a batch of host calls and a batch
 * of device calls in flight together. What the ranks must agree on comes from one stream of random numbers; streams,
 * handles and delays come from another, which differs on each rank.
 */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/suite/batch.h"
#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

enum { EXIT_USAGE = 2, ROUND_DEADLINE = 120, BATCH_BYTES = 32 << 20, LONGEST_DELAY_US = 8000 };

static const char usage[] = "usage: gpurun -np N soak [OPTION...]\n"
                            "  --calls N      stop after this many calls\n"
                            "  --seconds N    or after this long (10, if neither is given)\n"
                            "  --seed N       repeat a run (default: from the clock)\n"
                            "  --largest N    the most bytes in a call (default 8388608)\n"
                            "  --calm N       one round in N has delays, handles and sizes up to the largest, and\n"
                            "                 the rest are small calls back to back (default 2)\n";

static struct {
    uint64_t calls, seconds, seed, largest, calm;
} options = {.largest = 8 * MIB, .calm = 2};

static uint64_t common, own;

struct lane {
    struct batch batch;
    gpucoll_request_t requests[BATCH_MAX];
    gpucoll_stream_t stream; /* of the last call */
    int started;
};

static uint64_t below(uint64_t *state, uint64_t limit)
{
    return scramble(++*state) % limit;
}

/* From 0 to `most`, with each power of two as likely as the next. */
static uint64_t of_any_scale(uint64_t *state, uint64_t most)
{
    const uint64_t ceiling = most >> below(state, 64 - (uint64_t)__builtin_clzll(most));

    return below(state, ceiling + 1);
}

static struct call random_call(const struct group *group, size_t largest)
{
    const int kind = (int)below(&common, below(&common, 2) ? ALL_KINDS : DATA_KINDS);
    const gpucoll_type_t type = below(&common, TYPE_COUNT);
    struct call call = call_of(group, kind, type, of_any_scale(&common, largest));

    do
        call.op = below(&common, OP_COUNT);
    while (!has_meaning(type, call.op));
    call.root = (int)below(&common, (uint64_t)group->size);
    call.flavour = below(&common, EXTREMES + 1);
    /* These have one right answer only in rank order. */
    if (call.flavour == EXTREMES && depends_on_order(type, call.op) && !group->reproducible)
        call.flavour = ROUGH;
    call.in_place = below(&common, 2);
    call.skewed = below(&common, 2);
    return call;
}

static void load(struct lane *lane, const struct group *group, enum space space, bool wild)
{
    struct batch *batch = &lane->batch;
    const int calls = wild ? 1 + (int)below(&common, BATCH_MAX) : BATCH_MAX;
    const size_t largest = wild ? 1 + of_any_scale(&common, options.largest - 1) : 64;

    batch->group = group;
    batch->space = space;
    batch->round = below(&common, UINT64_MAX);
    batch->owner = wild && below(&common, 3) == 0 ? group->comm : NULL;
    batch->by_kernels = space == DEVICE && wild && below(&own, 2);
    for (int side = 0; side < SIDES; side++)
        batch->sources[side] = batch->owner && below(&own, 8) ? FROM_GPUCOLL : ORDINARY;
    while (batch->count < calls && batch->payload < BATCH_BYTES)
        batch_add(batch, random_call(group, largest));
    batch_load(batch);
    lane->started = 0;
    lane->stream = stream_of(space);
}

static void dawdle(void)
{
    if (below(&own, 16) == 0)
        usleep((useconds_t)of_any_scale(&own, LONGEST_DELAY_US));
}

static void finish_request(gpucoll_request_t *request, gpucoll_stream_t stream)
{
    switch (below(&own, 3)) {
    case 0:
        OK(gpucoll_wait(request));
        break;
    case 1:
        OK(gpucoll_stream_wait(request, stream));
        break;
    default:
        for (int done = 0; !done; usleep(done ? 0 : 20))
            OK(gpucoll_test(request, &done));
    }
    CHECK(!*request);
}

/* Only the first call shares a stream with the kernel that writes the inputs: call order must hold back the rest. */
static void start_wildly(struct lane *lane)
{
    const gpucoll_stream_t streams[] = {gpu.stream, gpu.second, NULL};
    struct batch *batch = &lane->batch;
    const int index = lane->started++;

    if (batch->space == DEVICE)
        lane->stream = streams[below(&own, sizeof streams / sizeof(gpucoll_stream_t))];
    if (batch->by_kernels && index == 0)
        batch_write_late(batch, of_any_scale(&own, LONGEST_DELAY_US), lane->stream);
    dawdle();
    if (below(&common, 16) == 0)
        OK(gpucoll_barrier(batch->group->comm, lane->stream, NULL));
    batch_start(batch, index, lane->stream, below(&own, 2) ? &lane->requests[index] : NULL);
    if (below(&own, 8) == 0)
        finish_request(&lane->requests[below(&own, (uint64_t)lane->started)], lane->stream);
}

/* The rest of the lane's calls, which all ranks must group alike. */
static void start_as_group(struct lane *lane)
{
    struct batch *batch = &lane->batch;

    OK(gpucoll_group_start(batch->group->comm));
    while (lane->started < batch->count)
        batch_start(batch, lane->started++, lane->stream, NULL);
    OK(gpucoll_group_end(batch->group->comm, below(&own, 2) ? &lane->requests[batch->count - 1] : NULL));
}

static void finish(struct lane *lane)
{
    struct batch *batch = &lane->batch;

    for (int i = batch->count - 1; i >= 0; i--)
        if (lane->requests[i])
            finish_request(&lane->requests[i], lane->stream);
    if (batch->by_kernels)
        batch_read_late(batch, of_any_scale(&own, 100), lane->stream);
    OK(gpucoll_sync(batch->group->comm, lane->stream));
}

/* Returns the number of calls that it checked. */
static uint64_t run_round(const struct group *group)
{
    static struct lane lanes[2];
    const int spaces = gpu.context ? 2 : 1;
    const bool wild = below(&common, options.calm) == 0;
    int calls = 0;

    for (int space = 0; space < spaces; space++) {
        load(&lanes[space], group, space, wild);
        calls += lanes[space].batch.count;
    }
    for (int left = calls; left > 0; left = calls - lanes[HOST].started - lanes[DEVICE].started) {
        const int on_host = lanes[HOST].batch.count - lanes[HOST].started;
        struct lane *lane = &lanes[(int)below(&common, (uint64_t)left) < on_host ? HOST : DEVICE];

        if (wild && lane->started > 0 && below(&common, BATCH_MAX) == 0)
            start_as_group(lane);
        else if (wild)
            start_wildly(lane);
        else
            batch_start(&lane->batch, lane->started++, lane->stream, NULL);
    }
    for (int space = 0; space < spaces; space++)
        finish(&lanes[space]);
    for (int space = 0; space < spaces; space++) {
        batch_check(&lanes[space].batch);
        batch_close(&lanes[space].batch);
    }
    return (uint64_t)calls;
}

static void parse(int argc, char **argv)
{
    static const struct option table[] = {{"calls", 1, NULL, 0},   {"seconds", 1, NULL, 0}, {"seed", 1, NULL, 0},
                                          {"largest", 1, NULL, 0}, {"calm", 1, NULL, 0},    {0}};
    uint64_t *const values[] = {&options.calls, &options.seconds, &options.seed, &options.largest, &options.calm};
    int letter, index;
    char *end;

    while ((letter = getopt_long(argc, argv, "", table, &index)) == 0) {
        *values[index] = strtoull(optarg, &end, 10);
        if (*end || *optarg < '1' || *optarg > '9')
            break;
    }
    if (letter != -1 || optind < argc || options.largest < 2) {
        fprintf(stderr, "soak: each option takes a positive number, and --largest at least 2.\n%s", usage);
        exit(EXIT_USAGE);
    }
    if (!options.calls && !options.seconds)
        options.seconds = 10;
    if (!options.seed)
        options.seed = (uint64_t)time(NULL);
}

int main(int argc, char **argv)
{
    enum { GO_ON, ENOUGH, WRONG } verdict = GO_ON;
    uint64_t calls = 0, rounds = 0;
    struct group groups[2];
    gpucoll_comm_t comm;
    double began;

    setvbuf(stdout, NULL, _IOLBF, 0);
    parse(argc, argv);
    OK(gpucoll_init(&comm));
    OK(gpucoll_comm_prepare(comm));
    if (gpucoll_device(comm) >= 0)
        gpu_open();
    groups[0] = world = group_of(comm, MPI_COMM_WORLD, variable_is("GPUCOLL_REPRODUCIBLE", "1"));
    groups[1] = group_split(&world, 0, -world.rank);
    OK(gpucoll_comm_prepare(groups[1].comm));
    MPI_Bcast(&options.seed, 1, MPI_UINT64_T, 0, world.mpi);
    if (world.rank == 0)
        printf("seed %" PRIu64 ", %d ranks, host route %s, device route %s\n", options.seed, world.size,
               route_of(&world, HOST), gpu.context ? route_of(&world, DEVICE) : "none");
    common = scramble(options.seed);
    own = scramble(common + 1 + (uint64_t)world.rank * UINT32_MAX);
    for (began = now(); verdict == GO_ON; rounds++) {
        char name[64];

        snprintf(name, sizeof name, "seed %" PRIu64 ", round %" PRIu64, options.seed, rounds);
        check_begin(world.rank, name, ROUND_DEADLINE);
        calls += run_round(&groups[below(&common, 4) == 0]);
        if ((options.calls && calls >= options.calls) || (options.seconds && now() - began >= (double)options.seconds))
            verdict = ENOUGH;
        if (check_failures())
            verdict = WRONG;
        MPI_Allreduce(MPI_IN_PLACE, &verdict, 1, MPI_INT, MPI_MAX, world.mpi);
    }
    if (world.rank == 0)
        printf("%" PRIu64 " calls in %" PRIu64 " rounds and %.1f s: %s\n", calls, rounds, now() - began,
               verdict == WRONG ? "FAILED" : "no wrong element");
    group_close(&groups[1]);
    OK(gpucoll_finalize());
    return verdict == WRONG ? EXIT_FAILURE : EXIT_SUCCESS;
}
