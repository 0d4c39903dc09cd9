survival_harness = \
	tests/suite/batch.c tests/suite/check.c tests/suite/gpu.c tests/suite/group.c tests/suite/oracle.c

check_PROGRAMS += tests/survival/soak
tests_survival_soak_SOURCES = tests/survival/soak.c $(survival_harness)
tests_survival_soak_LDADD = libgpucoll.la $(MPI_LIBS) -lm

# The linker can send a call to breaker.c only from an object that it links, so this takes the library's objects.
check_PROGRAMS += tests/survival/survivor
tests_survival_survivor_SOURCES = \
	tests/survival/breaker.c tests/survival/breaker.h \
	tests/survival/habits.c \
	tests/survival/holdings.c tests/survival/holdings.h \
	tests/survival/shortages.c \
	tests/survival/survivor.c tests/survival/survivor.h \
	$(survival_harness)
tests_survival_survivor_LDADD = collectives/libcore.la $(MPI_LIBS) -lm -lrt
tests_survival_survivor_LDFLAGS = -export-dynamic \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=mmap \
	-Wl,--wrap=memfd_create,--wrap=ftruncate,--wrap=posix_fallocate,--wrap=stat,--wrap=fstat,--wrap=open,--wrap=fopen \
	-Wl,--wrap=pread,--wrap=dlopen,--wrap=sched_getaffinity,--wrap=pthread_create,--wrap=socket,--wrap=bind \
	-Wl,--wrap=connect,--wrap=uv_loop_init,--wrap=uv_async_init,--wrap=uv_listen,--wrap=uv_random

survival_tests = \
	tests/survival/dev_shm.sh \
	tests/survival/failures.sh \
	tests/survival/habits.sh \
	tests/survival/races.sh \
	tests/survival/soak.sh
TESTS += $(survival_tests)
AM_TESTS_ENVIRONMENT += export GC_SURVIVAL_FLAGS='$(MPI_CFLAGS) $(MPI_LIBS) $(UV_LIBS) $(LIBS)';
EXTRA_DIST += $(survival_tests) tests/survival/common.sh tests/survival/races.c

.PHONY: install-soak
install-suite: install-soak
install-soak: tests/survival/soak$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/survival/soak$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'
