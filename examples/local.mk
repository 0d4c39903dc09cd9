noinst_PROGRAMS += examples/portable
examples_portable_SOURCES = examples/portable.c
examples_portable_LDADD = libgpucoll.la

EXTRA_DIST += examples/cuda_runtime.cu
