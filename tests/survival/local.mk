survival_harness = \
	tests/suite/batch.c tests/suite/check.c tests/suite/gpu.c tests/suite/group.c tests/suite/oracle.c

check_PROGRAMS += tests/survival/soak
tests_survival_soak_SOURCES = tests/survival/soak.c $(survival_harness)
tests_survival_soak_LDADD = libgpucoll.la $(MPI_LIBS) -lm

survival_tests = \
	tests/survival/races.sh \
	tests/survival/soak.sh
TESTS += $(survival_tests)
AM_TESTS_ENVIRONMENT += export GC_SURVIVAL_FLAGS='$(MPI_CFLAGS) $(MPI_LIBS) $(UV_LIBS) $(LIBS)';
EXTRA_DIST += $(survival_tests) tests/survival/races.c

.PHONY: install-soak
install-suite: install-soak
install-soak: tests/survival/soak$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/survival/soak$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'
