/* Ranges for Nsight and other tools that speak NVTX. We meet its injection interface ourselves, so need no header. */
#ifndef GC_CUDA_NVTX_H
#define GC_CUDA_NVTX_H

#include <stdbool.h>

/* Whether a tool is attached. It is settled by the time that there is a communicator. */
extern bool gc_nvtx_attached;

/* Attach the tool that NVTX_INJECTION64_PATH names, if any. Only the first call counts. */
void gc_nvtx_attach(void);

/* Open a range called gpucoll_NAME on this thread, and close it. Only with a tool attached. */
void gc_nvtx_push(const char *name);
void gc_nvtx_pop(void);

#endif
