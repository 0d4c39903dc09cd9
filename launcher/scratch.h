/* A private folder for the files of one job. */
#ifndef GC_SCRATCH_H
#define GC_SCRATCH_H

#include <stddef.h>

/* Make one, with a path of at most `longest` bytes, and return that for the caller to free. NULL sets the error. */
char *gc_scratch_make(size_t longest);

void gc_scratch_remove(const char *path);

#endif
