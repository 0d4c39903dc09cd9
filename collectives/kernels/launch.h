/* Loading our kernels into a context, and launching them. */
#ifndef GC_KERNEL_LAUNCH_H
#define GC_KERNEL_LAUNCH_H

#include "collectives/kernels/kernels.h"
#include "runtime/gpu.h"

struct gc_kernels;

enum { GC_JUST_BYTES = GC_TYPE_COUNT }; /* in place of a type, for a kernel that combines nothing */

/* GPUCOLL_ERR_UNAVAILABLE if the library was built without them, or the GPU is too old for them. */
gpucoll_status_t gc_kernels_probe(const struct gc_gpu *gpu);

/* The kernels of the current context, which is the GPU's. They are loaded once for all who hold them. */
gpucoll_status_t gc_kernels_acquire(const struct gc_gpu *gpu, struct gc_kernels **kernels);
void gc_kernels_release(struct gc_kernels *kernels);

gpucoll_status_t gc_launch_rows(const struct gc_kernels *kernels, struct gc_rows_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_list(const struct gc_kernels *kernels, struct gc_list_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_convert(const struct gc_kernels *kernels, struct gc_convert_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_lead(const struct gc_kernels *kernels, int type, struct gc_lead_job *job, int blocks,
                                gc_CUstream stream);
gpucoll_status_t gc_launch_spin(const struct gc_kernels *kernels, int type, struct gc_spin_job *job,
                                gc_CUstream stream);

#endif
