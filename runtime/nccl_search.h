/* Where NCCL may be, in order of preference. Nothing here opens a candidate. */
#ifndef GC_NCCL_SEARCH_H
#define GC_NCCL_SEARCH_H

#include <stdbool.h>

#define GC_NCCL_SONAME "libnccl.so.2"

/*
 * Told of each find, with the place that led to it (a string that lasts), and returns true to end the search.
 * `objection` is NULL, or says why `path` must not be tried. A file may be found more than once.
 */
typedef bool gc_nccl_found_fn(const char *path, const char *source, const char *objection);

/* Look in `path` alone, which is a file, a folder or an install prefix. It always reports something. */
void gc_nccl_search_in(const char *path, const char *source, gc_nccl_found_fn *found);

/* Look on the loader's path, under the variables that modules set, in Python's environments, and in usual prefixes. */
void gc_nccl_search(gc_nccl_found_fn *found);

#endif
