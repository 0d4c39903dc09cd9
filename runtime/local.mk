# What the commands use too: errors, settings, and the loaders of CUDA, MPI and NCCL.
noinst_LTLIBRARIES += runtime/libbase.la
runtime_libbase_la_SOURCES = \
	runtime/base/cpu_quota.c runtime/base/cpu_quota.h \
	runtime/base/error.c runtime/base/error.h \
	runtime/base/host_info.c runtime/base/host_info.h \
	runtime/base/json.c runtime/base/json.h \
	runtime/base/rank_exits.c runtime/base/rank_exits.h \
	runtime/base/rank_table.c runtime/base/rank_table.h \
	runtime/base/roster.c runtime/base/roster.h \
	runtime/base/settings.c runtime/base/settings.h \
	runtime/cuda/api.h \
	runtime/cuda/loader.c runtime/cuda/loader.h \
	runtime/mpi/api.h \
	runtime/mpi/loader.c runtime/mpi/loader.h \
	runtime/nccl/api.h \
	runtime/nccl/drop_in.c runtime/nccl/drop_in.h \
	runtime/nccl/elf_probe.c runtime/nccl/elf_probe.h \
	runtime/nccl/isolate.c runtime/nccl/isolate.h \
	runtime/nccl/loader.c runtime/nccl/loader.h \
	runtime/nccl/search.c runtime/nccl/search.h

noinst_LTLIBRARIES += runtime/libcpu_places.la
runtime_libcpu_places_la_LIBADD = $(HWLOC_LIBS)
runtime_libcpu_places_la_SOURCES = runtime/topology/cpu_places.c runtime/topology/cpu_places.h

# GPUs and NICs, for the commands alone.
noinst_LTLIBRARIES += runtime/libtopology.la
runtime_libtopology_la_LIBADD = runtime/libcpu_places.la
runtime_libtopology_la_SOURCES = \
	runtime/topology/nvml.c runtime/topology/nvml.h \
	runtime/topology/topology.c runtime/topology/topology.h

noinst_LTLIBRARIES += runtime/libruntime.la
runtime_libruntime_la_LIBADD = runtime/libbase.la runtime/libdebug.la $(UV_LIBS)
runtime_libruntime_la_SOURCES = \
	runtime/base/descriptors.c runtime/base/descriptors.h \
	runtime/base/fault.c runtime/base/fault.h \
	runtime/base/stopwatch.h \
	runtime/base/wait.c runtime/base/wait.h \
	runtime/base/waiting.h \
	runtime/base/worker.c runtime/base/worker.h \
	runtime/bootstrap/locality.c runtime/bootstrap/locality.h \
	runtime/bootstrap/mpi.c runtime/bootstrap/mpi.h \
	runtime/bootstrap/provider.h \
	runtime/bootstrap/siblings.c runtime/bootstrap/siblings.h \
	runtime/bootstrap/team.c runtime/bootstrap/team.h \
	runtime/cuda/gpu.c runtime/cuda/gpu.h \
	runtime/cuda/memops.h \
	runtime/cuda/node.c runtime/cuda/node.h \
	runtime/cuda/nvtx.c runtime/cuda/nvtx.h \
	runtime/cuda/pointer_cache.c runtime/cuda/pointer_cache.h \
	runtime/memory/buffer_index.c runtime/memory/buffer_index.h \
	runtime/memory/device_scratch.c runtime/memory/device_scratch.h \
	runtime/memory/registered_buffer.c runtime/memory/registered_buffer.h \
	runtime/memory/shm_segment.c runtime/memory/shm_segment.h \
	runtime/mpi/arrival_check.c runtime/mpi/arrival_check.h \
	runtime/mpi/progress.c runtime/mpi/progress.h \
	runtime/mpi/task.c runtime/mpi/task.h \
	runtime/bootstrap/socket.c runtime/bootstrap/socket.h \
	runtime/bootstrap/socket_environment.c \
	runtime/bootstrap/socket_id.c runtime/bootstrap/socket_id.h \
	runtime/bootstrap/socket_join.c runtime/bootstrap/socket_join.h \
	runtime/bootstrap/socket_mailbox.c runtime/bootstrap/socket_mailbox.h \
	runtime/bootstrap/socket_message.c runtime/bootstrap/socket_message.h \
	runtime/bootstrap/socket_rendezvous.c runtime/bootstrap/socket_rendezvous.h \
	runtime/net/address.c runtime/net/address.h \
	runtime/net/connection.c runtime/net/connection.h \
	runtime/net/handshake.h \
	runtime/net/interfaces.c runtime/net/interfaces.h \
	runtime/net/listener.c runtime/net/listener.h \
	runtime/net/loop.c runtime/net/loop.h \
	runtime/net/status_socket.h \
	runtime/net/stream.c runtime/net/stream.h \
	runtime/profile/discovery.c runtime/profile/discovery.h \
	runtime/profile/recorder.c runtime/profile/recorder.h \
	runtime/profile/records.h \
	runtime/profile/uplink.c \
	runtime/profile/wire.c runtime/profile/wire.h \
	runtime/trace/agreement.h \
	runtime/trace/channels.c runtime/trace/channels.h \
	runtime/trace/device_log.h \
	runtime/trace/journal.c runtime/trace/journal.h \
	runtime/trace/p2p_counters.c runtime/trace/p2p_counters.h \
	runtime/watchdog/answer.c \
	runtime/watchdog/arbiter.c runtime/watchdog/arbiter.h \
	runtime/watchdog/comm_entry.c runtime/watchdog/comm_entry.h \
	runtime/watchdog/diagnosis.c runtime/watchdog/diagnosis.h \
	runtime/watchdog/fault_protocol.c \
	runtime/watchdog/holdup.c runtime/watchdog/holdup.h \
	runtime/watchdog/matching.c runtime/watchdog/matching.h \
	runtime/watchdog/message.c runtime/watchdog/message.h \
	runtime/watchdog/monitor.h \
	runtime/watchdog/neighbour.c runtime/watchdog/neighbour.h \
	runtime/watchdog/poll_all.c runtime/watchdog/poll_all.h \
	runtime/watchdog/query.c runtime/watchdog/query.h \
	runtime/watchdog/register.c \
	runtime/watchdog/reporter.c runtime/watchdog/reporter.h \
	runtime/watchdog/ring.c \
	runtime/watchdog/snapshot.c runtime/watchdog/snapshot.h \
	runtime/watchdog/survey.c runtime/watchdog/survey.h \
	runtime/watchdog/thread.c runtime/watchdog/thread.h \
	runtime/watchdog/tree.c runtime/watchdog/tree.h

EXTRA_DIST += docs/settings.md
