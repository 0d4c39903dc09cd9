/* What this process finds on its machine. Finding out starts CUDA, unless the settings forbid it, and only loads MPI.
 */
#ifndef GC_INFO_MACHINE_H
#define GC_INFO_MACHINE_H

#include <stdint.h>

#include "runtime/base/settings.h"

enum { GC_INFO_TEXT = 256, GC_INFO_GPUS = 64, GC_INFO_BACKENDS = 4 };

struct gc_info_gpu {
    char name[GC_INFO_TEXT];
    char pci[32];
    char uuid[48];
    char capability[16]; /* "9.0" */
    int multiprocessors;
    bool mps;
};

struct gc_info_mpi {
    const char *path; /* NULL if there is none, and `error` says why */
    char version[GC_INFO_TEXT];
    char launcher[PATH_MAX];
    char error[GC_MESSAGE_MAX];
    const char *plugins[2];
    int plugin_count;
};

struct gc_info_backend {
    const char *name;
    bool listed;                /* in GPUCOLL_BACKENDS */
    char error[GC_MESSAGE_MAX]; /* empty if it is available */
};

/* The driver's and NCCL's files and versions are in gc_cuda and gc_nccl. A text that is unknown is empty. */
struct gc_machine {
    char host[GC_INFO_TEXT];
    char processor[GC_INFO_TEXT]; /* "x86_64" */
    char cpu_model[GC_INFO_TEXT];
    int cpus; /* that this process may use */
    char kernel_module[GC_INFO_TEXT];
    char cuda_error[GC_MESSAGE_MAX];
    struct gc_info_gpu gpus[GC_INFO_GPUS];
    int gpu_count;
    struct gc_info_mpi mpi;
    uint64_t shm_bytes, shm_free;
    char shm_error[GC_MESSAGE_MAX];
    struct gc_info_backend backends[GC_INFO_BACKENDS];
};

void gc_machine_examine(struct gc_machine *machine, const struct gc_settings *settings);

/* Write a size such as "1.5 GiB", and return `text`. */
const char *gc_info_size(uint64_t bytes, char text[static 16]);

#endif
