# The drop-in for NCCL, which gpurun --accelerate-nccl preloads.
noinst_LTLIBRARIES += bindings/nccl/libdrop_in.la
bindings_nccl_libdrop_in_la_SOURCES = \
	bindings/nccl/api.h \
	bindings/nccl/call.c bindings/nccl/call.h \
	bindings/nccl/collectives.c \
	bindings/nccl/comm.c bindings/nccl/comm.h \
	bindings/nccl/create.c bindings/nccl/create.h \
	bindings/nccl/destroy.c \
	bindings/nccl/error.c bindings/nccl/error.h \
	bindings/nccl/forward.c \
	bindings/nccl/group.c bindings/nccl/group.h \
	bindings/nccl/init.c \
	bindings/nccl/libraries.c bindings/nccl/libraries.h \
	bindings/nccl/memory.c \
	bindings/nccl/operators.c bindings/nccl/operators.h \
	bindings/nccl/query.c \
	bindings/nccl/serve.c bindings/nccl/serve.h \
	bindings/nccl/thread.c bindings/nccl/thread.h \
	bindings/nccl/watch.c bindings/nccl/watch.h

# Its threads may outlive a dlclose(). Its soname must be NCCL's, or a dlopen() by that name would pass it by.
pkglib_LTLIBRARIES += bindings/nccl/libnccl.la
bindings_nccl_libnccl_la_SOURCES =
bindings_nccl_libnccl_la_LIBADD = bindings/nccl/libdrop_in.la
bindings_nccl_libnccl_la_LDFLAGS = -avoid-version -shrext .so.2 -Wl,-z,nodelete -Wl,-Bsymbolic
EXTRA_bindings_nccl_libnccl_la_DEPENDENCIES = bindings/nccl/libgpucoll.so.0

# It loads libgpucoll from the folder above its own.
CLEANFILES += bindings/nccl/libgpucoll.so.0
bindings/nccl/libgpucoll.so.0: libgpucoll.la
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../../.libs/$(@F) $@
