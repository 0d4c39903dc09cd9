# What gpucoll-bench and gpucoll-tune share.
noinst_LTLIBRARIES += bench/libcommon.la
bench_libcommon_la_SOURCES = \
	bench/common/collectives.c bench/common/collectives.h \
	bench/common/gpu.c bench/common/gpu.h \
	bench/common/job.c bench/common/job.h \
	bench/common/numbers.c bench/common/numbers.h \
	bench/common/traffic.c bench/common/traffic.h \
	bench/common/types.c bench/common/types.h \
	bench/implementations/calls.c bench/implementations/calls.h \
	bench/implementations/multiply.c bench/implementations/multiply.h \
	bench/implementations/nccl.c bench/implementations/nccl.h \
	bench/measure/buffers.c bench/measure/buffers.h \
	bench/measure/clock.c bench/measure/clock.h \
	bench/measure/pattern.c bench/measure/pattern.h \
	bench/world/without_mpi.c

# The command finds the library from its own place. It has its own copy of the library's search for MPI, whose
# gpucoll_last_error() must not hide the library's.
bin_PROGRAMS += bench/gpucoll-bench
bench_gpucoll_bench_LDADD = bench/libcommon.la runtime/libruntime.la libgpucoll.la -lm
bench_gpucoll_bench_LDFLAGS = -Wl,--exclude-libs,ALL \
	-Wl,-rpath,'$$ORIGIN'/"$$(realpath -ms --relative-to='$(bindir)' '$(libdir)')"
EXTRA_bench_gpucoll_bench_DEPENDENCIES = $(pkglib_LTLIBRARIES)
bench_gpucoll_bench_SOURCES = \
	bench/cli/communicator.c bench/cli/communicator.h \
	bench/cli/compare.c \
	bench/cli/environment.c bench/cli/environment.h \
	bench/cli/exact.c \
	bench/cli/main.c \
	bench/cli/options.c bench/cli/options.h \
	bench/cli/overlap.c \
	bench/cli/run_modes.h \
	bench/cli/series.c bench/cli/series.h \
	bench/cli/sweep.c \
	bench/implementations/implementations.c bench/implementations/implementations.h \
	bench/implementations/plain_sum.c bench/implementations/plain_sum.h bench/implementations/cub.h \
	bench/measure/marks.c bench/measure/marks.h \
	bench/measure/measure.c bench/measure/measure.h \
	bench/measure/terms.c bench/measure/terms.h \
	bench/report/iterations.c bench/report/iterations.h \
	bench/report/json_file.c bench/report/json_file.h \
	bench/report/memory.c bench/report/memory.h \
	bench/report/report.c bench/report/report.h \
	bench/report/table.c bench/report/table.h \
	bench/world/find.c \
	bench/world/module.c bench/world/module.h \
	bench/world/threads.c \
	bench/world/world.h

# The command loads one of these modules, and supplies it with libgpucoll and MPI.
if HAVE_OPENMPI
pkglib_LTLIBRARIES += bench/bench-openmpi.la
bench_bench_openmpi_la_SOURCES = bench/world/mpi.c
bench_bench_openmpi_la_CPPFLAGS = $(openmpi_cppflags)
bench_bench_openmpi_la_LDFLAGS = -module -avoid-version
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += bench/bench-mpich.la
bench_bench_mpich_la_SOURCES = bench/world/mpi.c
bench_bench_mpich_la_CPPFLAGS = $(mpich_cppflags)
bench_bench_mpich_la_LDFLAGS = -module -avoid-version
endif

# This one lies where Libtool leaves the others.
if HAVE_CUB
bench_modulesdir = $(pkglibdir)
bench_modules_DATA = bench/.libs/bench-cub.so
bench/.libs/bench-cub.so: bench/implementations/cub.cu bench/implementations/cub.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCC_MODULE_FLAGS) -O2 -I$(top_srcdir) $(srcdir)/bench/implementations/cub.cu -o $@
endif
EXTRA_DIST += bench/implementations/cub.cu

if HAVE_MPI
noinst_PROGRAMS += bench/interposer
bench_interposer_CPPFLAGS = $(mpi_cppflags)
bench_interposer_LDADD = $(MPI_LIBS) -lm

noinst_PROGRAMS += bench/growth
bench_growth_LDADD = libgpucoll.la

noinst_PROGRAMS += bench/scale
bench_scale_CPPFLAGS = $(mpi_cppflags)
bench_scale_LDADD = libgpucoll.la $(MPI_LIBS)

noinst_PROGRAMS += bench/messages/messages
bench_messages_messages_SOURCES = \
	bench/messages/buffers.c \
	bench/messages/collectives.c \
	bench/messages/gpu.c \
	bench/messages/main.c \
	bench/messages/measure.c \
	bench/messages/messages.h \
	bench/messages/point_to_point.c
bench_messages_messages_CPPFLAGS = $(mpi_cppflags)
bench_messages_messages_LDADD = $(MPI_LIBS)
endif

.PHONY: install-bench-messages
install-suite: install-bench-messages
install-bench-messages: bench/messages/messages$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) bench/messages/messages$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'

noinst_PROGRAMS += bench/drop-in
bench_drop_in_SOURCES = bench/drop_in.c
bench_drop_in_LDADD = libgpucoll.la

EXTRA_DIST += docs/bench.md scripts/plot-performance.py
