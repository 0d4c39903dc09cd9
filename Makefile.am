# One non-recursive build. Each folder's local.mk adds its own targets to the lists below.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include $(MPI_CFLAGS) $(HWLOC_CFLAGS) $(UV_CFLAGS) \
	$(CMOCKA_CFLAGS)
# A fused multiply-add would make a result depend on the processor.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -pthread -fvisibility=hidden -ffp-contract=off

include_HEADERS = include/gpucoll.h include/gpucoll_mpi.h
bin_PROGRAMS =
noinst_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE

include runtime/local.mk
include collectives/fold/local.mk
include collectives/kernels/local.mk
include collectives/local.mk
include launcher/local.mk
include launcher/info/local.mk
include bench/local.mk
include examples/local.mk
include tests/local.mk
