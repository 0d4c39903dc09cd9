check_PROGRAMS += tests/peer/tuning
tests_peer_tuning_SOURCES = tests/peer/tuning.c bench/tune/verdict.c
tests_peer_tuning_LDADD = collectives/libcore.la $(CMOCKA_LIBS) -lm

peer_tests = tests/peer/drop_in.sh tests/peer/selector.sh tests/peer/tuner.sh
TESTS += tests/peer/tuning $(peer_tests)
EXTRA_DIST += $(peer_tests) tests/peer/common.sh tests/peer/gpu-peer.sh tests/peer/version1.json

.PHONY: install-gpu-peer
install-suite: install-gpu-peer
install-gpu-peer:
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(INSTALL_SCRIPT) $(srcdir)/tests/peer/gpu-peer.sh '$(DESTDIR)$(pkglibexecdir)'
