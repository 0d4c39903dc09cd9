#include "launcher/dry_run.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/placement.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

enum { GPU, CPUS, NUMA, NICS, COLUMNS };

/* One local rank, as the cells of the table or as JSON values. */
struct row {
    char *cells[COLUMNS];
    int cores;
};

struct sheet {
    const struct gc_options *options;
    const struct gc_node *node;
    struct row *rows; /* for `node` with `ranks` */
    int ranks;
    int widths[COLUMNS];
    int host_width;
};

/* The length of the UTF-8 character at `text`, or 0 if it is none. */
static int character_length(const unsigned char *text)
{
    const int length = *text < 0x80 ? 1 : *text < 0xc2 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : *text < 0xf5 ? 4 : 0;

    for (int i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    if (length > 2 && ((*text == 0xe0 && text[1] < 0xa0) || (*text == 0xed && text[1] > 0x9f) ||
                       (*text == 0xf0 && text[1] < 0x90) || (*text == 0xf4 && text[1] > 0x8f)))
        return 0;
    return length;
}

static char *json_string(const char *text)
{
    char *json = gc_must(malloc(6 * strlen(text) + 3));
    char *end = stpcpy(json, "\"");

    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        const int length = character_length(next);

        if (length == 0 || *next < ' ' || *next == '"' || *next == '\\')
            end += sprintf(end, "\\u%04x", length ? *next : 0xfffd);
        else
            end = mempcpy(end, next, (size_t)length);
        next += length ? length : 1;
    }
    memcpy(end, "\"", sizeof "\"");
    return json;
}

static char *text_cell(const char *text, bool json)
{
    if (!text || !*text)
        return gc_format("%s", json ? "null" : "-");
    return json ? json_string(text) : gc_format("%s", text);
}

/* Frees `items`. */
static char *list_cell(struct gc_words *items, bool json)
{
    char *list = gc_words_join(items, ',');
    char *cell = json ? gc_format("[%s]", list) : text_cell(list, false);

    free(list);
    gc_words_free(items);
    return cell;
}

static char *numa_cell(const struct gc_topology *topology, hwloc_const_bitmap_t cpus, bool json)
{
    hwloc_bitmap_t nodes = gc_must(hwloc_bitmap_alloc());
    struct gc_words items = {0};

    hwloc_cpuset_to_nodeset(topology->tree, cpus, nodes);
    for (int node = -1; (node = hwloc_bitmap_next(nodes, node)) >= 0;)
        gc_words_add(&items, "%d", node);
    hwloc_bitmap_free(nodes);
    return list_cell(&items, json);
}

static char *nics_cell(const struct gc_topology *topology, const struct gc_seat *seat, int *users, bool json)
{
    int *nearest = gc_must(calloc((size_t)topology->nic_count + 1, sizeof *nearest));
    const int count = gc_seat_nics(seat, topology, users, nearest);
    struct gc_words items = {0};

    for (int i = 0; i < count; i++) {
        char *name = text_cell(topology->nics[nearest[i]].name, json);

        gc_words_add(&items, "%s", name);
        free(name);
    }
    free(nearest);
    return list_cell(&items, json);
}

static void fill_row(struct sheet *sheet, struct row *row, const struct gc_seat *seat, int *users)
{
    const struct gc_topology *topology = &sheet->node->topology;
    const struct gc_device *device = seat->device;
    const bool json = sheet->options->json;
    hwloc_const_bitmap_t cpus = sheet->options->unbound ? topology->allowed : seat->cpus;
    char *list = NULL;

    hwloc_bitmap_list_asprintf(&list, cpus);
    row->cores = seat->cores;
    row->cells[GPU] = text_cell(!device                            ? NULL
                                : device->gpu && *device->gpu->pci ? device->gpu->pci
                                                                   : device->name,
                                json);
    row->cells[CPUS] = text_cell(list, json);
    row->cells[NUMA] = numa_cell(topology, cpus, json);
    row->cells[NICS] = nics_cell(topology, seat, users, json);
    for (int i = 0; i < COLUMNS; i++)
        if ((int)strlen(row->cells[i]) > sheet->widths[i])
            sheet->widths[i] = (int)strlen(row->cells[i]);
    free(list);
}

static void clear_rows(struct sheet *sheet)
{
    for (int rank = 0; rank < sheet->ranks; rank++)
        for (int i = 0; i < COLUMNS; i++)
            free(sheet->rows[rank].cells[i]);
    free(sheet->rows);
}

static void plan_for(struct sheet *sheet, const struct gc_node *node, int ranks)
{
    struct gc_plan plan;
    int *users;

    if (node == sheet->node && ranks == sheet->ranks)
        return;
    clear_rows(sheet);
    sheet->node = node;
    sheet->ranks = ranks;
    sheet->rows = gc_must(calloc((size_t)ranks, sizeof *sheet->rows));
    users = gc_must(calloc((size_t)sheet->node->topology.nic_count + 1, sizeof *users));
    gc_plan_make(&plan, &sheet->node->topology, &sheet->node->devices, ranks);
    for (int rank = 0; rank < ranks; rank++)
        fill_row(sheet, &sheet->rows[rank], &plan.seats[rank], users);
    gc_plan_free(&plan);
    free(users);
}

static void print_line(const struct sheet *sheet, const char *rank, const char *host, const char *local_rank,
                       char *const cells[COLUMNS])
{
    printf("%4s  %-*s  %5s", rank, sheet->host_width, host, local_rank);
    for (int i = 0; i < COLUMNS; i++)
        printf("  %-*s", i == COLUMNS - 1 ? 0 : sheet->widths[i], cells[i]);
    putchar('\n');
}

static void print_rank(const struct sheet *sheet, int rank, const char *host, int local_rank)
{
    const struct row *row = &sheet->rows[local_rank];
    char numbers[2][16];
    char *name = text_cell(host, sheet->options->json);

    snprintf(numbers[0], sizeof numbers[0], "%d", rank);
    snprintf(numbers[1], sizeof numbers[1], "%d", local_rank);
    if (sheet->options->json)
        printf("%s\n  {\"rank\": %d, \"host\": %s, \"local_rank\": %d, \"gpu\": %s, \"cpus\": %s, \"cores\": %d, "
               "\"numa\": %s, \"nics\": %s}",
               rank ? "," : "", rank, name, local_rank, row->cells[GPU], row->cells[CPUS], row->cores, row->cells[NUMA],
               row->cells[NICS]);
    else
        print_line(sheet, numbers[0], name, numbers[1], row->cells);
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

void gc_print_dry_run(const struct gc_options *options, const struct gc_node *here, const struct gc_node *elsewhere,
                      const struct gc_words *command)
{
    const struct gc_hosts *hosts = &options->hosts;
    struct sheet sheet = {.options = options, .node = here, .widths = {3, 4, 4, 4}, .host_width = 4};
    int rank = 0;

    for (int i = 0; i < hosts->count && !options->json; i++) {
        plan_for(&sheet, hosts->items[i]->local ? here : elsewhere, hosts->items[i]->ranks); /* for the widths */
        if ((int)strlen(hosts->items[i]->name) > sheet.host_width)
            sheet.host_width = (int)strlen(hosts->items[i]->name);
    }
    if (options->json)
        fputs("{\"ranks\": [", stdout);
    else
        print_line(&sheet, "rank", "host", "local", (char *[]){"gpu", "cpus", "numa", "nics"});
    for (int i = 0; i < hosts->count; i++) {
        plan_for(&sheet, hosts->items[i]->local ? here : elsewhere, hosts->items[i]->ranks);
        for (int local_rank = 0; local_rank < sheet.ranks; local_rank++)
            print_rank(&sheet, rank++, hosts->items[i]->name, local_rank);
    }
    fputs(options->json ? "],\n \"command\": [" : "\n", stdout);
    for (int i = 0; i < command->count; i++) {
        fputs(i == 0 ? "" : options->json ? ", " : " ", stdout);
        print_word(command->items[i], options->json);
    }
    puts(options->json ? "]}" : "");
    clear_rows(&sheet);
}
