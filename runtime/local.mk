# What needs no MPI, so that the commands can use it too: errors, settings, and the CUDA and NCCL loaders.
noinst_LTLIBRARIES += runtime/libbase.la
runtime_libbase_la_SOURCES = \
	runtime/census.c runtime/census.h \
	runtime/cuda_api.h \
	runtime/cuda_loader.c runtime/cuda_loader.h \
	runtime/error.c runtime/error.h \
	runtime/libraries.c \
	runtime/nccl_api.h \
	runtime/nccl_file.c runtime/nccl_file.h \
	runtime/nccl_loader.c runtime/nccl_loader.h \
	runtime/nccl_open.c runtime/nccl_open.h \
	runtime/nccl_search.c runtime/nccl_search.h \
	runtime/settings.c runtime/settings.h

EXTRA_DIST += docs/settings.md
