/* The parts of gpucoll-info's output. Each prints text, or its own keys of `json` if that is not NULL. */
#ifndef GC_INFO_SECTIONS_H
#define GC_INFO_SECTIONS_H

#include "launcher/info/machine.h"
#include "launcher/info/print.h"

enum { GC_INFO_LABEL = 10 }; /* the width of the summary's first column */

void gc_info_summary(const struct gc_machine *machine, struct gc_json *json);

/* Returns whether the tuning file at `path` reads. */
bool gc_info_tuning(const char *path, struct gc_json *json);

void gc_info_settings(const struct gc_settings *settings, struct gc_json *json);

/* Returns false, with this thread's error set, if the topology cannot be read. */
bool gc_info_topology(struct gc_json *json);

/* These two are collective, after gc_world_open(), and rank 0 prints. The second returns whether every route passed. */
void gc_info_node_diff(const struct gc_machine *machine, struct gc_json *json);
bool gc_info_check(const struct gc_machine *machine, struct gc_json *json);

/* Zeroed memory for --check. It ends the job if there is none. */
void *gc_info_allocate(size_t bytes) __attribute__((returns_nonnull, malloc));

#endif
