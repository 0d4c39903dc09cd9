/*
 * Variables that gpurun gives a rank unless the user has set them. It lists them in one more variable, so that a gpurun
 * which that rank starts does not take them for the user's: its job would then use the outer job's port.
 */
#ifndef GC_COMMON_DEFAULTS_H
#define GC_COMMON_DEFAULTS_H

#include <stdbool.h>

#include "runtime/base/error.h"

/* Whether the variable is set, and not empty. */
bool gc_is_set(const char *name);

void gc_default_set(const char *name, const char *format, ...) GC_PRINTF(2, 3);

/* Unset what an outer gpurun or torchrun has chosen for its own job, unless it has been changed since. */
void gc_defaults_forget(void);

#endif
