#include "collectives/backends/shm/tree.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A rank or a node that has no parent yet. */
struct item {
    struct gc_cpu_place place;
    int first_rank;
    bool is_ours; /* this rank is in it */
};

struct builder {
    struct gc_shm_tree *tree;
    struct item *items; /* neighbours are adjacent */
    int count, nodes;
};

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;

    for (int level = 0; level < GC_CPU_LEVELS; level++)
        if (a->place.domains[level] != b->place.domains[level])
            return a->place.domains[level] - b->place.domains[level];
    return a->first_rank - b->first_rank;
}

/* How many items from `first` on are alike in their widest `levels` domains. */
static int count_alike(const struct builder *self, int first, int levels)
{
    int end = first + 1;

    while (end < self->count &&
           memcmp(&self->items[end].place, &self->items[first].place, (size_t)levels * sizeof(int)) == 0)
        end++;
    return end - first;
}

static int largest_run(const struct builder *self, int levels)
{
    int largest = 0;

    for (int first = 0, count; first < self->count; first += count)
        if ((count = count_alike(self, first, levels)) > largest)
            largest = count;
    return largest;
}

static struct item add_node(struct builder *self, const struct item *members, int count)
{
    struct gc_shm_tree *tree = self->tree;
    struct item parent = *members;

    if (count == 1)
        return parent;
    for (int i = 1; i < count; i++)
        parent.is_ours |= members[i].is_ours;
    if (parent.is_ours) {
        tree->path[tree->depth].node = self->nodes;
        tree->path[tree->depth++].members = count;
    }
    self->nodes++;
    return parent;
}

/* The neighbourhoods are the items at the first time that they are few enough. */
static void note_releases(struct builder *self)
{
    if (self->tree->releases || self->count > GC_SHM_RELEASES_MAX)
        return;
    self->tree->releases = self->count;
    while (!self->items[self->tree->release].is_ours)
        self->tree->release++;
}

/* Give each run of alike items as few parents as the fan-in allows. */
static void add_tier(struct builder *self, int levels)
{
    int kept = 0;

    for (int first = 0; first < self->count;) {
        int left = count_alike(self, first, levels);

        for (int parents = (left + GC_SHM_FAN_IN - 1) / GC_SHM_FAN_IN; parents > 0; parents--) {
            const int members = left / parents;

            self->items[kept++] = add_node(self, &self->items[first], members);
            first += members;
            left -= members;
        }
    }
    self->count = kept;
    note_releases(self);
}

gpucoll_status_t gc_shm_tree_make(struct gc_shm_tree *tree, const struct gc_cpu_place *places, int rank, int ranks)
{
    struct builder self = {tree, calloc((size_t)ranks, sizeof *self.items), .count = ranks};

    if (!self.items)
        return gc_fail_errno(ENOMEM, "set up shared memory");
    *tree = (struct gc_shm_tree){0};
    for (int i = 0; i < ranks; i++)
        self.items[i] = (struct item){places[i], i, i == rank};
    qsort(self.items, (size_t)ranks, sizeof *self.items, compare_items);
    note_releases(&self);
    /* A tier costs a cache miss, so one inside a package is left out where the next can take its items at once. */
    for (int levels = GC_CPU_LEVELS; levels >= 0; levels--)
        while (largest_run(&self, levels) > 1 && (levels <= 1 || largest_run(&self, levels - 1) > GC_SHM_FAN_IN))
            add_tier(&self, levels);
    free(self.items);
    return GPUCOLL_OK;
}
