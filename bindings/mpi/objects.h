/* The libraries that share the process with us. */
#ifndef GM_OBJECTS_H
#define GM_OBJECTS_H

#include <stdbool.h>

/* Whether `code` lies in libgpucoll, whose own MPI calls are not ours to take, on any thread. */
bool gm_is_gpucoll(const void *code);

#endif
