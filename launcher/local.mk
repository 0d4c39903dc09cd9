noinst_LTLIBRARIES += runtime/libtopology.la
runtime_libtopology_la_SOURCES = \
	runtime/topology.c runtime/topology.h \
	runtime/topology_nvml.c runtime/topology_nvml.h
runtime_libtopology_la_LIBADD = $(HWLOC_LIBS)

# All of gpurun but main(), so that the unit tests can link it.
noinst_LTLIBRARIES += launcher/libgpurun.la
launcher_libgpurun_la_SOURCES = \
	launcher/arrival.c launcher/arrival.h \
	launcher/dry_run.c launcher/dry_run.h \
	launcher/environment.c launcher/environment.h \
	launcher/gpus.c launcher/gpus.h \
	launcher/guard.c launcher/guard.h \
	launcher/hosts.c launcher/hosts.h \
	launcher/input.c launcher/input.h \
	launcher/inquest.c launcher/inquest.h \
	launcher/job.c launcher/job.h \
	launcher/meeting.c launcher/meeting.h \
	launcher/mps.c launcher/mps.h \
	launcher/muster.c launcher/muster.h \
	launcher/node.c launcher/node.h \
	launcher/notes.c launcher/notes.h \
	launcher/options.c launcher/options.h \
	launcher/outcome.c launcher/outcome.h \
	launcher/placement.c launcher/placement.h \
	launcher/preload.c launcher/preload.h \
	launcher/process.c launcher/process.h \
	launcher/rank.c launcher/rank.h \
	launcher/relay.c launcher/relay.h \
	launcher/scratch.c launcher/scratch.h \
	launcher/seating.c launcher/seating.h \
	launcher/slurm.c launcher/slurm.h \
	launcher/starter.c launcher/starter.h \
	launcher/status.c launcher/status.h \
	launcher/supervisor.c launcher/supervisor.h \
	launcher/words.c launcher/words.h
launcher_libgpurun_la_LIBADD = runtime/libtopology.la runtime/libbase.la $(UV_LIBS)

EXTRA_DIST += docs/gpurun.md

bin_PROGRAMS += launcher/gpurun
launcher_gpurun_SOURCES = launcher/gpurun.c
launcher_gpurun_LDADD = launcher/libgpurun.la
