/* A tuning file, which docs/tuning.md describes. Users keep these, so every later release must read version 1. */
#ifndef GC_ROUTING_TUNING_H
#define GC_ROUTING_TUNING_H

#include "collectives/routing/selection.h"
#include "runtime/cuda/node.h"

enum { GC_TUNING_VERSION = 1, GC_TUNING_TABLES = 16, GC_TUNING_SUMMARY = 128 };

/* Files that say the same give the same bytes. */
struct gc_tuning {
    struct gc_node_gpus node;
    int table_count;
    struct gc_tuning_table {
        int ranks; /* of the communicators that it is for */
        struct gc_selection selection;
    } tables[GC_TUNING_TABLES];
};

/* Fill a zeroed `tuning`. The error for a damaged file has its line. */
gpucoll_status_t gc_tuning_read(struct gc_tuning *tuning, const char *path);

/* Write "no tables" or such as "tables for 8, 4 and 2 ranks", and return `text`. */
const char *gc_tuning_summarize(const struct gc_tuning *tuning, char text[static GC_TUNING_SUMMARY]);

/* Fails as gc_tuning_write() would for want of a folder or a permission, and changes nothing. */
gpucoll_status_t gc_tuning_check_writable(const char *path);

/* A reader sees the old file or the new one, and never a part. `nccl` is the version that was raced. */
gpucoll_status_t gc_tuning_write(const struct gc_tuning *tuning, const char *nccl, const char *path);

#endif
