/* What an NCCL's file says of itself. To load it would run its code, and would crash on a file that was cut short. */
#ifndef GC_NCCL_ELF_PROBE_H
#define GC_NCCL_ELF_PROBE_H

struct gc_nccl_build {
    int version; /* 22809 for 2.28.9; 0 if the file does not say */
    int cuda;    /* 13000 if it was built for CUDA 13.0; 0 if the file does not say */
};

/* Read the headers and the constants of `path`: about 1 MB of NCCL's hundreds. Returns why it cannot load, or NULL. */
const char *gc_nccl_probe(const char *path, struct gc_nccl_build *build);

#endif
