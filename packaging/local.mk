# What tells a user's build where gpucoll is. No file names the prefix, so an installation may be moved.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gpucoll.pc gpucoll-core.pc
cmakedir = $(libdir)/cmake/gpucoll
cmake_DATA = gpucoll-config.cmake gpucoll-config-version.cmake
CLEANFILES += $(pkgconfig_DATA) $(cmake_DATA)
packaging_templates = packaging/gpucoll.pc.in packaging/gpucoll-core.pc.in packaging/gpucoll-fortran.pc.in \
	packaging/gpucoll-config.cmake.in packaging/gpucoll-config-version.cmake.in
EXTRA_DIST += $(packaging_templates) packaging/libgpucoll.abi scripts/check-abi scripts/test-release \
	scripts/test-wheel
# pip's build backend.
EXTRA_DIST += \
	packaging/gpucoll_build/__init__.py \
	packaging/gpucoll_build/bundle.py \
	packaging/gpucoll_build/commands.py \
	packaging/gpucoll_build/licences.py \
	packaging/gpucoll_build/native.py \
	packaging/gpucoll_build/wheels.py

if PUBLISH_MPI_FLAGS
# MPI's C++ bindings, which MPI 3 removed, would need a library of their own in each C++ program that includes mpi.h.
users_mpi_cflags = $(MPI_CFLAGS) -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
# A program that calls no MPI function is not tied to this MPI.
users_mpi_libs = -Wl,--push-state,--as-needed $(MPI_LIBS) -Wl,--pop-state
endif

# Outside the loader's own folders, the flags carry a run path, so that a user's program starts as it was built.
# Inside them, pkg-config must see the plain prefix to leave those folders out of its flags.
$(pkgconfig_DATA) $(cmake_DATA): $(packaging_templates) Makefile
	$(AM_V_GEN)way() { realpath -ms --relative-to="$$1/" "$$2/"; }; \
	case '$(libdir)' in \
	/lib* | /usr/lib*) prefix='$(prefix)' rpath= ;; \
	*) prefix="\$${pcfiledir}/$$(way '$(pkgconfigdir)' '$(prefix)')" rpath='-Wl,-rpath,$${libdir}' ;; \
	esac; \
	$(SED) -e "s|%prefix%|$$prefix|; s|%rpath%|$$rpath|; s|%version%|$(VERSION)|; s|%fc%|$(FC)|" \
		-e "s|%prefix_to_lib%|$$(way '$(prefix)' '$(libdir)')|" \
		-e "s|%prefix_to_include%|$$(way '$(prefix)' '$(includedir)')|" \
		-e "s|%cmake_to_lib%|$$(way '$(cmakedir)' '$(libdir)')|" \
		-e "s|%lib_to_bin%|$$(way '$(libdir)' '$(bindir)')|" \
		-e "s|%lib_to_include%|$$(way '$(libdir)' '$(includedir)')|" \
		-e 's|%mpi_cflags%|$(users_mpi_cflags)|; s|%mpi_libs%|$(users_mpi_libs)|' \
		-e 's|%libs%|$(SANITIZER_FLAGS)|' $(srcdir)/packaging/$@.in >$@
