/* The property test: any call, on any ranks and by any route, gives what the oracle says. --seed repeats a run. */
#include <stdio.h>

#include "tests/suite/suite.h"

enum { CALLS = 48, LARGEST_SCALE = 19 };

static uint64_t state;

static size_t below(size_t limit)
{
    return scramble(++state) % limit;
}

static struct call draw_call(const struct group *group)
{
    const int kind = (int)below(ALL_KINDS);
    const gpucoll_type_t type = below(TYPE_COUNT);
    const size_t most = (size_t)2 << below(LARGEST_SCALE);
    struct call call = call_of(group, kind, type, below(most));

    do
        call.op = below(OP_COUNT);
    while (!has_meaning(type, call.op));
    call.root = (int)below((size_t)group->size);
    call.in_place = below(2);
    call.skewed = below(2);
    call.flavour = below(EXTREMES + 1);
    /* These have one right answer only in rank order. */
    if (call.flavour == EXTREMES && depends_on_order(type, call.op) && !group->reproducible)
        call.flavour = ROUGH;
    return call;
}

static void run_drawn(const struct group *group, enum space space)
{
    struct batch batch = {.group = group, .space = space, .round = below(SIZE_MAX)};
    const enum { PLAIN, WITH_HANDLES, GROUPED, WAYS } way = below(WAYS);
    gpucoll_request_t requests[CALLS] = {0};

    batch.owner = below(3) == 0 ? group->comm : NULL;
    for (int side = 0; side < SIDES; side++)
        batch.sources[side] = batch.owner && below(4) ? FROM_GPUCOLL : ORDINARY;
    for (int i = 0; i < CALLS; i++) {
        const struct call call = draw_call(group);

        if (i % options.thin == 0)
            batch_add(&batch, call);
    }
    batch_load(&batch);
    if (way == GROUPED)
        OK(gpucoll_group_start(group->comm));
    batch_start_all(&batch, stream_of(space), way == WITH_HANDLES ? requests : NULL);
    if (way == GROUPED)
        OK(gpucoll_group_end(group->comm, NULL));
    for (int i = 0; i < batch.count; i++)
        OK(gpucoll_wait(&requests[i]));
    OK(gpucoll_sync(group->comm, stream_of(space)));
    batch_check(&batch);
    batch_close(&batch);
}

/* Each rank stays out with a chance of one in four, and the rest are shuffled. */
static MPI_Comm draw_ranks(void)
{
    const uint64_t own = scramble(below(SIZE_MAX) + (uint64_t)world.rank);
    MPI_Comm mpi;

    MPI_Comm_split(world.mpi, own % 4 ? 0 : MPI_UNDEFINED, (int)(own >> 48), &mpi);
    return mpi;
}

void random_calls(enum space space)
{
    static const char *const lists[] = {NULL, NULL, "shm,mpi", "mpi"};

    for (int draw = 0; draw < options.draws; draw++) {
        gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
        gpucoll_comm_t comm;
        const int failures = check_failures();

        state = scramble((uint64_t)options.seed + (uint64_t)draw);
        config.backends = lists[below(COUNT_OF(lists))];
        config.reproducible = (int)below(2);

        MPI_Comm mpi = draw_ranks();

        if (mpi == MPI_COMM_NULL)
            continue;
        OK(gpucoll_comm_from_mpi(mpi, &config, &comm));

        struct group group = group_of(comm, mpi, config.reproducible);

        run_drawn(&group, space);
        if (check_failures() > failures)
            FAIL("that was on %d ranks by %s. Repeat it with --seed %d --draws 1", group.size, route_of(&group, space),
                 options.seed + draw);
        group_close(&group);
    }
}
