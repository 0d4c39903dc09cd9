# It links the library's objects, since it reports what only the loaders know.
bin_PROGRAMS += launcher/gpucoll-info
launcher_gpucoll_info_SOURCES = \
	launcher/info/check.c \
	launcher/info/differences.c \
	launcher/info/json.c launcher/info/json.h \
	launcher/info/machine.c launcher/info/machine.h \
	launcher/info/main.c \
	launcher/info/sections.h \
	launcher/info/summary.c \
	launcher/info/tree.c \
	launcher/info/trial.c launcher/info/trial.h \
	launcher/info/values.c
# Libtool does not pass on a run path from a convenience library, so MPI is named again.
launcher_gpucoll_info_LDADD = collectives/libcore.la runtime/libtopology.la $(MPI_LIBS)

EXTRA_DIST += docs/info.md
