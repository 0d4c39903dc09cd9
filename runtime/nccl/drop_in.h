/* Seeing past gpucoll's own libnccl.so.2, which takes NCCL's name in a process that preloads it. */
#ifndef GC_NCCL_DROP_IN_H
#define GC_NCCL_DROP_IN_H

#include <stdbool.h>

/* Whether the handle `library` leads to it. */
bool gc_nccl_is_drop_in(void *library);

/* Whether the loader answers with it when it is asked for NCCL. */
bool gc_nccl_has_drop_in(void);

/* Open a real NCCL that has been loaded by its path all the same, as PyTorch does. NULL if there is none. */
void *gc_nccl_open_hidden(void);

/* Open the next loaded object that is linked with NCCL, or return NULL. `next` is 0 to begin with. */
void *gc_nccl_open_client(int *next);

#endif
