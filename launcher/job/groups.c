#include "launcher/job/groups.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/common/strings.h"

/* Consecutive groups of one size. */
struct run {
    int size, count;
};

int gc_group_size(int ranks, int gpus)
{
    return gpus > 0 && gpus < ranks ? gpus : ranks;
}

static void end_run(struct gc_strings *entries, struct run run)
{
    if (run.count == 1)
        gc_strings_add(entries, "%d", run.size);
    else if (run.count > 1)
        gc_strings_add(entries, "%dx%d", run.size, run.count);
}

static void add_run(struct gc_strings *entries, struct run *last, struct run next)
{
    if (next.size == last->size) {
        last->count += next.count;
    } else if (next.size > 0) {
        end_run(entries, *last);
        *last = next;
    }
}

char *gc_groups_list(const struct gc_hosts *hosts, bool split)
{
    struct gc_strings entries = {0};
    struct run last = {0};
    char *list;

    for (int i = 0; i < hosts->count; i++) {
        const int ranks = hosts->items[i]->ranks;
        const int size = gc_group_size(ranks, split ? hosts->items[i]->facts.gpus : 0);

        add_run(&entries, &last, (struct run){size, ranks / size});
        add_run(&entries, &last, (struct run){ranks % size, 1});
    }
    end_run(&entries, last);
    list = gc_strings_join(&entries, ',');
    gc_strings_free(&entries);
    return list;
}

/* Take the next run from `*list`. False at its end. */
static bool read_run(const char **list, struct run *run)
{
    char *end;

    run->size = (int)strtol(*list, &end, 10);
    run->count = *end == 'x' ? (int)strtol(end + 1, &end, 10) : 1;
    *list = end + (*end == ',');
    return run->size > 0;
}

struct gc_group gc_groups_find(const char *list, int rank)
{
    struct gc_group group = {0};

    for (struct run run; read_run(&list, &run);) {
        if (rank >= 0)
            group.index = group.count + rank / run.size;
        rank -= run.size * run.count;
        group.count += run.count;
    }
    return group;
}

void gc_groups_announce(const struct gc_hosts *hosts)
{
    const struct gc_host *first_split = NULL;
    int groups = 0;

    for (int i = 0; i < hosts->count; i++) {
        const struct gc_host *host = hosts->items[i];
        const int size = gc_group_size(host->ranks, host->facts.gpus);

        groups += (host->ranks + size - 1) / size;
        if (size < host->ranks && !first_split)
            first_split = host;
    }
    if (first_split)
        fprintf(stderr,
                "gpurun: %d ranks on %s see only %d GPU%s, so the job is presented as %d nodes, and LOCAL_RANK names "
                "each rank's GPU.\n",
                first_split->ranks, first_split->name, first_split->facts.gpus, first_split->facts.gpus > 1 ? "s" : "",
                groups);
}
