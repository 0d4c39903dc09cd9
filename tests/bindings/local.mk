bindings_tests = \
	tests/bindings/fortran.sh \
	tests/bindings/frameworks.sh \
	tests/bindings/poisson.sh \
	tests/bindings/python.sh
TESTS += $(bindings_tests)
EXTRA_DIST += $(bindings_tests) tests/bindings/gpu.sh tests/bindings/calls.f90 tests/bindings/handles.f90 \
	tests/bindings/calls.py tests/bindings/frameworks.py tests/bindings/manners.py tests/bindings/runner.py \
	tests/bindings/jax_arrays.py tests/bindings/tensors.py tests/bindings/torchrun.py tests/bindings/copies.f90
