# The GPU kernels, compiled to each form that m4/gc_kernels.m4 found a way to, and embedded as gc_kernel_images.
kernel_sources = \
	collectives/flow.h \
	collectives/kernels/element.h \
	collectives/kernels/kernels.cu \
	collectives/kernels/kernels.h \
	collectives/kernels/pass.h \
	collectives/kernels/target.h \
	collectives/kernels/target_host.h \
	collectives/rare.h \
	collectives/types.h \
	include/gpucoll.h
kernel_input = -I$(top_srcdir) -I$(top_srcdir)/include $(srcdir)/collectives/kernels/kernels.cu
kernel_images =

if COMPILE_CUBINS
kernel_images += collectives/kernels/kernels.fatbin
collectives/kernels/kernels.fatbin: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCC_FATBIN_FLAGS) --fmad=false --ftz=false $(kernel_input) -o $@
endif
if SHIPPED_CUBINS
kernel_images += $(srcdir)/collectives/kernels/shipped/kernels.fatbin
endif

if COMPILE_PTX
kernel_images += collectives/kernels/kernels.ptx
collectives/kernels/kernels.ptx: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(CLANG_PTX_FLAGS) -O3 -ffp-contract=off -Wall -Wextra $(WERROR_FLAGS) $(kernel_input) -o $@
endif
if SHIPPED_PTX
kernel_images += $(srcdir)/collectives/kernels/shipped/kernels.ptx
endif

collectives/kernels/image.c: $(kernel_images) scripts/embed-kernels config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/scripts/embed-kernels $(kernel_images) >$@.tmp && mv $@.tmp $@

noinst_LTLIBRARIES += collectives/kernels/libimage.la
collectives_kernels_libimage_la_SOURCES = collectives/kernels/image.h
nodist_collectives_kernels_libimage_la_SOURCES = collectives/kernels/image.c
CLEANFILES += collectives/kernels/image.c collectives/kernels/kernels.fatbin collectives/kernels/kernels.ptx
EXTRA_DIST += $(kernel_sources) scripts/embed-kernels

# The tarball carries the images, for machines with neither compiler. distcheck poses as one.
AM_DISTCHECK_CONFIGURE_FLAGS += CLANG=no NVCC=no
dist-hook: $(kernel_images)
	@set -- $(kernel_images); test $$# != 0 || \
		{ echo 'A release carries the GPU kernels. Install clang, and configure again.' >&2; exit 1; }
	$(MKDIR_P) $(distdir)/collectives/kernels/shipped
	cp $(kernel_images) $(distdir)/collectives/kernels/shipped
