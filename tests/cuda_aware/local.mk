check_PROGRAMS += tests/cuda_aware/program
tests_cuda_aware_program_SOURCES = \
	tests/cuda_aware/blockers.c tests/cuda_aware/blockers.h \
	tests/cuda_aware/collectives.c \
	tests/cuda_aware/comms.c tests/cuda_aware/comms.h \
	tests/cuda_aware/completion.c tests/cuda_aware/completion.h \
	tests/cuda_aware/datatypes.c tests/cuda_aware/datatypes.h \
	tests/cuda_aware/draw.c tests/cuda_aware/draw.h \
	tests/cuda_aware/errors.c \
	tests/cuda_aware/exchanges.c \
	tests/cuda_aware/lifetimes.c \
	tests/cuda_aware/main.c \
	tests/cuda_aware/matching.c \
	tests/cuda_aware/memory.c tests/cuda_aware/memory.h \
	tests/cuda_aware/messages.c \
	tests/cuda_aware/numbers.c tests/cuda_aware/numbers.h \
	tests/cuda_aware/operand.c tests/cuda_aware/operand.h \
	tests/cuda_aware/overlap.c \
	tests/cuda_aware/packing.c \
	tests/cuda_aware/program.h \
	tests/cuda_aware/reductions.c \
	tests/cuda_aware/streams.c \
	tests/cuda_aware/threads.c
tests_cuda_aware_program_CPPFLAGS = $(mpi_cppflags)
tests_cuda_aware_program_LDADD = $(MPI_LIBS)

.PHONY: install-cuda-aware
install-suite: install-cuda-aware
install-cuda-aware: tests/cuda_aware/program$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)/cuda_aware'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/cuda_aware/program$(EXEEXT) \
		'$(DESTDIR)$(pkglibexecdir)/cuda-aware$(EXEEXT)'
	$(INSTALL_DATA) $(srcdir)/tests/cuda_aware/program.F90 $(srcdir)/tests/cuda_aware/program.py \
		'$(DESTDIR)$(pkglibexecdir)/cuda_aware'
	$(INSTALL_SCRIPT) $(srcdir)/tests/cuda_aware/gpu-cuda-aware.sh '$(DESTDIR)$(pkglibexecdir)'

cuda_aware_tests = \
	tests/cuda_aware/fortran.sh \
	tests/cuda_aware/own_gpus.sh \
	tests/cuda_aware/python.sh \
	tests/cuda_aware/shared_gpu.sh
TESTS += $(cuda_aware_tests)
EXTRA_DIST += $(cuda_aware_tests) tests/cuda_aware/common.sh tests/cuda_aware/gpu-cuda-aware.sh \
	tests/cuda_aware/program.F90 tests/cuda_aware/program.py
