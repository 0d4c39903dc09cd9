# A plug-in for each binary interface of MPI. It links no MPI, since one interface has libraries of several names.
if HAVE_OPENMPI
pkglib_LTLIBRARIES += runtime/mpi/plugin/mpi-openmpi.la
runtime_mpi_plugin_mpi_openmpi_la_SOURCES = runtime/mpi/plugin/plugin.c
runtime_mpi_plugin_mpi_openmpi_la_CPPFLAGS = -I$(top_srcdir) $(OPENMPI_CFLAGS)
runtime_mpi_plugin_mpi_openmpi_la_LDFLAGS = -module -avoid-version
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += runtime/mpi/plugin/mpi-mpich.la
runtime_mpi_plugin_mpi_mpich_la_SOURCES = runtime/mpi/plugin/plugin.c
runtime_mpi_plugin_mpi_mpich_la_CPPFLAGS = -I$(top_srcdir) $(MPICH_CFLAGS)
runtime_mpi_plugin_mpi_mpich_la_LDFLAGS = -module -avoid-version
endif

# They are looked for in the folder gpucoll beside the library's code, in the build tree too.
mpiplugin_links = .libs/gpucoll bench/gpucoll launcher/gpucoll tests/robustness/gpucoll
BUILT_SOURCES += $(mpiplugin_links)
CLEANFILES += $(mpiplugin_links)
$(mpiplugin_links):
	$(AM_V_GEN)$(MKDIR_P) $(@D) runtime/mpi/plugin/.libs && ln -sfnr runtime/mpi/plugin/.libs $@
