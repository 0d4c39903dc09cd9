/* The temporary files of one job. */
#ifndef GC_SCRATCH_H
#define GC_SCRATCH_H

#include <stddef.h>
#include <time.h>

/* Make a private folder, with a path of at most `longest` bytes, and return that for the caller to free. NULL sets the
 * error. */
char *gc_scratch_make(size_t longest);

void gc_scratch_remove(const char *path);

/* MPICH leaves its shared memory behind when a job fails. Remove what this user made after `since` and nobody uses. */
void gc_scratch_remove_segments(time_t since);

#endif
