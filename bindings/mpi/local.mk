# What gpurun --accelerate-mpi preloads. Its interface is MPI's, so it has no version of its own.
lib_LTLIBRARIES += bindings/mpi/libgpucoll_mpi.la
bindings_mpi_libgpucoll_mpi_la_SOURCES = \
	bindings/mpi/call.h \
	bindings/mpi/collectives.c \
	bindings/mpi/comm.c bindings/mpi/comm.h \
	bindings/mpi/cuda.c bindings/mpi/cuda.h \
	bindings/mpi/dispatch.c \
	bindings/mpi/entry.c \
	bindings/mpi/fortran.c \
	bindings/mpi/habits.h \
	bindings/mpi/mirror.c bindings/mpi/mirror.h \
	bindings/mpi/objects.c bindings/mpi/objects.h \
	bindings/mpi/plain.c bindings/mpi/plain.h \
	bindings/mpi/report.c bindings/mpi/report.h \
	bindings/mpi/shape.c bindings/mpi/shape.h \
	bindings/mpi/team.c bindings/mpi/team.h \
	bindings/mpi/types.c bindings/mpi/types.h \
	bindings/mpi/vote.h
# It is loaded at start-up, so its thread-local variables can be reached without a call.
bindings_mpi_libgpucoll_mpi_la_CFLAGS = $(AM_CFLAGS) -ftls-model=initial-exec
bindings_mpi_libgpucoll_mpi_la_LIBADD = libgpucoll.la $(MPI_LIBS)
bindings_mpi_libgpucoll_mpi_la_LDFLAGS = -avoid-version -Wl,-rpath,'$$ORIGIN'

noinst_PROGRAMS += bindings/mpi/speed
bindings_mpi_speed_LDADD = $(MPI_LIBS) -lm
