# What needs no MPI, so that the commands can use it too: errors, settings, and the CUDA and NCCL loaders.
noinst_LTLIBRARIES += runtime/libbase.la
runtime_libbase_la_SOURCES = \
	runtime/cuda_api.h \
	runtime/cuda_loader.c runtime/cuda_loader.h \
	runtime/error.c runtime/error.h \
	runtime/nccl_api.h \
	runtime/nccl_loader.h \
	runtime/settings.c runtime/settings.h
