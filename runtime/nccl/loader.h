/* NCCL, found and loaded at run time. */
#ifndef GC_NCCL_LOADER_H
#define GC_NCCL_LOADER_H

#include <stdbool.h>
#include <sys/types.h>

#include "gpucoll.h"
#include "runtime/nccl/api.h"

enum { GC_NCCL_OLDEST = 21800 };

struct gc_nccl {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GC_NCCL_FUNCTIONS(X)
    GC_NCCL_OPTIONAL_FUNCTIONS(X)
#undef X
    const char *path;      /* NULL if none was taken */
    int version;           /* 22809 for 2.28.9 */
    char version_text[16]; /* "2.28.9" */
};

/* Filled by gc_nccl_load(), and constant once that has succeeded. */
extern struct gc_nccl gc_nccl;

/*
 * Find and load NCCL, once in a process, from any thread. Without a usable one, every call gives
 * GPUCOLL_ERR_UNAVAILABLE with the reason and the remedy.
 */
gpucoll_status_t gc_nccl_load(void);

/* Whether one of NCCL's own switches is on in the environment. */
bool gc_nccl_is_switched_on(const char *variable);

/* A file that the search came upon, and what became of it. */
struct gc_nccl_candidate {
    struct gc_nccl_candidate *next;
    const char *source;    /* the place that led to it, such as "NCCL_HOME" */
    char version_text[16]; /* empty if unknown */
    char cuda_text[16];    /* the CUDA that it was built for; empty if unknown */
    bool taken;
    char reason[512]; /* why it was taken or passed over */
    dev_t device;
    ino_t inode;
    char path[];
};

/* Load NCCL, then judge the rest of the candidates by their files, and list all in order. Not for threads. */
const struct gc_nccl_candidate *gc_nccl_survey(void);

#endif
