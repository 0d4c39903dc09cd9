/* --topology: hwloc's tree, cut down to what decides where a rank should run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/info/sections.h"
#include "runtime/topology/topology.h"

enum { LIST_MAX = 1024 };

/* The drawing's lines in order. A line's children are those after it that are deeper. */
struct drawing {
    const struct gc_topology *topology;
    struct line {
        int depth;
        char text[GC_INFO_TEXT];
    } * lines;
    int count;
    bool failed;
};

static struct line *add_line(struct drawing *drawing, int depth)
{
    static struct line lost;
    struct line *lines = realloc(drawing->lines, (size_t)(drawing->count + 1) * sizeof *lines);

    if (!lines) {
        drawing->failed = true;
        return &lost;
    }
    drawing->lines = lines;
    lines[drawing->count].depth = depth;
    return &lines[drawing->count++];
}

#define draw(drawing, depth, ...) snprintf(add_line(drawing, depth)->text, GC_INFO_TEXT, __VA_ARGS__)

static bool is_under(hwloc_obj_t device, hwloc_obj_t object)
{
    while (device && device != object)
        device = device->parent;
    return device;
}

static int devices_under(const struct gc_topology *topology, hwloc_obj_t object)
{
    int count = 0;

    for (int i = 0; i < topology->gpu_count; i++)
        count += is_under(topology->gpus[i].device, object);
    for (int i = 0; i < topology->nic_count; i++)
        count += is_under(topology->nics[i].device, object);
    return count;
}

static int branches_with_devices(const struct gc_topology *topology, hwloc_obj_t object)
{
    int count = 0;

    for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling)
        count += devices_under(topology, child) > 0;
    return count;
}

/* The GPUs and NICs that are `object`. NULL stands for the GPUs that have no place in the tree. */
static void draw_devices(struct drawing *drawing, hwloc_obj_t object, int depth)
{
    const struct gc_topology *topology = drawing->topology;

    for (const struct gc_gpu *gpu = topology->gpus; gpu < topology->gpus + topology->gpu_count; gpu++) {
        if (gpu->device != object)
            continue;
        draw(drawing, depth, "GPU %s%s%s", *gpu->pci ? gpu->pci : "with no address", *gpu->name ? ", " : "", gpu->name);
        for (int i = 0; i < gpu->slice_count; i++)
            draw(drawing, depth + 1, "%s", gpu->slices[i]);
    }
    for (int i = 0; i < topology->nic_count; i++)
        if (topology->nics[i].device == object)
            draw(drawing, depth, "NIC %s", topology->nics[i].name);
}

/* A bridge is drawn only where the ways to two devices part. */
static void draw_io(struct drawing *drawing, hwloc_obj_t parent, int depth)
{
    draw_devices(drawing, parent, depth);
    for (hwloc_obj_t child = parent->io_first_child; child; child = child->next_sibling) {
        const bool forks = child->type == HWLOC_OBJ_BRIDGE && branches_with_devices(drawing->topology, child) > 1;

        if (forks)
            draw(drawing, depth, "PCI %s",
                 child->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST ? "host bridge" : "switch");
        draw_io(drawing, child, depth + forks);
    }
}

static void draw_memory(struct drawing *drawing, hwloc_obj_t parent, int depth)
{
    char size[16];

    for (hwloc_obj_t child = parent->memory_first_child; child; child = child->next_sibling) {
        if (child->type == HWLOC_OBJ_NUMANODE && !child->attr->numanode.local_memory) /* or it is unknown */
            draw(drawing, depth, "NUMA node %u", child->os_index);
        else if (child->type == HWLOC_OBJ_NUMANODE)
            draw(drawing, depth, "NUMA node %u, %s", child->os_index,
                 gc_info_size(child->attr->numanode.local_memory, size));
        draw_memory(drawing, child, depth);
    }
}

static void draw_cores(struct drawing *drawing, hwloc_const_cpuset_t cpus, int depth)
{
    const int cores = hwloc_get_nbobjs_inside_cpuset_by_type(drawing->topology->tree, cpus, HWLOC_OBJ_CORE);
    const int count = cores > 0 ? cores : hwloc_bitmap_weight(cpus);
    char list[GC_INFO_TEXT - 64];

    hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    if (count > 0)
        draw(drawing, depth, "%d core%s, CPUs %s", count, count == 1 ? "" : "s", list);
}

static bool is_drawn(const struct gc_topology *topology, hwloc_obj_t object)
{
    return object->type == HWLOC_OBJ_PACKAGE || object->memory_arity || branches_with_devices(topology, object);
}

static void draw_part(struct drawing *drawing, hwloc_obj_t part, int depth);

/* Draw the parts below `parent`, skipping caches and the like, and take their CPUs out of `rest`. */
static void draw_parts(struct drawing *drawing, hwloc_obj_t parent, int depth, hwloc_cpuset_t rest)
{
    for (hwloc_obj_t child = parent->first_child; child; child = child->next_sibling) {
        if (is_drawn(drawing->topology, child)) {
            draw(drawing, depth, "%s %u", hwloc_obj_type_string(child->type), child->logical_index);
            draw_part(drawing, child, depth + 1);
            hwloc_bitmap_andnot(rest, rest, child->cpuset);
        } else {
            draw_parts(drawing, child, depth, rest);
        }
    }
}

static void draw_part(struct drawing *drawing, hwloc_obj_t part, int depth)
{
    hwloc_cpuset_t rest = hwloc_bitmap_dup(part->cpuset);

    if (!rest) {
        drawing->failed = true;
        return;
    }
    draw_memory(drawing, part, depth);
    draw_parts(drawing, part, depth, rest);
    draw_cores(drawing, rest, depth);
    draw_io(drawing, part, depth);
    hwloc_bitmap_free(rest);
}

/* Whether the branch at `depth` that line `index` is on has a sibling further down. */
static bool continues(const struct drawing *drawing, int index, int depth)
{
    while (++index < drawing->count && drawing->lines[index].depth > depth) {
    }
    return index < drawing->count && drawing->lines[index].depth == depth;
}

static bool print_tree(const struct gc_topology *topology)
{
    struct drawing drawing = {.topology = topology};
    char allowed[LIST_MAX];

    draw_part(&drawing, hwloc_get_root_obj(topology->tree), 0);
    draw_devices(&drawing, NULL, 0);
    hwloc_bitmap_list_snprintf(allowed, sizeof allowed, topology->allowed);
    printf("Machine, of which this process may use CPUs %s\n", allowed);
    for (int i = 0; i < drawing.count; i++) {
        const struct line *line = &drawing.lines[i];

        for (int depth = 0; depth < line->depth; depth++)
            fputs(continues(&drawing, i, depth) ? "|  " : "   ", stdout);
        printf("%s %s\n", continues(&drawing, i, line->depth) ? "|-" : "`-", line->text);
    }
    free(drawing.lines);
    if (drawing.failed)
        gc_set_error("the tree is not whole: memory ran out.");
    return !drawing.failed;
}

static void write_cpus(struct gc_json *json, hwloc_const_cpuset_t cpus)
{
    char list[LIST_MAX];

    hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    gc_info_write_text(json, "cpus", list);
}

static void write_device(struct gc_json *json, const struct gc_topology *topology, const char *name, const char *pci,
                         hwloc_obj_t device)
{
    hwloc_obj_t home = gc_topology_home(topology, device);

    gc_json_object(json, NULL);
    gc_info_write_text(json, "name", name);
    if (pci)
        gc_info_write_text(json, "pci", pci);
    write_cpus(json, home->cpuset);
    gc_json_array(json, "numa");
    for (int node = -1; (node = hwloc_bitmap_next(home->nodeset, node)) >= 0;)
        gc_json_number(json, NULL, node);
    gc_json_end(json);
    gc_json_end(json);
}

static void write_json(struct gc_json *json, const struct gc_topology *topology)
{
    gc_json_object(json, "topology");
    write_cpus(json, topology->allowed);
    gc_json_array(json, "numa");
    for (hwloc_obj_t node = NULL; (node = hwloc_get_next_obj_by_type(topology->tree, HWLOC_OBJ_NUMANODE, node));) {
        gc_json_object(json, NULL);
        gc_json_number(json, "node", node->os_index);
        gc_json_number(json, "bytes", (double)node->attr->numanode.local_memory);
        write_cpus(json, node->cpuset);
        gc_json_end(json);
    }
    gc_json_end(json);
    gc_json_array(json, "gpus");
    for (int i = 0; i < topology->gpu_count; i++)
        write_device(json, topology, topology->gpus[i].name, topology->gpus[i].pci, topology->gpus[i].device);
    gc_json_end(json);
    gc_json_array(json, "nics");
    for (int i = 0; i < topology->nic_count; i++)
        write_device(json, topology, topology->nics[i].name, NULL, topology->nics[i].device);
    gc_json_end(json);
    gc_json_end(json);
}

bool gc_info_topology(struct gc_json *json)
{
    struct gc_topology topology;
    bool whole = true;

    if (gc_topology_load(&topology, NULL, true) != GPUCOLL_OK)
        return false;
    if (json)
        write_json(json, &topology);
    else
        whole = print_tree(&topology);
    gc_topology_free(&topology);
    return whole;
}
