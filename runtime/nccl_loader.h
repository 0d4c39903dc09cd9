/* NCCL, found and loaded at run time. */
#ifndef GC_NCCL_LOADER_H
#define GC_NCCL_LOADER_H

#include "gpucoll.h"
#include "runtime/nccl_api.h"

struct gc_nccl {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GC_NCCL_FUNCTIONS(X)
#undef X
    const char *path;      /* NULL if none was taken */
    int version;           /* 22809 for 2.28.9 */
    char version_text[16]; /* "2.28.9" */
};

/* Filled by gc_nccl_load(), and constant from then on. */
extern struct gc_nccl gc_nccl;

/*
 * Find and load NCCL, once in a process, from any thread. Without a usable one, every call gives
 * GPUCOLL_ERR_UNAVAILABLE with the reason and the remedy.
 */
gpucoll_status_t gc_nccl_load(void);

#endif
