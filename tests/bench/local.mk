check_PROGRAMS += tests/bench/pattern
tests_bench_pattern_LDADD = bench/libcommon.la $(CMOCKA_LIBS) -lm

bench_tests = \
	tests/bench/compare.sh \
	tests/bench/device.sh \
	tests/bench/exact.sh \
	tests/bench/example.sh \
	tests/bench/headers.sh \
	tests/bench/nccl_tests.sh \
	tests/bench/nccl_tests_device.sh \
	tests/bench/no_mpi.sh \
	tests/bench/plot.sh \
	tests/bench/table.sh \
	tests/bench/usage.sh \
	tests/bench/wrong.sh
TESTS += tests/bench/pattern $(bench_tests)
EXTRA_DIST += $(bench_tests) tests/bench/check_json.py tests/bench/check_perf_json.py \
	tests/bench/common.sh tests/bench/headers.cc tests/bench/shim.c
