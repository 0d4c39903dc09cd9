robustness_harness = \
	tests/suite/batch.c tests/suite/check.c tests/suite/gpu.c tests/suite/group.c tests/suite/oracle.c

check_PROGRAMS += tests/robustness/soak
tests_robustness_soak_SOURCES = tests/robustness/soak.c $(robustness_harness)
tests_robustness_soak_CPPFLAGS = $(mpi_cppflags)
tests_robustness_soak_LDADD = libgpucoll.la $(MPI_LIBS) -lm

check_PROGRAMS += tests/robustness/lifecycle
tests_robustness_lifecycle_LDADD = libgpucoll.la

# The linker can send a call to breaker.c only from an object that it links, so this takes the library's objects.
check_PROGRAMS += tests/robustness/survivor
tests_robustness_survivor_SOURCES = \
	tests/robustness/breaker.c tests/robustness/breaker.h \
	tests/robustness/process_behaviour.c \
	tests/robustness/holdings.c tests/robustness/holdings.h \
	tests/robustness/shortages.c \
	tests/robustness/survivor.c tests/robustness/survivor.h \
	$(robustness_harness)
tests_robustness_survivor_CPPFLAGS = $(mpi_cppflags)
tests_robustness_survivor_LDADD = collectives/libcore.la $(MPI_LIBS) -lm -lrt
tests_robustness_survivor_LDFLAGS = -export-dynamic \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=mmap \
	-Wl,--wrap=memfd_create,--wrap=ftruncate,--wrap=posix_fallocate,--wrap=stat,--wrap=fstat,--wrap=open,--wrap=fopen \
	-Wl,--wrap=pread,--wrap=dlopen,--wrap=sched_getaffinity,--wrap=pthread_create,--wrap=socket,--wrap=bind \
	-Wl,--wrap=connect,--wrap=uv_loop_init,--wrap=uv_async_init,--wrap=uv_listen,--wrap=uv_random

robustness_tests = \
	tests/robustness/dev_shm.sh \
	tests/robustness/failures.sh \
	tests/robustness/lifecycle.sh \
	tests/robustness/process_behaviour.sh \
	tests/robustness/races.sh \
	tests/robustness/soak.sh
TESTS += $(robustness_tests)
AM_TESTS_ENVIRONMENT += export GC_ROBUSTNESS_FLAGS='$(MPI_CFLAGS) $(MPI_LIBS) $(HWLOC_LIBS) $(UV_LIBS) $(JANSSON_LIBS) $(LIBS)';
EXTRA_DIST += $(robustness_tests) tests/robustness/common.sh tests/robustness/races.c

.PHONY: install-soak
install-suite: install-soak
install-soak: tests/robustness/soak$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/robustness/soak$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'
