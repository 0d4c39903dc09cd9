/* Which route each layout of ranks gets from each list of back ends. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "collectives/routing/plan.h"

#define ALL "ipc,nccl,shm,mpi"

struct machine {
    int ranks, gpus, hosts;
};

static struct gc_locality layout_of(struct machine machine)
{
    return (struct gc_locality){machine.ranks, .groups = {machine.gpus, machine.hosts, 1}};
}

static struct gc_plan plan_for(enum gc_space space, const char *names, struct machine machine)
{
    const struct gc_backend_list list = gc_backend_list(names);
    const struct gc_locality layout = layout_of(machine);

    return gc_plan_make(space, &list, &layout);
}

static void expect(enum gc_space space, const char *names, struct machine machine, const char *route)
{
    const struct gc_plan plan = plan_for(space, names, machine);
    char name[GC_PLAN_NAME_MAX];

    assert_string_equal(gc_plan_name(&plan, name), route);
}

static void host_buffers_share_memory_wherever_they_can(void **state)
{
    (void)state;
    expect(GC_HOST, ALL, (struct machine){1, 0, 1}, "shm");
    expect(GC_HOST, ALL, (struct machine){8, 8, 1}, "shm");
    expect(GC_HOST, ALL, (struct machine){5, 0, 4}, "shm+mpi");
    expect(GC_HOST, ALL, (struct machine){4, 4, 4}, "mpi");
}

static void device_buffers_stay_on_the_gpus(void **state)
{
    (void)state;
    expect(GC_DEVICE, ALL, (struct machine){8, 1, 1}, "ipc");
    expect(GC_DEVICE, ALL, (struct machine){8, 8, 1}, "nccl");
    expect(GC_DEVICE, ALL, (struct machine){16, 16, 2}, "nccl");
    expect(GC_DEVICE, ALL, (struct machine){9, 8, 2}, "ipc+nccl");
}

static void staging_covers_what_is_missing(void **state)
{
    (void)state;
    expect(GC_DEVICE, "ipc,shm,mpi", (struct machine){8, 8, 1}, "staged(shm)");
    expect(GC_DEVICE, "ipc,shm,mpi", (struct machine){8, 2, 2}, "ipc+staged(mpi)");
    expect(GC_DEVICE, "ipc,shm,mpi", (struct machine){8, 4, 2}, "ipc+staged(shm+mpi)");
    expect(GC_DEVICE, "nccl,shm,mpi", (struct machine){2, 1, 1}, "staged(shm)");
}

static void the_order_of_the_list_decides(void **state)
{
    (void)state;
    expect(GC_HOST, "mpi,shm", (struct machine){8, 0, 1}, "mpi");
    expect(GC_DEVICE, "shm,nccl", (struct machine){8, 8, 1}, "staged(shm)");
    expect(GC_DEVICE, "nccl,ipc", (struct machine){1, 1, 1}, "nccl");
    expect(GC_DEVICE, "nccl,ipc", (struct machine){4, 2, 1}, "ipc+nccl");
    /* Once data is on the host, only the host's back ends can take it further. */
    expect(GC_DEVICE, "shm,nccl", (struct machine){16, 16, 2}, "nccl");
}

static void a_list_that_cannot_join_the_ranks_gives_no_plan(void **state)
{
    (void)state;
    expect(GC_HOST, "ipc,nccl", (struct machine){2, 2, 1}, "");
    expect(GC_HOST, "shm", (struct machine){4, 0, 2}, "");
    expect(GC_DEVICE, "nccl", (struct machine){2, 1, 1}, "");
    expect(GC_DEVICE, "ipc,shm", (struct machine){8, 4, 2}, "");
}

static void peer_serves_only_whole_nodes_and_only_when_named(void **state)
{
    (void)state;
    expect(GC_DEVICE, gc_setting_table[GC_SETTING_BACKENDS].preset, (struct machine){8, 8, 1}, "nccl");
    expect(GC_DEVICE, "peer,nccl", (struct machine){8, 8, 1}, "peer");
    expect(GC_DEVICE, "peer,nccl", (struct machine){16, 16, 2}, "nccl");
    expect(GC_DEVICE, "ipc,peer,nccl", (struct machine){8, 4, 1}, "ipc+nccl");
}

/* With mpi on the list there is always a plan, and a back end serves alone exactly if nothing is said against it. */
static void every_layout_is_served_or_explained(void **state)
{
    static const char *const names[] = {"ipc", "nccl", "shm", "mpi"};

    (void)state;
    for (int code = 0; code < 6 * 6 * 6 * 4 * 2; code++) {
        const struct machine machine = {code % 6 + 1, code / 6 % 6 + 1, code / 36 % 6 + 1};
        const char *name = names[code / 216 % 4];
        const enum gc_space space = code / 864 ? GC_DEVICE : GC_HOST;
        const struct gc_locality layout = layout_of(machine);
        char list[16];

        if (machine.gpus > machine.ranks || machine.hosts > machine.gpus)
            continue;
        snprintf(list, sizeof list, "%s,mpi", name);
        assert_true(plan_for(space, list, machine).stages.count > 0);
        assert_int_equal(plan_for(space, name, machine).stages.count > 0,
                         !gc_plan_obstacle(gc_backend_named(name, strlen(name)), space, &layout));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_buffers_share_memory_wherever_they_can),
        cmocka_unit_test(device_buffers_stay_on_the_gpus),
        cmocka_unit_test(staging_covers_what_is_missing),
        cmocka_unit_test(the_order_of_the_list_decides),
        cmocka_unit_test(a_list_that_cannot_join_the_ranks_gives_no_plan),
        cmocka_unit_test(peer_serves_only_whole_nodes_and_only_when_named),
        cmocka_unit_test(every_layout_is_served_or_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
