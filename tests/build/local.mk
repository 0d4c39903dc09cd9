build_tests = \
	tests/build/kernels.sh \
	tests/build/setup.sh \
	tests/build/tarball.sh
TESTS += $(build_tests)
EXTRA_DIST += $(build_tests) tests/build/common.sh
