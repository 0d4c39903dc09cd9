/* kernels.cu in compiled form, embedded by the build. */
#ifndef GC_GPU_IMAGE_H
#define GC_GPU_IMAGE_H

/* What cuModuleLoadData takes, best first, up to a NULL. Empty if the build had neither clang nor nvcc. */
extern const void *const gc_kernel_images[];

#endif
