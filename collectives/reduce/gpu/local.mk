# The GPU kernels, compiled to each form that m4/gc_kernels.m4 found a way to, and embedded as gc_kernel_images.
kernel_sources = \
	collectives/call/flow.h \
	collectives/reduce/gpu/element.h \
	collectives/reduce/gpu/exact_sum.h \
	collectives/reduce/gpu/ipc_chunks.h \
	collectives/reduce/gpu/ipc_flags.h \
	collectives/reduce/gpu/kernels.cu \
	collectives/reduce/gpu/kernels.h \
	collectives/reduce/gpu/pack_pattern.h \
	collectives/reduce/gpu/peer_collective.h \
	collectives/reduce/gpu/peer_lanes.h \
	collectives/reduce/gpu/peer_messages.h \
	collectives/reduce/gpu/peer_packets.h \
	collectives/reduce/gpu/peer_plan.h \
	collectives/reduce/gpu/peer_rows.h \
	collectives/reduce/gpu/peer_state.h \
	collectives/reduce/gpu/peer_steps.h \
	collectives/reduce/gpu/reduce_copy.h \
	collectives/reduce/gpu/target.h \
	collectives/reduce/gpu/target_host.h \
	collectives/reduce/exact.h \
	collectives/reduce/exact_form.h \
	collectives/reduce/extended_types.h \
	collectives/call/types.h \
	include/gpucoll.h \
	include/gpucoll_handles.h \
	runtime/trace/device_log.h
kernel_input = -I$(top_srcdir) -I$(top_srcdir)/include $(srcdir)/collectives/reduce/gpu/kernels.cu
kernel_images =

if COMPILE_CUBINS
kernel_images += collectives/reduce/gpu/kernels.fatbin
collectives/reduce/gpu/kernels.fatbin: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCC_FATBIN_FLAGS) --fmad=false --ftz=false $(kernel_input) -o $@
endif
if SHIPPED_CUBINS
kernel_images += $(srcdir)/collectives/reduce/gpu/shipped/kernels.fatbin
endif

if COMPILE_PTX
kernel_images += collectives/reduce/gpu/kernels.ptx
collectives/reduce/gpu/kernels.ptx: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(CLANG_PTX_FLAGS) -O3 -ffp-contract=off -Wall -Wextra $(WERROR_FLAGS) $(kernel_input) -o $@
endif
if SHIPPED_PTX
kernel_images += $(srcdir)/collectives/reduce/gpu/shipped/kernels.ptx
endif

collectives/reduce/gpu/image.c: $(kernel_images) scripts/embed-kernels config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/scripts/embed-kernels $(kernel_images) >$@.tmp && mv $@.tmp $@

noinst_LTLIBRARIES += collectives/reduce/gpu/libimage.la
collectives_reduce_gpu_libimage_la_SOURCES = collectives/reduce/gpu/image.h
nodist_collectives_reduce_gpu_libimage_la_SOURCES = collectives/reduce/gpu/image.c
CLEANFILES += collectives/reduce/gpu/image.c collectives/reduce/gpu/kernels.fatbin collectives/reduce/gpu/kernels.ptx
EXTRA_DIST += $(kernel_sources) scripts/embed-kernels

# The tarball carries the images, for machines with neither compiler. distcheck poses as one.
AM_DISTCHECK_CONFIGURE_FLAGS += CLANG=no NVCC=no
dist-hook: $(kernel_images)
	@set -- $(kernel_images); test $$# != 0 || \
		{ echo 'A release carries the GPU kernels. Install clang, and configure again.' >&2; exit 1; }
	$(MKDIR_P) $(distdir)/collectives/reduce/gpu/shipped
	cp $(kernel_images) $(distdir)/collectives/reduce/gpu/shipped
