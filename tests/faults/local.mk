check_PROGRAMS += tests/faults/actor
tests_faults_actor_CPPFLAGS = $(mpi_cppflags)
tests_faults_actor_LDADD = libgpucoll.la $(MPI_LIBS)

faults_units = tests/faults/fuzz_hosts tests/faults/fuzz_wire tests/faults/parts tests/faults/scale
check_PROGRAMS += $(faults_units)
TESTS += $(faults_units)
faults_mutator = tests/faults/fuzz.h tests/faults/mutator.c
faults_simulator = tests/faults/simulator.c tests/faults/simulator.h
tests_faults_fuzz_hosts_SOURCES = tests/faults/fuzz_hosts.c $(faults_mutator)
tests_faults_fuzz_hosts_LDADD = launcher/libgpurun.la
tests_faults_fuzz_wire_SOURCES = tests/faults/fuzz_wire.c $(faults_mutator) $(faults_simulator)
tests_faults_fuzz_wire_LDADD = collectives/libcore.la
tests_faults_parts_LDADD = collectives/libcore.la $(CMOCKA_LIBS)
tests_faults_scale_SOURCES = tests/faults/scale.c $(faults_simulator)
tests_faults_scale_LDADD = collectives/libcore.la $(CMOCKA_LIBS)

faults_scripts = \
	tests/faults/device.sh \
	tests/faults/gpurun.sh \
	tests/faults/host.sh \
	tests/faults/network.sh
TESTS += $(faults_scripts)
EXTRA_DIST += $(faults_scripts) tests/faults/common.sh tests/faults/gpu-faults.sh tests/faults/rows.sh \
	tests/faults/libfuzzer tests/faults/stray.py

.PHONY: install-faults
install-suite: install-faults
install-faults: tests/faults/actor$(EXEEXT)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)/faults'
	$(LIBTOOL) --mode=install $(INSTALL_PROGRAM) tests/faults/actor$(EXEEXT) '$(DESTDIR)$(pkglibexecdir)/faults'
	$(INSTALL_DATA) $(srcdir)/tests/faults/rows.sh $(srcdir)/tests/launcher/common.sh \
		'$(DESTDIR)$(pkglibexecdir)/faults'
	$(INSTALL_SCRIPT) $(srcdir)/tests/faults/gpu-faults.sh '$(DESTDIR)$(pkglibexecdir)'
