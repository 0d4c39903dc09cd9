/* The file has a line for each GPU and each collective, so that it can be read and edited. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectives/routing/tuning.h"
#include "runtime/base/error.h"
#include "runtime/base/json.h"

/* The new file, beside the one that it will replace. */
struct draft {
    char target[PATH_MAX], path[PATH_MAX];
    FILE *file;
};

static void print_gpu(FILE *file, const struct gc_node_gpu *gpu, int count)
{
    fputs("    {\"name\": ", file);
    gc_json_quote(file, gpu->name);
    fputs(", \"bus_id\": ", file);
    gc_json_quote(file, gpu->bus_id);
    for (int i = 0; i < count; i++)
        fprintf(file, "%s%d", i ? ", " : ", \"links\": [", gpu->links[i]);
    fputs("]}", file);
}

static void print_ranges(FILE *file, const struct gc_size_ranges *ranges)
{
    if (ranges->count == 0 || ranges->items->to == GC_EVERY_SIZE.to) {
        fputs(ranges->count ? "true" : "false", file);
        return;
    }
    for (uint64_t i = 0; i < ranges->count; i++)
        fprintf(file, "%s[%" PRIu64 ", %" PRIu64 "]", i ? ", " : "[", ranges->items[i].from, ranges->items[i].to);
    fputc(']', file);
}

static void print_table(FILE *file, const struct gc_tuning_table *table)
{
    fprintf(file, "    {\n      \"ranks\": %d", table->ranks);
    for (int kind = 0; kind < GC_KIND_COUNT; kind++) {
        if (GC_SELECTABLE_KINDS >> kind & 1) {
            fprintf(file, ",\n      \"%s\": ", gc_kinds[kind].name);
            print_ranges(file, &table->selection.by_kind[kind]);
        }
    }
    fputs("\n    }", file);
}

static void print_tuning(FILE *file, const struct gc_tuning *tuning, const char *nccl)
{
    fprintf(file, "{\n  \"version\": %d,\n  \"nccl\": ", GC_TUNING_VERSION);
    gc_json_quote(file, nccl);
    fputs(",\n  \"driver\": ", file);
    gc_json_quote(file, tuning->node.driver);
    fputs(",\n  \"gpus\": [", file);
    for (int i = 0; i < tuning->node.count; i++) {
        fputs(i ? ",\n" : "\n", file);
        print_gpu(file, &tuning->node.gpus[i], tuning->node.count);
    }
    fputs("\n  ],\n  \"peer\": [", file);
    for (int i = 0; i < tuning->table_count; i++) {
        fputs(i ? ",\n" : "\n", file);
        print_table(file, &tuning->tables[i]);
    }
    fputs("\n  ]\n}\n", file);
}

static gpucoll_status_t refuse(const char *path, const char *reason)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "cannot write %s: %s.\nName a file in a folder that you can write to.", path,
                   reason);
}

/* A link stays, and so do the permissions of the file that is replaced. */
static gpucoll_status_t open_draft(struct draft *draft, const char *path)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;

    if (exists && !S_ISREG(old.st_mode))
        return refuse(path, "it is not a plain file");
    if (!realpath(path, draft->target))
        snprintf(draft->target, PATH_MAX, "%s", path);
    if (snprintf(draft->path, PATH_MAX, "%s.%d.tmp", draft->target, getpid()) >= PATH_MAX)
        return refuse(path, strerror(ENAMETOOLONG));
    draft->file = fopen(draft->path, "wxe");
    if (!draft->file)
        return refuse(path, strerror(errno));
    if (exists)
        fchmod(fileno(draft->file), old.st_mode & ACCESSPERMS);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_tuning_check_writable(const char *path)
{
    struct draft draft;
    const gpucoll_status_t status = open_draft(&draft, path);

    if (!status) {
        fclose(draft.file);
        unlink(draft.path);
    }
    return status;
}

gpucoll_status_t gc_tuning_write(const struct gc_tuning *tuning, const char *nccl, const char *path)
{
    struct draft draft;
    gpucoll_status_t status = open_draft(&draft, path);
    bool is_whole;

    if (status)
        return status;
    print_tuning(draft.file, tuning, nccl);
    is_whole = fflush(draft.file) == 0 && !ferror(draft.file) && fsync(fileno(draft.file)) == 0;
    if (fclose(draft.file) == 0 && is_whole && rename(draft.path, draft.target) == 0)
        return GPUCOLL_OK;
    status = refuse(path, strerror(errno));
    unlink(draft.path);
    return status;
}
