/* From a linker's symbol to the name that the programmer wrote. These can block, and are for one thread at a time. */
#ifndef GC_DEBUG_NAMES_H
#define GC_DEBUG_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* A C++ function's name, without its result and parameters. False if it is not C++'s, or there is no libstdc++. */
bool gc_name_demangle(const char *symbol, char *name, size_t size);

/* For C, C++ or Fortran. */
void gc_name_of_symbol(const char *symbol, char *name, size_t size);

#endif
