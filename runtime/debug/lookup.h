/* What a binary says of one of its addresses. Each function changes only the fields that it finds. */
#ifndef GC_DEBUG_LOOKUP_H
#define GC_DEBUG_LOOKUP_H

#include "runtime/debug/libdw.h"
#include "runtime/debug/site.h"

/* The function and the line, from DWARF. For inlined code they are the innermost. */
void gc_lookup_line(struct gc_dwfl_module *module, uint64_t address, struct gc_source *source);

/* The function, from the symbol table. */
void gc_lookup_symbol(struct gc_dwfl_module *module, uint64_t address, struct gc_source *source);

#endif
