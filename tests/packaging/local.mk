packaging_tests = tests/packaging/abi.sh tests/packaging/moved.sh tests/packaging/refusals.sh
TESTS += $(packaging_tests)
EXTRA_DIST += $(packaging_tests) tests/packaging/plain_mpi.c tests/packaging/use-wheel \
	tests/packaging/project/CMakeLists.txt tests/packaging/project/app.f90
