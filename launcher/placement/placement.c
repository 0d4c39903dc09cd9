/*
 * Cores are assigned in rounds: in each, every rank that still wants one takes the best that is free. The rounds
 * come in order of importance. With a core for everyone: a first core and a second hardware thread near the GPU; the
 * same from further off, for those who found none; then the rest of the near cores. With more ranks than cores, each
 * rank gets one, and no core gets two ranks more than another.
 */
#include "launcher/placement/placement.h"

#include <limits.h>
#include <stdlib.h>

#include "launcher/common/strings.h"

struct core {
    hwloc_bitmap_t cpus; /* the allowed ones */
    int threads;
    int load;  /* how many ranks have it */
    int owner; /* the last of them */
};

/* The ranks whose GPUs are near the same CPUs. */
struct group {
    hwloc_bitmap_t near;
    long *cost; /* for each core: the least is taken first */
};

struct share {
    const struct group *group;
    int threads;
};

struct allocator {
    const struct gc_topology *topology;
    struct gc_placement *placement;
    struct core *cores;
    int core_count;
    int free_cores;
    struct group *groups;
    int group_count;
    struct share *shares; /* by rank */
    int empty_hands;
};

/* A cost is one number that compares by these in turn: being far, NUMA latency, height in the tree, and contention. */
enum { COST_HEIGHT = 1 << 10, COST_LATENCY = 1 << 15, LATENCY_MAX = 1 << 14, COST_FAR = 1 << 30 };

/* Move the CPUs of one core from `left` to a new set. */
static hwloc_bitmap_t next_core(const struct gc_topology *topology, hwloc_bitmap_t left)
{
    hwloc_bitmap_t cpus = gc_check_alloc(hwloc_bitmap_alloc());
    /* Cores go in the tree's order, which keeps those that share a cache together. */
    hwloc_obj_t core = hwloc_get_next_obj_covering_cpuset_by_type(topology->tree, left, HWLOC_OBJ_CORE, NULL);

    if (core)
        hwloc_bitmap_and(cpus, core->cpuset, left);
    else
        hwloc_bitmap_only(cpus, (unsigned)hwloc_bitmap_first(left));
    hwloc_bitmap_andnot(left, left, cpus);
    return cpus;
}

static void list_cores(struct allocator *allocator)
{
    hwloc_bitmap_t left = gc_check_alloc(hwloc_bitmap_dup(allocator->topology->allowed));

    allocator->cores = gc_check_alloc(calloc((size_t)hwloc_bitmap_weight(left), sizeof *allocator->cores));
    do {
        struct core *core = &allocator->cores[allocator->core_count++];

        core->cpus = next_core(allocator->topology, left);
        core->threads = hwloc_bitmap_weight(core->cpus);
    } while (!hwloc_bitmap_iszero(left));
    allocator->free_cores = allocator->core_count;
    hwloc_bitmap_free(left);
}

static void free_allocator(struct allocator *allocator)
{
    for (int i = 0; i < allocator->core_count; i++)
        hwloc_bitmap_free(allocator->cores[i].cpus);
    for (int i = 0; i < allocator->group_count; i++) {
        hwloc_bitmap_free(allocator->groups[i].near);
        free(allocator->groups[i].cost);
    }
    free(allocator->cores);
    free(allocator->groups);
    free(allocator->shares);
}

int gc_count_cores(const struct gc_topology *topology)
{
    struct allocator allocator = {.topology = topology};

    list_cores(&allocator);
    free_allocator(&allocator);
    return allocator.core_count;
}

/* The least latency that the firmware gives from the NUMA nodes of `home` to those of `cpus`, or 0. */
static long latency(const struct hwloc_distances_s *matrix, hwloc_obj_t home, hwloc_const_bitmap_t cpus)
{
    hwloc_uint64_t least = LATENCY_MAX;

    for (unsigned from = 0; matrix && from < matrix->nbobjs; from++) {
        if (!hwloc_bitmap_intersects(matrix->objs[from]->nodeset, home->nodeset))
            continue;
        for (unsigned to = 0; to < matrix->nbobjs; to++)
            if (hwloc_bitmap_intersects(matrix->objs[to]->cpuset, cpus) &&
                matrix->values[from * matrix->nbobjs + to] < least)
                least = matrix->values[from * matrix->nbobjs + to];
    }
    return least == LATENCY_MAX ? 0 : (long)least;
}

static void compute_costs(const struct allocator *allocator, struct group *group, hwloc_obj_t home)
{
    struct hwloc_distances_s *matrix = NULL;
    unsigned matrices = 1;

    hwloc_distances_get_by_type(allocator->topology->tree, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    group->cost = gc_check_alloc(calloc((size_t)allocator->core_count, sizeof *group->cost));
    for (int i = 0; i < allocator->core_count; i++) {
        hwloc_const_bitmap_t cpus = allocator->cores[i].cpus;

        if (hwloc_bitmap_isincluded(cpus, group->near))
            continue;
        group->cost[i] = COST_FAR + COST_LATENCY * latency(matrix, home, cpus);
        for (hwloc_obj_t above = home; above && !hwloc_bitmap_isincluded(cpus, above->cpuset); above = above->parent)
            group->cost[i] += COST_HEIGHT;
    }
    if (matrix)
        hwloc_distances_release(allocator->topology->tree, matrix);
}

static const struct group *find_group(struct allocator *allocator, const struct gc_device *device)
{
    hwloc_obj_t home = gc_topology_home(allocator->topology, device && device->gpu ? device->gpu->device : NULL);
    hwloc_bitmap_t near = gc_check_alloc(hwloc_bitmap_alloc());
    struct group *group = allocator->groups;

    /* For a GPU whose own CPUs are all denied us, the nearest allowed ones count as near. */
    for (hwloc_obj_t above = home; above && hwloc_bitmap_iszero(near); above = above->parent)
        hwloc_bitmap_and(near, above->cpuset, allocator->topology->allowed);
    for (; group < allocator->groups + allocator->group_count; group++)
        if (hwloc_bitmap_isequal(group->near, near)) {
            hwloc_bitmap_free(near);
            return group;
        }
    allocator->group_count++;
    group->near = near;
    compute_costs(allocator, group, home);
    return group;
}

/* Among equally good cores, leave to other groups those that are near for them too. */
static void add_contention(struct allocator *allocator)
{
    for (int i = 0; i < allocator->core_count; i++) {
        int rivals = 0;

        for (int group = 0; group < allocator->group_count; group++)
            rivals += allocator->groups[group].cost[i] < COST_FAR;
        for (int group = 0; group < allocator->group_count; group++)
            allocator->groups[group].cost[i] += rivals;
    }
}

static void form_groups(struct allocator *allocator, const struct gc_devices *devices)
{
    const int kinds = devices->count > 0 ? devices->count : 1;

    allocator->groups = gc_check_alloc(calloc((size_t)kinds, sizeof *allocator->groups));
    allocator->shares = gc_check_alloc(calloc((size_t)allocator->placement->ranks, sizeof *allocator->shares));
    allocator->empty_hands = allocator->placement->ranks;
    for (int rank = 0; rank < allocator->placement->ranks; rank++) {
        struct gc_rank_place *place = &allocator->placement->places[rank];

        place->device = devices->count > 0 ? &devices->items[rank % kinds] : NULL;
        place->cpus = gc_check_alloc(hwloc_bitmap_alloc());
        allocator->shares[rank].group =
            rank < kinds ? find_group(allocator, place->device) : allocator->shares[rank % kinds].group;
    }
    add_contention(allocator);
}

/* Give `rank` the best core that has fewer than `capacity` ranks and costs less than `limit`, and return it. */
static struct core *take(struct allocator *allocator, int rank, int capacity, long limit)
{
    struct share *share = &allocator->shares[rank];
    struct core *best = NULL;

    for (int i = 0; i < allocator->core_count; i++)
        if (allocator->cores[i].load < capacity && share->group->cost[i] < limit) {
            best = &allocator->cores[i];
            limit = share->group->cost[i];
        }
    if (!best)
        return NULL;
    allocator->free_cores -= best->load == 0;
    allocator->empty_hands -= share->threads == 0;
    share->threads += best->threads;
    best->load++;
    best->owner = rank;
    return best;
}

/* One round, for the ranks with fewer than `threads`. False if none of them could take a core. */
static bool assign_round(struct allocator *allocator, int threads, long limit)
{
    bool assigned = false;

    for (int rank = 0; rank < allocator->placement->ranks; rank++) {
        const int held = allocator->shares[rank].threads;

        /* No rank's second core may cost another its first. */
        if (held < threads && (held == 0 || allocator->free_cores > allocator->empty_hands))
            assigned |= take(allocator, rank, 1, limit) != NULL;
    }
    return assigned;
}

/* The rounds interleave the ranks. Swap cores of equal cost until each rank's lie together. */
static void make_contiguous(struct allocator *allocator)
{
    for (int i = 0; i < allocator->core_count; i++)
        for (int j = i + 1; j < allocator->core_count; j++) {
            struct core *a = &allocator->cores[i];
            struct core *b = &allocator->cores[j];
            const int owner = a->owner;
            const struct group *group = allocator->shares[owner].group;

            if (a->load && b->load && b->owner < owner && allocator->shares[b->owner].group == group &&
                a->threads == b->threads && group->cost[i] / COST_HEIGHT == group->cost[j] / COST_HEIGHT) {
                a->owner = b->owner;
                b->owner = owner;
            }
        }
}

static void add_core(struct gc_rank_place *place, const struct core *core)
{
    hwloc_bitmap_or(place->cpus, place->cpus, core->cpus);
    place->cores++;
}

static void assign_exclusive(struct allocator *allocator)
{
    const bool two_threads_each = hwloc_bitmap_weight(allocator->topology->allowed) >= 2 * allocator->placement->ranks;

    assign_round(allocator, 1, COST_FAR);
    if (two_threads_each)
        assign_round(allocator, 2, COST_FAR);
    assign_round(allocator, 1, LONG_MAX);
    if (two_threads_each)
        assign_round(allocator, 2, LONG_MAX);
    while (assign_round(allocator, INT_MAX, COST_FAR))
        continue;
    make_contiguous(allocator);
    for (int i = 0; i < allocator->core_count; i++)
        if (allocator->cores[i].load)
            add_core(&allocator->placement->places[allocator->cores[i].owner], &allocator->cores[i]);
}

static void assign_shared(struct allocator *allocator)
{
    const int least = allocator->placement->ranks / allocator->core_count;
    const struct {
        int capacity;
        long limit;
    } rounds[] = {{least, COST_FAR}, {least, LONG_MAX}, {least + 1, COST_FAR}, {least + 1, LONG_MAX}};

    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++)
        for (int rank = 0; rank < allocator->placement->ranks; rank++) {
            const struct core *core = allocator->shares[rank].threads
                                          ? NULL
                                          : take(allocator, rank, rounds[round].capacity, rounds[round].limit);

            if (core)
                add_core(&allocator->placement->places[rank], core);
        }
}

void gc_placement_make(struct gc_placement *placement, const struct gc_topology *topology,
                       const struct gc_devices *devices, int ranks)
{
    struct allocator allocator = {.topology = topology, .placement = placement};

    *placement = (struct gc_placement){.places = gc_check_alloc(calloc((size_t)ranks, sizeof *placement->places)),
                                       .ranks = ranks};
    list_cores(&allocator);
    form_groups(&allocator, devices);
    if (ranks <= allocator.core_count)
        assign_exclusive(&allocator);
    else
        assign_shared(&allocator);
    free_allocator(&allocator);
}

void gc_placement_free(struct gc_placement *placement)
{
    for (int rank = 0; rank < placement->ranks; rank++)
        hwloc_bitmap_free(placement->places[rank].cpus);
    free(placement->places);
    *placement = (struct gc_placement){0};
}

int gc_nearest_nics(const struct gc_rank_place *place, const struct gc_topology *topology, int *users, int *nearest)
{
    hwloc_obj_t from = place->device && place->device->gpu ? place->device->gpu->device : NULL;
    int fewest = INT_MAX;
    int count = 0;
    int own = 0;

    if (!from)
        from = hwloc_get_obj_covering_cpuset(topology->tree, place->cpus);
    for (int i = 0; i < topology->nic_count; i++) {
        const int hops = gc_topology_hops(from, topology->nics[i].device);

        if (hops < fewest) {
            fewest = hops;
            count = 0;
        }
        if (hops == fewest)
            nearest[count++] = i;
    }
    for (int i = 1; i < count; i++)
        if (users[nearest[i]] < users[nearest[own]])
            own = i;
    for (; own > 0; own--) {
        const int nic = nearest[own];

        nearest[own] = nearest[own - 1];
        nearest[own - 1] = nic;
    }
    if (count > 0)
        users[nearest[0]]++;
    return count;
}
