# The interposer, which gpurun --accelerate-mpi preloads: one for each MPI.
interposer_sources = \
	bindings/mpi/aware.c bindings/mpi/aware.h \
	bindings/mpi/background.c bindings/mpi/background.h \
	bindings/mpi/call.h \
	bindings/mpi/collectives.c \
	bindings/mpi/comm.c bindings/mpi/comm.h \
	bindings/mpi/comm_pool.c bindings/mpi/comm_pool.h \
	bindings/mpi/completion.c \
	bindings/mpi/creation.c bindings/mpi/creation.h \
	bindings/mpi/cuda.c bindings/mpi/cuda.h \
	bindings/mpi/decision_cache.h \
	bindings/mpi/dispatch.c \
	bindings/mpi/entry.c \
	bindings/mpi/extremum.c bindings/mpi/extremum.h \
	bindings/mpi/flatten.c bindings/mpi/flatten.h \
	bindings/mpi/fortran.c \
	bindings/mpi/host_staging.c bindings/mpi/host_staging.h \
	bindings/mpi/label.c bindings/mpi/label.h \
	bindings/mpi/layout.c bindings/mpi/layout.h \
	bindings/mpi/layout_copy.c \
	bindings/mpi/layout_entry.h \
	bindings/mpi/lifetime.c \
	bindings/mpi/link.c bindings/mpi/link.h \
	bindings/mpi/loaded_libs.c \
	bindings/mpi/local_calls.c \
	bindings/mpi/messages.c \
	bindings/mpi/more_collectives.c \
	bindings/mpi/negotiate.c bindings/mpi/negotiate.h \
	bindings/mpi/neighbors.c bindings/mpi/neighbors.h \
	bindings/mpi/next.c bindings/mpi/next.h \
	bindings/mpi/order.c bindings/mpi/order.h \
	bindings/mpi/overrun.c bindings/mpi/overrun.h \
	bindings/mpi/pack.c bindings/mpi/pack.h \
	bindings/mpi/piece.c bindings/mpi/piece.h \
	bindings/mpi/pinned.c bindings/mpi/pinned.h \
	bindings/mpi/quiet.c bindings/mpi/quiet.h \
	bindings/mpi/rank_order.c bindings/mpi/rank_order.h \
	bindings/mpi/refusals/buffers.c \
	bindings/mpi/refusals/files.c \
	bindings/mpi/refusals/one_sided.c \
	bindings/mpi/refusals/persistent.c \
	bindings/mpi/refusals/refusal.c bindings/mpi/refusals/refusal.h \
	bindings/mpi/report.c bindings/mpi/report.h \
	bindings/mpi/request.c bindings/mpi/request.h \
	bindings/mpi/shape.c bindings/mpi/shape.h \
	bindings/mpi/shared_block.c bindings/mpi/shared_block.h \
	bindings/mpi/site.c bindings/mpi/site.h \
	bindings/mpi/staged_buffer.c bindings/mpi/staged_buffer.h \
	bindings/mpi/stand_in.c bindings/mpi/stand_in.h \
	bindings/mpi/transfer.c bindings/mpi/transfer.h \
	bindings/mpi/typemap.c bindings/mpi/typemap.h \
	bindings/mpi/types.c bindings/mpi/types.h \
	bindings/mpi/watched_call.c bindings/mpi/watched_call.h \
	bindings/mpi/waits.c bindings/mpi/waits.h \
	bindings/mpi/wins.c bindings/mpi/wins.h \
	bindings/mpi/watch.c bindings/mpi/watch.h \
	bindings/mpi/wrap.h
# It is loaded at start-up, so its thread-local variables can be reached without a call.
interposer_cflags = $(AM_CFLAGS) -ftls-model=initial-exec
# Its interface is MPI's, so it has no version of its own. $ORIGIN is libdir when it is loaded by the link below.
# With the new tags, LD_LIBRARY_PATH can choose another MPI of the same family.
interposer_ldflags = -avoid-version -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..' \
	-Wl,bindings/mpi/.libs/libgpucoll.so.0

# Given libgpucoll.la, Libtool would link the interposer again in each `make install`, under the tests that use it.
# So the build tree has the library, and its plug-ins, beside the interposer.
bindings/mpi/.libs/libgpucoll.so.0: libgpucoll.la
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../../../.libs/$(@F) $@ && ln -sfn ../../../.libs/gpucoll $(@D)/gpucoll

if HAVE_OPENMPI
pkglib_LTLIBRARIES += bindings/mpi/libgpucoll_mpi-openmpi.la
bindings_mpi_libgpucoll_mpi_openmpi_la_SOURCES = $(interposer_sources)
bindings_mpi_libgpucoll_mpi_openmpi_la_CPPFLAGS = $(openmpi_cppflags)
bindings_mpi_libgpucoll_mpi_openmpi_la_CFLAGS = $(interposer_cflags)
bindings_mpi_libgpucoll_mpi_openmpi_la_LIBADD = $(OPENMPI_LIBS) -lm
bindings_mpi_libgpucoll_mpi_openmpi_la_DEPENDENCIES = bindings/mpi/.libs/libgpucoll.so.0
bindings_mpi_libgpucoll_mpi_openmpi_la_LDFLAGS = $(interposer_ldflags)
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += bindings/mpi/libgpucoll_mpi-mpich.la
bindings_mpi_libgpucoll_mpi_mpich_la_SOURCES = $(interposer_sources)
bindings_mpi_libgpucoll_mpi_mpich_la_CPPFLAGS = $(mpich_cppflags)
bindings_mpi_libgpucoll_mpi_mpich_la_CFLAGS = $(interposer_cflags)
bindings_mpi_libgpucoll_mpi_mpich_la_LIBADD = $(MPICH_LIBS) -lm
bindings_mpi_libgpucoll_mpi_mpich_la_DEPENDENCIES = bindings/mpi/.libs/libgpucoll.so.0
bindings_mpi_libgpucoll_mpi_mpich_la_LDFLAGS = $(interposer_ldflags)
endif

.PHONY: install-default-interposer uninstall-default-interposer
install-exec-local: install-default-interposer
install-default-interposer:
if HAVE_MPI
	$(MKDIR_P) '$(DESTDIR)$(libdir)'
	ln -sf $(PACKAGE)/libgpucoll_mpi-$(GC_MPI_FAMILY).so '$(DESTDIR)$(libdir)/libgpucoll_mpi.so'
endif

uninstall-local: uninstall-default-interposer
uninstall-default-interposer:
	rm -f '$(DESTDIR)$(libdir)/libgpucoll_mpi.so'
