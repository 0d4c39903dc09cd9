# All of gpurun but main(), so that the unit tests can link it.
noinst_LTLIBRARIES += launcher/libgpurun.la
launcher_libgpurun_la_SOURCES = \
	launcher/cli/dry_run.c launcher/cli/dry_run.h \
	launcher/cli/habits.c launcher/cli/habits.h \
	launcher/cli/options.c launcher/cli/options.h \
	launcher/cli/status.c launcher/cli/status.h \
	launcher/common/defaults.c launcher/common/defaults.h \
	launcher/common/environment.c launcher/common/environment.h \
	launcher/common/exit_status.c launcher/common/exit_status.h \
	launcher/common/ports.c launcher/common/ports.h \
	launcher/common/process.c launcher/common/process.h \
	launcher/common/rank_events.c launcher/common/rank_events.h \
	launcher/common/strings.c launcher/common/strings.h \
	launcher/common/tmpdir.c launcher/common/tmpdir.h \
	launcher/hosts/allocation.c launcher/hosts/allocation.h \
	launcher/hosts/hostfile.c launcher/hosts/hostfile.h \
	launcher/hosts/hosts.c launcher/hosts/hosts.h \
	launcher/hosts/slurm.c launcher/hosts/slurm.h \
	launcher/job/failure_cause.c launcher/job/failure_cause.h \
	launcher/job/groups.c launcher/job/groups.h \
	launcher/job/init_tracker.c launcher/job/init_tracker.h \
	launcher/job/job.c launcher/job/job.h \
	launcher/job/layout.c launcher/job/layout.h \
	launcher/job/mpi_install.c launcher/job/mpi_install.h \
	launcher/job/mpirun.c launcher/job/mpirun.h \
	launcher/job/mpirun_search.c launcher/job/mpirun_search.h \
	launcher/job/output.c launcher/job/output.h \
	launcher/job/profiling.c launcher/job/profiling.h \
	launcher/job/program_mpi.c launcher/job/program_mpi.h \
	launcher/job/rank_command.c launcher/job/rank_command.h \
	launcher/job/reaper.c launcher/job/reaper.h \
	launcher/job/select.c launcher/job/select.h \
	launcher/job/spawner.c launcher/job/spawner.h \
	launcher/job/spec.h \
	launcher/job/srun.c launcher/job/srun.h \
	launcher/job/stdin.c launcher/job/stdin.h \
	launcher/job/supervisor.c launcher/job/supervisor.h \
	launcher/placement/gpus.c launcher/placement/gpus.h \
	launcher/placement/node.c launcher/placement/node.h \
	launcher/placement/placement.c launcher/placement/placement.h \
	launcher/rank/bind.c launcher/rank/bind.h \
	launcher/rank/frameworks.c launcher/rank/frameworks.h \
	launcher/rank/init_probe.c launcher/rank/init_probe.h \
	launcher/rank/main.c launcher/rank/main.h \
	launcher/rank/mps.c launcher/rank/mps.h \
	launcher/rank/node_socket.c launcher/rank/node_socket.h \
	launcher/rank/preload.c launcher/rank/preload.h \
	launcher/rank/sweeper.c launcher/rank/sweeper.h
launcher_libgpurun_la_LIBADD = profiler/libprofiler.la runtime/libtopology.la $(UV_LIBS)

EXTRA_DIST += docs/gpurun.md

bin_PROGRAMS += launcher/gpurun
launcher_gpurun_SOURCES = launcher/cli/main.c
launcher_gpurun_LDADD = launcher/libgpurun.la
