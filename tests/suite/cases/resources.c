/* What the library takes, and when. Only the mock driver can tell a process's own device and pinned memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/spy.h"
#include "tests/suite/suite.h"

static long driver_acquisitions(void)
{
    return gpu.ledger ? gpu.ledger->acquisitions : 0;
}

static void make_calls(struct batch *batch)
{
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_request_t request;

    for (int i = 0; i < batch->count; i++) {
        batch_start(batch, i, i % 3 == 2 && batch->space == DEVICE ? gpu.second : stream, i % 2 ? &request : NULL);
        if (i % 2)
            OK(gpucoll_wait(&request));
    }
    OK(gpucoll_barrier(batch->group->comm, stream, NULL));
    OK(gpucoll_sync(batch->group->comm, stream));
}

/* Small calls warm the route. Larger ones, of other types and on other buffers, must then need nothing new. */
void resources_warm(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    const char *taken;
    long before;

    batch_add_all(&batch, 8);
    batch_load(&batch);
    make_calls(&batch);
    batch_close(&batch);

    batch_add_all(&batch, 100);
    batch_add_each(&batch, 1100 * KIB);
    batch_add(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT16, GPUCOLL_AVG, .count = 100000});
    batch_add(&batch, (struct call){GPUCOLL_REDUCE_SCATTER, GPUCOLL_UINT16, GPUCOLL_MAX, .count = 1000});
    batch_load(&batch);
    before = driver_acquisitions();
    spy_start();
    make_calls(&batch);
    taken = spy_stop();
    if (taken)
        FAIL("a warm collective calls %s", taken);
    CHECK(driver_acquisitions() == before);
    batch_check(&batch);
    batch_close(&batch);

    /* Show that the spy can see anything at all. */
    spy_start();

    struct group group = group_open(NULL);

    CHECK(spy_stop() != NULL);
    group_close(&group);
}

struct holdings {
    long shared; /* mapped here, so it includes the parts of the host's other ranks */
    long driver;
};

static struct holdings holdings_beyond(struct holdings base)
{
    struct holdings held = {-base.shared, (gpu.ledger ? gpu.ledger->bytes : 0) - base.driver};
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512], *rest;

    if (!maps)
        GIVE_UP("cannot read /proc/self/maps");
    while (fgets(line, sizeof line, maps)) {
        unsigned long start = strtoul(line, &rest, 16);

        if (strstr(line, "/memfd:gpucoll") || strstr(line, "/dev/shm/gpucoll"))
            held.shared += (long)(strtoul(rest + 1, NULL, 16) - start);
    }
    fclose(maps);
    return held;
}

void resources_bounded(enum space space)
{
    const struct holdings base = holdings_beyond((struct holdings){0});
    struct group group = group_open(NULL);
    struct holdings held = holdings_beyond(base);
    int neighbours = gpucoll_local_rank(group.comm) + 1;
    void *forgotten;

    MPI_Allreduce(MPI_IN_PLACE, &neighbours, 1, MPI_INT, MPI_MAX, group.mpi);
    CHECK(held.driver == 0 && held.shared <= neighbours * (long)(64 * KIB));
    run_each(&group, space, 100);
    held = holdings_beyond(base);
    CHECK(space == DEVICE || held.driver == 0);
    CHECK(group.size == 1 || strcmp(route_of(&group, space), "shm") != 0 || held.shared > 0);

    /* Every route at once, which is the most that a communicator holds: resources_warm() shows that it never grows. */
    if (space == DEVICE)
        OK(gpucoll_comm_prepare(group.comm));
    held = holdings_beyond(base);
    if (held.shared > neighbours * (long)(32 * MIB) || held.driver > (long)(128 * MIB))
        FAIL("%d ranks share %ld bytes, and this one has %ld from the driver", neighbours, held.shared, held.driver);

    OK(gpucoll_alloc(group.comm, MIB, space == HOST ? GPUCOLL_MEMORY_HOST : GPUCOLL_MEMORY_DEVICE, &forgotten));
    group_close(&group);
    held = holdings_beyond(base);
    CHECK(held.shared == 0 && held.driver == 0);
}
