# The harness that every test shares. Each folder's local.mk adds its own tests.
TEST_EXTENSIONS = .sh
AM_TESTS_ENVIRONMENT = \
	top_srcdir='$(abs_top_srcdir)'; top_builddir='$(abs_top_builddir)'; export top_srcdir top_builddir;

include tests/standin/local.mk
include tests/unit/local.mk
include tests/unit/fold.mk
include tests/unit/settings.mk
include tests/loaders/local.mk
include tests/launcher/local.mk
include tests/suite/local.mk
include tests/bench/local.mk
include tests/build/local.mk
