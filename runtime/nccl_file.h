/* What an NCCL's file says of itself. To load it would run its code, and would crash on a file that was cut short. */
#ifndef GC_NCCL_FILE_H
#define GC_NCCL_FILE_H

#include <stdbool.h>
#include <stddef.h>

struct gc_nccl_build {
    int version; /* 22809 for 2.28.9; 0 if the file does not say */
    int cuda;    /* 13000 if it was built for CUDA 13.0; 0 if the file does not say */
};

/*
 * Read the headers and the constants of `path`: about 1 MB at most of NCCL's hundreds.
 * Returns false, with the reason, if it is not a whole shared library for this processor.
 */
bool gc_nccl_read_file(const char *path, struct gc_nccl_build *build, char *reason, size_t size);

#endif
