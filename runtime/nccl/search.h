/* Where NCCL may be, in order of preference. */
#ifndef GC_NCCL_SEARCH_H
#define GC_NCCL_SEARCH_H

#include <stdbool.h>

/*
 * Told of each find, with the place that led to it (a string that lasts). It returns true to end the search. A path may
 * be relative, may come twice, and may be a prefix that should have held NCCL and does not.
 */
typedef bool gc_nccl_found_fn(const char *path, const char *source);

/* Look in `path` alone, which is a file, a folder or an install prefix. It always reports something. */
void gc_nccl_search_in(const char *path, const char *source, gc_nccl_found_fn *found);

/* Look on the loader's path, under the variables that modules set, in Python's environments, and in usual prefixes. */
void gc_nccl_search(gc_nccl_found_fn *found);

#endif
