# A stand-in CUDA driver, NCCL and NVML. -rpath makes Libtool build them shared; they are never installed.
check_LTLIBRARIES += tests/standin/libmachine.la tests/standin/libcuda.la tests/standin/libnccl.la \
	tests/standin/libnvidia-ml.la
standin_ldflags = -rpath /nowhere -Wl,-Bsymbolic -Wl,-z,nodelete

tests_standin_libmachine_la_SOURCES = tests/standin/machine.c tests/standin/machine.h

tests_standin_libcuda_la_SOURCES = \
	tests/standin/cuda_capture.c \
	tests/standin/cuda_copy.c \
	tests/standin/cuda_device.c \
	tests/standin/cuda_driver.h \
	tests/standin/cuda_exports.h \
	tests/standin/cuda_kernel.c \
	tests/standin/cuda_memory.c \
	tests/standin/cuda_stream.c tests/standin/cuda_stream.h \
	tests/standin/ledger.h \
	tests/standin/services.h
tests_standin_libcuda_la_LIBADD = tests/standin/libmachine.la -lm
tests_standin_libcuda_la_LDFLAGS = $(standin_ldflags) -version-info 1

tests_standin_libnccl_la_SOURCES = \
	tests/standin/nccl.c \
	tests/standin/nccl_reduce.c \
	tests/standin/nccl_team.c tests/standin/nccl_team.h \
	tests/suite/half.h
tests_standin_libnccl_la_LIBADD = tests/standin/libmachine.la -lm
tests_standin_libnccl_la_LDFLAGS = $(standin_ldflags) -version-info 2

tests_standin_libnvidia_ml_la_SOURCES = tests/standin/nvml.c
tests_standin_libnvidia_ml_la_LIBADD = tests/standin/libmachine.la
tests_standin_libnvidia_ml_la_LDFLAGS = $(standin_ldflags) -version-info 1

standin_libraries = tests/standin/lib/libcuda.so.1 tests/standin/lib/libnccl.so.2 tests/standin/lib/libnvidia-ml.so.1
nodist_check_DATA = $(standin_libraries)
CLEANFILES += $(standin_libraries)
standin_copy = $(AM_V_GEN)$(MKDIR_P) $(@D) && rm -f $@ && cp tests/standin/.libs/$(@F) $@

tests/standin/lib/libcuda.so.1: tests/standin/libcuda.la
	$(standin_copy)
tests/standin/lib/libnccl.so.2: tests/standin/libnccl.la
	$(standin_copy)
tests/standin/lib/libnvidia-ml.so.1: tests/standin/libnvidia-ml.la
	$(standin_copy)

.PHONY: standin
standin: $(standin_libraries)
