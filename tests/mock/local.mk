# A mock CUDA driver, NCCL and NVML. -rpath makes Libtool build them shared; they are never installed.
check_LTLIBRARIES += tests/mock/libmachine.la tests/mock/libcuda.la tests/mock/libnccl.la \
	tests/mock/libnvidia-ml.la
mock_ldflags = -rpath /nowhere -Wl,-z,nodelete

tests_mock_libmachine_la_SOURCES = tests/mock/machine.c tests/mock/machine.h

tests_mock_libcuda_la_SOURCES = \
	tests/mock/cuda_capture.c \
	tests/mock/cuda_copy.c \
	tests/mock/cuda_device.c \
	tests/mock/cuda_driver.h \
	tests/mock/cuda_exports.h \
	tests/mock/cuda_ipc.c \
	tests/mock/cuda_mapping.c \
	tests/mock/cuda_kernel.c \
	tests/mock/cuda_graph.c tests/mock/cuda_graph.h \
	tests/mock/cuda_memory.c \
	tests/mock/cuda_memory.h \
	tests/mock/cuda_stream.c tests/mock/cuda_stream.h \
	tests/mock/ledger.h \
	tests/mock/services.h
tests_mock_libcuda_la_LIBADD = tests/mock/libmachine.la -lm
tests_mock_libcuda_la_LDFLAGS = $(mock_ldflags) -Wl,-Bsymbolic -version-info 1

tests_mock_libnccl_la_SOURCES = \
	tests/mock/nccl.c \
	tests/mock/nccl_calls.c \
	tests/mock/nccl_comm.c tests/mock/nccl_comm.h \
	tests/mock/nccl_exports.h \
	tests/mock/nccl_group.c \
	tests/mock/nccl_init.c \
	tests/mock/nccl_launch.c \
	tests/mock/nccl_memory.c \
	tests/mock/nccl_reduce.c \
	tests/mock/nccl_split.c \
	tests/mock/nccl_team.c tests/mock/nccl_team.h \
	tests/suite/half.h
tests_mock_libnccl_la_LIBADD = tests/mock/libmachine.la -lm
tests_mock_libnccl_la_LDFLAGS = $(mock_ldflags) -version-info 2

tests_mock_libnvidia_ml_la_SOURCES = tests/mock/nvml.c
tests_mock_libnvidia_ml_la_LIBADD = tests/mock/libmachine.la
tests_mock_libnvidia_ml_la_LDFLAGS = $(mock_ldflags) -Wl,-Bsymbolic -version-info 1

mock_libraries = tests/mock/lib/libcuda.so.1 tests/mock/lib/libnccl.so.2 tests/mock/lib/libnvidia-ml.so.1
nodist_check_DATA = $(mock_libraries)
CLEANFILES += $(mock_libraries)
mock_copy = $(AM_V_GEN)$(MKDIR_P) $(@D) && rm -f $@ && cp tests/mock/.libs/$(@F) $@

tests/mock/lib/libcuda.so.1: tests/mock/libcuda.la
	$(mock_copy)
tests/mock/lib/libnccl.so.2: tests/mock/libnccl.la
	$(mock_copy)
tests/mock/lib/libnvidia-ml.so.1: tests/mock/libnvidia-ml.la
	$(mock_copy)

.PHONY: mock
mock: $(mock_libraries)
