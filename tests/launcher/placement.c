/*
 * two-sockets.xml: each socket has four cores, N and N+8 being one core, and two GPUs. The first also has two NICs and
 * an NVSwitch, the second one NIC and a display. lopsided.xml: three GPUs beside CPUs 0-1, and none beside 2-7.
 */
#include "launcher/placement/placement.h"

#include "tests/launcher/unit.h"

static void load(struct gc_topology *topology, const char *name)
{
    char *path = gc_format("%s/tests/topologies/%s.xml", getenv("top_srcdir") ? getenv("top_srcdir") : ".", name);

    assert_int_equal(gc_topology_load(topology, path, true), GPUCOLL_OK);
    free(path);
}

static void assert_cpus(const char *name, const char *allowed, const char *visible, int ranks, const char *expected)
{
    struct gc_topology topology;
    struct gc_devices devices;
    struct gc_placement placement;
    struct gc_strings lists = {0};

    load(&topology, name);
    if (allowed)
        hwloc_bitmap_list_sscanf(topology.allowed, allowed);
    assert_int_equal(gc_devices_select(&devices, &topology, &(struct gc_device_request){.visible = visible}), 0);
    gc_placement_make(&placement, &topology, &devices, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        char list[64];

        hwloc_bitmap_list_snprintf(list, sizeof list, placement.places[rank].cpus);
        gc_strings_add(&lists, "%s", list);
    }
    assert_strings(&lists, expected);
    gc_placement_free(&placement);
    free(devices.items);
    gc_topology_free(&topology);
}

static void ranks_share_the_cores_near_their_gpus(void **state)
{
    (void)state;
    assert_cpus("two-sockets", NULL, NULL, 4, "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15");
    assert_cpus("two-sockets", NULL, NULL, 3, "0-1,8-9 2-3,10-11 4-7,12-15");
    assert_cpus("two-sockets", NULL, NULL, 8, "0,8 1,9 4,12 5,13 2,10 3,11 6,14 7,15");
    assert_cpus("two-sockets", NULL, "3,0", 2, "4-7,12-15 0-3,8-11");
    assert_cpus("two-sockets", NULL, "", 2, "0-3,8-11 4-7,12-15");
}

static void too_few_near_cores_are_made_up_from_others(void **state)
{
    (void)state;
    assert_cpus("lopsided", NULL, NULL, 1, "0-1");
    assert_cpus("lopsided", NULL, NULL, 3, "0,2 1,3 4-5");
    assert_cpus("two-sockets", "0-3", NULL, 4, "0 1 2 3");
}

static void more_ranks_than_cores_share_them_evenly(void **state)
{
    (void)state;
    assert_cpus("two-sockets", "0,4", NULL, 4, "0 0 4 4");
    assert_cpus("lopsided", "1-2", NULL, 4, "1 1 2 2");
}

static void equally_near_nics_are_spread(void **state)
{
    struct gc_topology topology;
    struct gc_strings lists = {0};
    int users[3] = {0};
    int nearest[3];

    (void)state;
    load(&topology, "two-sockets");
    assert_int_equal(topology.nic_count, 3);
    for (int i = 0; i < topology.gpu_count; i++) {
        const struct gc_rank_place place = {.device = &(struct gc_device){.gpu = &topology.gpus[i]}};
        const int count = gc_nearest_nics(&place, &topology, users, nearest);

        gc_strings_add(&lists, "%s/%d", topology.nics[nearest[0]].name, count);
    }
    assert_strings(&lists, "nic0/2 nic1/2 nic2/1 nic2/1");
    gc_topology_free(&topology);
}

static struct gc_gpu gpus[] = {
    {.pci = "0000:10:00.0", .uuid = "GPU-aa11", .speed = 1},
    {.pci = "0000:20:00.0", .uuid = "GPU-aa22", .speed = 2},
    {.pci = "0001:30:00.0", .uuid = "GPU-bb33", .speed = 1, .slice_count = 2, .slices = {"MIG-c1", "MIG-c2"}},
};
static const struct gc_topology mixed = {.gpus = gpus, .gpu_count = 3};

/* `expected` has each device's name, then its GPU's place in PCI order. */
static void assert_devices(struct gc_device_request request, const char *expected)
{
    struct gc_devices devices;
    struct gc_strings names = {0};

    assert_int_equal(gc_devices_select(&devices, &mixed, &request), GPUCOLL_OK);
    for (int i = 0; i < devices.count; i++)
        gc_strings_add(&names, "%s@%d", devices.items[i].name, (int)(devices.items[i].gpu - gpus));
    assert_strings(&names, expected);
    free(devices.items);
}

#define REQUEST(...) ((struct gc_device_request){__VA_ARGS__})

static void cuda_visible_devices_is_read_as_cuda_reads_it(void **state)
{
    (void)state;
    assert_devices(REQUEST(.visible = NULL), "GPU-aa11@0 GPU-aa22@1 MIG-c1@2 MIG-c2@2");
    assert_devices(REQUEST(.visible = ""), "");
    assert_devices(REQUEST(.visible = "-1"), "");
    assert_devices(REQUEST(.visible = "0,1"), "0@1 1@0");
    assert_devices(REQUEST(.visible = "0,1", .order = "PCI_BUS_ID"), "0@0 1@1");
    assert_devices(REQUEST(.visible = "1,7,0", .uuids = true), "GPU-aa11@0");
    assert_devices(REQUEST(.visible = "GPU-aa2,GPU-aa,GPU-bb"), "GPU-aa2@1");
    assert_devices(REQUEST(.visible = "MIG-c2,MIG-GPU-bb33/1/0"), "MIG-c2@2 MIG-GPU-bb33/1/0@2");
}

static void gpus_are_picked_from_the_visible_ones(void **state)
{
    struct gc_devices devices;

    (void)state;
    assert_devices(REQUEST(.list = "3,0-1"), "MIG-c2@2 GPU-aa11@0 GPU-aa22@1");
    assert_devices(REQUEST(.list = "20:00.0,00000000:10:00.0"), "GPU-aa22@1 GPU-aa11@0");
    assert_devices(REQUEST(.visible = "GPU-aa2,GPU-aa1", .list = "1"), "GPU-aa1@0");
    assert_refused(gc_devices_select(&devices, &mixed, &REQUEST(.list = "0,0")), "twice");
    assert_refused(gc_devices_select(&devices, &mixed, &REQUEST(.list = "GPU-aa")), "not one of the 4");
    assert_refused(gc_devices_select(&devices, &mixed, &REQUEST(.visible = "", .list = "0")), "no GPU is visible");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_share_the_cores_near_their_gpus),
        cmocka_unit_test(too_few_near_cores_are_made_up_from_others),
        cmocka_unit_test(more_ranks_than_cores_share_them_evenly),
        cmocka_unit_test(equally_near_nics_are_spread),
        cmocka_unit_test(cuda_visible_devices_is_read_as_cuda_reads_it),
        cmocka_unit_test(gpus_are_picked_from_the_visible_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
