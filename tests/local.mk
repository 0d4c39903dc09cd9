# The harness that every test shares. Each folder's local.mk adds its own tests.
TEST_EXTENSIONS = .sh
AM_TESTS_ENVIRONMENT = \
	top_srcdir='$(abs_top_srcdir)'; top_builddir='$(abs_top_builddir)'; export top_srcdir top_builddir;
# MPI has no frame pointers, so only the slow unwinder can tell its leaks from ours.
AM_TESTS_ENVIRONMENT += \
	export LSAN_OPTIONS='suppressions=$(abs_top_srcdir)/tests/lsan.supp:print_suppressions=0:fast_unwind_on_malloc=0';
EXTRA_DIST += tests/lsan.supp

include tests/mock/local.mk
include tests/unit/local.mk
include tests/unit/reduce.mk
include tests/unit/settings.mk
include tests/loaders/local.mk
include tests/launcher/local.mk
include tests/suite/local.mk
include tests/faults/local.mk
include tests/sockets/local.mk
include tests/robustness/local.mk
include tests/kernels/local.mk
include tests/bench/local.mk
include tests/interposer/local.mk
include tests/cuda_aware/local.mk
include tests/nccl/local.mk
include tests/peer/local.mk
include tests/build/local.mk
include tests/packaging/local.mk
include tests/bindings/local.mk
include tests/debug/local.mk
include tests/profile/local.mk
