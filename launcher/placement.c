/*
 * Cores are dealt like cards: in each round, every rank that still wants one takes the best that is free. The rounds
 * come in order of importance. With a core for everyone: a first core and a second hardware thread near the GPU; the
 * same from further off, for those who found none; then the rest of the near cores. With more ranks than cores, each
 * rank gets one, and no core gets two ranks more than another.
 */
#include "launcher/placement.h"

#include <limits.h>
#include <stdlib.h>

#include "launcher/words.h"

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

struct hand {
    const struct group *group;
    int threads;
};

struct table {
    const struct gc_topology *topology;
    struct gc_plan *plan;
    struct core *cores;
    int core_count;
    int free_cores;
    struct group *groups;
    int group_count;
    struct hand *hands; /* by rank */
    int empty_hands;
};

/* A cost is one number that compares by these in turn: being far, NUMA latency, height in the tree, and rivals. */
enum { COST_HEIGHT = 1 << 10, COST_LATENCY = 1 << 15, LATENCY_MAX = 1 << 14, COST_FAR = 1 << 30 };

/* Move the CPUs of one core from `left` to a new set. */
static hwloc_bitmap_t next_core(const struct gc_topology *topology, hwloc_bitmap_t left)
{
    hwloc_bitmap_t cpus = gc_must(hwloc_bitmap_alloc());
    /* Cores go in the tree's order, which keeps those that share a cache together. */
    hwloc_obj_t core = hwloc_get_next_obj_covering_cpuset_by_type(topology->tree, left, HWLOC_OBJ_CORE, NULL);

    if (core)
        hwloc_bitmap_and(cpus, core->cpuset, left);
    else
        hwloc_bitmap_only(cpus, (unsigned)hwloc_bitmap_first(left));
    hwloc_bitmap_andnot(left, left, cpus);
    return cpus;
}

static void list_cores(struct table *table)
{
    hwloc_bitmap_t left = gc_must(hwloc_bitmap_dup(table->topology->allowed));

    table->cores = gc_must(calloc((size_t)hwloc_bitmap_weight(left), sizeof *table->cores));
    do {
        struct core *core = &table->cores[table->core_count++];

        core->cpus = next_core(table->topology, left);
        core->threads = hwloc_bitmap_weight(core->cpus);
    } while (!hwloc_bitmap_iszero(left));
    table->free_cores = table->core_count;
    hwloc_bitmap_free(left);
}

static void clear_table(struct table *table)
{
    for (int i = 0; i < table->core_count; i++)
        hwloc_bitmap_free(table->cores[i].cpus);
    for (int i = 0; i < table->group_count; i++) {
        hwloc_bitmap_free(table->groups[i].near);
        free(table->groups[i].cost);
    }
    free(table->cores);
    free(table->groups);
    free(table->hands);
}

int gc_count_cores(const struct gc_topology *topology)
{
    struct table table = {.topology = topology};

    list_cores(&table);
    clear_table(&table);
    return table.core_count;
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

static void price_cores(const struct table *table, struct group *group, hwloc_obj_t home)
{
    struct hwloc_distances_s *matrix = NULL;
    unsigned matrices = 1;

    hwloc_distances_get_by_type(table->topology->tree, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    group->cost = gc_must(calloc((size_t)table->core_count, sizeof *group->cost));
    for (int i = 0; i < table->core_count; i++) {
        hwloc_const_bitmap_t cpus = table->cores[i].cpus;

        if (hwloc_bitmap_isincluded(cpus, group->near))
            continue;
        group->cost[i] = COST_FAR + COST_LATENCY * latency(matrix, home, cpus);
        for (hwloc_obj_t above = home; above && !hwloc_bitmap_isincluded(cpus, above->cpuset); above = above->parent)
            group->cost[i] += COST_HEIGHT;
    }
    if (matrix)
        hwloc_distances_release(table->topology->tree, matrix);
}

static const struct group *find_group(struct table *table, const struct gc_device *device)
{
    hwloc_obj_t home = gc_topology_home(table->topology, device && device->gpu ? device->gpu->device : NULL);
    hwloc_bitmap_t near = gc_must(hwloc_bitmap_alloc());
    struct group *group = table->groups;

    /* For a GPU whose own CPUs are all denied us, the nearest allowed ones count as near. */
    for (hwloc_obj_t above = home; above && hwloc_bitmap_iszero(near); above = above->parent)
        hwloc_bitmap_and(near, above->cpuset, table->topology->allowed);
    for (; group < table->groups + table->group_count; group++)
        if (hwloc_bitmap_isequal(group->near, near)) {
            hwloc_bitmap_free(near);
            return group;
        }
    table->group_count++;
    group->near = near;
    price_cores(table, group, home);
    return group;
}

/* Among equally good cores, leave to other groups those that are near for them too. */
static void price_rivalry(struct table *table)
{
    for (int i = 0; i < table->core_count; i++) {
        int rivals = 0;

        for (int group = 0; group < table->group_count; group++)
            rivals += table->groups[group].cost[i] < COST_FAR;
        for (int group = 0; group < table->group_count; group++)
            table->groups[group].cost[i] += rivals;
    }
}

static void form_groups(struct table *table, const struct gc_devices *devices)
{
    const int kinds = devices->count > 0 ? devices->count : 1;

    table->groups = gc_must(calloc((size_t)kinds, sizeof *table->groups));
    table->hands = gc_must(calloc((size_t)table->plan->ranks, sizeof *table->hands));
    table->empty_hands = table->plan->ranks;
    for (int rank = 0; rank < table->plan->ranks; rank++) {
        struct gc_seat *seat = &table->plan->seats[rank];

        seat->device = devices->count > 0 ? &devices->items[rank % kinds] : NULL;
        seat->cpus = gc_must(hwloc_bitmap_alloc());
        table->hands[rank].group = rank < kinds ? find_group(table, seat->device) : table->hands[rank % kinds].group;
    }
    price_rivalry(table);
}

/* Give `rank` the best core that has fewer than `capacity` ranks and costs less than `limit`, and return it. */
static struct core *take(struct table *table, int rank, int capacity, long limit)
{
    struct hand *hand = &table->hands[rank];
    struct core *best = NULL;

    for (int i = 0; i < table->core_count; i++)
        if (table->cores[i].load < capacity && hand->group->cost[i] < limit) {
            best = &table->cores[i];
            limit = hand->group->cost[i];
        }
    if (!best)
        return NULL;
    table->free_cores -= best->load == 0;
    table->empty_hands -= hand->threads == 0;
    hand->threads += best->threads;
    best->load++;
    best->owner = rank;
    return best;
}

/* One round, for the ranks with fewer than `threads`. False if none of them could take a core. */
static bool deal(struct table *table, int threads, long limit)
{
    bool dealt = false;

    for (int rank = 0; rank < table->plan->ranks; rank++) {
        const int held = table->hands[rank].threads;

        /* No rank's second core may cost another its first. */
        if (held < threads && (held == 0 || table->free_cores > table->empty_hands))
            dealt |= take(table, rank, 1, limit) != NULL;
    }
    return dealt;
}

/* Dealing interleaves the ranks. Swap cores of equal worth until each rank's lie together. */
static void gather(struct table *table)
{
    for (int i = 0; i < table->core_count; i++)
        for (int j = i + 1; j < table->core_count; j++) {
            struct core *a = &table->cores[i];
            struct core *b = &table->cores[j];
            const int owner = a->owner;
            const struct group *group = table->hands[owner].group;

            if (a->load && b->load && b->owner < owner && table->hands[b->owner].group == group &&
                a->threads == b->threads && group->cost[i] / COST_HEIGHT == group->cost[j] / COST_HEIGHT) {
                a->owner = b->owner;
                b->owner = owner;
            }
        }
}

static void seat_on(struct gc_seat *seat, const struct core *core)
{
    hwloc_bitmap_or(seat->cpus, seat->cpus, core->cpus);
    seat->cores++;
}

static void deal_apart(struct table *table)
{
    const bool two_threads_each = hwloc_bitmap_weight(table->topology->allowed) >= 2 * table->plan->ranks;

    deal(table, 1, COST_FAR);
    if (two_threads_each)
        deal(table, 2, COST_FAR);
    deal(table, 1, LONG_MAX);
    if (two_threads_each)
        deal(table, 2, LONG_MAX);
    while (deal(table, INT_MAX, COST_FAR))
        continue;
    gather(table);
    for (int i = 0; i < table->core_count; i++)
        if (table->cores[i].load)
            seat_on(&table->plan->seats[table->cores[i].owner], &table->cores[i]);
}

static void deal_shared(struct table *table)
{
    const int least = table->plan->ranks / table->core_count;
    const struct {
        int capacity;
        long limit;
    } rounds[] = {{least, COST_FAR}, {least, LONG_MAX}, {least + 1, COST_FAR}, {least + 1, LONG_MAX}};

    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++)
        for (int rank = 0; rank < table->plan->ranks; rank++) {
            const struct core *core =
                table->hands[rank].threads ? NULL : take(table, rank, rounds[round].capacity, rounds[round].limit);

            if (core)
                seat_on(&table->plan->seats[rank], core);
        }
}

void gc_plan_make(struct gc_plan *plan, const struct gc_topology *topology, const struct gc_devices *devices, int ranks)
{
    struct table table = {.topology = topology, .plan = plan};

    *plan = (struct gc_plan){.seats = gc_must(calloc((size_t)ranks, sizeof *plan->seats)), .ranks = ranks};
    list_cores(&table);
    form_groups(&table, devices);
    if (ranks <= table.core_count)
        deal_apart(&table);
    else
        deal_shared(&table);
    clear_table(&table);
}

void gc_plan_free(struct gc_plan *plan)
{
    for (int rank = 0; rank < plan->ranks; rank++)
        hwloc_bitmap_free(plan->seats[rank].cpus);
    free(plan->seats);
    *plan = (struct gc_plan){0};
}

int gc_seat_nics(const struct gc_seat *seat, const struct gc_topology *topology, int *users, int *nearest)
{
    hwloc_obj_t from = seat->device && seat->device->gpu ? seat->device->gpu->device : NULL;
    int fewest = INT_MAX;
    int count = 0;
    int own = 0;

    if (!from)
        from = hwloc_get_obj_covering_cpuset(topology->tree, seat->cpus);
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
