check_PROGRAMS += tests/interposer/program tests/interposer/direct
tests_interposer_program_SOURCES = \
	tests/interposer/arithmetic.c \
	tests/interposer/creation.c \
	tests/interposer/device.c \
	tests/interposer/faults.c \
	tests/interposer/program.c tests/interposer/program.h \
	tests/interposer/refusals.c \
	tests/interposer/results.c \
	tests/interposer/rules.c \
	tests/interposer/twins.c
tests_interposer_program_CPPFLAGS = $(mpi_cppflags)
tests_interposer_program_LDADD = $(MPI_LIBS) -lm
check_LTLIBRARIES += tests/interposer/libprofiler.la
tests_interposer_libprofiler_la_SOURCES = tests/interposer/profiler.c
tests_interposer_libprofiler_la_CPPFLAGS = $(mpi_cppflags)
tests_interposer_libprofiler_la_LIBADD = $(MPI_LIBS)
tests_interposer_libprofiler_la_LDFLAGS = -avoid-version -rpath /nowhere
check_LTLIBRARIES += tests/interposer/libaware_mpi.la
tests_interposer_libaware_mpi_la_SOURCES = tests/interposer/aware_mpi.c
tests_interposer_libaware_mpi_la_CPPFLAGS = $(mpi_cppflags)
tests_interposer_libaware_mpi_la_LIBADD = $(MPI_LIBS)
tests_interposer_libaware_mpi_la_LDFLAGS = -avoid-version -rpath /nowhere
tests_interposer_direct_CPPFLAGS = $(mpi_cppflags)
tests_interposer_direct_LDADD = libgpucoll.la $(MPI_LIBS)
tests_interposer_direct_LDFLAGS = -no-install

# The interposer hides these functions, so the test is built from their sources.
check_PROGRAMS += tests/interposer/layouts
tests_interposer_layouts_SOURCES = \
	tests/interposer/draw_type.c tests/interposer/draw_type.h \
	tests/interposer/layouts.c \
	bindings/mpi/cuda.c \
	bindings/mpi/flatten.c \
	bindings/mpi/layout.c \
	bindings/mpi/layout_copy.c \
	bindings/mpi/next.c \
	bindings/mpi/pinned.c \
	bindings/mpi/quiet.c \
	bindings/mpi/typemap.c
tests_interposer_layouts_CPPFLAGS = $(mpi_cppflags)
tests_interposer_layouts_LDADD = libgpucoll.la $(MPI_LIBS)

# For a machine with a GPU: gpurun -np 1 layouts
.PHONY: install-layouts-test
install-suite: install-layouts-test
install-layouts-test: tests/interposer/layouts$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/interposer/layouts$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'

# For a machine with a GPU: gpurun -np 2 --accelerate-mpi plain-mpi device
.PHONY: install-interposer-test
install-suite: install-interposer-test
install-interposer-test: tests/interposer/program$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/interposer/program$(EXEEXT) \
		'$(DESTDIR)$(pkglibexecdir)/plain-mpi$(EXEEXT)'

interposer_tests = \
	tests/interposer/arithmetic.sh \
	tests/interposer/benchmark.sh \
	tests/interposer/c.sh \
	tests/interposer/creation.sh \
	tests/interposer/device.sh \
	tests/interposer/fortran.sh \
	tests/interposer/installed.sh \
	tests/interposer/layouts.sh \
	tests/interposer/profiler.sh \
	tests/interposer/python.sh \
	tests/interposer/refusals.sh \
	tests/interposer/reports.sh
TESTS += $(interposer_tests)
EXTRA_DIST += $(interposer_tests) tests/interposer/common.sh tests/interposer/program.F90 tests/interposer/program.py
