# Everything in the library, in a form whose internal names the unit tests can reach.
noinst_LTLIBRARIES += collectives/libcore.la
collectives_libcore_la_LIBADD = runtime/libruntime.la runtime/libcpu_places.la collectives/reduce/cpu/libreduce.la \
	collectives/reduce/gpu/libimage.la $(JANSSON_LIBS)
collectives_libcore_la_SOURCES = \
	collectives/algorithms/chained_scan.c collectives/algorithms/chained_scan.h \
	collectives/algorithms/emulation.c \
	collectives/algorithms/exact_sum.c collectives/algorithms/exact_sum.h \
	collectives/algorithms/hierarchy.c collectives/algorithms/hierarchy.h \
	collectives/algorithms/hierarchy_exchange.c \
	collectives/algorithms/lanes.c collectives/algorithms/lanes.h \
	collectives/algorithms/rank_order_reduce.c collectives/algorithms/rank_order_reduce.h \
	collectives/algorithms/staging.c collectives/algorithms/staging.h \
	collectives/algorithms/staging_collective.c \
	collectives/algorithms/staging_p2p.c \
	collectives/algorithms/staging_whole.c \
	collectives/algorithms/type_adapter.c \
	collectives/algorithms/uneven.c collectives/algorithms/uneven.h \
	collectives/algorithms/workspace.c collectives/algorithms/workspace.h \
	collectives/api/bindings.c \
	collectives/api/collectives.c \
	collectives/api/collectives_v.c \
	collectives/api/comm.c \
	collectives/api/completion.c \
	collectives/api/exact.c \
	collectives/api/from_id.c \
	collectives/api/group.c \
	collectives/api/init.c \
	collectives/api/interop.c \
	collectives/api/worker.c \
	collectives/api/library.c \
	collectives/api/memory.c \
	collectives/api/nccl_rules.c \
	collectives/api/nccl_watch.c \
	collectives/api/p2p.c \
	collectives/api/query.c \
	collectives/api/sites.c \
	collectives/api/submit.h \
	collectives/api/watch.c collectives/api/watch.h \
	collectives/api/watch_job.c \
	collectives/backends/engine.h \
	collectives/backends/ipc/close.c \
	collectives/backends/ipc/growth.c \
	collectives/backends/ipc/halt.c \
	collectives/backends/ipc/ipc.c collectives/backends/ipc/ipc.h \
	collectives/backends/ipc/leader.c \
	collectives/backends/ipc/mapping.c \
	collectives/backends/ipc/p2p.c \
	collectives/backends/ipc/register.c \
	collectives/backends/ipc/siblings.c \
	collectives/backends/mpi/header.c collectives/backends/mpi/header.h \
	collectives/backends/mpi/mpi.c \
	collectives/backends/mpi/p2p.c collectives/backends/mpi/p2p.h \
	collectives/backends/nccl/attempt.c collectives/backends/nccl/attempt.h \
	collectives/backends/nccl/bounce.c collectives/backends/nccl/bounce.h \
	collectives/backends/nccl/connect.c collectives/backends/nccl/connect.h \
	collectives/backends/nccl/comm.c collectives/backends/nccl/comm.h \
	collectives/backends/nccl/nccl.c \
	collectives/backends/nccl/register.c collectives/backends/nccl/register.h \
	collectives/backends/nccl/warm_up.c collectives/backends/nccl/warm_up.h \
	collectives/backends/peer/backend.c collectives/backends/peer/backend.h \
	collectives/backends/peer/self_test.c \
	collectives/backends/peer/collective.c \
	collectives/backends/peer/messages.c \
	collectives/backends/peer/peer.h \
	collectives/backends/self.c \
	collectives/backends/shm/adaptive_copy.c collectives/backends/shm/adaptive_copy.h \
	collectives/backends/shm/chain.c \
	collectives/backends/shm/layout.c \
	collectives/backends/shm/p2p.c \
	collectives/backends/shm/pipe.h \
	collectives/backends/shm/pipeline.c \
	collectives/backends/shm/prefix.c \
	collectives/backends/shm/shm.c collectives/backends/shm/shm.h \
	collectives/backends/shm/single_copy.c \
	collectives/backends/shm/step.c \
	collectives/backends/shm/table.c \
	collectives/backends/shm/tree.c collectives/backends/shm/tree.h \
	collectives/backends/shm/two_shot.c \
	collectives/backends/shm/uneven.c \
	collectives/backends/shm/zero_copy.c \
	collectives/call/call.c collectives/call/call.h \
	collectives/call/transfer.c collectives/call/transfer.h \
	collectives/core/call_log.c collectives/core/call_log.h \
	collectives/core/call_span.c collectives/core/call_span.h \
	collectives/core/comm.c collectives/core/comm.h \
	collectives/core/comparison.c collectives/core/comparison.h \
	collectives/core/create.c collectives/core/create.h \
	collectives/core/device_monitor.c collectives/core/device_monitor.h \
	collectives/core/device_timer.c collectives/core/device_timer.h \
	collectives/core/dispatch.c collectives/core/dispatch.h \
	collectives/core/gpu_clock.c collectives/core/gpu_clock.h \
	collectives/core/graph_order.c collectives/core/graph_order.h \
	collectives/core/group.c collectives/core/group.h \
	collectives/core/host_queue.c collectives/core/host_queue.h \
	collectives/core/leave.c collectives/core/leave.h \
	collectives/core/registry.c collectives/core/registry.h \
	collectives/core/request.c collectives/core/request.h \
	collectives/core/send_copies.c collectives/core/send_copies.h \
	collectives/core/setup.c collectives/core/setup.h \
	collectives/core/stream_order.c collectives/core/stream_order.h \
	collectives/core/stream_wait.c \
	collectives/core/symmetry.c collectives/core/symmetry.h \
	collectives/core/teardown.c collectives/core/teardown.h \
	collectives/core/timed_call.c collectives/core/timed_call.h \
	collectives/core/unmatched_sends.c collectives/core/unmatched_sends.h \
	collectives/reduce/gpu/launch.c collectives/reduce/gpu/launch.h \
	collectives/reduce/gpu/packer.c collectives/reduce/gpu/packer.h \
	collectives/routing/build.c collectives/routing/build.h \
	collectives/routing/plan.c collectives/routing/plan.h \
	collectives/routing/route.c collectives/routing/route.h \
	collectives/routing/select.c collectives/routing/select.h \
	collectives/routing/selection.h \
	collectives/routing/tuning.h \
	collectives/routing/tuning_read.c \
	collectives/routing/tuning_write.c

# The watchdog's thread lasts as long as the process, so dlclose() must not unload its code.
# Raise the first and last numbers of -version-info when the API grows; nothing is ever taken out of it.
lib_LTLIBRARIES += libgpucoll.la
libgpucoll_la_SOURCES =
libgpucoll_la_LIBADD = collectives/libcore.la
libgpucoll_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^gpucoll_' -Wl,-z,nodelete
