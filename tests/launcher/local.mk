launcher_units = tests/launcher/commands tests/launcher/hosts tests/launcher/placement
tests_launcher_commands_SOURCES = tests/launcher/commands.c tests/launcher/unit.h
tests_launcher_commands_LDADD = launcher/libgpurun.la $(CMOCKA_LIBS)
tests_launcher_hosts_SOURCES = tests/launcher/hosts.c tests/launcher/unit.h
tests_launcher_hosts_LDADD = launcher/libgpurun.la $(CMOCKA_LIBS)
tests_launcher_placement_SOURCES = tests/launcher/placement.c tests/launcher/unit.h
tests_launcher_placement_LDADD = launcher/libgpurun.la $(CMOCKA_LIBS)

check_PROGRAMS += $(launcher_units)
if HAVE_MPI
check_PROGRAMS += tests/launcher/peer
endif
tests_launcher_peer_SOURCES = tests/launcher/peer.c
tests_launcher_peer_CPPFLAGS = $(mpi_cppflags)
tests_launcher_peer_LDADD = $(MPI_LIBS)

launcher_scripts = \
	tests/launcher/accelerate_nccl.sh \
	tests/launcher/endings.sh \
	tests/launcher/frameworks.sh \
	tests/launcher/habits.sh \
	tests/launcher/library.sh \
	tests/launcher/machines.sh \
	tests/launcher/many_hosts.sh \
	tests/launcher/mps.sh \
	tests/launcher/no_mpi.sh \
	tests/launcher/ranks.sh \
	tests/launcher/schedulers.sh \
	tests/launcher/select.sh \
	tests/launcher/torchrun.sh
TESTS += $(launcher_units) $(launcher_scripts)
EXTRA_DIST += $(launcher_scripts) \
	tests/launcher/check-slurm \
	tests/launcher/cluster.sh \
	tests/launcher/common.sh \
	tests/launcher/hold_ports.py \
	tests/launcher/machines.py \
	tests/launcher/mps-control \
	tests/topologies/lopsided.xml \
	tests/topologies/two-sockets.xml
