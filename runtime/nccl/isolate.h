/* Loading an NCCL without changing which NCCL the rest of the process gets. */
#ifndef GC_NCCL_ISOLATE_H
#define GC_NCCL_ISOLATE_H

#include <stdbool.h>
#include <stddef.h>

#define GC_NCCL_SONAME "libnccl.so.2"

/* Have the loader search for NCCL, and unload what it finds. False if it finds none, or the process has one already. */
bool gc_nccl_ask_loader(char *path, size_t size);

/* Open the NCCL that the process has already, and give its path. NULL if there is none. */
void *gc_nccl_open_resident(const char **path);

/* Open the file at the absolute `path`. NULL, with the reason, if that fails. */
void *gc_nccl_open_private(const char *path, char *reason, size_t size);

#endif
