#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives/routing/tuning.h"
#include "runtime/base/error.h"

#define BOM "\xef\xbb\xbf"
#define CORRECT "\nCorrect that line, or tune again with gpurun gpucoll-tune -o FILE, which discards any edits."

enum { FILE_BYTES_MAX = 1 << 20 };

/* A key of an object, with its value. Jansson keeps no lines, so the key's address stands for its place in the file. */
struct member {
    const char *key; /* NULL for the whole document */
    json_t *value;
};

struct reader {
    const char *path, *text;
    json_t *root;
};

/* Add the keys that come before `key` to `count`. Returns whether it was found. NOLINTNEXTLINE(misc-no-recursion) */
static bool count_keys_before(json_t *value, const char *key, size_t *count)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (count_keys_before(json_array_get(value, i), key, count))
            return true;
    for (void *next = json_object_iter(value); next; next = json_object_iter_next(value, next)) {
        if (json_object_iter_key(next) == key)
            return true;
        ++*count;
        if (count_keys_before(json_object_iter_value(next), key, count))
            return true;
    }
    return false;
}

/* Jansson keeps an object's keys in order, and in valid JSON each colon outside a string follows a key. */
static int line_of(const struct reader *self, const char *key)
{
    size_t before = 0;
    bool is_quoted = false;
    int line = 1;

    if (!key || !count_keys_before(self->root, key, &before))
        return line;
    for (const char *next = self->text; *next != ':' || is_quoted || before-- > 0; next++) {
        line += *next == '\n';
        is_quoted ^= *next == '"';
        next += *next == '\\';
    }
    return line;
}

static gpucoll_status_t refuse(const struct reader *self, struct member member, const char *rule)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s, line %d: \"%.64s\" %s." CORRECT, self->path, line_of(self, member.key),
                   member.key, rule);
}

static struct member member_at(void *iterator)
{
    return (struct member){json_object_iter_key(iterator), json_object_iter_value(iterator)};
}

/* `object` is the value of `parent`, or an item of that. */
static gpucoll_status_t find(const struct reader *self, struct member parent, json_t *object, const char *key,
                             struct member *found)
{
    *found = member_at(json_object_iter_at(object, key));
    return found->value
               ? GPUCOLL_OK
               : gc_fail(GPUCOLL_ERR_ARGUMENT, "%s, line %d: \"%s\" is missing." CORRECT, self->path,
                         line_of(self, json_object_size(object) ? json_object_iter_key(json_object_iter(object))
                                                                : parent.key),
                         key);
}

static bool is_within(const json_t *value, json_int_t least, json_int_t most)
{
    return json_is_integer(value) && json_integer_value(value) >= least && json_integer_value(value) <= most;
}

static gpucoll_status_t read_text(const struct reader *self, struct member parent, json_t *object, const char *key,
                                  char text[static GC_NODE_TEXT])
{
    struct member member;
    const gpucoll_status_t status = find(self, parent, object, key, &member);

    if (status)
        return status;
    if (!json_is_string(member.value) || json_string_length(member.value) >= GC_NODE_TEXT)
        return refuse(self, member, "must be a short string");
    snprintf(text, GC_NODE_TEXT, "%s", json_string_value(member.value));
    return GPUCOLL_OK;
}

static gpucoll_status_t read_gpu(const struct reader *self, struct member gpus, json_t *object, struct gc_node_gpu *gpu)
{
    const size_t count = json_array_size(gpus.value);
    struct member links;
    gpucoll_status_t status = read_text(self, gpus, object, "name", gpu->name);

    if (!status)
        status = read_text(self, gpus, object, "bus_id", gpu->bus_id);
    for (char *next = gpu->bus_id; *next; next++)
        *next = (char)toupper((unsigned char)*next);
    if (!status)
        status = find(self, gpus, object, "links", &links);
    for (size_t i = 0; !status && i < count; i++) {
        if (json_array_size(links.value) != count || !is_within(json_array_get(links.value, i), INT_MIN, INT_MAX))
            return refuse(self, links, "must list a whole number for each GPU");
        gpu->links[i] = (int)json_integer_value(json_array_get(links.value, i));
    }
    return status;
}

static gpucoll_status_t read_node(const struct reader *self, struct gc_node_gpus *node)
{
    struct member gpus;
    gpucoll_status_t status = read_text(self, (struct member){0}, self->root, "driver", node->driver);

    if (!status)
        status = find(self, (struct member){0}, self->root, "gpus", &gpus);
    if (status)
        return status;
    node->count = (int)json_array_size(gpus.value);
    if (node->count == 0 || node->count > GC_NODE_GPUS)
        return refuse(self, gpus, "must list from 1 to 64 GPUs");
    for (int i = 0; !status && i < node->count; i++)
        status = read_gpu(self, gpus, json_array_get(gpus.value, (size_t)i), &node->gpus[i]);
    return status;
}

static gpucoll_status_t read_ranges(const struct reader *self, struct member sizes, bool is_all_or_none,
                                    struct gc_size_ranges *ranges)
{
    if (json_is_true(sizes.value))
        ranges->items[ranges->count++] = GC_EVERY_SIZE;
    if (json_is_boolean(sizes.value))
        return GPUCOLL_OK;
    if (is_all_or_none)
        return refuse(self, sizes, "must be true or false");
    if (!json_is_array(sizes.value) || json_array_size(sizes.value) > GC_SELECTION_RANGES)
        return refuse(self, sizes, "must be true, false, or a list of at most 16 ranges");
    for (; ranges->count < json_array_size(sizes.value); ranges->count++) {
        json_int_t from, to;

        if (json_unpack(json_array_get(sizes.value, ranges->count), "[II!]", &from, &to) != 0 || from < 0 || to < from)
            return refuse(self, sizes, "must have ranges of bytes such as [0, 65536], with the lesser first");
        ranges->items[ranges->count] = (struct gc_size_range){(uint64_t)from, (uint64_t)to};
    }
    return GPUCOLL_OK;
}

/* GC_KIND_COUNT if there is none. gpucoll-bench spells two of them as nccl-tests does. */
static int kind_named(const char *key)
{
    int kind = 0;

    if (strcmp(key, "all_reduce") == 0)
        return GC_ALLREDUCE;
    if (strcmp(key, "all_gather") == 0)
        return GC_ALLGATHER;
    while (kind < GC_KIND_COUNT && strcmp(key, gc_kinds[kind].name) != 0)
        kind++;
    return kind;
}

static gpucoll_status_t refuse_key(const struct reader *self, struct member sizes)
{
    char rule[GC_MESSAGE_MAX / 2] = "is not a collective that can be tuned. The keys are ranks";

    for (int kind = 0; kind < GC_KIND_COUNT; kind++)
        if (GC_SELECTABLE_KINDS >> kind & 1)
            snprintf(rule + strlen(rule), sizeof rule - strlen(rule), ", %s", gc_kinds[kind].name);
    return refuse(self, sizes, rule);
}

static gpucoll_status_t read_collective(const struct reader *self, json_t *table, struct member sizes,
                                        struct gc_selection *selection)
{
    const int kind = kind_named(sizes.key);

    if (kind >= GC_GATHERV && kind <= GC_ALLTOALLV)
        return refuse(self, sizes, "travels as messages, so the key \"sendrecv\" governs it");
    if (!(GC_SELECTABLE_KINDS >> kind & 1))
        return refuse_key(self, sizes);
    if (strcmp(sizes.key, gc_kinds[kind].name) != 0 && json_object_get(table, gc_kinds[kind].name))
        return refuse(self, sizes, "is in this table twice, in two spellings");
    return read_ranges(self, sizes, kind == GC_BARRIER || kind == GC_P2P_BATCH, &selection->by_kind[kind]);
}

static gpucoll_status_t read_table(const struct reader *self, struct member tables, json_t *object,
                                   struct gc_tuning *tuning)
{
    struct gc_tuning_table *table = &tuning->tables[tuning->table_count++];
    struct member ranks;
    gpucoll_status_t status = find(self, tables, object, "ranks", &ranks);

    if (status)
        return status;
    if (!is_within(ranks.value, 2, tuning->node.count))
        return refuse(self, ranks, "must be a whole number from 2 to the number of GPUs");
    table->ranks = (int)json_integer_value(ranks.value);
    for (const struct gc_tuning_table *other = tuning->tables; other < table; other++)
        if (other->ranks == table->ranks)
            return refuse(self, ranks, "must differ from that of every other table");
    for (void *next = json_object_iter(object); !status && next; next = json_object_iter_next(object, next))
        if (json_object_iter_key(next) != ranks.key)
            status = read_collective(self, object, member_at(next), &table->selection);
    return status;
}

static gpucoll_status_t read_tables(const struct reader *self, struct gc_tuning *tuning)
{
    struct member tables;
    gpucoll_status_t status = find(self, (struct member){0}, self->root, "peer", &tables);

    if (!status && (!json_is_array(tables.value) || json_array_size(tables.value) > GC_TUNING_TABLES))
        return refuse(self, tables, "must list at most 16 tables");
    for (size_t i = 0; !status && i < json_array_size(tables.value); i++)
        status = read_table(self, tables, json_array_get(tables.value, i), tuning);
    return status;
}

static gpucoll_status_t check_version(const struct reader *self)
{
    struct member version;
    const gpucoll_status_t status = find(self, (struct member){0}, self->root, "version", &version);

    if (status || is_within(version.value, 1, GC_TUNING_VERSION))
        return status;
    if (!is_within(version.value, 1, INT_MAX))
        return refuse(self, version, "must be a whole number from 1 on");
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s has version %d, and this release of gpucoll reads up to version %d.\n"
                   "Update gpucoll, or make a file with this release's gpucoll-tune.",
                   self->path, (int)json_integer_value(version.value), GC_TUNING_VERSION);
}

/* `text` has a zero after its `length` bytes. */
static gpucoll_status_t parse(struct gc_tuning *tuning, const char *path, const char *text, size_t length)
{
    const size_t skipped = strncmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    json_error_t error;
    const struct reader self = {path, text + skipped,
                                json_loadb(text + skipped, length - skipped, JSON_REJECT_DUPLICATES, &error)};
    gpucoll_status_t status =
        self.root ? check_version(&self)
                  : gc_fail(GPUCOLL_ERR_ARGUMENT, "%s, line %d: %s." CORRECT, path, error.line, error.text);

    if (!status)
        status = read_node(&self, &tuning->node);
    if (!status)
        status = read_tables(&self, tuning);
    json_decref(self.root);
    return status;
}

/* Returns the length, or -1 with errno set. A pipe with no writer must not hold the job up. */
static ssize_t read_file(const char *path, char text[static FILE_BYTES_MAX])
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = 0, got = file;
    int error;

    while (got >= 0 && (got = read(file, text + length, FILE_BYTES_MAX - (size_t)length)) > 0)
        length += got;
    error = got < 0 ? errno : length == FILE_BYTES_MAX ? EFBIG : 0;
    if (file >= 0)
        close(file);
    errno = error;
    return error ? -1 : length;
}

gpucoll_status_t gc_tuning_read(struct gc_tuning *tuning, const char *path)
{
    char *text = calloc(1, FILE_BYTES_MAX);
    const ssize_t length = text ? read_file(path, text) : -1;
    const gpucoll_status_t status = length >= 0
                                        ? parse(tuning, path, text, (size_t)length)
                                        : gc_fail(GPUCOLL_ERR_ARGUMENT, "cannot read %s: %s.", path, strerror(errno));

    free(text);
    return status;
}

const char *gc_tuning_summarize(const struct gc_tuning *tuning, char text[static GC_TUNING_SUMMARY])
{
    const int count = tuning->table_count;
    int used = snprintf(text, GC_TUNING_SUMMARY, "%s",
                        count == 0   ? "no tables"
                        : count == 1 ? "a table for "
                                     : "tables for ");

    for (int i = 0; i < count; i++)
        used += snprintf(text + used, GC_TUNING_SUMMARY - (size_t)used, "%d%s", tuning->tables[i].ranks,
                         i == count - 1   ? " ranks"
                         : i == count - 2 ? " and "
                                          : ", ");
    return text;
}
