# One non-recursive build. Each folder's local.mk adds its own targets to the lists below.
ACLOCAL_AMFLAGS = -I m4

own_cppflags = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include
dependency_cppflags = $(HWLOC_CFLAGS) $(UV_CFLAGS) $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
AM_CPPFLAGS = $(own_cppflags) $(dependency_cppflags)
# For the targets that include mpi.h. A dependency's folder, as in conda, may hold another MPI's, so it comes last.
mpi_cppflags = $(own_cppflags) $(MPI_CFLAGS) $(dependency_cppflags)
openmpi_cppflags = $(own_cppflags) $(OPENMPI_CFLAGS) $(dependency_cppflags)
mpich_cppflags = $(own_cppflags) $(MPICH_CFLAGS) $(dependency_cppflags)
# A fused multiply-add would make a result depend on the processor.
AM_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR_FLAGS) -pthread -fvisibility=hidden -ffp-contract=off

include_HEADERS = include/gpucoll.h include/gpucoll_mpi.h
bin_PROGRAMS =
noinst_PROGRAMS =
lib_LTLIBRARIES =
pkglib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md docs scripts/check-includes scripts/demo scripts/lint \
	scripts/measure scripts/measure-hosts scripts/slow-link.py \
	scripts/setup.sh scripts/test scripts/test-cross scripts/test-mpis scripts/test-variants
AM_DISTCHECK_CONFIGURE_FLAGS = MPICC='$(MPICC)'

include runtime/local.mk
include runtime/debug/local.mk
include runtime/mpi/plugin/local.mk
include collectives/reduce/cpu/local.mk
include collectives/reduce/gpu/local.mk
include collectives/local.mk
include profiler/local.mk
include launcher/local.mk
include launcher/info/local.mk
include bench/local.mk
include bench/perf_names.mk
include bench/tune/local.mk
include bindings/mpi/local.mk
include bindings/nccl/local.mk
include examples/local.mk
include packaging/local.mk
include bindings/local.mk
include docs/local.mk
include tests/local.mk

AM_TESTS_ENVIRONMENT += export CC='$(CC)' SANITIZER_FLAGS='$(SANITIZER_FLAGS)' \
	GC_MPI_FAMILY='$(GC_MPI_FAMILY)' GC_MPI_LAUNCHER='$(GC_MPI_LAUNCHER)';

# The loader finds /usr/local/lib through its cache alone, and Libtool leaves the cache as it was.
install-exec-hook:
	@if test -z '$(DESTDIR)' && test "$$(id -u)" = 0; then PATH="$$PATH:/sbin" ldconfig || :; fi

# Through a variable, these add to Automake's rule instead of replacing it.
first_step_of_check = check-am
if !HAVE_MPI
$(first_step_of_check): need-mpi
need-mpi:
	@echo 'The tests need MPI. Install libopenmpi-dev or openmpi-devel, and run configure again.' >&2; exit 1
endif
if !HAVE_CMOCKA
$(first_step_of_check): need-cmocka
need-cmocka:
	@echo 'The tests need cmocka and GMP. Install libcmocka-dev and libgmp-dev, or their -devel, and run configure again.' >&2; exit 1
endif
