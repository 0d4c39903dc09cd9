/* The binaries that have been read lately. They stay mapped, and hold no descriptor. For one thread at a time. */
#ifndef GC_DEBUG_BINARY_H
#define GC_DEBUG_BINARY_H

#include "runtime/debug/libdw.h"
#include "runtime/debug/site.h"

/* NULL unless there is libdw, and the file has the place's size. It lasts until the next call. */
struct gc_dwfl_module *gc_binary_open(const struct gc_place *place);

/* Drop them all without touching them. */
void gc_binary_forget_all(void);

#endif
