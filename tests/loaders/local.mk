check_PROGRAMS += tests/loaders/ask tests/loaders/probe tests/loaders/settings_table
tests_loaders_ask_SOURCES = tests/loaders/ask.c
tests_loaders_ask_CPPFLAGS = $(mpi_cppflags)
tests_loaders_ask_LDADD = libgpucoll.la $(MPI_LIBS)
tests_loaders_probe_SOURCES = tests/loaders/probe.c collectives/api/library.c
tests_loaders_probe_CFLAGS = $(AM_CFLAGS)
tests_loaders_probe_LDADD = runtime/libbase.la
tests_loaders_settings_table_SOURCES = tests/loaders/settings_table.c
tests_loaders_settings_table_LDADD = runtime/libbase.la

loader_tests = \
	tests/loaders/cuda_header.sh \
	tests/loaders/driver.sh \
	tests/loaders/info_check.sh \
	tests/loaders/info_summary.sh \
	tests/loaders/info_topology.sh \
	tests/loaders/library_agreement.sh \
	tests/loaders/library_questions.sh \
	tests/loaders/library_silence.sh \
	tests/loaders/nccl_beside_torch.sh \
	tests/loaders/nccl_cache.sh \
	tests/loaders/nccl_header.sh \
	tests/loaders/nccl_order.sh \
	tests/loaders/nccl_real.sh \
	tests/loaders/nccl_verdicts.sh \
	tests/loaders/settings_manual.sh
TESTS += $(loader_tests)

EXTRA_DIST += $(loader_tests) \
	tests/loaders/check-releases \
	tests/loaders/common.sh \
	tests/loaders/cuda_header.cc \
	tests/loaders/fake_cuda.c \
	tests/loaders/fake_nccl.c \
	tests/loaders/fake_torch.c \
	tests/loaders/headers.sh \
	tests/loaders/lazy_nccl.c \
	tests/loaders/machine.xml \
	tests/loaders/nccl_header.cc \
	tests/loaders/per-rank \
	tests/loaders/same_abi.hh \
	tests/loaders/torch_order.py
