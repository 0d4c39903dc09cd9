/* Loading an NCCL without changing which NCCL the rest of the process gets. */
#ifndef GC_NCCL_OPEN_H
#define GC_NCCL_OPEN_H

#include <stddef.h>

/* A handle on the NCCL that the process has already, and its path; or NULL. */
void *gc_nccl_open_resident(const char **path);

/* A handle on the file at the absolute `path`; or NULL, with the reason. */
void *gc_nccl_open_private(const char *path, char *reason, size_t size);

#endif
