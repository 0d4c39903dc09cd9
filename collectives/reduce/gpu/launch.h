/* Loading our kernels into a context, and launching them. */
#ifndef GC_GPU_LAUNCH_H
#define GC_GPU_LAUNCH_H

#include "collectives/reduce/gpu/kernels.h"
#include "runtime/bootstrap/team.h"
#include "runtime/cuda/gpu.h"

struct gc_kernels;

enum { GC_JUST_BYTES = GC_TYPE_COUNT }; /* in place of a type, for a kernel that combines nothing */

/* GPUCOLL_ERR_UNAVAILABLE if the library was built without them, or the GPU is too old for them. */
gpucoll_status_t gc_kernels_probe(const struct gc_gpu *gpu);

/* The kernels of the current context, which is the GPU's. They are loaded once for all who hold them. */
gpucoll_status_t gc_kernels_acquire(const struct gc_gpu *gpu, struct gc_kernels **kernels);
void gc_kernels_release(struct gc_kernels *kernels);

/* Collective. The same, for every rank or for none. */
gpucoll_status_t gc_kernels_acquire_all(const struct gc_team *team, struct gc_kernels **kernels);

gpucoll_status_t gc_launch_rows(const struct gc_kernels *kernels, struct gc_rows_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_list(const struct gc_kernels *kernels, struct gc_list_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_pack(const struct gc_kernels *kernels, struct gc_pack_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_chunks(const struct gc_kernels *kernels, struct gc_chunks_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_convert(const struct gc_kernels *kernels, struct gc_convert_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_exact(const struct gc_kernels *kernels, struct gc_exact_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_exact_round(const struct gc_kernels *kernels, struct gc_exact_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_stamp(const struct gc_kernels *kernels, struct gc_stamp_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_log(const struct gc_kernels *kernels, struct gc_log_job *job, gc_CUstream stream);
gpucoll_status_t gc_launch_leader(const struct gc_kernels *kernels, int type, struct gc_leader_job *job, int blocks,
                                  gc_CUstream stream);
gpucoll_status_t gc_launch_peer(const struct gc_kernels *kernels, int type, struct gc_peer_job *job,
                                gc_CUstream stream);
gpucoll_status_t gc_launch_messages(const struct gc_kernels *kernels, struct gc_messages_job *job, gc_CUstream stream);

/* The same launch as gc_launch_log(), for a graph. `job` points to the address of the job. */
gc_CUDA_KERNEL_NODE_PARAMS_v1 gc_log_node(const struct gc_kernels *kernels, void **job);

#endif
