# Everything in the library, in a form whose internal names the unit tests can reach.
noinst_LTLIBRARIES += collectives/libcore.la
collectives_libcore_la_LIBADD = runtime/libbase.la collectives/fold/libfold.la collectives/kernels/libimage.la \
	$(MPI_LIBS) $(UV_LIBS)
collectives_libcore_la_SOURCES = \
	runtime/bootstrap.c runtime/bootstrap.h \
	runtime/convene.c runtime/convene.h \
	runtime/gpu.c runtime/gpu.h \
	runtime/health.c runtime/health.h \
	runtime/memops.h \
	runtime/mpi_share.c runtime/mpi_share.h \
	runtime/nvtx.c runtime/nvtx.h \
	runtime/pointers.c runtime/pointers.h \
	runtime/process.c runtime/process.h \
	runtime/region.c runtime/region.h \
	runtime/segment.c runtime/segment.h \
	runtime/team.c runtime/team.h \
	runtime/wait.c runtime/wait.h \
	runtime/watch/address.c runtime/watch/address.h \
	runtime/watch/adoption.c \
	runtime/watch/canvass.c runtime/watch/canvass.h \
	runtime/watch/diagnosis.c runtime/watch/diagnosis.h \
	runtime/watch/inquiry.c \
	runtime/watch/journal.c runtime/watch/journal.h \
	runtime/watch/ledger.c runtime/watch/ledger.h \
	runtime/watch/link.h \
	runtime/watch/message.c runtime/watch/message.h \
	runtime/watch/neighbour.c runtime/watch/neighbour.h \
	runtime/watch/ring.c \
	runtime/watch/roll_call.c runtime/watch/roll_call.h \
	runtime/watch/status.h \
	runtime/watch/stopwatch.h \
	runtime/watch/tour.c runtime/watch/tour.h \
	runtime/watch/ward.h \
	runtime/watch/watch.h \
	runtime/watch/watchdog.c runtime/watch/watchdog.h \
	runtime/watch/wire.c runtime/watch/wire.h \
	runtime/worker.c runtime/worker.h \
	collectives/adapter.c \
	collectives/assemble.c collectives/assemble.h \
	collectives/audit.c collectives/audit.h \
	collectives/call.c collectives/call.h \
	collectives/comm.c collectives/comm.h \
	collectives/completion.c \
	collectives/composer.c \
	collectives/device_order.c collectives/device_order.h \
	collectives/engine.h \
	collectives/entry.c \
	collectives/flow.h \
	collectives/group.c collectives/group.h \
	collectives/handles.c \
	collectives/hierarchy.c \
	collectives/host_order.c collectives/host_order.h \
	collectives/init.c \
	collectives/memory.c \
	collectives/ordered.c collectives/ordered.h \
	collectives/plan.c collectives/plan.h \
	collectives/questions.c \
	collectives/request.c collectives/request.h \
	collectives/route.c collectives/route.h \
	collectives/solo.c \
	collectives/staging.c \
	collectives/submit.h \
	collectives/transfer.c collectives/transfer.h \
	collectives/uneven.c \
	collectives/workspace.c collectives/workspace.h \
	collectives/ipc/ipc.c collectives/ipc/ipc.h \
	collectives/ipc/lead.c \
	collectives/ipc/mail.c \
	collectives/ipc/spin.c \
	collectives/kernels/launch.c collectives/kernels/launch.h \
	collectives/mpi/mail.c collectives/mpi/mail.h \
	collectives/mpi/mpi.c \
	collectives/nccl/connect.c \
	collectives/nccl/nccl.c collectives/nccl/nccl.h \
	collectives/shm/direct.c \
	collectives/shm/mail.c \
	collectives/shm/pen.c collectives/shm/pen.h \
	collectives/shm/pipeline.c \
	collectives/shm/shm.c collectives/shm/shm.h

# The watchdog's thread lasts as long as the process, so dlclose() must not unload its code.
# Raise the first and last numbers of -version-info when the API grows; nothing is ever taken out of it.
lib_LTLIBRARIES += libgpucoll.la
libgpucoll_la_SOURCES =
libgpucoll_la_LIBADD = collectives/libcore.la $(MPI_LIBS)
libgpucoll_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^gpucoll_' -Wl,-z,nodelete
