/* Which frames of a stack a report shows. The innermost is always first. */
#ifndef GC_DEBUG_OUTLINE_H
#define GC_DEBUG_OUTLINE_H

#include <stdbool.h>

#include "runtime/debug/site.h"

enum { GC_OUTLINE_FRAMES = 12, GC_OUTLINE_FRAMES_ABOVE_PYTHON = 4 };

struct gc_outline {
    int count;
    const struct gc_place *frames[GC_OUTLINE_FRAMES];
};

/* Whether the place is in gpucoll, MPI or the C library. */
bool gc_outline_is_system(const struct gc_place *place);

/*
 * Add native frames. Of each run in the system's libraries, only the function that the program called is kept.
 * If `interpreter` is the path of a binary, only a few are added, from above its first frame.
 */
void gc_outline_add_native(struct gc_outline *outline, const struct gc_place *frames, int count,
                           const char *interpreter);

/* Add Python's frames. If not all fit, the innermost comes first, then the program's own, and then its packages'. */
void gc_outline_add_python(struct gc_outline *outline, const struct gc_place *frames, int count);

#endif
