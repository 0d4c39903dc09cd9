/* The parts of gpucoll-info's output. Each prints text, or with `json` its own keys of the open document. */
#ifndef GC_INFO_SECTIONS_H
#define GC_INFO_SECTIONS_H

#include "launcher/info/machine.h"

void gc_info_summary(const struct gc_machine *machine, bool json);

void gc_info_settings(const struct gc_settings *settings, bool json);

/* Returns false, with this thread's error set, if the topology cannot be read. */
bool gc_info_topology(bool json);

/* These two are collective over MPI_COMM_WORLD, and rank 0 prints. The second returns whether every route passed. */
void gc_info_differences(const struct gc_machine *machine, bool json);
bool gc_info_check(const struct gc_machine *machine, bool json);

/* Zeroed memory for --check. It ends the job if there is none. */
void *gc_info_allocate(size_t bytes) __attribute__((returns_nonnull, malloc));

/* Print `message` from the current column, which is `indent`, wrapped so that each of its lines starts there. */
void gc_info_paragraph(int indent, const char *message);

#endif
