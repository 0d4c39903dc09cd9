check_PROGRAMS += tests/debug/places tests/debug/outline
tests_debug_places_LDADD = runtime/libruntime.la $(CMOCKA_LIBS)
tests_debug_outline_LDADD = runtime/libruntime.la $(CMOCKA_LIBS)

# The scripts build programs of their own, in many ways, and link them with this. -rpath makes it a shared library.
check_LTLIBRARIES += tests/debug/libprobe.la
tests_debug_libprobe_la_SOURCES = tests/debug/probe.c tests/debug/probe.h
tests_debug_libprobe_la_LIBADD = runtime/libruntime.la
tests_debug_libprobe_la_LDFLAGS = -avoid-version -rpath /nowhere

debug_scripts = \
	tests/debug/fortran_sites.sh \
	tests/debug/lines.sh \
	tests/debug/mpi_sites.sh \
	tests/debug/python_sites.sh \
	tests/debug/python_stack.sh \
	tests/debug/stack.sh \
	tests/debug/wrappers.sh
TESTS += tests/debug/places tests/debug/outline $(debug_scripts)
EXTRA_DIST += $(debug_scripts) tests/debug/common.sh tests/debug/lines.c tests/debug/lines.cc tests/debug/lines.f90 \
	tests/debug/fortran_sites.f90 tests/debug/mpi_sites.c tests/debug/mpi_sites.f90 tests/debug/python_sites.py \
	tests/debug/stuck.c tests/debug/wrappers.c
