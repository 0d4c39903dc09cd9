check_PROGRAMS += tests/suite/suite
tests_suite_suite_SOURCES = \
	tests/mock/ledger.h \
	tests/suite/batch.c tests/suite/batch.h \
	tests/suite/cases/arguments.c \
	tests/suite/cases/comms.c \
	tests/suite/cases/exact.c \
	tests/suite/cases/faults.c \
	tests/suite/cases/graphs.c \
	tests/suite/cases/groups.c \
	tests/suite/cases/handles.c \
	tests/suite/cases/huge.c \
	tests/suite/cases/memory.c \
	tests/suite/cases/mpi.c \
	tests/suite/cases/random.c \
	tests/suite/cases/resources.c \
	tests/suite/cases/results.c \
	tests/suite/cases/scale.c \
	tests/suite/cases/setup.c \
	tests/suite/cases/streams.c \
	tests/suite/cases/symmetric.c \
	tests/suite/check.c tests/suite/check.h \
	tests/suite/gpu.c tests/suite/gpu.h \
	tests/suite/group.c tests/suite/group.h \
	tests/suite/half.h \
	tests/suite/layout.h \
	tests/suite/main.c \
	tests/suite/oracle.c tests/suite/oracle.h \
	tests/suite/rational.c tests/suite/rational.h \
	tests/suite/spy.c tests/suite/spy.h \
	tests/suite/suite.h \
	tests/suite/terms.c tests/suite/terms.h
tests_suite_suite_CPPFLAGS = $(mpi_cppflags)
tests_suite_suite_LDADD = libgpucoll.la $(MPI_LIBS) -lgmp -lm

check_LTLIBRARIES += tests/suite/saboteur.la
tests_suite_saboteur_la_SOURCES = tests/suite/saboteur.c
tests_suite_saboteur_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += tests/suite/profiler.la
tests_suite_profiler_la_SOURCES = tests/suite/profiler.c
tests_suite_profiler_la_LDFLAGS = -module -avoid-version -rpath /nowhere

suite_tests = \
	tests/suite/fallback.sh \
	tests/suite/huge.sh \
	tests/suite/installed.sh \
	tests/suite/ipc.sh \
	tests/suite/launchers.sh \
	tests/suite/mpi.sh \
	tests/suite/nccl.sh \
	tests/suite/nvtx.sh \
	tests/suite/sabotage.sh \
	tests/suite/shm.sh \
	tests/suite/staged.sh
TESTS += $(suite_tests)
AM_TESTS_ENVIRONMENT += export GC_KERNEL_IMAGES='$(kernel_images)';
EXTRA_DIST += $(suite_tests) docs/testing.md tests/gpu.sh tests/lib.sh tests/suite/pretend-hosts tests/suite/smoke.sh

# Beside "make install", this fills a tree that can be carried to a machine with a GPU.
.PHONY: install-suite
install-suite: tests/suite/suite$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/suite/suite$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'
	$(INSTALL_SCRIPT) $(srcdir)/tests/gpu.sh $(srcdir)/tests/suite/pretend-hosts '$(DESTDIR)$(pkglibexecdir)'
