#include "launcher/cli/dry_run.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/exit_status.h"
#include "launcher/placement/placement.h"
#include "runtime/base/json.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

enum { GPU, CPUS, NUMA, NICS, COLUMNS };

/* One local rank, as the cells of the table or as JSON values. */
struct row {
    char *cells[COLUMNS];
    int cores;
};

struct table {
    const struct gc_options *options;
    const struct gc_node *node;
    struct row *rows; /* for `node` with `ranks` */
    int ranks;
    int widths[COLUMNS];
    int host_width;
};

static char *json_string(const char *text)
{
    char *json = NULL;
    size_t size = 0;
    FILE *file = gc_check_alloc(open_memstream(&json, &size));

    gc_json_quote(file, text);
    return gc_check_alloc(fclose(file) == 0 ? json : NULL);
}

static char *text_cell(const char *text, bool json)
{
    if (!text || !*text)
        return gc_format("%s", json ? "null" : "-");
    return json ? json_string(text) : gc_format("%s", text);
}

/* Frees `items`. */
static char *list_cell(struct gc_strings *items, bool json)
{
    char *list = gc_strings_join(items, ',');
    char *cell = json ? gc_format("[%s]", list) : text_cell(list, false);

    free(list);
    gc_strings_free(items);
    return cell;
}

static char *numa_cell(const struct gc_topology *topology, hwloc_const_bitmap_t cpus, bool json)
{
    hwloc_bitmap_t nodes = gc_check_alloc(hwloc_bitmap_alloc());
    struct gc_strings items = {0};

    hwloc_cpuset_to_nodeset(topology->tree, cpus, nodes);
    for (int node = -1; (node = hwloc_bitmap_next(nodes, node)) >= 0;)
        gc_strings_add(&items, "%d", node);
    hwloc_bitmap_free(nodes);
    return list_cell(&items, json);
}

static char *nics_cell(const struct gc_topology *topology, const struct gc_rank_place *place, int *users, bool json)
{
    int *nearest = gc_check_alloc(calloc((size_t)topology->nic_count + 1, sizeof *nearest));
    const int count = gc_nearest_nics(place, topology, users, nearest);
    struct gc_strings items = {0};

    for (int i = 0; i < count; i++) {
        char *name = text_cell(topology->nics[nearest[i]].name, json);

        gc_strings_add(&items, "%s", name);
        free(name);
    }
    free(nearest);
    return list_cell(&items, json);
}

static void fill_row(struct table *table, struct row *row, const struct gc_rank_place *place, int *users)
{
    const struct gc_topology *topology = &table->node->topology;
    const struct gc_device *device = place->device;
    const bool json = table->options->json;
    hwloc_const_bitmap_t cpus = table->options->unbound ? topology->allowed : place->cpus;
    char *list = NULL;

    hwloc_bitmap_list_asprintf(&list, cpus);
    row->cores = place->cores;
    row->cells[GPU] = text_cell(!device                            ? NULL
                                : device->gpu && *device->gpu->pci ? device->gpu->pci
                                                                   : device->name,
                                json);
    row->cells[CPUS] = text_cell(list, json);
    row->cells[NUMA] = numa_cell(topology, cpus, json);
    row->cells[NICS] = nics_cell(topology, place, users, json);
    for (int i = 0; i < COLUMNS; i++)
        if ((int)strlen(row->cells[i]) > table->widths[i])
            table->widths[i] = (int)strlen(row->cells[i]);
    free(list);
}

static void clear_rows(struct table *table)
{
    for (int rank = 0; rank < table->ranks; rank++)
        for (int i = 0; i < COLUMNS; i++)
            free(table->rows[rank].cells[i]);
    free(table->rows);
}

static void fill_rows(struct table *table, const struct gc_node *node, int ranks)
{
    struct gc_placement placement;
    int *users;

    if (node == table->node && ranks == table->ranks)
        return;
    clear_rows(table);
    table->node = node;
    table->ranks = ranks;
    table->rows = gc_check_alloc(calloc((size_t)ranks, sizeof *table->rows));
    users = gc_check_alloc(calloc((size_t)table->node->topology.nic_count + 1, sizeof *users));
    gc_placement_make(&placement, &table->node->topology, &table->node->devices, ranks);
    for (int rank = 0; rank < ranks; rank++)
        fill_row(table, &table->rows[rank], &placement.places[rank], users);
    gc_placement_free(&placement);
    free(users);
}

static void print_line(const struct table *table, const char *rank, const char *host, const char *local_rank,
                       char *const cells[COLUMNS])
{
    printf("%4s  %-*s  %5s", rank, table->host_width, host, local_rank);
    for (int i = 0; i < COLUMNS; i++)
        printf("  %-*s", i == COLUMNS - 1 ? 0 : table->widths[i], cells[i]);
    putchar('\n');
}

static void print_rank(const struct table *table, int rank, const char *host, int local_rank)
{
    const struct row *row = &table->rows[local_rank];
    char numbers[2][16];
    char *name = text_cell(host, table->options->json);

    snprintf(numbers[0], sizeof numbers[0], "%d", rank);
    snprintf(numbers[1], sizeof numbers[1], "%d", local_rank);
    if (table->options->json)
        printf("%s\n  {\"rank\": %d, \"host\": %s, \"local_rank\": %d, \"gpu\": %s, \"cpus\": %s, \"cores\": %d, "
               "\"numa\": %s, \"nics\": %s}",
               rank ? "," : "", rank, name, local_rank, row->cells[GPU], row->cells[CPUS], row->cores, row->cells[NUMA],
               row->cells[NICS]);
    else
        print_line(table, numbers[0], name, numbers[1], row->cells);
    free(name);
}

static void print_word(const char *word, bool json)
{
    if (json || (*word && !word[strspn(word, SHELL_SAFE)])) {
        char *text = json ? json_string(word) : gc_format("%s", word);

        fputs(text, stdout);
        free(text);
        return;
    }
    putchar('\'');
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    putchar('\'');
}

static void print_all(const struct gc_options *options, const struct gc_node *here, const struct gc_node *elsewhere,
                      const struct gc_strings *command)
{
    const struct gc_hosts *hosts = &options->hosts;
    struct table table = {.options = options, .node = here, .widths = {3, 4, 4, 4}, .host_width = 4};
    int rank = 0;

    for (int i = 0; i < hosts->count && !options->json; i++) {
        fill_rows(&table, hosts->items[i]->local ? here : elsewhere, hosts->items[i]->ranks); /* for the widths */
        if ((int)strlen(hosts->items[i]->name) > table.host_width)
            table.host_width = (int)strlen(hosts->items[i]->name);
    }
    if (options->json)
        fputs("{\"ranks\": [", stdout);
    else
        print_line(&table, "rank", "host", "local", (char *[]){"gpu", "cpus", "numa", "nics"});
    for (int i = 0; i < hosts->count; i++) {
        fill_rows(&table, hosts->items[i]->local ? here : elsewhere, hosts->items[i]->ranks);
        for (int local_rank = 0; local_rank < table.ranks; local_rank++)
            print_rank(&table, rank++, hosts->items[i]->name, local_rank);
    }
    fputs(options->json ? "],\n \"command\": [" : "\n", stdout);
    for (int i = 0; i < command->count; i++) {
        fputs(i == 0 ? "" : options->json ? ", " : " ", stdout);
        print_word(command->items[i], options->json);
    }
    puts(options->json ? "]}" : "");
    clear_rows(&table);
}

static gpucoll_status_t show(const struct gc_job *job, const struct gc_node *here, const struct gc_node *elsewhere)
{
    struct gc_strings command = {0};

    if (gc_job_preview(job, here, elsewhere, &command) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    gc_print_error(*here->devices.warning ? here->devices.warning : elsewhere->devices.warning);
    print_all(job->options, here, elsewhere, &command);
    gc_strings_free(&command);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_dry_run(const struct gc_job *job)
{
    /* Slurm shows each node its own share of GPUs, which is likely to be like ours. */
    const bool apart = job->launcher.kind != GC_SRUN && !gc_job_is_local(job);
    const bool both = apart && job->hosts->local;
    struct gc_node here, elsewhere;
    gpucoll_status_t status;

    if (gc_node_load_for(&elsewhere, job->options, apart) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    status = both ? gc_node_load_for(&here, job->options, false) : GPUCOLL_OK;
    if (status == GPUCOLL_OK) {
        status = show(job, both ? &here : &elsewhere, &elsewhere);
        if (both)
            gc_node_free(&here);
    }
    gc_node_free(&elsewhere);
    return status;
}
