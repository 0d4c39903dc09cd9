noinst_PROGRAMS += examples/portable
examples_portable_SOURCES = examples/portable.c
examples_portable_LDADD = libgpucoll.la

noinst_PROGRAMS += examples/recover
examples_recover_LDADD = libgpucoll.la

if HAVE_MPI
noinst_PROGRAMS += examples/poisson/poisson
examples_poisson_poisson_SOURCES = examples/poisson/poisson.c examples/poisson/kernels.h
examples_poisson_poisson_CPPFLAGS = $(mpi_cppflags)
examples_poisson_poisson_LDADD = libgpucoll.la $(MPI_LIBS) -lm
endif

EXTRA_DIST += examples/cuda_runtime.cu
