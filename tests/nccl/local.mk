# A client of NCCL. It is linked by soname alone, so it takes whichever libnccl.so.2 the loader gives it.
check_PROGRAMS += tests/nccl/client
tests_nccl_client_SOURCES = \
	tests/nccl/api.h \
	tests/nccl/buffers.c \
	tests/nccl/call.c tests/nccl/call.h \
	tests/nccl/cases.h \
	tests/nccl/cases/aborts.c \
	tests/nccl/cases/comms.c \
	tests/nccl/cases/endings.c \
	tests/nccl/cases/faults.c \
	tests/nccl/cases/graphs.c \
	tests/nccl/cases/groups.c \
	tests/nccl/cases/large.c \
	tests/nccl/cases/limits.c \
	tests/nccl/cases/memory.c \
	tests/nccl/cases/messages.c \
	tests/nccl/cases/order.c \
	tests/nccl/cases/results.c \
	tests/nccl/cases/streams.c \
	tests/nccl/check.c tests/nccl/check.h \
	tests/nccl/comm.c tests/nccl/comm.h \
	tests/nccl/gpu.c tests/nccl/gpu.h \
	tests/nccl/graph.c tests/nccl/graph.h \
	tests/nccl/job.c tests/nccl/job.h \
	tests/nccl/main.c \
	tests/nccl/values.c tests/nccl/values.h \
	tests/suite/half.h
tests_nccl_client_LDADD = -Ltests/mock/lib -l:libnccl.so.2 -lm
tests_nccl_client_DEPENDENCIES = tests/mock/lib/libnccl.so.2

# The same, with each kind of run path.
check_PROGRAMS += tests/nccl/client-rpath tests/nccl/client-runpath
tests_nccl_client_rpath_SOURCES = $(tests_nccl_client_SOURCES)
tests_nccl_client_rpath_LDADD = $(tests_nccl_client_LDADD)
tests_nccl_client_rpath_DEPENDENCIES = $(tests_nccl_client_DEPENDENCIES)
tests_nccl_client_rpath_LDFLAGS = -Wl,-rpath,'$(abs_top_builddir)/tests/mock/lib' -Wl,--disable-new-dtags
tests_nccl_client_runpath_SOURCES = $(tests_nccl_client_SOURCES)
tests_nccl_client_runpath_LDADD = $(tests_nccl_client_LDADD)
tests_nccl_client_runpath_DEPENDENCIES = $(tests_nccl_client_DEPENDENCIES)
tests_nccl_client_runpath_LDFLAGS = -Wl,-rpath,'$(abs_top_builddir)/tests/mock/lib' -Wl,--enable-new-dtags

nccl_tests = \
	tests/nccl/faults.sh \
	tests/nccl/loading.sh \
	tests/nccl/mock.sh \
	tests/nccl/own_gpus.sh \
	tests/nccl/shared_gpu.sh
TESTS += $(nccl_tests)
EXTRA_DIST += $(nccl_tests) tests/nccl/common.sh tests/nccl/exports.txt tests/nccl/gpu-nccl.sh tests/nccl/jobs.sh \
	tests/nccl/gpu-frameworks.sh tests/nccl/frameworks/cupy_calls.py tests/nccl/frameworks/jax_psum.py \
	tests/nccl/frameworks/torch_lone_call.py tests/nccl/frameworks/torch_parallel.py

.PHONY: install-nccl-client
install-suite: install-nccl-client
install-nccl-client: tests/nccl/client$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)/nccl'
	$(INSTALL_PROGRAM) tests/nccl/client$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)/nccl'
	$(INSTALL_DATA) $(srcdir)/tests/nccl/jobs.sh $(srcdir)/tests/launcher/common.sh '$(DESTDIR)$(pkglibexecdir)/nccl'
	$(INSTALL_SCRIPT) $(srcdir)/tests/nccl/gpu-nccl.sh '$(DESTDIR)$(pkglibexecdir)'
