/*
 * Where a program makes a call. A call only keeps its site, which is one word. That becomes a place when it must leave
 * the process, and a line of source only when someone is to read it.
 */
#ifndef GC_DEBUG_SITE_H
#define GC_DEBUG_SITE_H

#include <stddef.h>
#include <stdint.h>

/* The return address of the program's call, or what gc_site_create() gave, or NULL if it is not known. */
typedef const void *gc_site;

/* It has no padding, and travels as it is. Zeroed, it is not known. */
struct gc_place {
    uint64_t offset;    /* of the return address, as the binary numbers it; 0 for a line of a script */
    uint64_t file_size; /* of the binary, since another host may have another file at that path */
    uint64_t line;      /* in a script */
    char function[64];  /* in a script */
    char path[256];     /* of the binary or the script */
};

struct gc_source {
    char function[128]; /* may be empty */
    char line[128];     /* "solver.c:88", or else "app+0x11a9", or "" */
    char path[256];     /* of the source file, or else of the binary */
};

/* A site for a line of a script. It lasts as long as the process. NULL if there are too many different ones. */
gc_site gc_site_create(const char *function, const char *file, int line);

/* It is quick, and takes no lock that the program can hold for long. */
void gc_site_locate(gc_site site, struct gc_place *place);

/* This reads the binary. It waits for `milliseconds` at most, and then gives what it has. */
void gc_place_resolve(const struct gc_place *place, int milliseconds, struct gc_source *source);

/* The same from the symbol table alone, which names the function that others were inlined into, and has no lines. */
void gc_place_resolve_symbol(const struct gc_place *place, int milliseconds, struct gc_source *source);

/* Write "solve (solver.c:88)", "app+0x11a9" or "", and return `text`. */
const char *gc_source_format(const struct gc_source *source, char *text, size_t size);

#endif
