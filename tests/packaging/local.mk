packaging_tests = tests/packaging/abi.sh tests/packaging/moved.sh
TESTS += $(packaging_tests)
EXTRA_DIST += $(packaging_tests) tests/packaging/project/CMakeLists.txt tests/packaging/project/app.f90
