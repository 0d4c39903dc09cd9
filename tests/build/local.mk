build_tests = \
	tests/build/configure.sh \
	tests/build/install.sh \
	tests/build/library.sh \
	tests/build/manuals.sh \
	tests/build/perf_names.sh \
	tests/build/setup.sh \
	tests/build/tarball.sh
TESTS += $(build_tests)
EXTRA_DIST += $(build_tests) tests/build/app.c tests/build/common.sh
