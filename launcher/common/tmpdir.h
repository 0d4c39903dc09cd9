/* The temporary files of one job. */
#ifndef GC_COMMON_TMPDIR_H
#define GC_COMMON_TMPDIR_H

#include <stddef.h>
#include <time.h>

/* Make a private folder, with a path of at most `longest` bytes, and return that for the caller to free. NULL sets the
 * error. */
char *gc_tmpdir_make(size_t longest);

void gc_tmpdir_remove(const char *path);

/* An MPI leaves its shared memory behind when it is killed. Remove what this user made after `since` and nobody uses.
 */
void gc_remove_mpi_segments(time_t since);

#endif
