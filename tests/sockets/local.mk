sockets_units = tests/sockets/provider tests/sockets/scale tests/faults/fuzz_socket
check_PROGRAMS += $(sockets_units)
TESTS += $(sockets_units)
sockets_fake_net = tests/sockets/fake_net.c tests/sockets/fake_net.h
tests_sockets_provider_LDADD = $(tests_faults_parts_LDADD)
tests_sockets_scale_SOURCES = tests/sockets/scale.c $(sockets_fake_net)
tests_sockets_scale_LDADD = $(tests_faults_parts_LDADD)
tests_faults_fuzz_socket_SOURCES = tests/faults/fuzz_socket.c $(faults_mutator) $(sockets_fake_net)
tests_faults_fuzz_socket_LDADD = $(tests_faults_fuzz_wire_LDADD)

check_PROGRAMS += tests/sockets/interrupted tests/sockets/member tests/sockets/threads
TESTS += tests/sockets/threads
tests_sockets_interrupted_LDADD = collectives/libcore.la
tests_sockets_threads_LDADD = libgpucoll.la
tests_sockets_member_LDADD = libgpucoll.la

sockets_scripts = tests/sockets/hosts.sh tests/sockets/one_host.sh
TESTS += $(sockets_scripts)
EXTRA_DIST += $(sockets_scripts) tests/sockets/gpu-sockets.sh tests/sockets/jobs.sh

.PHONY: install-sockets
install-suite: install-sockets
install-sockets: tests/sockets/member$(EXEEXT) examples/recover$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)/sockets'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/sockets/member$(EXEEXT) examples/recover$(EXEEXT) \
		'$(DESTDIR)$(pkglibexecdir)/sockets'
	$(INSTALL_DATA) $(srcdir)/tests/sockets/jobs.sh $(srcdir)/tests/launcher/common.sh \
		'$(DESTDIR)$(pkglibexecdir)/sockets'
	$(INSTALL_SCRIPT) $(srcdir)/tests/sockets/gpu-sockets.sh '$(DESTDIR)$(pkglibexecdir)'
