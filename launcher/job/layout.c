#include "launcher/job/layout.h"

#include <stdio.h>

static gpucoll_status_t keep_nodes(struct gc_options *options)
{
    struct gc_hosts *hosts = &options->hosts;

    if (options->nodes > hosts->count)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "--nodes is %d, and the job has only %d.\nName hosts with -H, or allocate more.", options->nodes,
                       hosts->count);
    if (options->ranks && options->ranks < options->nodes)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%d nodes need at least as many ranks, and -np is %d.", options->nodes,
                       options->ranks);
    gc_hosts_keep_first(hosts, options->nodes);
    return GPUCOLL_OK;
}

/* Give the hosts `slots` each, and the first `extra` one more, whatever counts they had. */
static gpucoll_status_t set_slots(struct gc_hosts *hosts, int slots, int extra)
{
    hosts->counts_cores = false;
    for (int i = 0; i < hosts->count; i++) {
        struct gc_host *host = hosts->items[i];

        gc_host_set_slots(host, slots + (i < extra));
        if (host->max_slots && host->slots > host->max_slots)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is to get %d ranks, and its max_slots is %d.", host->name,
                           host->slots, host->max_slots);
    }
    return GPUCOLL_OK;
}

static gpucoll_status_t set_ranks_per_node(struct gc_options *options)
{
    const long most = (long)options->ranks_per_node * options->hosts.count;

    if (options->ranks > most)
        return gc_fail(
            GPUCOLL_ERR_ARGUMENT,
            "-np is %d, but %d on each of %d node%s makes only %ld.\nLeave one of the two out, or add hosts.",
            options->ranks, options->ranks_per_node, options->hosts.count, options->hosts.count > 1 ? "s" : "", most);
    /* With --nodes, every one of them gets a rank. */
    if (options->nodes && options->ranks && options->ranks <= most - options->ranks_per_node)
        return set_slots(&options->hosts, options->ranks / options->nodes, options->ranks % options->nodes);
    return set_slots(&options->hosts, options->ranks_per_node, 0);
}

static int slots_for(const struct gc_options *options, int places)
{
    const long slots = (long)places * (options->hosts.ranks_per_gpu ? options->hosts.ranks_per_gpu : 1);

    return slots < GC_RANKS_MAX ? (int)slots : GC_RANKS_MAX;
}

/* With --gpus, only the host can tell how many of its GPUs are left. */
static void count_granted_gpus(struct gc_options *options)
{
    for (int i = 0; i < options->hosts.count && !options->gpus; i++) {
        struct gc_host *host = options->hosts.items[i];
        const int places = host->granted_gpus / (options->gpus_per_rank ? options->gpus_per_rank : 1);

        if (!host->counted && places > 0)
            gc_host_set_slots(host, slots_for(options, places));
    }
}

gpucoll_status_t gc_layout_prepare(struct gc_options *options)
{
    struct gc_hosts *hosts = &options->hosts;

    if (options->nodes && keep_nodes(options) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (options->ranks_per_node > 0)
        return set_ranks_per_node(options);
    if (options->nodes && options->ranks)
        return set_slots(hosts, options->ranks / options->nodes, options->ranks % options->nodes);
    if (options->ranks_per_node == GC_RANK_FOR_EACH_GPU) {
        hosts->ranks_per_gpu = 0;
        for (int i = 0; i < hosts->count; i++)
            hosts->items[i]->counted = false;
    }
    count_granted_gpus(options);
    return GPUCOLL_OK;
}

/* A job that asks for a rank on every core gets that, however many GPUs there are. */
static bool is_limited_by_gpus(const struct gc_options *options)
{
    return options->hosts.counts_cores && options->ranks < gc_hosts_slots(&options->hosts);
}

/* Any host has a slot for the last rank. */
bool gc_layout_needs_facts(const struct gc_options *options)
{
    const struct gc_hosts *hosts = &options->hosts;
    const bool is_limited = is_limited_by_gpus(options);
    long counted = 0;

    if (options->ranks && hosts->count == 1)
        return false;
    for (int i = 0; i < hosts->count && (!options->ranks || counted + 1 < options->ranks); i++) {
        if (!hosts->items[i]->counted || (is_limited && hosts->items[i]->slots > 1))
            return true;
        counted += hosts->items[i]->slots;
    }
    return false;
}

static gpucoll_status_t take_slots_from_facts(struct gc_options *options)
{
    const bool is_limited = is_limited_by_gpus(options);

    for (int i = 0; i < options->hosts.count; i++) {
        struct gc_host *host = options->hosts.items[i];

        if (host->facts.slots < 1 && (!host->counted || is_limited))
            return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                           "%s did not say how many GPUs it has.\nGive --ppn, or give it a count, as in %s:4.",
                           host->name, host->name);
        if (!host->counted)
            host->slots = slots_for(options, host->facts.slots);
        else if (is_limited && host->facts.gpus > 0 && host->facts.slots < host->slots)
            host->slots = host->facts.slots;
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_layout_fill(struct gc_options *options)
{
    const gpucoll_status_t status = gc_layout_needs_facts(options) ? take_slots_from_facts(options) : GPUCOLL_OK;

    return status ? status : gc_hosts_fill(&options->hosts, options->ranks);
}

void gc_layout_warn_of_crowding(const struct gc_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++) {
        const struct gc_host *host = hosts->items[i];

        if (host->granted_cpus && host->granted_cpus < host->ranks) {
            fprintf(stderr,
                    "gpurun: the allocation has %d CPU%s on %s for %d ranks, which will be slow.\n"
                    "gpurun: Allocate more, as with Slurm's --cpus-per-gpu. --oversubscribe hides this warning.\n",
                    host->granted_cpus, host->granted_cpus > 1 ? "s" : "", host->name, host->ranks);
            return;
        }
    }
}

void gc_layout_warn_of_missing_gpus(const struct gc_hosts *hosts)
{
    const struct gc_host *with = NULL, *without = NULL;

    for (int i = hosts->count - 1; i >= 0; i--)
        if (hosts->items[i]->facts.slots > 0)
            *(hosts->items[i]->facts.gpus > 0 ? &with : &without) = hosts->items[i];
    if (with && without)
        fprintf(stderr,
                "gpurun: %s gets ranks although it has no GPU, unlike %s. To leave it out, name the others with -H.\n",
                without->name, with->name);
}
