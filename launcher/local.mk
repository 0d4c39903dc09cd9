noinst_LTLIBRARIES += runtime/libtopology.la
runtime_libtopology_la_SOURCES = \
	runtime/topology.c runtime/topology.h \
	runtime/topology_nvml.c runtime/topology_nvml.h
runtime_libtopology_la_LIBADD = $(HWLOC_LIBS)
