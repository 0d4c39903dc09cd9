check_PROGRAMS += tests/kernels/stress
tests_kernels_stress_SOURCES = \
	tests/kernels/batch.c tests/kernels/batch.h \
	tests/kernels/draw.c tests/kernels/draw.h \
	tests/kernels/ranks.c tests/kernels/ranks.h \
	tests/kernels/stress.c \
	tests/suite/oracle.c
tests_kernels_stress_LDADD = collectives/libcore.la -lm

kernel_tests = tests/kernels/broken.sh tests/kernels/model.sh tests/kernels/scopes.sh tests/kernels/stress.sh
TESTS += $(kernel_tests)
EXTRA_DIST += $(kernel_tests) tests/kernels/check-scopes tests/kernels/common.sh tests/kernels/model \
	tests/kernels/plant-fault

# Kernels with a planted fault, for the stress program to load on a real GPU.
broken_images =
if COMPILE_PTX
broken_images += tests/kernels/no-cleaning.ptx tests/kernels/no-credit.ptx
tests/kernels/no-cleaning.ptx tests/kernels/no-credit.ptx: $(kernel_sources) tests/kernels/plant-fault
	$(AM_V_GEN)$(srcdir)/tests/kernels/plant-fault $$(basename $@ .ptx) $@.tmp && \
	$(CLANG) $(CLANG_PTX_FLAGS) -O3 -ffp-contract=off -I$@.tmp -I$(top_srcdir) -I$(top_srcdir)/include \
		$@.tmp/kernels.cu -o $@ && rm -r $@.tmp
endif
nodist_check_DATA += $(broken_images)
CLEANFILES += $(broken_images)

.PHONY: install-stress
install-suite: install-stress
install-stress: tests/kernels/stress$(EXEEXT) $(broken_images)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/kernels/stress$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)'
	for image in $(broken_images); do $(INSTALL_DATA) $$image '$(DESTDIR)$(pkglibexecdir)' || exit; done
