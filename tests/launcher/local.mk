check_PROGRAMS += tests/launcher/peer
tests_launcher_peer_SOURCES = tests/launcher/peer.c
tests_launcher_peer_LDADD = $(MPI_LIBS)

launcher_scripts = \
	tests/launcher/endings.sh \
	tests/launcher/many_hosts.sh \
	tests/launcher/mps.sh \
	tests/launcher/ranks.sh
TESTS += $(launcher_scripts)
EXTRA_DIST += $(launcher_scripts) \
	tests/launcher/check-slurm \
	tests/launcher/cluster.sh \
	tests/launcher/common.sh \
	tests/launcher/mps-control
